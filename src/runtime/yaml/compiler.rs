//! The command under `runtime.options.compiler`, which prints the program.

use std::process::Stdio;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::input::{self, Limit};
use crate::model::{Context, Error, Result, Scrubber, go_json};
use crate::plugin::{Excerpt, Launcher, Lines, ProcessGroup, read_chunks};
use crate::project::Project;
use crate::provider::RunInfo;
use crate::yaml::Document;
use crate::{blocking, rpc};

pub struct Compiler {
    program: String,
    arguments: Vec<String>,
}

impl Compiler {
    pub fn of(project: &Project) -> Result<Option<Self>> {
        let option = project.runtime.as_ref().and_then(|runtime| runtime.options.get("compiler"));
        let Some(option) = option else { return Ok(None) };
        let invalid = || Error::other("the runtime option `compiler` is not a command");
        let mut words = option.as_str().and_then(shlex::split).ok_or_else(invalid)?.into_iter();
        Ok(words.next().map(|program| Self { program, arguments: words.collect() }))
    }

    /// Reads to the very end of the output, since what a program leaves out is deleted.
    pub async fn run(&self, launcher: &Launcher, info: &RunInfo) -> Result<Document> {
        let program = &self.program;
        let mut command = launcher.command(program);
        command
            .args(&self.arguments)
            .env("PULUMI_ORGANIZATION", &info.stack.organization)
            .env("PULUMI_PROJECT", &info.stack.project)
            .env("PULUMI_STACK", &info.stack.stack)
            .env("PULUMI_CONFIG", go_json(&rpc::config_texts(&info.config).0)?)
            .env("PULUMI_ROOT_DIRECTORY", launcher.root())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let running = || format!("cannot run the compiler `{program}`");
        let group = ProcessGroup::new()?;
        let mut child = group.spawn(&mut command).with_context(running)?;
        let name = format!("<output of {program}>");
        let quoting = excerpt(child.stderr.take(), launcher.scrubber());
        let (printed, said) =
            tokio::try_join!(read(child.stdout.take()), quoting).context(&name)?;
        let status = child.wait().await.with_context(running)?;
        if !status.success() {
            let message = format!("the compiler `{program}` failed ({status})\n{said}");
            return Err(Error::other(message));
        }
        blocking::run(move || Document::parse(&name, &input::decode(&printed).context(&name)?))
            .await
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let limit = Limit::WRITTEN;
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit.bytes() as u64 + 1).read_to_end(&mut bytes).await.map_err(Error::other)?;
    }
    limit.check(bytes.len() as u64).map(|()| bytes)
}

async fn excerpt(pipe: Option<impl AsyncRead + Unpin>, scrubber: &Scrubber) -> Result<String> {
    let mut lines = Lines::new(scrubber);
    let mut excerpt = Excerpt::for_tool();
    let reading = read_chunks(pipe, |chunk| lines.push(chunk, |line| excerpt.push(line)));
    reading.await.map_err(Error::other)?;
    lines.finish(|line| excerpt.push(line));
    Ok(excerpt.lines().join("\n"))
}

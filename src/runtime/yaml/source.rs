//! Finds the text of a program.

use std::collections::BTreeMap;
use std::process::Stdio;

use crate::input;
use crate::model::{Context, Error, Result, go_json};
use crate::plugin::ProcessGroup;
use crate::project::Project;
use crate::provider::RunInfo;
use crate::yaml::Document;

/// The program's own file, or else the project file, named by its path within the project.
pub fn read(project: &Project) -> Result<Document> {
    let directory = project.program()?.0;
    let candidates = ["Main.json", "Main.yaml", "Pulumi.yaml"].map(|name| directory.join(name));
    let found = candidates.into_iter().find(|path| path.exists());
    let path = match found {
        Some(path) => path,
        None if directory == project.root() => project.path.clone(),
        None => {
            return Err(Error::other(format!("{} holds no Main.yaml", directory.display()))
                .with_hint("`main` in the project file names the folder of the program"));
        }
    };
    let document =
        if path == project.path { project.document.clone() } else { Document::read(&path)? };
    let name = path.strip_prefix(project.root()).unwrap_or(&path).display().to_string();
    Ok(Document { name, ..document })
}

/// The command under `runtime.options.compiler`, which prints the program.
pub fn compiler(project: &Project) -> Result<Option<Vec<String>>> {
    let option = project.runtime.as_ref().and_then(|runtime| runtime.options.get("compiler"));
    let words = option.map(|option| option.as_str().and_then(shlex::split));
    let words = words.map(|words| {
        words.ok_or_else(|| Error::other("the runtime option `compiler` is not a command"))
    });
    Ok(words.transpose()?.filter(|words| !words.is_empty()))
}

pub async fn compile(
    (program, arguments): (&String, &[String]),
    project: &Project,
    environment: &BTreeMap<String, String>,
    info: &RunInfo,
) -> Result<Document> {
    let config = info.config.iter().map(|(key, value)| (key.clone(), value.reveal_text().into()));
    let mut command = tokio::process::Command::new(program);
    command
        .args(arguments)
        .current_dir(project.program()?.0)
        .envs(environment)
        .env("PULUMI_ORGANIZATION", &info.stack.organization)
        .env("PULUMI_PROJECT", &info.stack.project)
        .env("PULUMI_STACK", &info.stack.stack)
        .env("PULUMI_CONFIG", go_json(&serde_json::Map::from_iter(config))?)
        .env("PULUMI_ROOT_DIRECTORY", project.root())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let running = || format!("cannot run the compiler `{program}`");
    let group = ProcessGroup::new()?;
    let child = group.spawn(&mut command).with_context(running)?;
    let output = child.wait_with_output().await.with_context(running)?;
    if !output.status.success() {
        let (status, said) = (output.status, String::from_utf8_lossy(&output.stderr));
        return Err(Error::other(format!("the compiler `{program}` failed ({status})\n{said}")));
    }
    let name = format!("<output of {program}>");
    Document::parse(&name, &input::decode(&output.stdout).context(&name)?)
}

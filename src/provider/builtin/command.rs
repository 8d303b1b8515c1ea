//! Commands that run when their resource is created, updated and deleted.

use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use nix::libc::EMFILE;
use tokio::io::AsyncWriteExt;

use super::captured::Captured;
use super::inputs::{Inputs, failure};
use super::{Builtin, ResourceType, as_recorded};
use crate::model::{Context, Error, MASK, PropertyMap, Result, Value};
use crate::plugin::ProcessGroup;
use crate::provider::secrecy::conceal_all;
use crate::provider::{
    CheckFailure, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest,
};

pub struct Command;

#[async_trait]
impl ResourceType for Command {
    fn validate(&self, inputs: Inputs<'_>) -> Option<CheckFailure> {
        match inputs.reveal("interpreter")?.as_array()? {
            [] => Some(failure("interpreter", "is empty")),
            _ => None,
        }
    }

    /// Otherwise the old `delete` would undo what the new `create` has just done.
    fn deletes_first(&self, olds: Inputs<'_>, _: Inputs<'_>) -> bool {
        olds.0.contains_key("delete")
    }

    fn predict_update(&self, request: &UpdateRequest<'_>) -> PropertyMap {
        kept_outputs(request).unwrap_or_default()
    }

    async fn create(&self, host: &Builtin, request: CreateRequest<'_>) -> Result<Live> {
        let inputs = Inputs(request.inputs);
        let printed = run(host, inputs, "create", request.timeout, request.secret_outputs).await?;
        Ok(inputs.live(uuid::Uuid::new_v4(), printed))
    }

    async fn read(&self, _: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>> {
        as_recorded(&request).map(Some).ok_or_else(|| Error::other("a command cannot be imported"))
    }

    async fn update(&self, host: &Builtin, request: UpdateRequest<'_>) -> Result<Live> {
        let inputs = Inputs(request.news);
        let script = if inputs.0.contains_key("update") { "update" } else { "create" };
        let printed = match kept_outputs(&request) {
            Some(kept) => kept,
            None => run(host, inputs, script, request.timeout, request.secret_outputs).await?,
        };
        Ok(inputs.live(request.id, printed))
    }

    async fn delete(&self, host: &Builtin, request: DeleteRequest<'_>) -> Result<()> {
        run(host, Inputs(request.outputs), "delete", request.timeout, request.secret_outputs)
            .await
            .map(drop)
    }
}

/// What was printed last time, if the update changes nothing that a run depends on.
fn kept_outputs(request: &UpdateRequest<'_>) -> Option<PropertyMap> {
    let is_same = |name: &&str| {
        let plain = |inputs: &PropertyMap| inputs.get(name).map(Value::reveal_deeply);
        plain(request.old_inputs) == plain(request.news)
    };
    let decisive = ["create", "update", "dir", "environment", "stdin", "interpreter"];
    if !decisive.iter().all(is_same) {
        return None;
    }
    let old = Inputs(request.old_outputs);
    let mut kept =
        outputs(old.text("stdout").unwrap_or_default(), old.text("stderr").unwrap_or_default());
    if old.is_secret("stdout") || has_secret(Inputs(request.news)) {
        conceal_all(&mut kept);
    }
    Some(kept)
}

fn has_secret(inputs: Inputs<'_>) -> bool {
    inputs.0.iter().any(|(name, value)| name != "triggers" && value.contains_secret())
}

fn outputs(stdout: &str, stderr: &str) -> PropertyMap {
    [("stdout".to_owned(), stdout.into()), ("stderr".to_owned(), stderr.into())].into()
}

/// `script` names the input that holds it.
async fn run(
    host: &Builtin,
    inputs: Inputs<'_>,
    script: &str,
    timeout: f64,
    secret_outputs: &[String],
) -> Result<PropertyMap> {
    let Some(text) = inputs.text(script) else { return Ok(outputs("", "")) };
    let limit = Duration::try_from_secs_f64(timeout).ok().filter(|limit| !limit.is_zero());
    let scrubber = &host.scrubber;
    for value in inputs.0.values() {
        scrubber.learn(value);
    }
    let mut stdout = Captured::new(scrubber);
    let mut stderr = Captured::new(scrubber);
    let command = prepare(host, inputs, text)?;
    let outcome = tokio::select! {
        outcome = execute(command, inputs.text("stdin"), &mut stdout, &mut stderr) => outcome,
        () = host.cancelled.cancelled() => Err(Error::other("it was cancelled")),
        () = tokio::time::sleep(limit.unwrap_or(Duration::MAX)) => {
            Err(Error::other(format!("it did not end within {timeout} seconds")))
        }
    };
    let Err(error) = outcome else {
        let mut printed = outputs(&stdout.output(), &stderr.output());
        if has_secret(inputs) {
            conceal_all(&mut printed);
        }
        return Ok(printed);
    };
    let mut lines = vec![format!("`{script}` failed: {}", scrubber.scrub(error.message()))];
    for (name, printed) in [("stdout", stdout), ("stderr", stderr)] {
        if secret_outputs.iter().any(|secret| secret == name) {
            lines.push(format!("{name}: {MASK}"));
        } else {
            lines.extend(printed.excerpt());
        }
    }
    let failure = Error::other(lines.join("\n"));
    Err(match error.hint() {
        Some(hint) => failure.with_hint(hint),
        None => failure,
    })
}

fn prepare(host: &Builtin, inputs: Inputs<'_>, script: &str) -> Result<tokio::process::Command> {
    let given = inputs.reveal("interpreter").and_then(Value::as_array);
    let mut words = match given {
        Some(words) => Vec::from_iter(words.iter().filter_map(|word| word.reveal().as_str())),
        None => vec!["/bin/sh", "-c"],
    };
    words.push(script);
    let variables = inputs.reveal("environment").and_then(Value::as_object).into_iter().flatten();
    let mut command = tokio::process::Command::new(words[0]);
    command
        .args(&words[1..])
        .current_dir(host.resolve(inputs.text("dir").unwrap_or_default())?)
        .envs(&host.environment)
        .envs(variables.filter_map(|(name, value)| Some((name, value.reveal().as_str()?))))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(command)
}

/// Dropping this kills the command and all that it started. Only a command that succeeds leaves
/// its background jobs running.
async fn execute(
    mut command: tokio::process::Command,
    input: Option<&str>,
    stdout: &mut Captured,
    stderr: &mut Captured,
) -> Result<()> {
    let group = ProcessGroup::new()?;
    let mut child = match group.spawn(&mut command) {
        Err(error) if error.raw_os_error() == Some(EMFILE) => Err(error).context("cannot start it"),
        spawned => spawned.context("cannot start it; check `dir` and `interpreter`"),
    }?;
    let stdin = child.stdin.take();
    let reading = futures::future::try_join(
        stdout.read(child.stdout.take()),
        stderr.read(child.stderr.take()),
    );
    let feeding = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A command is free not to read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let piping = async { tokio::join!(reading, feeding).0.map(drop) };
    let status = group.wait(&mut child, piping).await.context("cannot wait for it")?;
    if !status.success() {
        return Err(Error::other(status));
    }
    group.release();
    Ok(())
}

//! A child process whose output is read line by line.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::group::{LAST_OUTPUT, ProcessGroup};
use super::last_words::LastWords;
use crate::model::{Error, Result};

/// How long an interrupted process has to end before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Takes each line that a process writes, without its line ending.
pub(crate) type Output = Arc<dyn Fn(Stream, String) + Send + Sync>;

/// A command, and what it needs in order to run.
pub(crate) struct Launch {
    pub command: Command,
    /// Written to the process, whose input is then closed.
    pub input: Vec<u8>,
    /// Holds a script or a binary made for the occasion.
    pub scratch: Option<TempDir>,
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self { command, input: Vec::new(), scratch: None }
    }
}

/// Killed, with its descendants, when dropped.
pub(crate) struct Process {
    name: String,
    group: Arc<ProcessGroup>,
    /// Kills the process itself, which a wrapper such as `timeout` takes out of the group.
    killer: DropGuard,
    /// Set once the process has ended and its output has been passed on.
    exit: watch::Receiver<Option<ExitStatus>>,
    /// Each ends when its pipe closes.
    readers: [AbortHandle; 2],
    last_words: Arc<Mutex<LastWords>>,
    _scratch: Option<TempDir>,
}

impl Process {
    /// `name` is what errors call the process, such as "the aws provider".
    pub fn spawn(
        name: impl Into<String>,
        launch: impl Into<Launch>,
        output: Output,
    ) -> Result<Self> {
        Self::start(name.into(), launch.into(), output, None)
    }

    /// Starts a process that says in its first line of output where it listens.
    pub async fn spawn_server(
        name: impl Into<String>,
        launch: impl Into<Launch>,
        output: Output,
    ) -> Result<(Self, String)> {
        let (sender, first_line) = oneshot::channel();
        let process = Self::start(name.into(), launch.into(), output, Some(sender))?;
        let line = tokio::select! {
            biased;
            line = first_line => line.ok(),
            _ = process.wait() => None,
        };
        match line {
            Some(line) => Ok((process, line.trim().to_owned())),
            None => {
                let closed = || process.quote(format!("{} closed its output", process.name));
                let how = process.obituary().await.unwrap_or_else(closed);
                Err(Error::other(how).during("cannot start a plugin"))
            }
        }
    }

    fn start(
        name: String,
        Launch { mut command, input, scratch }: Launch,
        output: Output,
        first_line: Option<oneshot::Sender<String>>,
    ) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let group = Arc::new(ProcessGroup::new()?);
        let spawned = match first_line {
            Some(_) => group.spawn_plugin(&mut command),
            None => group.spawn(&mut command),
        };
        let mut child = spawned.map_err(|error| cannot_start(&name, &command, &error))?;
        if let Some(mut stdin) = child.stdin.take() {
            // A process that ends without reading has its own story to tell.
            tokio::spawn(async move { stdin.write_all(&input).await.ok() });
        }

        let last_words = Arc::<Mutex<LastWords>>::default();
        let sink = |stream| {
            let (output, last_words) = (output.clone(), last_words.clone());
            move |line: String| {
                last_words.lock().hear(&line);
                output(stream, line);
            }
        };
        let stdout = tokio::spawn(drain(child.stdout.take(), first_line, sink(Stream::Stdout)));
        let stderr = tokio::spawn(drain(child.stderr.take(), None, sink(Stream::Stderr)));
        let readers = [stdout.abort_handle(), stderr.abort_handle()];

        let (ended, exit) = watch::channel(None);
        let killed = CancellationToken::new();
        let killer = killed.clone().drop_guard();
        tokio::spawn(async move {
            if killed.run_until_cancelled(child.wait()).await.is_none() {
                let _ = child.start_kill();
            }
            let status = child.wait().await;
            let _ = timeout(LAST_OUTPUT, async { tokio::join!(stdout, stderr) }).await;
            ended.send_replace(status.ok());
        });
        Ok(Self { name, group, killer, exit, readers, last_words, _scratch: scratch })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_ended(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// `None` if the system cannot say how the process ended.
    pub async fn wait(&self) -> Option<ExitStatus> {
        *self.exit.clone().wait_for(Option::is_some).await.ok()?
    }

    /// Interrupts the process, and tells whether that ended it in time.
    pub async fn interrupt(&self) -> bool {
        self.group.signal(Signal::SIGINT);
        timeout(GRACE, self.wait()).await.is_ok()
    }

    /// What a process that has ended leaves running. Whatever still holds its output is hung up
    /// on, which `nohup` ignores.
    pub fn background_jobs(&self) -> Arc<ProcessGroup> {
        if !self.readers.iter().all(AbortHandle::is_finished) {
            self.group.signal(Signal::SIGHUP);
        }
        self.group.clone()
    }

    /// Kills the process and its descendants.
    pub async fn kill(&self) {
        self.group.signal(Signal::SIGKILL);
        self.killer.token().cancel();
        self.wait().await;
    }

    /// How the process ended and the last that it wrote, if it has ended or is about to.
    pub async fn obituary(&self) -> Option<String> {
        let status = timeout(LAST_OUTPUT * 3, self.wait()).await.ok()??;
        Some(self.quote(format!("{} ended ({status})", self.name)))
    }

    /// `text`, followed by the last that the process wrote.
    pub fn quote(&self, text: String) -> String {
        self.last_words.lock().after(text)
    }
}

fn cannot_start(name: &str, command: &Command, error: &io::Error) -> Error {
    let program = command.as_std().get_program().display();
    let failure = Error::other(format!("cannot start {name}: {program}: {error}"));
    match error.kind() {
        io::ErrorKind::ArgumentListTooLong => failure.with_hint(
            "the stack's config is passed in one environment variable, and is too long for \
             that; move large values into files",
        ),
        _ => failure,
    }
}

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    mut first_line: Option<oneshot::Sender<String>>,
    sink: impl Fn(String),
) {
    let Some(mut reader) = pipe.map(BufReader::new) else { return };
    let mut bytes = Vec::new();
    while let Ok(1..) = (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await {
        let line = String::from_utf8_lossy(&bytes).trim_end_matches(['\n', '\r']).to_owned();
        bytes.clear();
        match first_line.take() {
            Some(waiting) => drop(waiting.send(line)),
            None => sink(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn all_output_is_passed_on_before_the_exit_is() {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let seen = lines.clone();
        let output: Output = Arc::new(move |_, line| seen.lock().push(line));
        let script = shell(r"printf ' 1234\r\nbad \377\nlast'; exit 3");
        let (process, first) = Process::spawn_server("it", script, output).await.unwrap();
        assert_eq!(process.wait().await.unwrap().code(), Some(3));
        assert_eq!(first, "1234");
        assert_eq!(*lines.lock(), ["bad \u{fffd}", "last"]);
    }

    #[tokio::test]
    async fn a_process_that_has_left_its_group_is_killed_too() {
        let Ok(perl) = which::which("perl") else { return eprintln!("SKIPPED: there is no perl") };
        let mut script = Command::new(perl);
        script.args(["-e", r#"setpgrp; $| = 1; print "left\n"; sleep 600"#]);
        let (process, _) = Process::spawn_server("it", script, Arc::new(|_, _| {})).await.unwrap();
        process.kill().await;
        assert_eq!(process.wait().await.unwrap().signal(), Some(Signal::SIGKILL as i32));
    }

    #[tokio::test]
    async fn a_server_that_dies_at_once_is_quoted() {
        let script = shell("echo no licence >&2; exit 2");
        let started = Process::spawn_server("it", script, Arc::new(|_, _| {}));
        assert_eq!(
            started.await.err().unwrap().message(),
            "cannot start a plugin: it ended (exit status: 2). Its last output:\n  no licence"
        );
    }
}

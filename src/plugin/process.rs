//! A child process whose output is read line by line.

use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::AsyncRead;
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::excerpt::LastOutput;
use super::group::{LAST_OUTPUT, ProcessGroup};
use super::lines::{Lines, read_chunks};
use super::spawned::{Launch, Mode, Spawned};
use crate::model::{Error, Result, Scrubber};

/// How long an interrupted process has to end before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// No more is read of the line in which a server says where it listens.
const LONGEST_HANDSHAKE: usize = 64 << 10;

/// Where the lines that a process writes go, masked and without their line endings.
#[derive(Clone)]
pub(crate) struct Output {
    pub(super) scrubber: Scrubber,
    pub(super) take: Arc<dyn Fn(&str) + Send + Sync>,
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
    last_output: Arc<Mutex<LastOutput>>,
    /// The masked form of what [`Self::spawn_server`] returns.
    handshake: Arc<OnceLock<String>>,
    _scratch: Option<Arc<TempDir>>,
}

impl Process {
    /// `name` is what errors call the process, such as "the aws provider".
    pub fn spawn(
        name: impl Into<String>,
        launch: impl Into<Launch>,
        output: Output,
    ) -> Result<Self> {
        Self::start(name.into(), launch.into(), output, Mode::Command, |_| {})
    }

    /// `copy` also gets the standard output as it is, for a caller that parses it.
    pub(super) fn spawn_copying(
        name: &str,
        launch: Launch,
        output: Output,
        copy: impl FnMut(&[u8]) + Send + 'static,
    ) -> Result<Self> {
        Self::start(name.into(), launch, output, Mode::Command, copy)
    }

    /// Starts a process that says in its first line of output where it listens. That line is not
    /// masked: an error quotes [`Self::reject_handshake`] instead.
    pub async fn spawn_server(
        name: impl Into<String>,
        launch: impl Into<Launch>,
        output: Output,
    ) -> Result<(Self, String)> {
        let (sender, first_line) = oneshot::channel();
        let mut first = FirstLine { sender: Some(sender), line: Vec::new() };
        let copy = move |chunk: &[u8]| first.push(chunk);
        let process = Self::start(name.into(), launch.into(), output, Mode::Server, copy)?;
        let line = tokio::select! {
            biased;
            line = first_line => line.ok(),
            _ = process.wait() => None,
        };
        match line {
            Some(line) => Ok((process, line.trim().to_owned())),
            None => {
                let closed = || process.quote(format!("{} closed its output", process.name));
                let how = process.describe_exit().await.unwrap_or_else(closed);
                Err(Error::other(how).during("cannot start a plugin"))
            }
        }
    }

    fn start(
        name: String,
        mut launch: Launch,
        output: Output,
        mode: Mode,
        copy_stdout: impl FnMut(&[u8]) + Send + 'static,
    ) -> Result<Self> {
        let input = std::mem::take(&mut launch.input);
        let spawned = match launch.spare.take() {
            Some(spare) => *spare,
            None => Spawned::new(&name, launch, mode)?,
        };
        let (mut child, group, scratch) = spawned.give_last_input(input);

        let last_output = Arc::new(Mutex::new(LastOutput::new()));
        let take = {
            let last_output = last_output.clone();
            move |line: &str| {
                last_output.lock().push(line);
                (output.take)(line);
            }
        };
        let handshake = Arc::new(OnceLock::new());
        let take_stdout = {
            let handshake = handshake.clone();
            let take = take.clone();
            move |line: &str| {
                if mode == Mode::Server && handshake.get().is_none() {
                    handshake.get_or_init(|| line.trim().chars().take(200).collect());
                } else {
                    take(line);
                }
            }
        };
        let lines = || Lines::new(&output.scrubber);
        let stdout = tokio::spawn(drain(child.stdout.take(), lines(), copy_stdout, take_stdout));
        let stderr = tokio::spawn(drain(child.stderr.take(), lines(), |_| {}, take));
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
        Ok(Self { name, group, killer, exit, readers, last_output, handshake, _scratch: scratch })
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

    /// Kills a server whose first line makes no sense, and returns the start of that line, masked.
    pub async fn reject_handshake(&self) -> &str {
        self.kill().await;
        self.handshake.get().map_or("", String::as_str)
    }

    /// How the process ended and the last that it wrote, if it has ended or is about to.
    pub async fn describe_exit(&self) -> Option<String> {
        let status = timeout(LAST_OUTPUT * 3, self.wait()).await.ok()??;
        Some(self.quote(format!("{} ended ({status})", self.name)))
    }

    /// `text`, followed by the last that the process wrote.
    pub fn quote(&self, text: String) -> String {
        self.last_output.lock().after(text)
    }
}

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    mut lines: Lines,
    mut copy: impl FnMut(&[u8]),
    take: impl Fn(&str),
) {
    let reading = read_chunks(pipe, |chunk| {
        copy(chunk);
        lines.push(chunk, &take);
    });
    // A pipe that cannot be read counts as closed.
    reading.await.ok();
    lines.finish(take);
}

/// Sends the first line of a stream, at the latest when that has ended and this is dropped.
struct FirstLine {
    sender: Option<oneshot::Sender<String>>,
    line: Vec<u8>,
}

impl FirstLine {
    fn push(&mut self, chunk: &[u8]) {
        if self.sender.is_none() {
            return;
        }
        let newline = chunk.iter().position(|byte| *byte == b'\n');
        self.line.extend_from_slice(&chunk[..newline.unwrap_or(chunk.len())]);
        if newline.is_some() || self.line.len() > LONGEST_HANDSHAKE {
            self.send();
        }
    }

    fn send(&mut self) {
        if let Some(sender) = self.sender.take() {
            sender.send(String::from_utf8_lossy(&self.line).into_owned()).ok();
        }
    }
}

impl Drop for FirstLine {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.send();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use tokio::process::Command;

    use super::*;

    fn silent() -> Output {
        Output { scrubber: Scrubber::default(), take: Arc::new(|_| {}) }
    }

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn all_output_is_passed_on_before_the_exit_is() {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let seen = lines.clone();
        let take = Arc::new(move |line: &str| seen.lock().push(line.to_owned()));
        let output = Output { take, ..silent() };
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
        let (process, _) = Process::spawn_server("it", script, silent()).await.unwrap();
        process.kill().await;
        assert_eq!(process.wait().await.unwrap().signal(), Some(Signal::SIGKILL as i32));
    }

    #[tokio::test]
    async fn a_handshake_is_parsed_as_it_is_and_quoted_masked() {
        let output = silent();
        output.scrubber.learn_text("12\"3\n45");
        let script = shell(r#"printf 'a 12"3\n45 b\nlast'; exec sleep 600"#);
        let (process, first) = Process::spawn_server("it", script, output).await.unwrap();
        assert_eq!(first, "a 12\"3");
        assert_eq!(process.reject_handshake().await, "a [secret] b");
    }

    #[tokio::test]
    async fn a_flood_of_output_leaves_other_tasks_their_turn() {
        let process = Process::spawn("it", shell("exec yes"), silent()).unwrap();
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        process.kill().await;
    }

    #[tokio::test]
    async fn a_server_that_dies_at_once_is_quoted() {
        let script = shell("echo no licence >&2; exit 2");
        let started = Process::spawn_server("it", script, silent());
        assert_eq!(
            started.await.err().unwrap().message(),
            "cannot start a plugin: it ended (exit status: 2). Its last output:\n  no licence"
        );
    }
}

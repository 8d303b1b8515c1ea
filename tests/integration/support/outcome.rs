//! A command that is running, and how it ended.

use std::fmt;
use std::fs;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::wait_until;

/// Killed if the test ends first.
pub struct Running {
    label: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.stdin(Stdio::null()).spawn().unwrap();
        Self {
            label: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Waits for something that the command brings about, and fails if the command ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            let ended = self.child.try_wait().unwrap().is_some();
            let reached = condition();
            assert!(reached || !ended, "it ended before {what}: {}", self.outcome());
            reached
        });
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) {
        let files = [&self.stdout, &self.stderr].map(|file| file.path().to_owned());
        let holds = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text);
        self.until(text, || files.iter().any(holds));
    }

    #[track_caller]
    pub fn until_it_has_said(&mut self, text: &str, times: usize) {
        let file = self.stderr.path().to_owned();
        let count = || String::from_utf8_lossy(&fs::read(&file).unwrap()).matches(text).count();
        self.until(text, || count() >= times);
    }

    /// So far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn finish(mut self) -> Outcome {
        wait_until(&format!("{} ends", self.label), || self.child.try_wait().unwrap().is_some());
        self.outcome()
    }

    fn outcome(&mut self) -> Outcome {
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome {
            label: self.label.clone(),
            code: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Outcome {
    label: String,
    /// -1 if a signal ended the command.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.code == 0, "expected success: {self}");
        self
    }

    #[track_caller]
    pub fn failure(self) -> Self {
        assert!(self.code != 0, "expected a failure: {self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout: {self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr: {self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!is_said, "did not expect {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, code, stdout, stderr } = self;
        write!(f, "{label} exited with {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

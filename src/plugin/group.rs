//! Ties a child and all its descendants to plumb's life.

use std::io;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use crate::model::{Context, Error, Result};

/// Waits for its input to close, which the kernel sees to however plumb ends, and then kills its
/// own process group.
const WATCHER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// A process group that a terminal's Ctrl-C does not reach. Its members are killed when this is
/// dropped, or when plumb itself is killed.
pub(crate) struct ProcessGroup {
    id: Pid,
    /// Leads the group, so the ID cannot pass to a stranger while this value lives.
    _watcher: Child,
}

impl ProcessGroup {
    pub fn new() -> Result<Self> {
        let watcher = Command::new("/bin/sh")
            .args(["-c", WATCHER])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        let id = watcher.id().ok_or_else(|| Error::other("/bin/sh ended at once"))?;
        Ok(Self { id: Pid::from_raw(id.cast_signed()), _watcher: watcher })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id.as_raw()).spawn()
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if nobody is left to signal.
        let _ = killpg(self.id, signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

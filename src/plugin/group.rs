//! Ties a child and all its descendants to plumb's life.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::open_files::restore_limit;
use crate::model::{Context, Error, Result};

/// Waits for its input to close, which the kernel sees to however plumb ends, and then kills its
/// own process group.
const WATCHER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// How long to wait for the pipes to close after an exit. A descendant may hold them open.
pub(super) const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// A process group that a terminal's Ctrl-C does not reach. Its members are killed when this is
/// dropped, or when plumb itself is killed, unless they have been released.
pub(crate) struct ProcessGroup {
    id: Pid,
    /// Leads the group, so the ID cannot pass to a stranger while this value lives.
    _watcher: Child,
    is_released: AtomicBool,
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
        Ok(Self {
            id: Pid::from_raw(id.cast_signed()),
            _watcher: watcher,
            is_released: false.into(),
        })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        restore_limit(command);
        self.spawn_plugin(command)
    }

    /// A plugin keeps plumb's limit on open files: it serves as many calls at once as plumb makes.
    pub(super) fn spawn_plugin(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id.as_raw()).spawn()
    }

    /// Waits for a member to exit while `piping` serves its input and output, and then briefly for
    /// the pipes to close. Whatever still holds them is hung up on, which `nohup` ignores.
    pub async fn wait(
        &self,
        child: &mut Child,
        piping: impl Future<Output = io::Result<()>>,
    ) -> io::Result<ExitStatus> {
        let mut piping = std::pin::pin!(piping);
        let status = tokio::select! {
            piped = &mut piping => {
                piped?;
                return child.wait().await;
            }
            status = child.wait() => status?,
        };
        match timeout(LAST_OUTPUT, piping).await {
            Ok(piped) => piped?,
            Err(_) => self.signal(Signal::SIGHUP),
        }
        Ok(status)
    }

    pub fn signal(&self, signal: Signal) {
        if !self.is_released.load(Ordering::SeqCst) {
            // It fails only if nobody is left to signal.
            let _ = killpg(self.id, signal);
        }
    }

    /// Lets the members outlive this value and plumb.
    pub fn release(&self) {
        if !self.is_released.swap(true, Ordering::SeqCst) {
            let _ = kill(self.id, Signal::SIGKILL);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

/// What the programs and plugins that have ended left running. Clones share it, and it is killed
/// with the last of them unless it has been released.
#[derive(Clone, Default)]
pub(crate) struct BackgroundJobs(Arc<Mutex<Vec<Arc<ProcessGroup>>>>);

impl BackgroundJobs {
    pub fn keep(&self, group: Arc<ProcessGroup>) {
        self.0.lock().push(group);
    }

    pub fn release(&self) {
        for group in self.0.lock().drain(..) {
            group.release();
        }
    }

    pub fn kill(&self) {
        for group in self.0.lock().drain(..) {
            group.signal(Signal::SIGKILL);
        }
    }
}

//! Prints one thing after another, on threads of their own. A reader that is slow or stuck then
//! holds up neither a run, nor a signal, nor the release of a lock.

use std::time::Duration;

use tokio::sync::oneshot;

use crate::automation::{Cancel, Control};
use crate::cli::THREAD_STACK_BYTES;
use crate::model::{Context, Error, ErrorKind, Result};

/// How long a reader may hold up a command that was cancelled, or one that asks nothing.
pub(in crate::cli) const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct PrintQueue {
    control: Control,
    /// Says whether everything so far could be written, once it is.
    printing: Option<oneshot::Receiver<Result<()>>>,
}

impl PrintQueue {
    pub fn new(control: &Control) -> Self {
        Self { control: control.clone(), printing: None }
    }

    /// If it cannot be started, the run is cancelled.
    pub fn add(&mut self, print: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        let (done, printing) = oneshot::channel();
        let earlier = self.printing.replace(printing);
        let in_turn = async move {
            let written = match earlier {
                Some(earlier) => earlier.await.unwrap_or_else(|_| Err(crashed())),
                None => Ok(()),
            };
            let printed = print.await;
            done.send(written.and(printed)).ok();
        };
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
        let runtime = tokio::runtime::Handle::current();
        let started = thread.spawn(move || runtime.block_on(in_turn));
        if started.is_err() {
            self.control.cancel_at(Cancel::Finishing);
        }
        started.map(drop).context("cannot start to print")
    }

    /// Waits until everything is printed, and fails if some of it could not be.
    pub async fn catch_up(&mut self) -> Result<()> {
        let Some(printing) = &mut self.printing else { return Ok(()) };
        let giving_up = async {
            self.control.reaches(Cancel::Finishing).await;
            tokio::time::sleep(PATIENCE).await;
        };
        let written = tokio::select! {
            written = printing => written.unwrap_or_else(|_| Err(crashed())),
            () = giving_up => {
                Err(Error::new(ErrorKind::Cancelled, "cancelled before all output was read"))
            }
        };
        self.printing = None;
        written
    }
}

fn crashed() -> Error {
    Error::other("plumb crashed while it printed the run")
}

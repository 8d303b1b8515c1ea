//! Prints a command's runs, one after another, on threads of their own. A reader that is slow or
//! stuck then holds up neither a run, nor a signal, nor the release of the lock.

use std::time::Duration;

use tokio::sync::oneshot;

use super::event_log::EventLog;
use super::transcript::Transcript;
use super::{View, failure_of};
use crate::automation::{Cancel, Control, Outcome, Run, RunHandle};
use crate::cli::THREAD_STACK_BYTES;
use crate::model::{Context, Error, ErrorKind, Operation, Result, RunResult, StackIdentity};

/// How long a reader may hold up a command that was cancelled, or one that asks nothing.
pub(in crate::cli) const PATIENCE: Duration = Duration::from_secs(3);

pub(in crate::cli) struct Printer {
    stack: StackIdentity,
    operation: Operation,
    view: View,
    control: Control,
    /// Opened before the first run, so that a bad path changes nothing.
    first_event_log: Option<EventLog>,
    /// Says whether all runs so far could be written, once they are.
    printing: Option<oneshot::Receiver<Result<()>>>,
}

impl Printer {
    pub fn new(
        stack: &StackIdentity,
        operation: Operation,
        view: View,
        control: &Control,
    ) -> Result<Self> {
        let first_event_log = view.open_event_log()?;
        let control = control.clone();
        Ok(Self { stack: stack.clone(), operation, view, control, first_event_log, printing: None })
    }

    /// Returns when the run has ended, however far its printing is, and fails if the run did.
    pub async fn watch(&mut self, run: Run) -> Result<Outcome> {
        let is_preview = run.is_preview();
        let (handle, outcome) = run.split();
        let transcript = Transcript::new(&self.stack, is_preview, &self.view, handle.scrubber());
        let started = self.start_printing(transcript, handle);
        if started.is_err() {
            self.control.cancel_at(Cancel::Finishing);
        }
        let outcome = outcome.await;
        started?;
        let Outcome { summary, error, has_begun, .. } = &outcome;
        match summary.result {
            RunResult::Succeeded => Ok(outcome),
            _ => Err(failure_of(self.operation, summary, error.as_ref(), *has_begun)),
        }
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

    /// Waits for the printing, and adds its failure to a `result` that has none of its own.
    pub async fn finish(mut self, result: Result<Outcome>) -> Result<Outcome> {
        let written = self.catch_up().await;
        let outcome = result?;
        if outcome.summary.preview {
            written?;
        } else {
            let noun = self.operation.noun();
            written.context(format!("the {noun} was applied, but its output is incomplete"))?;
        }
        Ok(outcome)
    }

    fn start_printing(&mut self, transcript: Transcript, handle: RunHandle) -> Result<()> {
        let (done, printing) = oneshot::channel();
        let earlier = self.printing.replace(printing);
        let first_event_log = self.first_event_log.take();
        let view = self.view.clone();
        let print = async move {
            let mut written = match earlier {
                Some(earlier) => earlier.await.unwrap_or_else(|_| Err(crashed())),
                None => Ok(()),
            };
            let event_log = match first_event_log {
                Some(log) => Some(log),
                None => view.open_event_log().unwrap_or_else(|error| {
                    written = Err(error);
                    None
                }),
            };
            let printed = transcript.print(handle, event_log).await;
            done.send(written.and(printed)).ok();
        };
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
        let runtime = tokio::runtime::Handle::current();
        thread.spawn(move || runtime.block_on(print)).context("cannot start to print")?;
        Ok(())
    }
}

fn crashed() -> Error {
    Error::other("plumb crashed while it printed the run")
}

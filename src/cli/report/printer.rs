//! Prints a command's runs on one stack, one after another.

use super::event_log::EventLog;
use super::queue::PrintQueue;
use super::transcript::Transcript;
use super::{View, failure_of};
use crate::automation::{Control, Outcome, Run, RunHandle};
use crate::model::{Context, Operation, Result, RunResult, StackIdentity};

pub(in crate::cli) struct Printer {
    stack: StackIdentity,
    operation: Operation,
    view: View,
    /// Opened before the first run, so that a bad path changes nothing.
    first_event_log: Option<EventLog>,
    queue: PrintQueue,
}

impl Printer {
    pub fn new(
        stack: &StackIdentity,
        operation: Operation,
        view: View,
        control: &Control,
    ) -> Result<Self> {
        let first_event_log = view.open_event_log()?;
        let queue = PrintQueue::new(control);
        Ok(Self { stack: stack.clone(), operation, view, first_event_log, queue })
    }

    /// Returns when the run has ended, however far its printing is, and fails if the run did.
    pub async fn watch(&mut self, run: Run) -> Result<Outcome> {
        let is_preview = run.is_preview();
        let (handle, outcome) = run.split();
        let transcript = Transcript::new(&self.stack, is_preview, &self.view, handle.scrubber());
        let started = self.start_printing(transcript, handle);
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
        self.queue.catch_up().await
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
        let first_event_log = self.first_event_log.take();
        let view = self.view.clone();
        self.queue.add(async move {
            let (event_log, opened) =
                match first_event_log.map_or_else(|| view.open_event_log(), |log| Ok(Some(log))) {
                    Ok(log) => (log, Ok(())),
                    Err(error) => (None, Err(error)),
                };
            let printed = transcript.print(handle, event_log).await;
            opened.and(printed)
        })
    }
}

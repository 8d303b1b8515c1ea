//! What every part of a run has: what was asked for, and the means to report and to halt. It leads
//! neither to the state nor to a provider.

use std::path::PathBuf;
use std::sync::Arc;

use super::reporter::Reporter;
use super::scheduler::Scheduler;
use super::selection::Selection;
use super::stop::Stop;
use crate::model::{Error, Operation, Options, Result, Urn};
use crate::provider::RunInfo;

pub struct RunContext {
    pub operation: Operation,
    pub info: RunInfo,
    pub options: Options,
    pub program_directory: PathBuf,
    pub selection: Selection,
    pub scheduler: Scheduler,
    pub reporter: Arc<Reporter>,
}

impl RunContext {
    /// Reports a failure and halts the run.
    pub fn abort(&self, urn: Option<&Urn>, cause: impl Into<Stop>) -> Stop {
        if let Stop::Failed(error) = cause.into() {
            self.reporter.error(urn, &error);
        }
        self.scheduler.halt();
        Stop::Halted
    }

    /// Asks a provider about a declared resource, once those with longer chains have had their turn.
    pub async fn query_about<T>(
        &self,
        urn: &Urn,
        question: impl Future<Output = Result<T>>,
    ) -> Result<T, Stop> {
        self.scheduler.query_in_turn(self.reporter.forecast.after_declaring(urn), question).await
    }

    /// After a step or a hook has failed.
    pub fn halt_unless_continuing(&self) {
        if !self.options.continue_on_error {
            self.scheduler.halt();
        }
    }

    /// Fails the run. A preview carries on, so that it shows every such objection at once.
    pub fn fail_or_report(&self, urn: &Urn, error: Error) -> Result<()> {
        if !self.info.preview {
            return Err(error);
        }
        self.reporter.error(Some(urn), &error);
        Ok(())
    }
}

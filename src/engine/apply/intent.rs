//! How whatever may change the cloud is called: intent, call, outcome. The intent is durable before
//! the provider hears of it, and any answer clears it. Without one it stays, as a pending operation.

use std::sync::Arc;

use super::Executor;
use super::hooks::HookKind;
use crate::engine::state::{Tables, Urgency};
use crate::engine::stop::Stop;
use crate::model::{
    Error, ErrorKind, FailureKind, Op, OperationId, PendingKind, Resource, Result, Step,
};
use crate::provider::CallError;
use crate::runtime::HookSubject;

/// Why an operation did not succeed, and what that left behind.
pub(super) enum Failure {
    Halted,
    Failed(FailureKind, Error),
}

impl Failure {
    /// For an answer that left nothing to record.
    pub fn left_nothing(self) -> Self {
        match self {
            Self::Halted => Self::Halted,
            Self::Failed(_, error) => Self::Failed(FailureKind::Clean, error),
        }
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Halted => Self::Halted,
            Stop::Failed(error) => Self::Failed(FailureKind::Clean, error),
        }
    }
}

impl From<&CallError> for Failure {
    fn from(error: &CallError) -> Self {
        match error {
            CallError::Refused(error) => Self::Failed(FailureKind::Clean, error.clone()),
            CallError::Partial { reasons, .. } => {
                Self::Failed(FailureKind::Partial, Error::other(reasons.join("\n")))
            }
            CallError::Lost(error) => {
                let hint = "the outcome is unknown, so the state keeps it as a pending operation";
                Self::Failed(FailureKind::OutcomeUnknown, error.clone().with_hint(hint))
            }
        }
    }
}

impl Executor<'_> {
    pub(super) async fn begin(
        &self,
        kind: PendingKind,
        record: &Arc<Resource>,
    ) -> Result<OperationId, Stop> {
        let (intent, receipt) =
            self.state.write(Urgency::Now, |tables| tables.ledger.begin(kind, record.clone()));
        match self.run.scheduler.unless_abandoned(receipt.durable()).await {
            Some(Ok(())) => Ok(intent),
            // The recorder has said why, and has halted the run.
            _ => Err(self.end_intent(Some(intent), |_| Stop::Halted)),
        }
    }

    pub(super) async fn await_answer<T>(
        &self,
        call: impl Future<Output = Result<T, CallError>>,
    ) -> Result<Result<T, CallError>, Stop> {
        if self.run.info.preview {
            // Nothing is at stake in a preview, so there is no outcome to be unsure of.
            let certain =
                |error| if let CallError::Lost(error) = error { error.into() } else { error };
            return Ok(self.run.scheduler.unless_halted(call).await?.map_err(certain));
        }
        let answer = self.run.scheduler.unless_abandoned(call).await;
        Ok(answer.unwrap_or_else(|| Err(CallError::Lost(Error::other("the call was abandoned")))))
    }

    /// Clears an intent, in one transaction with what came of it.
    pub(super) fn end_intent<T>(
        &self,
        intent: Option<OperationId>,
        outcome: impl FnOnce(&mut Tables) -> T,
    ) -> T {
        let Some(intent) = intent else { return self.state.update(outcome) };
        let both = |tables: &mut Tables| {
            tables.ledger.end(intent);
            outcome(tables)
        };
        // Nobody waits for this flush: a step that builds on it has its own intent flushed after it.
        self.state.write(Urgency::Soon, both).0
    }

    /// `Ok` if the resource's error hooks ask for another attempt.
    pub(super) async fn retry(
        &self,
        failure: Failure,
        hook_kind: HookKind,
        record: &Resource,
        subject: &HookSubject<'_>,
        errors: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let Failure::Failed(kind, error) = failure else { return Err(failure) };
        errors.insert(0, error.message().to_owned());
        let may_retry = kind != FailureKind::OutcomeUnknown && !self.run.scheduler.is_halted();
        if may_retry && self.hooks.on_error(hook_kind, record, subject, errors).await {
            return Ok(());
        }
        Err(Failure::Failed(kind, error.during(format_args!("{} failed", hook_kind.verb()))))
    }

    /// Reports a failed step, and halts the run unless it was asked to carry on.
    pub(super) fn step_failed(&self, step: &Arc<Step>, op: Op, failure: Failure) -> Stop {
        match failure {
            Failure::Failed(kind, error) if error.kind() != ErrorKind::Reported => {
                self.run.reporter.failed(step, op, kind, &error);
                self.run.halt_unless_continuing();
            }
            _ => self.run.scheduler.halt(),
        }
        Stop::Halted
    }
}

//! How whatever may change the cloud is called: intent, call, outcome. The intent is durable before
//! the provider hears of it, and any answer clears it. Without one it stays, as a pending operation.

use std::future::Future;
use std::sync::Arc;

use super::hooks::Moment;
use super::recorder::Urgency;
use super::run::{Books, Run};
use super::scheduler::stopped;
use crate::model::{Error, FailureKind, Op, OperationId, PendingKind, Resource, Result, Step};
use crate::provider::CallError;
use crate::runtime::HookSubject;

/// Why an operation did not succeed, and what that left behind.
pub struct Failure(pub FailureKind, pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(FailureKind::Clean, error)
    }
}

impl From<&CallError> for Failure {
    fn from(error: &CallError) -> Self {
        match error {
            CallError::Refused(error) => Self(FailureKind::Clean, error.clone()),
            CallError::Partial { reasons, .. } => {
                Self(FailureKind::Partial, Error::other(reasons.join("\n")))
            }
            CallError::Lost(error) => {
                let hint = "the outcome is unknown, so the state keeps it as a pending operation";
                Self(FailureKind::OutcomeUnknown, error.clone().with_hint(hint))
            }
        }
    }
}

impl Run {
    pub async fn begin(&self, kind: PendingKind, record: &Arc<Resource>) -> Result<OperationId> {
        let (intent, receipt) =
            self.write(Urgency::Now, |books| books.ledger.begin(kind, record.clone()));
        match self.scheduler.unless_abandoned(receipt.durable()).await {
            Some(Ok(())) => Ok(intent),
            // The recorder has said why, and has halted the run.
            _ => Err(self.conclude(Some(intent), |_| stopped())),
        }
    }

    pub async fn await_answer<T>(
        &self,
        call: impl Future<Output = Result<T, CallError>>,
    ) -> Result<Result<T, CallError>> {
        if self.info.preview {
            // Nothing is at stake in a preview, so there is no outcome to be unsure of.
            let certain =
                |error| if let CallError::Lost(error) = error { error.into() } else { error };
            return Ok(self.scheduler.unless_halted(call).await?.map_err(certain));
        }
        let answer = self.scheduler.unless_abandoned(call).await;
        Ok(answer.unwrap_or_else(|| Err(CallError::Lost(Error::other("the call was abandoned")))))
    }

    /// Clears an intent, in one transaction with what came of it.
    pub fn conclude<T>(
        &self,
        intent: Option<OperationId>,
        outcome: impl FnOnce(&mut Books) -> T,
    ) -> T {
        let Some(intent) = intent else { return self.note(outcome) };
        let both = |books: &mut Books| {
            books.ledger.end(intent);
            outcome(books)
        };
        // Nobody waits for this flush: a step that builds on it has its own intent flushed after it.
        self.write(Urgency::Now, both).0
    }

    /// `Ok` if the resource's error hooks ask for another attempt.
    pub async fn retry(
        &self,
        Failure(kind, error): Failure,
        moment: Moment,
        record: &Resource,
        subject: &HookSubject<'_>,
        errors: &mut Vec<String>,
    ) -> Result<(), Failure> {
        errors.insert(0, error.message().to_owned());
        let may_retry = kind != FailureKind::OutcomeUnknown && !self.scheduler.is_halted();
        match may_retry && self.error_hooks(moment, record, subject, errors).await {
            true => Ok(()),
            false => Err(Failure(kind, error.during(format_args!("{} failed", moment.verb())))),
        }
    }

    pub fn step_failed(&self, step: &Arc<Step>, op: Op, Failure(kind, error): Failure) -> Error {
        if error.kind() == stopped().kind() {
            return self.abort(None, &stopped());
        }
        self.fail(step, op, kind, &error)
    }

    /// Reports a failed step, and halts the run unless it was asked to carry on.
    pub fn fail(&self, step: &Arc<Step>, op: Op, kind: FailureKind, error: &Error) -> Error {
        self.reporter.failed(step, op, kind, error);
        if !self.options.continue_on_error {
            self.scheduler.halt();
        }
        stopped()
    }
}

//! How an operator steers a run: decisions, pausing and cancelling.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use crate::model::{Cancel, Confirm, Decision, Pace, StepKey};
use crate::retry::Deadline;

/// Steers one run. Clones steer the same run.
#[derive(Clone, Debug, Default)]
pub struct Control {
    pace: Arc<watch::Sender<Pace>>,
    held: Arc<Mutex<HashMap<StepKey, oneshot::Sender<Decision>>>>,
    deadline: Deadline,
    hold_timeout: Arc<Mutex<Option<Duration>>>,
}

impl Control {
    /// Answers a held step. For a step that is not held, it does nothing.
    pub fn decide(&self, step: &StepKey, decision: Decision) {
        if let Some(answer) = self.held.lock().remove(step) {
            answer.send(decision).ok();
        }
    }

    /// While paused, no step that changes something starts.
    pub fn pause(&self, paused: bool) {
        self.pace.send_modify(|pace| pace.paused = paused);
    }

    /// Takes effect for steps that have not started.
    pub fn confirm(&self, confirm: Confirm) {
        self.pace.send_modify(|pace| pace.confirm = confirm);
    }

    /// Moves the cancellation one stage on, and returns that stage.
    pub fn cancel(&self) -> Cancel {
        let next = self.cancellation().next();
        self.cancel_at(next);
        next
    }

    /// Moves the cancellation to `stage`, unless it has gone further.
    pub fn cancel_at(&self, stage: Cancel) {
        self.pace.send_modify(|pace| pace.cancel = pace.cancel.max(stage));
        if stage == Cancel::Abandoning {
            self.deadline.start();
        }
    }

    /// As [`RunCommand::Detach`](crate::model::RunCommand::Detach).
    pub fn detach(&self, hold_timeout: Duration) {
        *self.hold_timeout.lock() = Some(hold_timeout);
    }

    /// `None` unless the run is detached.
    pub(crate) fn hold_timeout(&self) -> Option<Duration> {
        *self.hold_timeout.lock()
    }

    pub fn cancellation(&self) -> Cancel {
        self.pace.borrow().cancel
    }

    /// For waits on the backend. It starts with [`Cancel::Abandoning`].
    pub(crate) fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    pub(crate) fn confirming(&self) -> Confirm {
        self.pace.borrow().confirm
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.pace.borrow().paused
    }

    pub(crate) async fn reaches(&self, stage: Cancel) {
        self.pace.subscribe().wait_for(|pace| pace.cancel >= stage).await.ok();
    }

    /// Waits for a pace other than `known`.
    pub(crate) async fn pace_after(&self, known: Pace) -> Pace {
        self.pace.subscribe().wait_for(|pace| *pace != known).await.ok();
        *self.pace.borrow()
    }

    pub(crate) async fn unpaused(&self) {
        self.pace.subscribe().wait_for(|pace| !pace.paused).await.ok();
    }

    /// Calls `announce` once a decision for `step` would be heard, and waits for it.
    pub(crate) async fn hold(&self, step: &StepKey, announce: impl FnOnce()) -> Decision {
        let (answer, decision) = oneshot::channel();
        self.held.lock().insert(step.clone(), answer);
        announce();
        decision.await.unwrap_or(Decision::Skip)
    }
}

//! What one member's run has to do with the others.

use std::sync::Arc;

use super::Standing;
use super::planned::PlannedOutputs;
use super::queue::Queue;
use super::report::shortfall;
use super::schedule::{Schedule, cycle_error};
use crate::automation::{Outcome, Review, Stack};
use crate::blocking;
use crate::model::{
    Approval, Error, ErrorKind, Operation, Result, RunResult, StackIdentity, Value,
};

#[derive(Clone)]
pub struct Place {
    pub(super) schedule: Schedule,
    pub(super) member: usize,
    pub(super) terms: Arc<Terms>,
}

/// What the estate's preview says of a member's run.
#[derive(Default)]
pub(super) struct Terms {
    pub released: Arc<[StackIdentity]>,
    /// Each with its old value.
    pub changing_outputs: Vec<(String, Option<Value>)>,
    pub is_unreviewed: bool,
    pub joint_run: Option<(String, Vec<StackIdentity>)>,
}

impl Place {
    /// The members whose programs no longer read any output that is removed.
    pub fn released(&self) -> &[StackIdentity] {
        &self.terms.released
    }

    pub fn is_unreviewed(&self) -> bool {
        self.terms.is_unreviewed
    }

    /// If it waits for approval: the ID that it shares with the others that do, and all their stacks.
    pub fn joint_run(&self) -> Option<(String, Vec<StackIdentity>)> {
        self.terms.joint_run.clone()
    }

    /// The members in the backend of `stack`.
    pub fn members_beside(&self, stack: &Stack) -> Vec<StackIdentity> {
        let backend = stack.store().backend;
        let beside = self.schedule.0.members.iter().filter_map(|member| {
            let identity = member.identity.clone()?;
            (member.location == Some(backend.locate(&identity))).then_some(identity)
        });
        beside.collect()
    }

    /// Waits for reviewers. If they refuse one member, they have refused all.
    pub async fn with_the_others<T>(&self, asking: impl Future<Output = Result<T>>) -> Result<T> {
        let answer = tokio::select! {
            answer = asking => answer,
            refusal = self.until(|queue| queue.refusal.clone()) => Err(refusal),
        };
        if let Err(error) = &answer
            && error.kind() == ErrorKind::NotApproved
        {
            self.schedule.change(|queue| queue.refusal.get_or_insert(error.clone()).kind());
        }
        answer
    }

    /// Returns once the member may start, and fails if it never may.
    pub async fn take_turn(&self, review: &Review) -> Result<()> {
        let is_skipped = review.approval().is_some_and(Approval::skips_everything);
        self.schedule.change(|queue| {
            queue.entries[self.member].is_undecided = false;
            if is_skipped {
                queue.end(self.member, Standing::Skipped);
            }
        });
        self.until(|queue| match &queue.entries[self.member].standing {
            Standing::Running => Some(Ok(())),
            Standing::Queued => queue.refusal.clone().map(Err),
            Standing::Blocked(other) => Some(Err(self.blocked_by(queue, *other))),
            Standing::Skipped => {
                Some(Err(Error::new(ErrorKind::Cancelled, "every step was skipped")))
            }
            _ => Some(Err(Error::new(
                ErrorKind::Cancelled,
                "the estate has gone on without this run",
            ))),
        })
        .await
    }

    /// If the stack at `location` is another member, waits for it. After a preview, that gives its
    /// planned outputs.
    pub async fn wait_for(&self, location: &str) -> Result<Option<Arc<PlannedOutputs>>> {
        let shared = &self.schedule.0;
        let other = shared.members.iter().position(|it| it.location.as_deref() == Some(location));
        let is_awaited =
            |other: &usize| *other != self.member && shared.operation == Operation::Update;
        let Some(other) = other.filter(is_awaited) else { return Ok(None) };
        if let Err(cycle) = self.schedule.change(|queue| queue.read(self.member, other)) {
            return Err(
                cycle_error(&shared.members, &cycle).with_hint("remove one of the references")
            );
        }
        self.until(|queue| {
            let standing = &queue.entries[other].standing;
            if !standing.has_ended() || queue.entries[self.member].standing == Standing::Waiting {
                return None;
            }
            Some(if standing.blocks() { Err(self.blocked_by(queue, other)) } else { Ok(()) })
        })
        .await?;
        Ok(shared.planned.lock().get(&other).cloned())
    }

    pub async fn end(&self, outcome: &Outcome) {
        let has_succeeded = outcome.summary.result == RunResult::Succeeded;
        let shared = &self.schedule.0;
        if has_succeeded && outcome.summary.preview && shared.operation == Operation::Update {
            let (plan, scrubber) = (outcome.plan.clone(), outcome.scrubber.clone());
            let outputs = outcome.state.stack_outputs().cloned().unwrap_or_default();
            let planned =
                blocking::run(move || PlannedOutputs::new(&plan, outputs, &scrubber)).await;
            shared.planned.lock().insert(self.member, planned.into());
        }
        self.schedule.change(|queue| {
            let standing = match (outcome.summary.result, &outcome.error) {
                (RunResult::Succeeded, _) if self.falls_short(outcome) => Standing::Partial,
                (RunResult::Succeeded, _) => Standing::Succeeded,
                (RunResult::Cancelled, _) => Standing::Cancelled,
                _ if let Some(other) = queue.blocker(&queue.entries[self.member].read) => {
                    Standing::Blocked(other)
                }
                (_, error) => Standing::Failed(
                    error.clone().unwrap_or_else(|| Error::other("the run failed")),
                ),
            };
            queue.end(self.member, standing);
        });
    }

    /// Whether a step that was left out is one that the members after it count on.
    fn falls_short(&self, outcome: &Outcome) -> bool {
        if outcome.summary.preview || outcome.summary.not_applied == 0 {
            return false;
        }
        if self.schedule.0.operation == Operation::Destroy {
            return outcome.state.resources.iter().any(|record| record.urn.is_stack_reference());
        }
        let outputs = outcome.state.stack_outputs();
        self.terms
            .changing_outputs
            .iter()
            .any(|(name, old)| outputs.and_then(|it| it.get(name)) == old.as_ref())
    }

    fn blocked_by(&self, queue: &Queue, other: usize) -> Error {
        let name = self.schedule.0.members[other].name();
        let why = shortfall(&queue.entries[other].standing);
        Error::other(format!("it comes after {name}, {why}"))
    }

    async fn until<T>(&self, check: impl Fn(&Queue) -> Option<T>) -> T {
        let mut queue = self.schedule.0.queue.subscribe();
        loop {
            if let Some(result) = check(&queue.borrow_and_update()) {
                return result;
            }
            // The schedule has the sender, and this has the schedule.
            queue.changed().await.ok();
        }
    }
}

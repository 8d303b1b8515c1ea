//! One step, and how far a run has got with it.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{
    Action, Decision, Event, FailureKind, HoldReason, LogRecord, NotApplied, Op, PropertyMap,
    Reason, ReplaceOrder, Step, same_properties,
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepState {
    /// As it was approved, until the run has planned it itself.
    pub step: Arc<Step>,
    /// In a preview nothing runs, so a step stays waiting unless it fails.
    pub status: Status,
    pub left_out: Option<NotApplied>,
    /// The answer that it got when it was last held.
    pub decision: Option<Decision>,
    /// Why a replace has left its old copy in place.
    pub old_copy_kept: Option<NotApplied>,
    /// A component's outputs before and after, if they differ.
    pub outputs: Option<(Arc<PropertyMap>, Arc<PropertyMap>)>,
    /// When its first operation started and its latest one ended.
    pub span: Option<(Timestamp, Timestamp)>,
    /// When its latest operation started.
    pub operation_started: Option<Timestamp>,
    /// How many of its operations have started to change something. A replace has two.
    pub changes_started: u8,
    /// The two halves of a replace.
    pub has_new_copy: bool,
    pub has_lost_old_copy: bool,
    /// The place of its running operation among the run's.
    pub(super) interval: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Status {
    Waiting,
    Held(Hold),
    Running(Op),
    /// One half of a replace is done.
    Halfway,
    Done,
    Failed(FailureKind, String),
    /// A step with another key took its place.
    Withdrawn,
}

/// A question that waits for an answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hold {
    /// Names it in [`RunCommand::Decide`](crate::model::RunCommand::Decide).
    pub number: u64,
    /// What was reviewed in the place of the step, if anything.
    pub approved: Option<Arc<Step>>,
    pub why: HoldReason,
}

impl StepState {
    pub(super) fn new(step: Arc<Step>) -> Self {
        Self {
            status: Status::Waiting,
            left_out: step.not_applied.clone(),
            decision: None,
            old_copy_kept: None,
            outputs: None,
            span: None,
            operation_started: None,
            changes_started: 0,
            has_new_copy: false,
            has_lost_old_copy: false,
            interval: None,
            step,
        }
    }

    pub fn hold(&self) -> Option<&Hold> {
        match &self.status {
            Status::Held(hold) => Some(hold),
            _ => None,
        }
    }

    pub(super) fn follow(&mut self, record: &LogRecord, is_preview: bool) {
        match &record.event {
            Event::Planned(step)
            | Event::Started { step, .. }
            | Event::Finished { step, .. }
            | Event::NotApplied { step, .. }
                if self.is_preceded_by(step) => {}
            Event::Planned(step) => self.plan(step),
            Event::Revised(step) => self.step = step.clone(),
            Event::Withdrawn(_) => self.status = Status::Withdrawn,
            Event::Held { step, approved, why } => {
                self.step = step.clone();
                let approved = approved.clone();
                self.status =
                    Status::Held(Hold { number: record.number, approved, why: why.clone() });
            }
            Event::Decided { decision, .. } => {
                self.decision = Some(*decision);
                self.status = self.status_at_rest();
            }
            Event::Started { op, .. } if !is_preview => self.start(*op, record.at),
            Event::Finished { step, op, state } => {
                if state.is_some() {
                    self.step = step.clone();
                }
                if !is_preview {
                    self.finish(*op, record.at);
                }
            }
            Event::Failed { step, kind, message, .. } => {
                self.step = step.clone();
                self.status = Status::Failed(*kind, message.clone());
            }
            Event::NotApplied { why, .. } => self.left_out = Some(why.clone()),
            Event::OldCopyKept { why, .. } => {
                self.old_copy_kept = Some(why.clone());
                if !is_preview {
                    self.status = Status::Done;
                }
            }
            Event::Outputs { old, new, .. } => self.take_outputs(old, new, is_preview),
            _ => {}
        }
    }

    /// Whether `other` only comes before the step that was approved, and must not take its place: a
    /// refresh, or the declaration of the stack whose outputs change.
    fn is_preceded_by(&self, other: &Step) -> bool {
        match other.action {
            Action::Refresh(_) => !matches!(self.step.action, Action::Refresh(_)),
            Action::Same => self.step.action == Action::Amend && self.step.urn().is_root_stack(),
            _ => false,
        }
    }

    fn plan(&mut self, step: &Arc<Step>) {
        self.step = step.clone();
        self.left_out.clone_from(&step.not_applied);
        self.status = self.status_at_rest();
    }

    /// A dependent in a cascade has lost its old copy before it is planned as a replace.
    fn status_at_rest(&self) -> Status {
        if self.has_lost_old_copy { Status::Halfway } else { Status::Waiting }
    }

    fn start(&mut self, op: Op, at: Timestamp) {
        self.status = Status::Running(op);
        self.span.get_or_insert((at, at));
        self.operation_started = Some(at);
        if !matches!(op, Op::Same | Op::Refresh | Op::Replace) {
            self.changes_started = self.changes_started.saturating_add(1);
        }
    }

    fn finish(&mut self, op: Op, at: Timestamp) {
        if let Some((_, ended)) = &mut self.span {
            *ended = at;
        }
        if matches!(
            op,
            Op::Create | Op::CreateReplacement | Op::ImportReplacement | Op::ReadReplacement
        ) {
            self.has_new_copy = true;
        }
        // An earlier run may have deleted it, or a cascade under the name from before an alias.
        let deletes_first = self.step.action == Action::Replace(ReplaceOrder::DeleteFirst);
        let was_gone = self.step.reason == Some(Reason::AlreadyDeleted)
            || (deletes_first && op == Op::CreateReplacement);
        if was_gone || matches!(op, Op::DeleteReplaced | Op::DiscardReplaced) {
            self.has_lost_old_copy = true;
        }
        let is_replace = matches!(self.step.action, Action::Replace(_));
        if !is_replace || (self.has_new_copy && self.has_lost_old_copy) {
            self.status = Status::Done;
        } else if self.has_new_copy || self.has_lost_old_copy {
            self.status = Status::Halfway;
        }
    }

    /// The stack's own step ends when its outputs are saved.
    fn take_outputs(&mut self, old: &PropertyMap, new: &PropertyMap, is_preview: bool) {
        let has_changed = !same_properties(old, new);
        if !self.step.urn().is_root_stack() {
            if has_changed {
                self.outputs = Some((Arc::new(old.clone()), Arc::new(new.clone())));
            }
            return;
        }
        if is_preview || self.left_out.is_some() || !self.step.action.is_change() {
            return;
        }
        if !has_changed && self.step.action == Action::Amend {
            self.step = Arc::new(Step { action: Action::Same, ..Step::clone(&self.step) });
        }
        self.status = Status::Done;
    }

    /// Nothing is running or held once the run is over, whatever the last event said.
    pub(super) fn end(&mut self, has_succeeded: bool) {
        match self.status {
            Status::Halfway | Status::Running(_) if has_succeeded && self.left_out.is_none() => {
                self.status = Status::Done;
            }
            Status::Running(_) => {
                self.status = Status::Failed(FailureKind::OutcomeUnknown, "abandoned".into());
            }
            Status::Held(_) => self.status = self.status_at_rest(),
            _ => {}
        }
    }
}

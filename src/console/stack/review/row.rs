//! One step, and how far a run has got with it.

use std::sync::Arc;

use jiff::Timestamp;

use crate::console::theme::text;
use crate::console::widgets::words;
use crate::model::{
    Action, FailureKind, HoldReason, NotApplied, Op, PropertyMap, Reason, Severity, Step, Urn,
};

#[derive(Clone)]
pub struct Row {
    pub step: Arc<Step>,
    /// Its place in the plan that is under review.
    pub place: Option<usize>,
    pub status: Status,
    /// The first frame that showed it as held.
    pub held_since: Option<u64>,
    /// The gravest of its findings and errors.
    pub alert: Option<Severity>,
    /// Why it is left out, by a mark or by the engine.
    pub left_out: Option<NotApplied>,
    /// The step that is left out, if this one does less than planned for that.
    pub softened_by: Option<Urn>,
    /// Whether it was a change at any time, so that it stays listed if it turns out not to be.
    pub notable: bool,
    /// A component's outputs before and after, if they differ.
    pub outputs: Option<(Arc<PropertyMap>, Arc<PropertyMap>)>,
    /// Whether this refresh is of an object that the operator adopts by its ID.
    pub is_adopted: bool,
    /// Why a replace has left its old copy in place.
    pub old_copy_stays: Option<NotApplied>,
    /// When its first operation started and its last one ended.
    pub span: Option<(Timestamp, Timestamp)>,
    /// Kept beside the step, since lists go over every row.
    pub words: Arc<str>,
    pub name_width: usize,
    pub type_width: usize,
    action: Action,
    is_default_provider: bool,
    is_stack: bool,
    /// The two halves of a replace.
    created: bool,
    deleted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Waiting,
    Held {
        approved: Option<Arc<Step>>,
        why: HoldReason,
    },
    Running(Op),
    /// One half of a replace is done.
    Halfway,
    Done,
    Failed(FailureKind, String),
    /// Another row took its place.
    Withdrawn,
}

impl Row {
    pub(super) fn new(step: Arc<Step>, alert: Option<Severity>) -> Self {
        Self {
            place: None,
            alert,
            action: step.action,
            is_stack: step.urn().is_root_stack(),
            status: Status::Waiting,
            held_since: None,
            left_out: None,
            softened_by: None,
            notable: false,
            outputs: None,
            is_adopted: false,
            old_copy_stays: None,
            span: None,
            words: words::searchable(step.urn()).into(),
            name_width: text::width(&words::name(&step)),
            type_width: text::width(step.urn().type_token()),
            is_default_provider: step.urn().is_default_provider(),
            created: false,
            deleted: false,
            step,
        }
    }

    /// Takes a later version of its step.
    pub(super) fn take(&mut self, step: Arc<Step>) {
        (self.action, self.step) = (step.action, step);
        self.notable |= self.is_change();
    }

    /// Takes the milder step that the marks make of the planned one, or goes back to that.
    pub(super) fn soften(&mut self, planned: &Arc<Step>, softened: Option<(Arc<Step>, Urn)>) {
        match softened {
            Some((step, cause)) => {
                self.softened_by = Some(cause);
                self.take(step);
            }
            None if self.softened_by.take().is_some() => self.take(planned.clone()),
            None => {}
        }
    }

    pub fn action(&self) -> Action {
        self.action
    }

    pub fn is_stack(&self) -> bool {
        self.is_stack
    }

    pub fn is_withdrawn(&self) -> bool {
        matches!(self.status, Status::Withdrawn)
    }

    /// Default providers come and go with their resources, and Pulumi does not count them.
    pub fn is_change(&self) -> bool {
        self.action.is_change() && !self.is_withdrawn() && !self.is_default_provider
    }

    /// Whether it is one of the program's own resources, or a change.
    pub fn is_counted(&self) -> bool {
        self.is_change() || !(self.is_withdrawn() || self.is_default_provider || self.is_stack)
    }

    pub fn will_run(&self) -> bool {
        self.is_change() && self.left_out.is_none()
    }

    pub fn is_held(&self) -> bool {
        matches!(self.status, Status::Held { .. })
    }

    /// Whether a policy, or a guard such as `protect`, refused it before it could run.
    pub fn is_blocked(&self) -> bool {
        self.alert == Some(Severity::Error) && matches!(self.status, Status::Waiting)
    }

    pub fn has_failed(&self) -> bool {
        self.is_blocked() || matches!(self.status, Status::Failed(..))
    }

    /// Whether steps that need its result still have to wait.
    pub fn is_unfinished(&self) -> bool {
        self.will_run() && self.status != Status::Done && !self.created
    }

    pub fn has_new_copy(&self) -> bool {
        self.created
    }

    pub fn has_lost_old_copy(&self) -> bool {
        self.deleted
    }

    /// The stack's step ends when its outputs are saved.
    pub(super) fn finish_outputs(&mut self, changed: bool) {
        if !changed && self.action == Action::Amend {
            self.take(Arc::new(Step { action: Action::Same, ..Step::clone(&self.step) }));
        }
        self.status = Status::Done;
    }

    pub(super) fn finish(&mut self, op: Op) {
        self.created |= matches!(op, Op::CreateReplacement | Op::ImportReplacement | Op::Create);
        self.deleted |= matches!(op, Op::DeleteReplaced | Op::DiscardReplaced)
            || self.step.reason == Some(Reason::AlreadyDeleted);
        let whole = !matches!(self.step.action, Action::Replace(_)) || self.created && self.deleted;
        self.status = match whole {
            true => Status::Done,
            false if self.created || self.deleted => Status::Halfway,
            false => return,
        };
    }
}

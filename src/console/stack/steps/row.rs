//! One step as a list shows it: the run's word on it, and the operator's marks.

use std::sync::Arc;

use super::Widths;
use crate::console::theme::text;
use crate::console::widgets::words;
use crate::model::{Action, Hold, NotApplied, Risk, Severity, Status, Step, StepState, Urn};

/// What the table keeps beside a step's state.
#[derive(Clone)]
pub(super) struct RowDisplay {
    /// Its place in the plan that is under review.
    pub place: Option<usize>,
    /// Why the marks leave it out.
    pub marked_out: Option<NotApplied>,
    /// The milder step that the marks make of it, until an approval has that step.
    pub softened: Option<Arc<Step>>,
    /// The step whose absence makes it milder.
    pub softened_by: Option<Urn>,
    pub alert: Option<Severity>,
    pub is_notable: bool,
    pub is_adopted: bool,
    pub is_new: bool,
    /// The number of its latest hold that was drawn, and the first frame that had it.
    pub hold_drawn: Option<(u64, u64)>,
    /// The number of its latest hold that was answered.
    pub answered: Option<u64>,

    // Copied from the step, since one key can change every row.
    action: Action,
    has_risk: bool,
    words: Arc<str>,
    widths: Widths,
    is_default_provider: bool,
    is_stack: bool,
}

impl RowDisplay {
    pub fn new(step: &Step) -> Self {
        let token = step.urn().type_token();
        let width = |words: &str| u8::try_from(text::width(words)).unwrap_or(u8::MAX);
        Self {
            place: None,
            marked_out: None,
            softened: None,
            softened_by: None,
            alert: None,
            is_notable: false,
            is_adopted: false,
            is_new: false,
            hold_drawn: None,
            answered: None,
            action: step.action,
            has_risk: step.risk.is_some(),
            words: words::searchable(step.urn()).into(),
            widths: Widths {
                name: width(&words::name(step)),
                types: [token, &words::short_type(token), words::type_name(token)].map(width),
            },
            is_default_provider: step.urn().is_default_provider(),
            is_stack: step.urn().is_root_stack(),
        }
    }

    /// An approval has the milder step already.
    pub fn approved(&self) -> Self {
        Self { softened: None, is_new: false, ..self.clone() }
    }

    pub fn update(&mut self, state: &StepState) {
        let step = self.softened.as_ref().unwrap_or(&state.step);
        self.action = step.action;
        self.has_risk = step.risk.is_some();
        let needs_attention = matches!(state.status, Status::Held(_) | Status::Failed(..));
        if needs_attention || (self.action.is_change() && !self.is_default_provider) {
            self.is_notable = true;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'t> {
    /// Names the row for as long as its table lasts.
    pub index: usize,
    pub state: &'t StepState,
    display: &'t RowDisplay,
}

impl<'t> Row<'t> {
    pub(super) fn new(index: usize, state: &'t StepState, display: &'t RowDisplay) -> Self {
        Self { index, state, display }
    }

    pub fn step(self) -> &'t Arc<Step> {
        self.display.softened.as_ref().unwrap_or(&self.state.step)
    }

    pub fn urn(self) -> &'t Urn {
        self.step().urn()
    }

    pub fn action(self) -> Action {
        self.display.action
    }

    pub fn status(self) -> &'t Status {
        match &self.state.status {
            Status::Held(hold) if self.display.answered == Some(hold.number) => &Status::Waiting,
            status => status,
        }
    }

    pub fn hold(self) -> Option<&'t Hold> {
        match self.status() {
            Status::Held(hold) => Some(hold),
            _ => None,
        }
    }

    /// The first frame that showed its present hold.
    pub fn held_since(self) -> Option<u64> {
        let (number, frame) = self.display.hold_drawn?;
        if self.hold()?.number == number { Some(frame) } else { None }
    }

    /// Why it is left out, by a mark or by the engine.
    pub fn left_out(self) -> Option<&'t NotApplied> {
        self.display.marked_out.as_ref().or(self.state.left_out.as_ref())
    }

    /// The step that is left out, if this one does less than planned for that.
    pub fn softened_by(self) -> Option<&'t Urn> {
        self.display.softened_by.as_ref()
    }

    /// Its place in the plan that is under review.
    pub fn place(self) -> Option<usize> {
        self.display.place
    }

    /// What a filter looks in.
    pub fn words(self) -> &'t str {
        &self.display.words
    }

    pub fn name_width(self) -> usize {
        self.display.widths.name.into()
    }

    pub(super) fn widths(self) -> Widths {
        self.display.widths
    }

    /// Unless it is left out.
    pub fn risk(self) -> Option<&'t Risk> {
        if self.display.has_risk && self.will_run() { self.step().risk.as_ref() } else { None }
    }

    /// Whether the plan that the operator saw before did not have this change.
    pub fn is_new(self) -> bool {
        self.display.is_new
    }

    /// Whether it has findings or errors.
    pub fn has_alert(self) -> bool {
        self.display.alert.is_some()
    }

    /// Whether it was a change at any time, so that it stays listed if it turns out not to be.
    pub fn is_notable(self) -> bool {
        self.display.is_notable
    }

    /// Whether this refresh is of an object that the operator adopts by its ID.
    pub fn is_adopted(self) -> bool {
        self.display.is_adopted
    }

    pub fn is_stack(self) -> bool {
        self.display.is_stack
    }

    pub fn is_withdrawn(self) -> bool {
        matches!(self.state.status, Status::Withdrawn)
    }

    /// Default providers come and go with their resources, and Pulumi does not count them.
    pub fn is_change(self) -> bool {
        self.action().is_change() && !self.is_withdrawn() && !self.display.is_default_provider
    }

    /// Whether it is a component whose outputs change, and nothing else.
    pub fn changes_only_outputs(self) -> bool {
        self.state.outputs.is_some() && !self.is_change()
    }

    /// Whether it is one of the program's own resources, or a change.
    pub fn is_counted(self) -> bool {
        let is_implicit = self.display.is_default_provider || self.is_stack();
        self.is_change() || !(self.is_withdrawn() || is_implicit)
    }

    pub fn will_run(self) -> bool {
        self.is_change() && self.left_out().is_none()
    }

    pub fn is_held(self) -> bool {
        self.hold().is_some()
    }

    /// Whether a policy, or a guard such as `protect`, refused it before it could run.
    pub fn is_blocked(self) -> bool {
        self.display.alert == Some(Severity::Error) && matches!(self.status(), Status::Waiting)
    }

    pub fn has_failed(self) -> bool {
        self.is_blocked() || matches!(self.status(), Status::Failed(..))
    }

    /// Whether steps that need its result still have to wait.
    pub fn is_unfinished(self) -> bool {
        self.will_run() && self.state.status != Status::Done && !self.state.has_new_copy
    }
}

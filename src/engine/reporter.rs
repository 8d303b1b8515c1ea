//! Turns what happens into events, and keeps the plan and the counts that go with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::forecast::Forecast;
use crate::model::{
    Action, Diagnostic, Error, ErrorKind, Event, EventSink, FailureKind, NotApplied, Op, Operation,
    Plan, PropertyMap, Resource, Scrubber, Severity, Step, StepKey, Urn, Violation,
    same_properties,
};
use crate::policy::{self, RiskRules};

pub struct Reporter {
    sink: EventSink,
    pub scrubber: Scrubber,
    pub forecast: Forecast,
    operation: Operation,
    risks: Arc<RiskRules>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub plan: Plan,
    pub changes: BTreeMap<Op, usize>,
    pub not_applied: usize,
    pub amended: usize,
    pub untargeted: usize,
    pub pending: usize,
    pub first_error: Option<Error>,
}

impl Reporter {
    pub fn new(
        sink: EventSink,
        scrubber: Scrubber,
        operation: Operation,
        risks: Arc<RiskRules>,
        forecast: Forecast,
    ) -> Self {
        Self { sink, scrubber, forecast, operation, risks, tally: Mutex::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock()
    }

    pub fn send(&self, event: Event) {
        (self.sink)(event);
    }

    fn send_about_step(&self, event: Event) {
        self.tally().plan.follow(&event);
        self.send(event);
    }

    pub fn learn_secrets(&self, properties: &PropertyMap) {
        for value in properties.values() {
            self.scrubber.learn(value);
        }
    }

    pub fn planned(&self, mut step: Step) -> Arc<Step> {
        step.risk = self.risks.risk_of(&step);
        let step = Arc::new(step);
        self.send_about_step(Event::Planned(step.clone()));
        step
    }

    /// Gives a step that was planned the changes that `revise` makes.
    pub fn revised(&self, key: &StepKey, revise: impl FnOnce(&mut Step)) {
        let Some(mut step) = self.tally().plan.get(key).cloned() else { return };
        let revised = Arc::make_mut(&mut step);
        revise(revised);
        revised.risk = self.risks.risk_of(revised);
        self.send_about_step(Event::Revised(step));
    }

    pub fn withdrawn(&self, key: &StepKey) {
        self.send_about_step(Event::Withdrawn(key.clone()));
    }

    pub fn started(&self, step: &Arc<Step>, op: Op) {
        self.forecast.note_start(step, op);
        self.send(Event::Started { step: step.clone(), op });
    }

    pub fn finished(&self, step: &Arc<Step>, op: Op, state: Option<Arc<Resource>>) {
        self.forecast.note_end(step, op, true);
        let mut tally = self.tally();
        if let Some(counted) = self.counted_as(step, op, state.as_deref()) {
            *tally.changes.entry(counted).or_default() += 1;
        }
        if step.action == Action::Amend {
            tally.amended += 1;
        }
        drop(tally);

        // An import that goes on to update has not got its result yet.
        let goes_on = matches!(op, Op::Import | Op::ImportReplacement) && !step.changes.is_empty();
        match state {
            Some(result) if !goes_on => {
                let step = with_result(step, &result);
                self.send_about_step(Event::Finished { step, op, state: Some(result.clone()) });
                self.findings(&result);
            }
            state => self.send_about_step(Event::Finished { step: step.clone(), op, state }),
        }
    }

    /// An operation that takes no time.
    pub fn passed(&self, step: &Arc<Step>, op: Op, state: Option<Arc<Resource>>) {
        self.started(step, op);
        self.finished(step, op, state);
    }

    pub fn findings(&self, record: &Resource) {
        for finding in policy::findings(record, &self.scrubber) {
            self.send(Event::Finding(finding));
        }
    }

    fn counted_as(&self, step: &Step, op: Op, state: Option<&Resource>) -> Option<Op> {
        if step.urn().is_default_provider() {
            return None;
        }
        match op {
            _ if step.action == Action::Amend => Some(Op::Same),
            Op::Same | Op::Create | Op::Update | Op::Delete | Op::Replace => Some(op),
            Op::Import | Op::Discard => Some(op),
            Op::DeleteReplaced | Op::DiscardReplaced => step.key.leftover.is_some().then_some(op),
            Op::RemovePendingReplace => Some(Op::Delete),
            Op::Refresh => (self.operation == Operation::Refresh).then(|| step.action.op()),
            Op::Read => {
                let (old, new) = step.old.as_ref().zip(state)?;
                (!same_properties(&old.outputs, &new.outputs)).then_some(op)
            }
            Op::CreateReplacement | Op::ReadReplacement | Op::ImportReplacement => None,
        }
    }

    pub fn failed(&self, step: &Arc<Step>, op: Op, kind: FailureKind, error: &Error) {
        self.forecast.note_end(step, op, false);
        if kind == FailureKind::OutcomeUnknown {
            self.tally().pending += 1;
        }
        let message = self.scrubber.scrub(error.message()).into_owned();
        self.send(Event::Failed { step: step.clone(), op, kind, message });
        self.error(Some(step.urn()), error);
    }

    pub fn not_applied(&self, step: &Arc<Step>, why: NotApplied) {
        let mut tally = self.tally();
        if step.urn().is_root_stack() && step.action == Action::Amend {
            // The stack was counted as unchanged when it was declared.
            tally.not_applied += 1;
            tally.untargeted += 1;
        } else if !step.urn().is_implicit() {
            if step.action.is_change() {
                tally.not_applied += 1;
                if why == NotApplied::Untargeted {
                    tally.untargeted += 1;
                }
            }
            if why == NotApplied::Untargeted || step.action == Action::Same {
                *tally.changes.entry(Op::Same).or_default() += 1;
            }
        }
        drop(tally);
        self.send_about_step(Event::NotApplied { step: step.clone(), why });
    }

    /// The rest of the replace was applied, so the plan keeps its step as it is.
    pub fn old_copy_stays(&self, step: &Arc<Step>, why: NotApplied) {
        if !step.urn().is_default_provider() {
            self.warn(Some(step.urn()), format!("the old copy is not deleted yet: {why}"));
        }
        self.send(Event::OldCopyKept { step: step.clone(), why });
    }

    pub fn violation(&self, mut violation: Violation) {
        violation.message = self.scrubber.scrub(&violation.message).into_owned();
        self.send(Event::Violation(violation));
    }

    pub fn log(&self, mut diagnostic: Diagnostic) {
        diagnostic.message = self.scrubber.scrub(&diagnostic.message).into_owned();
        self.send(Event::Diagnostic(diagnostic));
    }

    pub fn inform(&self, urn: &Urn, message: impl Into<String>) {
        self.log(Diagnostic::new(Severity::Info, Some(urn.clone()), message));
    }

    pub fn warn(&self, urn: Option<&Urn>, message: impl Into<String>) {
        self.log(Diagnostic::new(Severity::Warning, urn.cloned(), message));
    }

    /// Makes the run a failed one, and says why unless that has been said.
    pub fn error(&self, urn: Option<&Urn>, error: &Error) {
        let scrubbed = self.scrubber.scrub_error(error);
        let mut diagnostic =
            Diagnostic::new(Severity::Error, urn.cloned(), scrubbed.message_and_hint());
        let mut tally = self.tally();
        diagnostic.is_cause = tally.first_error.is_none();
        tally.first_error.get_or_insert(scrubbed);
        drop(tally);
        if error.kind() != ErrorKind::Reported {
            self.send(Event::Diagnostic(diagnostic));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.tally().first_error.is_some()
    }
}

/// A plan's step carries the outputs that the provider gave, or expects.
fn with_result(step: &Arc<Step>, result: &Arc<Resource>) -> Arc<Step> {
    match &step.new {
        Some(new) if !Arc::ptr_eq(new, result) => {
            Arc::new(Step { new: Some(result.clone()), ..Step::clone(step) })
        }
        _ => step.clone(),
    }
}

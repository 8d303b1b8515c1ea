//! Keeps a preview's warnings and policy results with its plan, for whoever reviews that later.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{
    Diagnostic, Event, EventSink, Plan, Rename, Scrubber, Severity, Urn, Violation,
};
use crate::policy;

/// A program that warns in a loop must not swell the plan.
const MOST_WARNINGS: usize = 200;

#[derive(Default)]
pub(in crate::automation) struct Remarks {
    violations: Arc<Mutex<Vec<Violation>>>,
    warnings: Arc<Mutex<Vec<Warning>>>,
}

type Warning = (Option<Urn>, String);

impl Remarks {
    pub fn noting(&self, events: EventSink) -> EventSink {
        let (violations, warnings) = (self.violations.clone(), self.warnings.clone());
        Arc::new(move |event| {
            match &event {
                Event::Violation(violation) => violations.lock().push(violation.clone()),
                Event::Diagnostic(said)
                    if said.severity == Severity::Warning && !said.ephemeral =>
                {
                    let mut warnings = warnings.lock();
                    if warnings.len() < MOST_WARNINGS {
                        warnings.push((said.urn.clone(), said.message.clone()));
                    }
                }
                _ => {}
            }
            events(event);
        })
    }

    /// Scrubs them again, since the run may have met a secret only after it was mentioned.
    pub fn add_to(self, plan: &mut Plan, scrubber: &Scrubber) {
        plan.violations = std::mem::take(&mut self.violations.lock());
        plan.warnings = std::mem::take(&mut self.warnings.lock());
        let violations = plan.violations.iter_mut().map(|violation| &mut violation.message);
        for message in violations.chain(plan.warnings.iter_mut().map(|(_, message)| message)) {
            *message = scrubber.scrub(message).into_owned();
        }
    }
}

/// As its preview sent them.
pub(crate) fn remarks_on(plan: &Plan) -> impl Iterator<Item = Event> {
    let warnings = plan.warnings.iter().map(|(urn, message)| {
        Event::Diagnostic(Diagnostic::new(Severity::Warning, urn.clone(), message))
    });
    warnings.chain(plan.violations.iter().cloned().map(Event::Violation))
}

/// The same with what the built-in rules find in it.
pub(in crate::automation) fn findings_and_remarks(plan: &Plan, scrubber: &Scrubber) -> Vec<Event> {
    let applied = plan.steps().filter(|step| step.not_applied.is_none());
    let records = applied.filter_map(|step| step.new.as_ref());
    let findings = records.flat_map(|record| policy::findings(record, scrubber));
    let findings = findings.chain(plan.renames.iter().filter_map(Rename::finding));
    remarks_on(plan).chain(findings.map(Event::Finding)).collect()
}

//! Checks that a run's log, masked and read back from JSON, tells all that the run came to.

use std::sync::Arc;

use jiff::Timestamp;

use super::invariants::CANARY;
use super::world::Answers;
use crate::engine::Report;
use crate::model::{
    Action, Event, FailureKind, LogRecord, Op, Operation, Plan, RunResult, RunState, Scrubber,
    Status, Step, StepState,
};
use crate::secrets::Masker;

pub fn check(events: Vec<Event>, scrubber: &Scrubber, report: &Report, answers: &Answers) {
    let masker = &mut Masker::new(scrubber.clone());
    let mut run = RunState::default();
    for (number, event) in (0..).zip(events) {
        run.apply(&LogRecord::new(number, Timestamp::UNIX_EPOCH, through_json(event, masker)));
    }

    let outcome = Event::Proposed(Arc::new(report.plan.clone()));
    let Event::Proposed(plan) = through_json(outcome, masker) else { unreachable!() };
    assert_eq!(steps_of(&run.plan), steps_of(&plan), "the log has another plan");
    check_outcome(&run, report, answers);
}

/// The same for the log in the store, which lacks the values of what is unchanged.
pub fn check_stored(records: &[LogRecord], report: &Report, answers: &Answers) {
    let mut run = RunState::default();
    for record in records {
        run.apply(record);
    }
    let outline = |plan: &Plan| -> Vec<_> {
        plan.steps().map(|it| (it.key.clone(), it.action, it.not_applied.clone())).collect()
    };
    assert_eq!(outline(&run.plan), outline(&report.plan), "the stored log has another plan");
    check_outcome(&run, report, answers);
}

fn check_outcome(run: &RunState, report: &Report, answers: &Answers) {
    check_counts(run, report);
    for step in run.steps() {
        let Some(decision) = step.decision else { continue };
        let was_given =
            answers.iter().any(|(it, given)| it.key == step.step.key && *given == decision);
        assert!(was_given, "nobody said {decision:?} to {}", step.step.urn());
    }
    if report.summary.result == RunResult::Succeeded && !report.summary.preview {
        for step in run.steps() {
            let is_over = match step.status {
                Status::Done | Status::Withdrawn => true,
                _ => step.left_out.is_some() || !step.step.action.is_change(),
            };
            assert!(is_over, "the run succeeded, and its log leaves this open: {step:?}");
        }
    }
}

fn through_json(mut event: Event, masker: &mut Masker) -> Event {
    masker.event(&mut event);
    let json = serde_json::to_string(&event).unwrap();
    assert!(!json.contains(CANARY), "a secret is in the log: {json}");
    serde_json::from_str(&json).unwrap()
}

fn steps_of(plan: &Plan) -> Vec<&Arc<Step>> {
    plan.steps().collect()
}

/// The summary is counted as the run goes, and these from where each step stands at the end.
fn check_counts(run: &RunState, report: &Report) {
    let count = |is_counted: &dyn Fn(&StepState) -> bool| {
        let shown = run.steps().filter(|it| !it.step.urn().is_default_provider());
        shown.filter(|it| is_counted(it)).count()
    };
    let summary = &report.summary;
    let unknown = count(&|it| matches!(it.status, Status::Failed(FailureKind::OutcomeUnknown, _)));
    assert_eq!(unknown, summary.pending, "pending operations");
    if summary.preview || run.operation != Some(Operation::Update) {
        return;
    }
    let is_created = |it: &StepState| it.status == Status::Done && it.step.action == Action::Create;
    let created = summary.changes.get(&Op::Create).copied().unwrap_or(0);
    assert_eq!(count(&is_created), created, "creates");
    for new in run.steps().filter(|it| is_created(it)).filter_map(|it| it.step.new.as_ref()) {
        let is_recorded =
            report.state.resources.iter().any(|it| it.urn == new.urn && it.id == new.id);
        assert!(is_recorded, "the log has created {}, and the state lacks it", new.urn);
    }
}

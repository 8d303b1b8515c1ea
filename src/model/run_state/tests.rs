use std::collections::BTreeSet;

use super::*;
use crate::model::{
    Action, Decision, Diagnostic, Drift, FailureKind, HoldReason, NotApplied, Op, ReplaceOrder,
    Severity,
};

fn step(name: &str, action: Action) -> Arc<Step> {
    Arc::new(Step::new(Urn::new("dev", "shop", "x:y:Z", name), action))
}

fn fold(events: impl IntoIterator<Item = Event>) -> RunState {
    let mut state = RunState::default();
    for (number, event) in (0..).zip(events) {
        state.apply(&LogRecord::new(number, Timestamp::UNIX_EPOCH, event));
    }
    state
}

fn ran(step: &Arc<Step>, op: Op) -> [Event; 2] {
    let started = Event::Started { step: step.clone(), op };
    [started, Event::Finished { step: step.clone(), op, state: None }]
}

fn status_after(step: &Step, events: &[Event]) -> Status {
    fold(events.to_vec()).step(&step.key).unwrap().status.clone()
}

fn said(severity: Severity, text: impl Into<String>) -> Event {
    Event::Diagnostic(Diagnostic::new(severity, None, text))
}

#[test]
fn a_replace_is_halfway_until_its_old_copy_is_gone_or_kept() {
    let db = step("db", Action::Replace(ReplaceOrder::CreateFirst));
    let mut events = vec![Event::Planned(db.clone())];
    events.extend(ran(&db, Op::CreateReplacement));
    assert_eq!(status_after(&db, &events), Status::Halfway);

    let deleted = [&events[..], &ran(&db, Op::DeleteReplaced)].concat();
    assert_eq!(status_after(&db, &deleted), Status::Done);

    events.push(Event::OldCopyKept { step: db.clone(), why: NotApplied::Cycle });
    let kept = fold(events).step(&db.key).unwrap().clone();
    assert_eq!(kept.status, Status::Done);
    assert_eq!((kept.old_copy_kept, kept.left_out), (Some(NotApplied::Cycle), None));
}

#[test]
fn a_replace_ends_although_its_new_copy_is_only_read_or_its_old_one_had_another_name() {
    let read = step("db", Action::Replace(ReplaceOrder::CreateFirst));
    let events = [ran(&read, Op::ReadReplacement), ran(&read, Op::DeleteReplaced)].concat();
    assert_eq!(status_after(&read, &events), Status::Done);

    let renamed = step("db", Action::Replace(ReplaceOrder::DeleteFirst));
    assert_eq!(status_after(&renamed, &ran(&renamed, Op::CreateReplacement)), Status::Done);
}

#[test]
fn a_hold_has_the_number_of_its_record_and_ends_with_its_decision() {
    let db = step("db", Action::Delete);
    let held = Event::Held { step: db.clone(), approved: None, why: HoldReason::Requested };
    let mut events = vec![Event::Planned(db.clone()), held];
    assert_eq!(fold(events.clone()).step(&db.key).unwrap().hold().unwrap().number, 1);

    events.push(Event::Decided { step: db.key.clone(), decision: Decision::Skip });
    let decided = fold(events).step(&db.key).unwrap().clone();
    assert_eq!((decided.status, decided.decision), (Status::Waiting, Some(Decision::Skip)));
}

#[test]
fn approved_steps_are_listed_at_once_and_a_refresh_does_not_take_their_place() {
    let (db, api) = (step("db", Action::Update), step("api", Action::Update));
    let plan = Arc::new(Plan::from(vec![db.clone(), api.clone()]));
    let approval = Approval::new(plan, &BTreeSet::from([api.key.clone()]));
    let refresh = step("db", Action::Refresh(Drift::None));
    let mut events = vec![Event::Approved(approval.into()), Event::Planned(refresh.clone())];
    events.extend(ran(&refresh, Op::Refresh));

    let state = fold(events);
    let listed = state.steps().map(|it| (it.step.action, it.status.clone(), it.left_out.clone()));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            (Action::Update, Status::Waiting, None),
            (Action::Update, Status::Waiting, Some(NotApplied::Skipped))
        ]
    );
}

#[test]
fn a_step_that_runs_when_the_run_fails_has_an_unknown_outcome() {
    let db = step("db", Action::Create);
    let summary = Summary::without_steps(RunResult::Cancelled, false);
    let events = [Event::Started { step: db.clone(), op: Op::Create }, Event::Ended(summary)];
    let abandoned = Status::Failed(FailureKind::OutcomeUnknown, "abandoned".into());
    assert_eq!(status_after(&db, &events), abandoned);
}

#[test]
fn a_flood_keeps_its_start_and_end_and_every_error() {
    let flood = |severity| (0..30).map(move |n| said(severity, format!("{n:02}").repeat(500_000)));
    let error = [said(Severity::Error, "no quota")];
    let state = fold(flood(Severity::Info).chain(error).chain(flood(Severity::Warning)));

    let kept = state.messages.all();
    let starts = kept.iter().filter_map(|record| diagnostic_start(&record.event));
    let of_a_flood = "00 01 02 03 04 (20 25 26 27 28 29";
    assert_eq!(starts.collect::<Vec<_>>().join(" "), format!("{of_a_flood} no {of_a_flood}"));
}

fn diagnostic_start(event: &Event) -> Option<&str> {
    let Event::Diagnostic(diagnostic) = event else { return None };
    let length = if diagnostic.message.starts_with('(') { 3 } else { 2 };
    Some(&diagnostic.message[..length])
}

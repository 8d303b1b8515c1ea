use std::sync::Arc;

use futures::FutureExt;

use super::*;
use crate::engine::Control;
use crate::model::{
    Action, Decision, Diagnostic, HoldReason, RunCommand, RunResult, Scrubber, Step, Summary, Urn,
};

const LINE: usize = 100_000;

fn open() -> (Log, RunHandle, Control) {
    let log = Log::new(None);
    let control = Control::default();
    (log.clone(), RunHandle::new(log, control.clone(), Scrubber::default()), control)
}

fn say(log: &Log, severity: Severity, text: String) {
    log.append(Event::Diagnostic(Diagnostic::new(severity, None, text)));
}

/// Lines of `LINE` bytes that start with their numbers.
fn flood(log: &Log, lines: std::ops::Range<usize>) {
    for number in lines {
        say(log, Severity::Info, format!("{number} {}", "x".repeat(LINE)));
    }
}

fn end(log: &Log) {
    log.append(Event::Ended(Summary::without_steps(RunResult::Succeeded, false)));
}

/// The first word of each message.
async fn read(handle: &mut RunHandle) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(record) = handle.next_record().await {
        if let Event::Diagnostic(said) = record.event {
            words.push(said.message.split(' ').next().unwrap().to_owned());
        }
    }
    words
}

fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

#[tokio::test]
async fn a_late_reader_gets_a_flood_whole_and_in_order_although_little_is_in_memory() {
    let (log, mut handle, _) = open();
    flood(&log, 0..100);
    say(&log, Severity::Error, "error".into());
    flood(&log, 100..200);
    end(&log);
    say(&log, Severity::Info, "late".into());

    assert!(log.unread.lock().in_memory.len() <= MESSAGES_IN_MEMORY / LINE + 3);
    let expected = [numbers(0..100), vec!["error".into()], numbers(100..200)].concat();
    assert_eq!(read(&mut handle).await, expected);
}

#[tokio::test]
async fn a_wait_for_the_next_record_can_be_dropped() {
    let (log, mut handle, _) = open();
    flood(&log, 0..100);
    end(&log);
    let mut seen = Vec::new();
    loop {
        match handle.next_record().now_or_never() {
            Some(Some(record)) => seen.push(record.number),
            Some(None) => break,
            None => tokio::task::yield_now().await,
        }
    }
    assert_eq!(seen, (0..=100).collect::<Vec<_>>());
}

#[tokio::test]
async fn without_room_output_is_counted_and_errors_are_kept() {
    let missing = tempfile::tempdir().unwrap().path().join("missing");
    for spool in [Spool::new(2 << 20, std::env::temp_dir()), Spool::new(spool::LIMIT, missing)] {
        let (log, mut handle, _) = open();
        log.unread.lock().spool = Some(spool);
        flood(&log, 0..500);
        say(&log, Severity::Error, "error".into());
        end(&log);

        let words = read(&mut handle).await;
        let kept = words.len() - 2;
        assert!(kept < 450, "{kept}");
        let left_out = (500 - kept).to_string();
        assert_eq!(words, [numbers(0..kept), vec![left_out, "error".into()]].concat());
    }
}

#[tokio::test]
async fn nothing_is_kept_for_a_reader_that_has_gone() {
    let (log, handle, _) = open();
    flood(&log, 0..2);
    drop(handle);
    flood(&log, 2..4);
    assert!(log.unread.lock().in_memory.is_empty());
}

#[tokio::test]
async fn an_answer_to_an_earlier_hold_does_not_answer_the_next() {
    let (log, handle, control) = open();
    let step = Arc::new(Step::new(Urn::new("dev", "shop", "x:y:Z", "db"), Action::Delete));
    let announce = || {
        log.append(Event::Held { step: step.clone(), approved: None, why: HoldReason::Requested });
    };
    let answer = |hold, decision| handle.send(RunCommand::Decide { hold, decision });

    let mut first = Box::pin(control.hold(&step.key, announce));
    assert_eq!((&mut first).now_or_never(), None);
    answer(0, Decision::Run);
    assert_eq!(first.await, Decision::Run);
    log.append(Event::Decided { step: step.key.clone(), decision: Decision::Run });

    let mut second = Box::pin(control.hold(&step.key, announce));
    assert_eq!((&mut second).now_or_never(), None);
    answer(0, Decision::Run);
    assert_eq!((&mut second).now_or_never(), None);
    answer(2, Decision::Skip);
    assert_eq!(second.await, Decision::Skip);
}

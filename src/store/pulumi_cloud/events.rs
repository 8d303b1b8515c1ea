//! The events that the service does not have yet, in bounded memory.
//!
//! Each class of event has room of its own, so that no flood of one crowds out another. What does
//! not fit is left out, and a warning in its place says so.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

const BATCH: usize = 50;
/// What an event takes besides its text.
const OVERHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Output,
    Warning,
    Error,
    Step,
    /// The summary and the end, of which a run has one each.
    Last,
}

impl Class {
    const COUNT: usize = Self::Last as usize + 1;

    fn of(event: &Json) -> Self {
        let has = |kind| event.get(kind).is_some();
        let severity = &event["diagnosticEvent"]["severity"];
        if has("summaryEvent") || has("cancelEvent") {
            Self::Last
        } else if severity == "error" || event["policyEvent"]["enforcementLevel"] == "mandatory" {
            Self::Error
        } else if severity == "warning" || has("policyEvent") || has("policyRemediationEvent") {
            Self::Warning
        } else if has("diagnosticEvent") || has("stdoutEvent") {
            Self::Output
        } else {
            Self::Step
        }
    }

    /// In bytes.
    fn room(self) -> usize {
        match self {
            Self::Output | Self::Warning => 4 << 20,
            Self::Error | Self::Last => 16 << 20,
            Self::Step => 64 << 20,
        }
    }
}

pub struct QueuedEvent {
    pub json: Arc<RawValue>,
    class: Class,
    sequence: u64,
}

impl QueuedEvent {
    fn new(event: &Json) -> Option<Self> {
        Some(Self {
            json: serde_json::value::to_raw_value(event).ok()?.into(),
            class: Class::of(event),
            sequence: event["sequence"].as_u64().unwrap_or_default(),
        })
    }

    fn size(&self) -> usize {
        self.json.get().len() + OVERHEAD
    }
}

#[derive(Default)]
pub struct EventQueue {
    events: VecDeque<QueuedEvent>,
    /// Bytes, by class.
    used: [usize; Class::COUNT],
    left_out: usize,
    /// The number of the first event that was left out, which is free for the warning.
    free_sequence: Option<u64>,
    next_sequence: u64,
    summary: Option<Json>,
}

impl EventQueue {
    pub fn push(&mut self, event: &Json) {
        let Some(queued) = QueuedEvent::new(event) else { return };
        self.next_sequence = queued.sequence + 1;
        if let Some(summary) = event.get("summaryEvent") {
            self.summary = Some(summary.clone());
        }
        if self.used[queued.class as usize] >= queued.class.room() {
            return self.leave_out(&queued);
        }
        self.used[queued.class as usize] += queued.size();
        self.events.push_back(queued);
    }

    /// The oldest events. Empty if there are none.
    pub fn take_batch(&mut self) -> Vec<QueuedEvent> {
        let mut batch = Vec::new();
        // Not while the queue is long, or a flood would get a warning with each batch.
        if self.events.len() < BATCH
            && let Some(sequence) = self.free_sequence.take()
        {
            let count = std::mem::take(&mut self.left_out);
            let message = format!("{count} events are left out: the service did not keep up");
            let warning = event(sequence, "diagnosticEvent", diagnostic("warning", &message));
            batch.extend(QueuedEvent::new(&warning));
        }
        for queued in self.events.drain(..BATCH.min(self.events.len())) {
            self.used[queued.class as usize] -= queued.size();
            batch.push(queued);
        }
        batch
    }

    /// For a batch that is to be tried again.
    pub fn put_back(&mut self, batch: Vec<QueuedEvent>) {
        for queued in batch.into_iter().rev() {
            self.used[queued.class as usize] += queued.size();
            self.events.push_front(queued);
        }
    }

    /// Leaves only steps, errors and the summary.
    pub fn drop_output_and_warnings(&mut self) {
        for queued in std::mem::take(&mut self.events) {
            if matches!(queued.class, Class::Output | Class::Warning) {
                self.used[queued.class as usize] -= queued.size();
                self.leave_out(&queued);
            } else {
                self.events.push_back(queued);
            }
        }
    }

    /// Adds an error and a summary that says "failed". Returns false if there was no summary yet.
    pub fn correct_summary(&mut self, error: &str) -> bool {
        let Some(mut summary) = self.summary.take() else { return false };
        summary["result"] = "failed".into();
        for (kind, body) in [
            ("diagnosticEvent", diagnostic("error", error)),
            ("summaryEvent", summary),
            ("cancelEvent", json!({})),
        ] {
            self.push(&event(self.next_sequence, kind, body));
        }
        true
    }

    fn leave_out(&mut self, queued: &QueuedEvent) {
        self.left_out += 1;
        self.free_sequence.get_or_insert(queued.sequence);
    }
}

fn event(sequence: u64, kind: &str, body: Json) -> Json {
    json!({"sequence": sequence, "timestamp": Timestamp::now().as_second(), kind: body})
}

fn diagnostic(severity: &str, message: &str) -> Json {
    json!({"message": format!("{message}\n"), "color": "never", "severity": severity})
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn add(queue: &mut EventQueue, kind: &str, body: Json) {
        queue.push(&event(queue.next_sequence, kind, body));
    }

    /// 12 MiB each of output and of warnings, and then what matters.
    fn flooded() -> EventQueue {
        let mut queue = EventQueue::default();
        let line = "x".repeat(64 << 10);
        for severity in ["info", "warning"].repeat(192) {
            add(&mut queue, "diagnosticEvent", diagnostic(severity, &line));
        }
        add(&mut queue, "resOpFailedEvent", json!({}));
        add(&mut queue, "diagnosticEvent", diagnostic("error", "no quota"));
        add(&mut queue, "summaryEvent", json!({}));
        queue
    }

    fn drain(queue: &mut EventQueue) -> Vec<Json> {
        let mut sent = Vec::new();
        loop {
            let batch = queue.take_batch();
            if batch.is_empty() {
                return sent;
            }
            sent.extend(batch.iter().map(|it| it.json.get().parse::<Json>().unwrap()));
        }
    }

    #[test]
    fn a_flood_takes_bounded_memory_and_crowds_out_no_step_or_error() {
        let mut queue = flooded();
        for _ in 0..3 {
            let refused = queue.take_batch();
            queue.put_back(refused);
        }
        assert!(queue.events.iter().map(QueuedEvent::size).sum::<usize>() < 9 << 20);

        let sent = drain(&mut queue);
        let [.., step, error, summary] = &sent[..] else { panic!("too few events") };
        assert!(step.get("resOpFailedEvent").is_some() && summary.get("summaryEvent").is_some());
        assert_eq!(error["diagnosticEvent"]["message"], "no quota\n");
        let notice = "256 events are left out: the service did not keep up\n";
        assert_eq!(sent.iter().filter(|it| it["diagnosticEvent"]["message"] == notice).count(), 1);
        let numbers: HashSet<_> = sent.iter().map(|it| it["sequence"].as_u64()).collect();
        assert_eq!(numbers.len(), sent.len());
        assert_eq!(queue.used, [0; Class::COUNT]);
    }

    #[test]
    fn a_backlog_of_output_can_be_skipped_at_the_end() {
        let mut queue = flooded();
        queue.drop_output_and_warnings();
        let sent = drain(&mut queue);
        assert_eq!(sent.len(), 4);
        assert!(sent[0]["diagnosticEvent"]["message"].as_str().unwrap().starts_with("384 events"));
    }

    #[test]
    fn steps_are_bounded_too_and_leave_room_for_an_error() {
        let mut queue = EventQueue::default();
        for _ in 0..70 {
            add(&mut queue, "resOutputsEvent", "x".repeat(1 << 20).into());
        }
        add(&mut queue, "diagnosticEvent", diagnostic("error", "no quota"));
        assert_eq!((queue.events.len(), queue.left_out), (65, 6));
    }
}

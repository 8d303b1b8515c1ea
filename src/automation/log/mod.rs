//! A run's log: numbered records on their way from the run to its reader.
//!
//! Appending never waits, so a reader that is slow or stuck holds up nothing. What it has not read
//! is kept for it: events about steps in memory, since there are only a few for each resource, and
//! a flood of messages in a [`spool`].

mod handle;
pub(crate) mod pulumi_json;
mod spool;
pub(crate) mod stored;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::handle::RunHandle;
pub(super) use self::handle::Steering;
use self::spool::Spool;
use super::publish::Publisher;
use crate::model::{BySeverity, Event, LogRecord, Severity, StepKey};

/// Unread messages of each severity stay in memory up to this many bytes.
const MESSAGES_IN_MEMORY: usize = 4 << 20;

/// The writing end. Clones write to the same log.
#[derive(Clone)]
pub(super) struct Log {
    unread: Arc<Mutex<Unread>>,
    appended: Arc<Notify>,
}

struct Unread {
    /// How many records were appended, and so the number of the next.
    count: u64,
    in_memory: VecDeque<LogRecord>,
    message_bytes: BySeverity<usize>,
    /// `None` once nobody reads any more.
    spool: Option<Spool>,
    /// The steps that wait for a decision, by the number of the record that held them.
    holds: BTreeMap<u64, StepKey>,
    /// The other way round.
    hold_numbers: HashMap<StepKey, u64>,
    has_ended: bool,
    publisher: Option<Publisher>,
}

impl Log {
    /// Call it inside a Tokio runtime.
    pub fn new(publisher: Option<Publisher>) -> Self {
        let unread = Unread {
            count: 0,
            in_memory: VecDeque::new(),
            message_bytes: BySeverity::default(),
            spool: Some(Spool::new(spool::LIMIT, std::env::temp_dir())),
            holds: BTreeMap::new(),
            hold_numbers: HashMap::new(),
            has_ended: false,
            publisher,
        };
        Self { unread: Arc::new(Mutex::new(unread)), appended: Arc::default() }
    }

    /// Returns at once. Nothing follows [`Event::Ended`], whatever a plugin still prints.
    pub fn append(&self, event: Event) {
        let mut unread = self.unread.lock();
        if unread.has_ended {
            return;
        }
        let record = LogRecord::new(unread.count, Timestamp::now(), event);
        unread.count += 1;
        unread.note(&record);
        if let Some(publisher) = &unread.publisher {
            publisher.push(&record);
        }
        unread.keep(record);
        drop(unread);
        self.appended.notify_one();
    }

    /// What is appended from now on is for this process alone. Returns the next record's number.
    pub fn stop_publishing(&self) -> u64 {
        let mut unread = self.unread.lock();
        unread.publisher = None;
        unread.count
    }

    /// The steps that wait for a decision, with the numbers of their holds, in order.
    pub fn holds_from(&self, first: u64) -> Vec<(u64, StepKey)> {
        let unread = self.unread.lock();
        unread.holds.range(first..).map(|(number, key)| (*number, key.clone())).collect()
    }

    pub fn has_ended(&self) -> bool {
        self.unread.lock().has_ended
    }
}

impl Unread {
    fn note(&mut self, record: &LogRecord) {
        match &record.event {
            Event::Held { step, .. } => {
                self.holds.insert(record.number, step.key.clone());
                self.hold_numbers.insert(step.key.clone(), record.number);
            }
            Event::Decided { step, .. } => {
                if let Some(number) = self.hold_numbers.remove(step) {
                    self.holds.remove(&number);
                }
            }
            Event::Ended(_) => self.has_ended = true,
            _ => {}
        }
    }

    fn keep(&mut self, record: LogRecord) {
        let Some(spool) = &mut self.spool else { return };
        if let Some((severity, size)) = as_message(&record.event) {
            let bytes = self.message_bytes.of(severity);
            if *bytes >= MESSAGES_IN_MEMORY {
                return spool.push(&record);
            }
            *bytes += size;
        }
        self.in_memory.push_back(record);
    }

    /// The record with this number, if it is the oldest in memory.
    fn take(&mut self, number: u64) -> Option<LogRecord> {
        let record = self.in_memory.pop_front_if(|oldest| oldest.number == number)?;
        if let Some((severity, size)) = as_message(&record.event) {
            *self.message_bytes.of(severity) -= size;
        }
        Some(record)
    }

    fn stop_keeping(&mut self) {
        self.in_memory = VecDeque::new();
        self.spool = None;
    }
}

/// The severity and the size of an event of which there can be any number.
fn as_message(event: &Event) -> Option<(Severity, usize)> {
    match event {
        Event::Diagnostic(diagnostic) => Some((diagnostic.severity, diagnostic.size())),
        Event::Progress(progress) if !progress.done => {
            Some((Severity::Info, size_of::<LogRecord>() + progress.label.len()))
        }
        _ => None,
    }
}

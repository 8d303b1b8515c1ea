//! The reading end of a run's log, and the way to steer that run.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::Log;
use crate::engine::Control;
use crate::model::{Diagnostic, Event, LogRecord, RunCommand, Scrubber, Severity};
use crate::secrets::Masker;

/// Reads a run's log and sends it commands. The run goes on whatever becomes of this.
pub struct RunHandle {
    log: Log,
    steering: Steering,
    scrubber: Scrubber,
    masker: Mutex<Masker>,
    /// The number of the next record to hand out.
    wanted: u64,
    from_spool: VecDeque<LogRecord>,
    /// Kept here, so that a wait for it can be dropped.
    loading: Option<JoinHandle<VecDeque<LogRecord>>>,
}

/// Takes commands for one run.
#[derive(Clone)]
pub(in crate::automation) struct Steering {
    pub log: Log,
    pub control: Control,
}

impl Steering {
    pub fn send(&self, command: RunCommand) {
        match command {
            RunCommand::Decide { hold, decision } => {
                // While the log is locked, the step cannot be decided and held again.
                let unread = self.log.unread.lock();
                if let Some(step) = unread.holds.get(&hold) {
                    self.control.decide(step, decision);
                }
            }
            RunCommand::Pause(paused) => self.control.pause(paused),
            RunCommand::Confirm(confirm) => self.control.confirm(confirm),
            RunCommand::Cancel(stage) => self.control.cancel_at(stage),
            RunCommand::Detach(hold_timeout) => self.control.detach(hold_timeout),
        }
    }
}

/// Past this many records, a reader that has caught up pauses. To wake it for each would cost more
/// than the step does.
const LONG_LOG: u64 = 500;
const PAUSE: Duration = Duration::from_millis(4);

enum Next {
    Record(LogRecord),
    Loading(JoinHandle<VecDeque<LogRecord>>),
    NotYet,
    Never,
}

impl RunHandle {
    pub(in crate::automation) fn new(log: Log, control: Control, scrubber: Scrubber) -> Self {
        Self {
            steering: Steering { log: log.clone(), control },
            log,
            masker: Masker::new(scrubber.clone()).into(),
            scrubber,
            wanted: 0,
            from_spool: VecDeque::new(),
            loading: None,
        }
    }

    /// The next record, or `None` after [`Event::Ended`]. Safe to use in `select!`.
    pub async fn next_record(&mut self) -> Option<LogRecord> {
        tokio::task::coop::consume_budget().await;
        let mut may_pause = self.wanted > LONG_LOG;
        loop {
            if let Some(loading) = &mut self.loading {
                self.from_spool = loading.await.unwrap_or_default();
                self.loading = None;
            }
            match self.look() {
                Next::Record(record) => {
                    self.wanted = record.number + 1;
                    return Some(record);
                }
                Next::Loading(loading) => self.loading = Some(loading),
                Next::NotYet if may_pause => {
                    may_pause = false;
                    tokio::time::sleep(PAUSE).await;
                }
                Next::NotYet => self.log.appended.notified().await,
                Next::Never => return None,
            }
        }
    }

    pub fn send(&self, command: RunCommand) {
        self.steering.send(command);
    }

    /// The record without any secret that the run has met so far. It can then be serialised.
    pub fn masked(&self, mut record: LogRecord) -> LogRecord {
        self.masker.lock().event(&mut record.event);
        record
    }

    pub(crate) fn scrubber(&self) -> &Scrubber {
        &self.scrubber
    }

    /// Memory and the spool are each in order, so the wanted record is the oldest of one of them.
    fn look(&mut self) -> Next {
        let wanted = self.wanted;
        if let Some(record) = self.from_spool.pop_front_if(|oldest| oldest.number == wanted) {
            return Next::Record(record);
        }
        let mut unread = self.log.unread.lock();
        if let Some(record) = unread.take(wanted) {
            return Next::Record(record);
        }
        if wanted == unread.count {
            return if unread.has_ended { Next::Never } else { Next::NotYet };
        }
        if self.from_spool.is_empty()
            && let Some(loading) = unread.spool.as_mut().and_then(|spool| spool.pop())
        {
            return Next::Loading(loading);
        }
        let oldest = [self.from_spool.front(), unread.in_memory.front()];
        let next_kept = oldest.into_iter().flatten().map(|record| record.number).min();
        Next::Record(gap(wanted, next_kept.unwrap_or(unread.count)))
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        self.log.unread.lock().stop_keeping();
    }
}

/// Stands in for the messages from `first` up to `end`, for which there was no room.
fn gap(first: u64, end: u64) -> LogRecord {
    let message = format!(
        "{} messages are left out here: they came faster than they were read, and there was no \
         room for more in the temporary folder",
        end - first
    );
    let warning = Diagnostic::new(Severity::Warning, None, message);
    LogRecord::new(end - 1, Timestamp::now(), Event::Diagnostic(warning))
}

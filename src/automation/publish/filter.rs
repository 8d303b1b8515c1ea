//! Chooses the records that are published, and notes how the run ends.

use std::sync::{Arc, Weak};

use jiff::Timestamp;

use crate::model::{
    Answer, BySeverity, Diagnostic, Error, ErrorKind, Event, LogRecord, Plan, RunResult, RunStatus,
    Severity, Summary,
};

/// Of errors, of warnings and of other output, this many bytes each are published.
const MESSAGE_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Filter {
    is_previewing: bool,
    next_number: u64,
    message_bytes: BySeverity<usize>,
    proposed: Weak<Plan>,
    is_rejected: bool,
    error: Option<Error>,
    /// Set by an end that nothing can follow.
    result: Option<RunResult>,
}

impl Filter {
    pub fn new(has_preview: bool) -> Self {
        Self { is_previewing: has_preview, ..Self::default() }
    }

    pub fn pass(&mut self, record: &LogRecord) -> Option<LogRecord> {
        if self.result.is_some() {
            return None;
        }
        self.next_number = record.number + 1;
        match &record.event {
            // A preview's plan tells all of these.
            Event::Planned(_)
            | Event::Revised(_)
            | Event::Withdrawn(_)
            | Event::Started { .. }
            | Event::Finished { .. }
            | Event::NotApplied { .. }
            | Event::OldCopyKept { .. }
                if self.is_previewing =>
            {
                return None;
            }
            // It was published before the run told anyone else.
            Event::Asked(_) => return None,
            // Only on the runner's machine can a debugger attach.
            Event::Debugging(_) => return None,
            Event::Diagnostic(said) if said.severity == Severity::Debug => return None,
            Event::Diagnostic(said) => return self.message(record, said.severity, said.size()),
            Event::Progress(progress) if !progress.done => {
                return self.message(record, Severity::Info, size_of::<LogRecord>());
            }
            Event::Proposed(plan) => self.proposed = Arc::downgrade(plan),
            Event::Answered(it) => self.is_rejected |= matches!(it.answer, Answer::Reject { .. }),
            Event::Error(error) => self.error = Some(error.clone()),
            Event::Ended(summary) => {
                self.is_previewing = false;
                self.next_number = 0;
                if !summary.preview || summary.result != RunResult::Succeeded {
                    self.result = Some(summary.result);
                }
            }
            _ => {}
        }
        Some(record.clone())
    }

    /// A record with the number that the run's next will have.
    pub fn next(&self, event: Event) -> LogRecord {
        LogRecord::new(self.next_number, Timestamp::now(), event)
    }

    pub fn has_proposed(&self, plan: &Arc<Plan>) -> bool {
        std::ptr::eq(self.proposed.as_ptr(), Arc::as_ptr(plan))
    }

    /// The records that say why no run followed the preview, unless the log has an end already.
    pub fn end(&mut self, error: Option<&Error>) -> Vec<LogRecord> {
        let Some(error) = error else { return Vec::new() };
        let summary = Summary::without_steps(RunResult::of_failure(error), self.is_previewing);
        let events = [Event::Error(error.clone()), Event::Ended(summary)];
        events.into_iter().filter_map(|event| self.pass(&self.next(event))).collect()
    }

    pub fn outcome(&self) -> (RunStatus, Option<Error>) {
        let status = match self.result {
            None | Some(RunResult::Succeeded) => RunStatus::Succeeded,
            Some(RunResult::Failed) => RunStatus::Failed,
            Some(RunResult::Cancelled) if self.is_rejected => RunStatus::Rejected,
            Some(RunResult::Cancelled) => RunStatus::Cancelled,
        };
        (status, self.error.clone().filter(|error| error.kind() != ErrorKind::Reported))
    }

    fn message(
        &mut self,
        record: &LogRecord,
        severity: Severity,
        size: usize,
    ) -> Option<LogRecord> {
        let bytes = self.message_bytes.of(severity);
        if *bytes > MESSAGE_BYTES {
            return None;
        }
        *bytes += size;
        if *bytes <= MESSAGE_BYTES {
            return Some(record.clone());
        }
        let note = "(further messages like the last are left out of this log)";
        let note = Event::Diagnostic(Diagnostic::new(severity, None, note));
        Some(LogRecord::new(record.number, record.at, note))
    }
}

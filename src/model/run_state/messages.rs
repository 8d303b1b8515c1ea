//! What was said during a run, within a bound on memory.

use std::collections::{HashMap, VecDeque};

use crate::model::{BySeverity, Diagnostic, Event, LogRecord, Severity, Urn};

/// Of each severity, this many bytes of the first messages are kept, and as many of the last.
const KEPT_AT_EACH_END: usize = 4 << 20;
const LONGEST_STATUS: usize = 200;

/// Diagnostics, findings and policy violations. Under `None`, or the stack's own URN, is what
/// concerns the run as a whole.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    diagnostics: BySeverity<FirstAndLast>,
    /// Findings and violations. There are only a few for each resource, so all are kept.
    findings: Vec<LogRecord>,
    latest: HashMap<Option<Urn>, Latest>,
}

#[derive(Clone, Debug, Default)]
struct Latest {
    status: String,
    alert: Option<Severity>,
}

impl Messages {
    /// In the order of the log. Where diagnostics were left out, one says how many.
    pub fn all(&self) -> Vec<&LogRecord> {
        self.select(|_| true)
    }

    pub fn about(&self, urn: Option<&Urn>) -> Vec<&LogRecord> {
        let wanted = subject(urn);
        self.select(|record| subject(urn_in(&record.event)) == wanted)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.errors.iter().filter_map(diagnostic_in)
    }

    /// The records of [`Event::Finding`] and [`Event::Violation`].
    pub fn findings(&self) -> &[LogRecord] {
        &self.findings
    }

    /// The start of the latest diagnostic, be it a provider's status line.
    pub fn status(&self, urn: Option<&Urn>) -> Option<&str> {
        let latest = self.latest.get(&subject(urn).cloned())?;
        Some(latest.status.as_str()).filter(|status| !status.is_empty())
    }

    /// The gravest of a resource's errors, findings and violations, if that is at least a warning.
    pub fn alert(&self, urn: Option<&Urn>) -> Option<Severity> {
        self.latest.get(&subject(urn).cloned())?.alert
    }

    fn select(&self, is_wanted: impl Fn(&LogRecord) -> bool) -> Vec<&LogRecord> {
        let BySeverity { errors, warnings, output } = &self.diagnostics;
        let all = errors.iter().chain(warnings.iter()).chain(output.iter()).chain(&self.findings);
        let mut selected: Vec<_> = all.filter(|record| is_wanted(record)).collect();
        selected.sort_by_key(|record| record.number);
        selected
    }

    pub(super) fn follow(&mut self, record: &LogRecord) {
        match &record.event {
            Event::Diagnostic(diagnostic) => self.add_diagnostic(record, diagnostic),
            Event::Finding(_) => self.add_finding(record, Severity::Warning),
            Event::Violation(violation) => {
                self.add_finding(record, violation.enforcement.severity());
            }
            _ => {}
        }
    }

    fn add_diagnostic(&mut self, record: &LogRecord, diagnostic: &Diagnostic) {
        if diagnostic.severity > Severity::Debug {
            let about = subject(diagnostic.urn.as_ref());
            let latest = self.latest.entry(about.cloned()).or_default();
            let text = diagnostic.message.trim();
            text[..text.floor_char_boundary(LONGEST_STATUS)].clone_into(&mut latest.status);
            // An error of the whole run is no fault of the stack's own step.
            if diagnostic.severity == Severity::Error && about.is_some() {
                latest.alert = Some(Severity::Error);
            }
        }
        if !diagnostic.ephemeral {
            self.diagnostics.of(diagnostic.severity).push(record.clone());
        }
    }

    fn add_finding(&mut self, record: &LogRecord, severity: Severity) {
        if severity >= Severity::Warning {
            let latest = self.latest.entry(subject(urn_in(&record.event)).cloned()).or_default();
            latest.alert = latest.alert.max(Some(severity));
        }
        self.findings.push(record.clone());
    }
}

/// The first diagnostics show how trouble began, and the last ones how it ended.
#[derive(Clone, Debug, Default)]
struct FirstAndLast {
    first: Vec<LogRecord>,
    first_size: usize,
    left_out: usize,
    /// Stands in for those that were left out.
    gap: Option<LogRecord>,
    last: VecDeque<LogRecord>,
    last_size: usize,
}

impl FirstAndLast {
    fn push(&mut self, record: LogRecord) {
        if self.first_size < KEPT_AT_EACH_END {
            self.first_size += size(&record);
            self.first.push(record);
            return;
        }
        while self.last_size >= KEPT_AT_EACH_END
            && let Some(oldest) = self.last.pop_front()
        {
            self.last_size -= size(&oldest);
            self.leave_out(oldest);
        }
        self.last_size += size(&record);
        self.last.push_back(record);
    }

    fn leave_out(&mut self, mut record: LogRecord) {
        self.left_out += 1;
        if let Event::Diagnostic(diagnostic) = &record.event {
            let note = format!("({} more messages are left out here)", self.left_out);
            record.event = Event::Diagnostic(Diagnostic::new(diagnostic.severity, None, note));
        }
        self.gap = Some(record);
    }

    fn iter(&self) -> impl Iterator<Item = &LogRecord> {
        self.first.iter().chain(&self.gap).chain(&self.last)
    }
}

fn size(record: &LogRecord) -> usize {
    diagnostic_in(record).map_or(0, Diagnostic::size)
}

fn diagnostic_in(record: &LogRecord) -> Option<&Diagnostic> {
    match &record.event {
        Event::Diagnostic(diagnostic) => Some(diagnostic),
        _ => None,
    }
}

fn urn_in(event: &Event) -> Option<&Urn> {
    match event {
        Event::Diagnostic(diagnostic) => diagnostic.urn.as_ref(),
        Event::Finding(finding) => Some(&finding.urn),
        Event::Violation(violation) => violation.urn.as_ref(),
        _ => None,
    }
}

/// The stack's own URN stands for the run as a whole.
pub(crate) fn subject(urn: Option<&Urn>) -> Option<&Urn> {
    urn.filter(|urn| !urn.is_root_stack())
}

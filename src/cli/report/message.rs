//! The events that are shown as a line of prose.

use crate::cli::style::Style;
use crate::model::{Diagnostic, Enforcement, Event, Finding, Severity, Urn, Violation};

/// A diagnostic, a finding or a violation.
pub(super) struct Message {
    pub severity: Severity,
    /// Empty for a program's ordinary output.
    pub label: &'static str,
    pub style: Style,
    pub urn: Option<Urn>,
    pub text: String,
}

impl Message {
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Diagnostic(diagnostic) => Some(Self::of_diagnostic(diagnostic)),
            Event::Finding(finding) => Some(Self::of_finding(finding)),
            Event::Violation(violation) => Some(Self::of_violation(violation)),
            _ => None,
        }
    }

    pub fn of_diagnostic(diagnostic: &Diagnostic) -> Self {
        let (label, style) = match diagnostic.severity {
            Severity::Debug => ("debug", Style::Faint),
            Severity::Info => ("", Style::Plain),
            Severity::Warning => ("warning", Style::Yellow),
            Severity::Error => ("error", Style::Red),
        };
        let Diagnostic { severity, urn, message, .. } = diagnostic.clone();
        Self { severity, label, style, urn, text: message }
    }

    fn of_finding(finding: &Finding) -> Self {
        let urn = Some(finding.urn.clone());
        Self::of_diagnostic(&Diagnostic::new(Severity::Warning, urn, finding.describe()))
    }

    fn of_violation(violation: &Violation) -> Self {
        let Violation { urn, pack, policy, enforcement, message, .. } = violation;
        let label = enforcement.as_str();
        let style = match enforcement {
            Enforcement::Advisory => Style::Yellow,
            Enforcement::Mandatory => Style::Red,
            Enforcement::Remediated => Style::Cyan,
        };
        let text = format!("{} [{pack}/{policy}]", message.trim_end());
        Self { severity: enforcement.severity(), label, style, urn: urn.clone(), text }
    }
}

//! The events that are shown as a line of prose.

use crate::cli::paint::Ink;
use crate::model::{Enforcement, Event, Severity, Urn};

/// A diagnostic, a finding or a violation.
pub(super) struct Message {
    /// Empty for a program's ordinary output.
    pub label: &'static str,
    pub ink: Ink,
    pub urn: Option<Urn>,
    pub text: String,
}

impl Message {
    pub fn of(event: &Event) -> Option<Self> {
        let ((label, ink), urn, text) = match event {
            Event::Diagnostic(diagnostic) => {
                let kind = match diagnostic.severity {
                    Severity::Debug => ("debug", Ink::Faint),
                    Severity::Info => ("", Ink::Plain),
                    Severity::Warning => ("warning", Ink::Yellow),
                    Severity::Error => ("error", Ink::Red),
                };
                (kind, diagnostic.urn.clone(), diagnostic.message.clone())
            }
            Event::Finding(finding) => {
                let text = finding.describe();
                (("warning", Ink::Yellow), Some(finding.urn.clone()), text)
            }
            Event::Violation(violation) => {
                let kind = match violation.enforcement {
                    Enforcement::Advisory => ("advisory", Ink::Yellow),
                    Enforcement::Mandatory => ("mandatory", Ink::Red),
                    Enforcement::Remediated => ("remediated", Ink::Cyan),
                };
                let (pack, policy) = (&violation.pack, &violation.policy);
                let text = format!("{} [{pack}/{policy}]", violation.message.trim_end());
                (kind, violation.urn.clone(), text)
            }
            _ => return None,
        };
        Some(Self { label, ink, urn, text })
    }
}

//! What a run tells whoever is watching it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Approval, ApprovalRequest, Counted, Decision, Error, NotApplied, Op, Pace, Plan, PropertyMap,
    PropertyPath, Resource, Step, StepKey, Summary, Urn,
};

/// Where events go. It must return at once.
pub(crate) type EventSink = Arc<dyn Fn(Event) + Send + Sync>;

/// An event at its place in a run's log. It serialises unless it holds an open secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRecord {
    /// Counts from 0 within the run.
    pub number: u64,
    pub at: Timestamp,
    pub event: Event,
}

impl LogRecord {
    pub fn new(number: u64, at: Timestamp, event: Event) -> Self {
        Self { number, at, event }
    }
}

/// A step is `Planned`, perhaps `Held` and `Decided`, and then either `NotApplied` or, for each of
/// its operations, `Started` and `Finished` or `Failed`. Previews send the same events.
///
/// Secrets in records are [`Secret`](super::Secret)s, and text has been scrubbed of known ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// The run can be attached to by this ID.
    Published(String),
    /// The run waits for reviewers. It is over with the next approval, decision or end.
    Asked(ApprovalRequest),
    Answered(Counted),
    /// An answer was torn, forged, late or doubled. `id` is what it is stored under.
    AnswerIgnored {
        id: String,
        why: String,
    },
    /// What this run applies, with the steps that were skipped.
    Approved(Arc<Approval>),
    /// The stack's lock keeps others out.
    Locked,
    /// `config` has its secrets masked.
    Began {
        operation: Operation,
        preview: bool,
        config: BTreeMap<String, String>,
    },
    /// Supersedes an earlier step with the same key: a dependent in a cascade is planned as a
    /// delete, and as a replace once the program declares it again.
    Planned(Arc<Step>),
    /// More is known of a step that is under way.
    Revised(Arc<Step>),
    /// An earlier step is superseded by one with another key, because an alias renamed it.
    Withdrawn(StepKey),
    /// The step waits for a decision. `approved` is what was reviewed in its place, if anything.
    Held {
        step: Arc<Step>,
        approved: Option<Arc<Step>>,
        why: HoldReason,
    },
    /// A held step has its answer, from an operator or from an `on_step` callback.
    Decided {
        step: StepKey,
        decision: Decision,
    },
    PaceChanged(Pace),
    Started {
        step: Arc<Step>,
        op: Op,
    },
    /// `state` is the record that the operation left, if it left one. Once that is the step's
    /// result, it is `step.new` too.
    Finished {
        step: Arc<Step>,
        op: Op,
        state: Option<Arc<Resource>>,
    },
    /// An error [`Diagnostic`] with the same message follows.
    Failed {
        step: Arc<Step>,
        op: Op,
        kind: FailureKind,
        message: String,
    },
    NotApplied {
        step: Arc<Step>,
        why: NotApplied,
    },
    /// A replace has created its new copy, and leaves the old one for a later run to delete.
    OldCopyKept {
        step: Arc<Step>,
        why: NotApplied,
    },
    /// A component, or the stack itself, registered its outputs.
    Outputs {
        urn: Urn,
        old: PropertyMap,
        new: PropertyMap,
    },
    Diagnostic(Diagnostic),
    Finding(Finding),
    Violation(Violation),
    Progress(Progress),
    Wait(Wait),
    /// An estimate, from how long the steps that remain took before.
    TimeLeft(std::time::Duration),
    /// A process is about to start, and will wait for a debugger.
    Debugging(DebugTarget),
    /// The plan that a preview came to, or as much of it as it had when it failed.
    Proposed(Arc<Plan>),
    /// Why the run did not succeed. It comes just before the end.
    Error(Error),
    /// Always the last event, sent after the state is saved.
    Ended(Summary),
}

impl Event {
    /// The step that it tells of.
    pub(super) fn step(&self) -> Option<&StepKey> {
        match self {
            Self::Planned(step)
            | Self::Revised(step)
            | Self::Held { step, .. }
            | Self::Started { step, .. }
            | Self::Finished { step, .. }
            | Self::Failed { step, .. }
            | Self::NotApplied { step, .. }
            | Self::OldCopyKept { step, .. } => Some(&step.key),
            Self::Withdrawn(key) | Self::Decided { step: key, .. } => Some(key),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Operation {
    Update,
    Refresh,
    Destroy,
    #[serde(rename = "resource-import")]
    Import,
}

impl Operation {
    /// As a sentence names it.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Update => "update",
            Self::Refresh => "refresh",
            Self::Destroy => "destroy",
            Self::Import => "import",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum HoldReason {
    /// The approved plan has no step for this resource.
    NotReviewed,
    /// The step is not the one that was approved. The text says how it differs.
    Differs(String),
    /// A create was skipped, so the program may not have got to declare this resource.
    MayBeUnregistered,
    /// The object to be deleted may be this resource's too.
    MayBeShared(Urn),
    /// The operator asked to confirm each step, or each destructive one.
    Requested,
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReviewed => f.write_str("it was not in the plan"),
            Self::Differs(how) => f.write_str(how),
            Self::MayBeUnregistered => NotApplied::MayBeUnregistered.fmt(f),
            Self::MayBeShared(urn) => NotApplied::MayBeShared(urn.clone()).fmt(f),
            Self::Requested => f.write_str("it waits to be confirmed"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// The call left the state as it was. The provider may still have done part of its work.
    Clean,
    /// The resource exists and is recorded, but is not as it should be.
    Partial,
    /// The provider never answered. The operation stays in the state as pending.
    OutcomeUnknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Debug,
    Info,
    Warning,
    Error,
}

/// One `T` each for errors, for warnings and for other output, so that a flood of one of them
/// takes nothing from the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct BySeverity<T> {
    pub errors: T,
    pub warnings: T,
    pub output: T,
}

impl<T> BySeverity<T> {
    pub fn of(&mut self, severity: Severity) -> &mut T {
        match severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
            Severity::Info | Severity::Debug => &mut self.output,
        }
    }
}

/// A message from the engine, the program or a provider. It may hold any characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diagnostic {
    pub severity: Severity,
    pub urn: Option<Urn>,
    pub message: String,
    /// A status line, which the next one for the same resource replaces.
    pub ephemeral: bool,
    /// Whether it reports the error that fails the run, which [`Event::Error`] has again.
    pub is_cause: bool,
}

impl Diagnostic {
    pub fn new(severity: Severity, urn: Option<Urn>, message: impl Into<String>) -> Self {
        Self { severity, urn, message: message.into(), ephemeral: false, is_cause: false }
    }

    /// About how much memory it takes in a log.
    pub(crate) fn size(&self) -> usize {
        size_of::<LogRecord>() + self.message.len()
    }
}

/// Something in a step that looks like a mistake. It never stops a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub urn: Urn,
    pub rule: String,
    pub path: PropertyPath,
    pub message: String,
}

impl Finding {
    /// As a warning says it.
    pub(crate) fn describe(&self) -> String {
        format!("{} [{}]", self.in_words(), self.rule)
    }

    pub(crate) fn in_words(&self) -> String {
        if self.path.0.is_empty() {
            self.message.clone()
        } else {
            format!("{}: {}", self.path, self.message)
        }
    }
}

/// What a policy pack objects to, or has put right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Violation {
    pub urn: Option<Urn>,
    pub pack: String,
    pub pack_version: String,
    pub policy: String,
    pub enforcement: Enforcement,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Enforcement {
    Advisory,
    Mandatory,
    /// The policy changed the resource's inputs.
    Remediated,
}

impl Enforcement {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Advisory => "advisory",
            Self::Mandatory => "mandatory",
            Self::Remediated => "remediated",
        }
    }

    pub(crate) fn severity(self) -> Severity {
        match self {
            Self::Mandatory => Severity::Error,
            Self::Advisory => Severity::Warning,
            Self::Remediated => Severity::Info,
        }
    }
}

/// A download or install that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    pub label: String,
    pub received: u64,
    pub total: Option<u64>,
    pub done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DebugTarget {
    /// Such as "the program".
    pub label: String,
    /// `host:port`
    pub address: String,
    /// How to attach to it, as an entry of an editor's `launch.json`.
    pub config: serde_json::Value,
}

/// Starts the message with a run's page on Pulumi Cloud. The Automation API's clients search for it.
pub const PERMALINK: &str = "View Live: ";

/// A plugin has been silent for some seconds. The same `label` comes again when the wait is `done`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Wait {
    /// Which plugin, and what is awaited.
    pub label: String,
    pub done: bool,
}

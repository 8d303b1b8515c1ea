//! What is known of a run without reading its log.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Error, Op, Operation, StackIdentity};

const ID_TIME: &str = "%Y%m%d-%H%M%S";
/// Of the time, a hyphen and six hex digits.
const ID_LENGTH: usize = 22;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunInfo {
    /// Such as `20260301-120000-4f9c2a`. A later run's sorts after an earlier one's.
    pub id: String,
    pub stack: StackIdentity,
    pub operation: Operation,
    pub status: RunStatus,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// Who runs it, and where.
    pub user: String,
    pub host: String,
    pub requested_by: Option<String>,
    pub approved_by: Vec<String>,
    pub message: String,
    /// Such as `git.head` and `ci.build.id`, as in the history.
    pub details: BTreeMap<String, String>,
    /// What its preview counted, and in the end what the run itself did.
    pub changes: BTreeMap<Op, usize>,
    /// Whether its log starts with a preview.
    pub has_preview: bool,
    /// The stacks of an estate that wait for approval together, under one ID.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estate: Vec<StackIdentity>,
    /// Whether a secret that it met late was masked in what it had logged before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_remasked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RunStatus {
    /// For an approval, or for a decision on a held step.
    Waiting,
    Running,
    Succeeded,
    Failed,
    /// Also when nobody decided in time.
    Cancelled,
    Rejected,
    /// Its process is gone or silent, and its log has no end.
    Lost,
}

impl RunInfo {
    pub(crate) fn new(stack: StackIdentity, operation: Operation, started: Timestamp) -> Self {
        let random = uuid::Uuid::new_v4().as_fields().0 >> 8;
        Self {
            id: format!("{}-{random:06x}", started.strftime(ID_TIME)),
            stack,
            operation,
            status: RunStatus::Running,
            started,
            ended: None,
            user: String::new(),
            host: String::new(),
            requested_by: None,
            approved_by: Vec::new(),
            message: String::new(),
            details: BTreeMap::new(),
            changes: BTreeMap::new(),
            has_preview: false,
            estate: Vec::new(),
            is_remasked: false,
        }
    }

    pub(crate) fn lost_error(&self) -> Error {
        let host = &self.host;
        Error::other(format!("the run is lost: its process on {host} has ended or gone silent"))
            .with_hint(
                "once it is surely dead, `plumb cancel` saves what it did and unlocks the stack",
            )
    }

    /// Who asked for it, or else who runs it.
    pub fn who(&self) -> String {
        match &self.requested_by {
            Some(name) => name.clone(),
            None => format!("{}@{}", self.user, self.host),
        }
    }
}

/// Whether `text` has the form of a run's ID, and so is safe in a path and in a command.
pub(crate) fn is_run_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

impl RunStatus {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Rejected => "rejected",
            Self::Lost => "lost",
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

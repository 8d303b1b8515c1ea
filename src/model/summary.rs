//! How a run ended, in counts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind, Op};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    pub result: RunResult,
    pub preview: bool,
    /// Finished steps as Pulumi counts them: a replace once, and default providers not at all.
    pub changes: BTreeMap<Op, usize>,
    /// Steps that changed only the state. `changes` has them as unchanged.
    pub amended: usize,
    /// Steps that would have changed something and were left out.
    pub not_applied: usize,
    /// Those of them that `changes` has as unchanged, such as the untargeted.
    pub(crate) untargeted: usize,
    /// Provider calls whose outcome is unknown.
    pub pending: usize,
    pub duration: Duration,
}

impl Summary {
    pub(crate) fn without_steps(result: RunResult, preview: bool) -> Self {
        Self {
            result,
            preview,
            changes: BTreeMap::new(),
            amended: 0,
            not_applied: 0,
            untargeted: 0,
            pending: 0,
            duration: Duration::ZERO,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.amended > 0
            || self.changes.keys().any(|op| !matches!(op, Op::Same | Op::Read | Op::Discard))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunResult {
    Succeeded,
    Failed,
    Cancelled,
}

impl RunResult {
    pub(crate) fn of_failure(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled | ErrorKind::NotApproved => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

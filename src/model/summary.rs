//! How a run ended, in counts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Action, Error, ErrorKind, Op, Plan};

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

    /// Of the preview that came to `plan`.
    pub(crate) fn of_plan(plan: &Plan) -> Self {
        let mut summary = Self::without_steps(RunResult::Succeeded, true);
        for step in plan.steps().filter(|step| !step.urn().is_default_provider()) {
            match step.action {
                Action::Read => {}
                action if step.not_applied.is_some() && action.is_change() => {
                    summary.not_applied += 1
                }
                action => *summary.changes.entry(action.op()).or_default() += 1,
            }
            if step.action == Action::Amend && step.is_change() {
                summary.amended += 1;
            }
        }
        summary
    }

    /// With the counts of another stack's run added.
    pub(crate) fn plus(mut self, other: Self) -> Self {
        for (op, count) in other.changes {
            *self.changes.entry(op).or_default() += count;
        }
        self.amended += other.amended;
        self.not_applied += other.not_applied;
        self.untargeted += other.untargeted;
        self.pending += other.pending;
        self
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

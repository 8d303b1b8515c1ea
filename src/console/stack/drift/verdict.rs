//! What a refresh has found out about one resource.

use crate::console::stack::steps::Row;
use crate::model::{Action, Drift, PropertyPath, Status, Step, same_properties};

/// In the order that they are listed. The last three are folded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Gone,
    Changed,
    Unreadable,
    Ignored,
    OutputsOnly,
    Same,
}

impl Verdict {
    pub fn of(row: Row) -> Self {
        let step = row.step();
        match (step.action, &step.old, &step.new) {
            _ if matches!(row.status(), Status::Failed(..)) => Self::Unreadable,
            (Action::Refresh(Drift::Gone), ..) => Self::Gone,
            (Action::Refresh(Drift::Changed), ..) if all_ignored(step) => Self::Ignored,
            (Action::Refresh(Drift::Changed), ..) => Self::Changed,
            (_, Some(old), Some(new)) if !same_properties(&old.outputs, &new.outputs) => {
                Self::OutputsOnly
            }
            _ => Self::Same,
        }
    }

    /// Its glyph, word and role.
    pub fn look(self) -> [&'static str; 3] {
        match self {
            Self::Gone => ["-", "gone", "op.delete"],
            Self::Changed => ["~", "changed", "op.update"],
            Self::Unreadable => ["✗", "unread", "error"],
            Self::Ignored => ["·", "ignored", "muted"],
            Self::OutputsOnly => ["·", "outputs", "muted"],
            Self::Same => [" ", "same", "muted"],
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Gone => "It is on record, but the provider cannot find it.",
            Self::Changed => "Changed outside this stack: recorded → live.",
            Self::Unreadable => "The provider could not read it.",
            Self::Ignored => "Only properties under ignoreChanges differ.",
            Self::OutputsOnly => "Only outputs differ: recorded → live.",
            Self::Same => "It is as recorded.",
        }
    }
}

fn all_ignored(step: &Step) -> bool {
    let ignored = step.old.iter().flat_map(|old| &old.ignore_changes);
    let ignored: Vec<PropertyPath> = ignored.filter_map(|path| path.parse().ok()).collect();
    !step.changes.is_empty()
        && step.changes.iter().all(|change| ignored.iter().any(|path| path.contains(&change.path)))
}

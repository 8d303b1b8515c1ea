//! Changes to the state alone, shown before they are made.

use super::Stack;
use crate::model::{Result, Snapshot, Urn};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Edit {
    /// Forgets resources. `dependents` takes along what needs them; `force` ignores protection.
    Delete {
        urns: Vec<Urn>,
        dependents: bool,
        force: bool,
    },
    Rename {
        urn: Urn,
        name: String,
    },
    Protect {
        urns: Vec<Urn>,
        protect: bool,
    },
    Taint {
        urns: Vec<Urn>,
        taint: bool,
    },
    /// Forgets the pending operations on these resources. To adopt what a pending create made,
    /// run a refresh with [`PendingCreates`](super::PendingCreates).
    ClearPending {
        urns: Vec<Urn>,
    },
    /// Sorts the resources and drops references to those that are missing.
    Repair,
    /// Goes back to the state that an update left.
    Restore {
        version: u64,
    },
}

/// Both states have their secrets encrypted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EditPreview {
    /// One line, which also goes into the history.
    pub description: String,
    pub before: Snapshot,
    pub after: Snapshot,
}

impl Stack {
    /// Works out an edit and checks its result. Writes nothing.
    pub async fn preview_edit(&self, _edit: Edit) -> Result<EditPreview> {
        todo!()
    }

    /// Takes the lock and makes the edit, unless the state has changed since its preview.
    pub async fn apply(&self, _edit: EditPreview) -> Result<()> {
        todo!()
    }
}

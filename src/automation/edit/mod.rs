//! Changes to the state alone, shown before they are made.

#[cfg(test)]
mod fixtures;
mod moving;
mod repair;
mod resources;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use moving::MovePreview;

use super::Stack;
use crate::model::{Error, Manifest, Result, RunResult, Snapshot, Urn};
use crate::store::{Lease, LeaseRequest, Outcome, Stored};

/// None of these touches the cloud.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Edit {
    /// Forgets resources. `dependents` takes along what needs them; `force` ignores protection.
    Delete {
        urns: Vec<Urn>,
        dependents: bool,
        force: bool,
    },
    /// Forgets one of several records that share a URN.
    DeleteCopy {
        urn: Urn,
        id: String,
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
    /// The hash of `before`. `None` replaces whatever is there.
    pub(crate) base: Option<String>,
}

impl EditPreview {
    pub(super) fn checked(description: String, before: Stored, after: Snapshot) -> Result<Self> {
        if let Some(fault) = after.faults().first() {
            let hint = if before.snapshot.faults().is_empty() {
                "nothing was written"
            } else {
                "try `plumb state repair`, or mend what `plumb stack export` writes and import it"
            };
            return Err(
                Error::other(format!("the state would be invalid: {fault}")).with_hint(hint)
            );
        }
        Ok(Self { description, before: before.snapshot, after, base: Some(before.hash) })
    }

    pub fn changes_nothing(&self) -> bool {
        self.before == self.after
    }
}

impl Edit {
    fn describe(&self) -> String {
        let named = |verb: &str, urns: &[Urn]| match urns {
            [urn] => format!("{verb} {}", urn.name()),
            _ => format!("{verb} {} resources", urns.len()),
        };
        match self {
            Self::Delete { urns, .. } => named("Forget", urns),
            Self::DeleteCopy { urn, id, .. } => format!("Forget the copy {id} of {}", urn.name()),
            Self::Rename { urn, name } => format!("Rename {} to {name}", urn.name()),
            Self::Protect { urns, protect: true } => named("Protect", urns),
            Self::Protect { urns, protect: false } => named("Unprotect", urns),
            Self::Taint { urns, taint: true } => named("Taint", urns),
            Self::Taint { urns, taint: false } => named("Untaint", urns),
            Self::ClearPending { urns } => named("Clear what is pending for", urns),
            Self::Repair => "Repair the state".into(),
            Self::Restore { version } => format!("Restore the state of version {version}"),
        }
    }
}

impl Stack {
    /// Works out an edit and checks its result. Writes nothing.
    pub async fn preview_edit(&self, edit: Edit) -> Result<EditPreview> {
        let stored = match (self.load().await, &edit) {
            // A restore is how a state that cannot be read gets replaced.
            (Err(_), Edit::Restore { version }) => {
                let after = self.state_at(*version).await?;
                let preview = EditPreview::checked(edit.describe(), Stored::default(), after)?;
                return Ok(EditPreview { base: None, ..preview });
            }
            (loaded, _) => loaded?,
        };
        let mut state = stored.snapshot.clone();
        match &edit {
            Edit::Delete { urns, dependents, force } => {
                resources::delete(&mut state, urns, *dependents, *force)?;
            }
            Edit::DeleteCopy { urn, id, force } => {
                resources::delete_copy(&mut state, urn, id, *force)?;
            }
            Edit::Rename { urn, name } => resources::rename(&mut state, urn, name)?,
            Edit::Protect { urns, protect } => {
                resources::mark(&mut state, urns, |record| record.protect = *protect)?;
            }
            Edit::Taint { urns, taint } => {
                resources::mark(&mut state, urns, |record| {
                    record.taint = *taint && !record.delete
                })?;
            }
            Edit::ClearPending { urns } => resources::clear_pending(&mut state, urns)?,
            Edit::Repair if state.faults().is_empty() => {}
            Edit::Repair => repair::repair(&mut state),
            // An old state names its own key, and the next run moves it under today's.
            Edit::Restore { version } => state = self.state_at(*version).await?,
        }
        EditPreview::checked(edit.describe(), stored, state)
    }

    /// Takes the lock and makes the edit, unless the state has changed since its preview. The
    /// history then has the state from before it and from after it.
    pub async fn apply(&self, edit: EditPreview) -> Result<()> {
        let lease = self.lease_for(&edit).await?;
        commit(lease, edit.after).await
    }

    async fn lease_for(&self, edit: &EditPreview) -> Result<Arc<dyn Lease>> {
        if !self.is_in_history(&edit.before).await? {
            let (lease, _) =
                self.lease_to_edit("Keep the state from before an edit", false).await?;
            lease.release(Some(succeeded())).await?;
        }
        let (lease, stored) = self.lease_to_edit(&edit.description, edit.base.is_none()).await?;
        if edit.base.as_ref().is_some_and(|base| *base != stored.hash) {
            lease.release(None).await?;
            return Err(Error::other("the state has changed since the edit was worked out")
                .with_hint("nothing was written; try again"));
        }
        Ok(lease)
    }

    async fn lease_to_edit(
        &self,
        message: &str,
        overwrites: bool,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let request = LeaseRequest { overwrites, ..self.lease_request(Some(message)).await? };
        self.backend().lease(self.identity(), request).await
    }

    /// Pulumi's own edits leave no history, so the newest version may not be today's state.
    async fn is_in_history(&self, state: &Snapshot) -> Result<bool> {
        if state.resources.is_empty() || self.workspace().is_on_pulumi_cloud() {
            return Ok(true);
        }
        let Some(newest) = self.history(0, 1).await?.pop() else { return Ok(false) };
        Ok(self.state_at(newest.version).await.is_ok_and(|kept| {
            kept.resources == state.resources && kept.pending_operations == state.pending_operations
        }))
    }
}

/// Releases the lease whatever happens.
async fn commit(lease: Arc<dyn Lease>, mut state: Snapshot) -> Result<()> {
    state.manifest = Manifest::at(jiff::Timestamp::now());
    let committed = lease.commit(&state).await;
    let released = lease.release(committed.is_ok().then(succeeded)).await;
    committed.and(released)
}

fn succeeded() -> Outcome {
    Outcome { result: RunResult::Succeeded, changes: BTreeMap::new() }
}

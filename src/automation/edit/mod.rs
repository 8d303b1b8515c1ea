//! Changes to the state alone, shown before they are made.

mod apply;
#[cfg(test)]
mod fixtures;
mod losses;
mod move_writes;
mod moving;
mod relative;
mod repair;
mod resources;
mod transfer;

use std::sync::Arc;

pub use moving::MovePreview;

use super::Stack;
use crate::model::{Error, ErrorKind, Resource, Result, Snapshot, Urn};
use crate::store::Stored;

/// How far back the history is searched for a state to compare a corrupt one by.
const VERSIONS_TRIED: usize = 10;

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
    /// Sorts the resources, drops references to those that are missing, and rewrites the URNs of
    /// another stack or project to this one's.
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
    /// The hash of `before`. `None` if the stored state is corrupt, and `before` is the history's.
    pub(crate) base: Option<String>,
    /// Whether `after` owes nothing to `before`, as in a restore or an import.
    pub(crate) overwrites: bool,
    /// What the two states do not show.
    pub(crate) notes: Vec<String>,
}

impl EditPreview {
    /// An edit that changes nothing yet.
    fn of(description: String, stored: Stored) -> Self {
        let (before, base) = (stored.snapshot, Some(stored.hash));
        Self {
            description,
            after: before.clone(),
            before,
            base,
            overwrites: false,
            notes: Vec::new(),
        }
    }

    pub(super) fn checked(description: String, before: Stored, after: Snapshot) -> Result<Self> {
        Self::of(description, before).leading_to(after)
    }

    /// Refuses an `after` that is invalid.
    fn leading_to(self, after: Snapshot) -> Result<Self> {
        if let Some(fault) = after.faults().first() {
            let hint = if self.before.faults().is_empty() {
                "nothing was changed"
            } else {
                "try `plumb state repair`, or mend what `plumb stack export` writes and import it"
            };
            return Err(
                Error::other(format!("the state would be invalid: {fault}")).with_hint(hint)
            );
        }
        Ok(Self { after, ..self })
    }

    pub fn changes_nothing(&self) -> bool {
        self.base.is_some() && self.before == self.after
    }

    /// The records whose objects the stack stops managing. They stay in the cloud.
    pub fn unmanaged(&self) -> Vec<&Arc<Resource>> {
        losses::unmanaged(&self.before, &self.after)
    }

    /// What to know before applying it, such as each object and pending create that is forgotten.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.notes.clone();
        for record in self.unmanaged() {
            let (name, kind, id) = (record.urn.name(), &record.type_token, &record.id);
            warnings.push(format!(
                "{name} ({kind}) with the ID {id} stays in the cloud, and is no longer managed"
            ));
        }
        for urn in losses::dropped_creates(&self.before, &self.after) {
            warnings.push(format!(
                "the pending create of {urn} is dropped. If it made an object, that stays in the \
                 cloud unmanaged"
            ));
        }
        warnings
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
        let mut preview = match edit {
            Edit::Restore { .. } => self.start_replacement(edit.describe()).await?,
            _ => EditPreview::of(edit.describe(), self.load().await?),
        };
        let mut state = preview.before.clone();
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
            Edit::Repair => {
                preview.notes = self.adopt(&mut state);
                if !state.faults().is_empty() {
                    repair::repair(&mut state);
                }
            }
            Edit::Restore { version } => {
                state = self.under_current_key(self.state_at(*version).await?, &state).await?;
            }
        }
        preview.leading_to(state)
    }

    /// Starts an edit that replaces the whole state, which is how a corrupt one is mended. Any
    /// other failure to load may hide a state that is sound.
    async fn start_replacement(&self, description: String) -> Result<EditPreview> {
        match self.load().await {
            Err(error) if error.kind() == ErrorKind::CorruptState => {}
            loaded => {
                return Ok(EditPreview {
                    overwrites: true,
                    ..EditPreview::of(description, loaded?)
                });
            }
        }
        let (before, consequence) = match self.newest_readable_version().await? {
            Some((version, state)) => (state, format!("this is compared with version {version}")),
            None => (Snapshot::default(), "what it managed is not known".into()),
        };
        let notes = vec![format!("the stored state is corrupt, so {consequence}")];
        Ok(EditPreview {
            description,
            after: before.clone(),
            before,
            base: None,
            overwrites: true,
            notes,
        })
    }

    async fn newest_readable_version(&self) -> Result<Option<(u64, Snapshot)>> {
        for update in self.history(0, VERSIONS_TRIED).await? {
            if let Ok(state) = self.state_at(update.version).await {
                return Ok(Some((update.version, state)));
            }
        }
        Ok(None)
    }
}

//! Changes to the state alone, shown before they are made.

#[cfg(test)]
mod fixtures;
mod import;
mod losses;
mod move_writes;
mod moving;
mod relative;
mod repair;
mod resources;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::import::{import, preview_edited};
pub use self::move_writes::settle_move;
pub use self::moving::{MovePreview, preview_move};
use self::resources::DeleteOptions;
pub use self::writer::{AppliedEdit, EditWriter};
use super::keys::Keys;
use super::ownership;
use super::store::StackStore;
use crate::blocking;
use crate::model::{Error, ErrorKind, Plan, Resource, Result, Snapshot, StackIdentity, Urn};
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
    /// Gives each first URN's record the second, in the place of an alias.
    Relocate {
        urns: Vec<(Urn, Urn)>,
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
    /// run a refresh with [`PendingCreates`](crate::automation::PendingCreates).
    ClearPending {
        urns: Vec<Urn>,
    },
    /// Sorts the resources, drops references to those that are missing, and rewrites the URNs of
    /// another stack or project to this one's.
    Repair,
    /// Puts back the records that an update left. To deploy that again, see [`Stack::rollback`](crate::automation::Stack::rollback).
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
        Self {
            description,
            after: stored.snapshot.clone(),
            before: stored.snapshot,
            base: Some(stored.hash),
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
            let Resource { urn, type_token, id, .. } = record.as_ref();
            let name = urn.name();
            warnings.push(format!(
                "{name} ({type_token}) with the ID {id} stays in the cloud, and is no longer managed"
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
    /// Follows those of a plan's [likely renames](Plan::renames) that have one of `urns` on either side,
    /// each with the parents and children that are renamed along with it.
    pub fn for_renames(plan: &Plan, urns: &[Urn]) -> Option<Self> {
        let named =
            plan.renames().iter().filter(|it| urns.contains(&it.from) || urns.contains(&it.to));
        let heads: HashSet<_> = named.map(|rename| &rename.head).collect();
        let renames = plan.renames().iter().filter(|rename| heads.contains(&rename.head));
        let urns: Vec<_> = renames.map(|rename| (rename.from.clone(), rename.to.clone())).collect();
        if urns.is_empty() { None } else { Some(Self::Relocate { urns }) }
    }

    fn describe(&self) -> String {
        let named = |verb: &str, urns: &[Urn]| match urns {
            [urn] => format!("{verb} {}", urn.name()),
            _ => format!("{verb} {} resources", urns.len()),
        };
        match self {
            Self::Delete { urns, .. } => named("Forget", urns),
            Self::DeleteCopy { urn, id, .. } => format!("Forget the copy {id} of {}", urn.name()),
            Self::Rename { urn, name } => format!("Rename {} to {name}", urn.name()),
            Self::Relocate { urns } => match &urns[..] {
                [(from, to)] if from.name() != to.name() => {
                    format!("Rename {} to {}", from.name(), to.name())
                }
                [(from, _)] => format!("Move {} to its new parent", from.name()),
                _ => format!("Rename {} resources", urns.len()),
            },
            Self::Protect { urns, protect: true } => named("Protect", urns),
            Self::Protect { urns, protect: false } => named("Unprotect", urns),
            Self::Taint { urns, taint: true } => named("Taint", urns),
            Self::Taint { urns, taint: false } => named("Untaint", urns),
            Self::ClearPending { urns } => named("Clear what is pending for", urns),
            Self::Repair => "Repair the state".into(),
            Self::Restore { version } => format!("Restore the state of version {version}"),
        }
    }

    /// Edits `state`, and returns what the two states do not show.
    fn apply_to(&self, state: &mut Snapshot, stack: &StackIdentity) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        match self {
            Self::Delete { urns, dependents, force } => {
                resources::delete(
                    state,
                    urns,
                    DeleteOptions { dependents: *dependents, force: *force },
                )?;
            }
            Self::DeleteCopy { urn, id, force } => resources::delete_copy(state, urn, id, *force)?,
            Self::Rename { urn, name } => resources::rename(state, urn, name)?,
            Self::Relocate { urns } => resources::relocate(state, urns)?,
            Self::Protect { urns, protect } => {
                resources::mark(state, urns, |record| record.protect = *protect)?;
            }
            Self::Taint { urns, taint } => {
                resources::mark(state, urns, |record| record.taint = *taint && !record.delete)?;
            }
            Self::ClearPending { urns } => resources::clear_pending(state, urns)?,
            Self::Repair => {
                notes = ownership::rewrite_foreign_urns(state, stack);
                if !state.faults().is_empty() {
                    repair::repair(state);
                }
            }
            // It starts from that version's state, and changes nothing in it.
            Self::Restore { version } => notes.push(format!(
                "this is not a rollback: no code runs, and the cloud stays as it is. To deploy that \
                 version again, run `plumb rollback {version}`"
            )),
        }
        Ok(notes)
    }
}

pub async fn preview(edit: Edit, keys: Keys<'_>) -> Result<EditPreview> {
    let store = keys.store;
    let mut preview;
    let mut state;
    if let Edit::Restore { version } = edit {
        preview = start_replacement(edit.describe(), store).await?;
        let restored = store.history().state_at(version).await?;
        state = keys.under_current_key(restored, &preview.before).await?;
    } else {
        preview = EditPreview::of(edit.describe(), store.load().await?);
        state = preview.before.clone();
    }
    let stack = keys.file.urn_identity();
    blocking::run(move || {
        preview.notes.extend(edit.apply_to(&mut state, &stack)?);
        preview.leading_to(state)
    })
    .await
}

/// Starts an edit that replaces the whole state, which is how a corrupt one is mended. Any
/// other failure to load may hide a state that is sound.
async fn start_replacement(description: String, store: StackStore<'_>) -> Result<EditPreview> {
    match store.load().await {
        Err(error) if error.kind() == ErrorKind::CorruptState => {}
        loaded => {
            return Ok(EditPreview { overwrites: true, ..EditPreview::of(description, loaded?) });
        }
    }
    let (before, consequence) = match store.history().newest_readable(VERSIONS_TRIED).await? {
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

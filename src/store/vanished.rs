//! Tells a stack that has vanished under a run from one that someone else has carried on with.

use std::collections::HashSet;

use jiff::Timestamp;

use super::Backend;
use crate::model::{Resource, Result, Snapshot, StackIdentity};

/// What has become of a stack whose state is not the one that a run wrote.
#[derive(Debug, PartialEq)]
pub enum StackStatus {
    /// Its state was changed, or destroyed on purpose.
    Changed,
    /// It is gone, or was made anew and is still empty. Bringing it back overwrites nothing.
    Vanished,
    /// It was made anew and has been used since. Nothing that the run knew is managed any more.
    Reused,
    /// It goes by this name now. Bringing it back would give its objects a second owner.
    Renamed(StackIdentity),
}

/// `known` is the run's state, and `current` the stack's if that exists.
pub async fn status_of(
    backend: &dyn Backend,
    stack: &StackIdentity,
    known: &Snapshot,
    current: Option<&Snapshot>,
) -> Result<StackStatus> {
    let is_empty = current.is_none_or(|state| state.records().next().is_none());
    if let Some(current) = current {
        if !is_empty && first_update(current) == first_update(known) {
            return Ok(StackStatus::Changed);
        }
        let history = backend.history(stack, None).await?;
        if history.iter().any(|update| update.kind == "destroy") {
            return Ok(StackStatus::Changed);
        }
    }
    Ok(match other_owner(backend, stack, known).await? {
        Some(other) => StackStatus::Renamed(other),
        None if is_empty => StackStatus::Vanished,
        None => StackStatus::Reused,
    })
}

fn first_update(state: &Snapshot) -> Option<Timestamp> {
    state.resources.iter().find(|record| record.urn.is_root_stack())?.created
}

/// IDs repeat between accounts, but not together with the moment of creation.
fn identity_of(record: &Resource) -> (&str, &str, Option<Timestamp>) {
    (&record.type_token, &record.id, record.created)
}

async fn other_owner(
    backend: &dyn Backend,
    stack: &StackIdentity,
    known: &Snapshot,
) -> Result<Option<StackIdentity>> {
    // A move copies providers, so a shared one says nothing.
    let objects = known.resources.iter().filter(|it| it.created.is_some() && !it.is_provider());
    let ours: HashSet<_> = objects.map(|record| identity_of(record)).collect();
    for summary in backend.list(None).await? {
        let other = summary.stack;
        let is_same = other.stack == stack.stack
            && (other.project.is_empty() || other.project == stack.project);
        let is_empty = summary.resource_count.unwrap_or(0) == 0;
        if is_same || is_empty || other.organization != stack.organization {
            continue;
        }
        // One that cannot be read must not keep every other stack from coming back.
        let Ok(theirs) = backend.load(&other).await else { continue };
        if theirs.snapshot.resources.iter().any(|record| ours.contains(&identity_of(record))) {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

impl StackStatus {
    /// Why the run's work, which is kept in `place`, was not saved.
    pub fn explain(&self, place: &str) -> String {
        match self {
            Self::Changed => format!(
                "the state was changed after a run was interrupted, so that run's work was not \
                 added to it. The state stays as it is, and the run's own is kept in {place}."
            ),
            Self::Vanished => format!(
                "the stack vanished under a run, and its state cannot be put together from what is \
                 left, which is kept in {place}. The stack is there again, empty. If you have an \
                 export, `plumb stack import --file FILE` brings back the rest."
            ),
            Self::Reused => format!(
                "the stack vanished under a run, and has been made anew and updated since. Its \
                 state stays as it is, and the run's own is kept in {place}."
            ),
            Self::Renamed(other) => {
                let name = super::reference_to(other);
                format!(
                    "the stack's resources are in {name} now, so it was not brought back. \
                     `plumb cancel {name}` lists what the run created and that stack lacks."
                )
            }
        }
    }
}

//! Renames a stack: a copy under the new name, and then one write that removes the old.

use std::time::Duration;

use super::checkpoints::StoredCheckpoint;
use super::locks::Lock;
use super::stack::StackStore;
use crate::model::{Error, HoldsSecrets, Result};
use crate::store::format::{self, Checkpoint};
use crate::store::{Removal, offload};

pub async fn rename(from: &StackStore, to: &StackStore) -> Result<()> {
    from.checkpoints.require().await?;
    to.checkpoints.require_absent().await?;
    let lock = from.lock("rename", Duration::ZERO).await?;
    let outcome = match to.lock("rename", Duration::ZERO).await {
        Ok(other_lock) => other_lock.release_after(rename_locked(from, to, &lock).await).await,
        Err(error) => Err(error),
    };
    lock.release_after(outcome).await
}

async fn rename_locked(from: &StackStore, to: &StackStore, lock: &Lock) -> Result<()> {
    let stored = from.checkpoints.read().await?;
    from.late_writes.refuse_if_late(&stored.encoded).await?;
    let Checkpoint { mut latest, extras, .. } = renamed(from, to, &stored).await?;
    if let Some(snapshot) = &mut latest {
        // Secrets that Pulumi imported in plain text stay as they were found.
        snapshot.reveal_for_export();
    }
    to.checkpoints.require_absent().await?;
    if !to.history.has_only_copies_of(&from.history).await? {
        let place = to.history.location();
        return Err(Error::other(format!("{place} has the history of an earlier stack"))
            .with_hint("choose another name, or move that away"));
    }
    from.history.copy_to(&to.history).await?;
    from.logs.copy_to(&to.logs).await?;
    from.tags.copy_to(&to.tags).await?;
    from.checkpoints.back_up(&stored.revision).await?;
    to.checkpoints.write_first(latest, extras).await?;
    // Whoever broke the lock is discarding the copy.
    if !lock.is_held().await? {
        return Err(Error::other("someone has broken the lock on the stack"));
    }
    from.checkpoints.delete(&stored.revision).await
}

async fn renamed(
    from: &StackStore,
    to: &StackStore,
    stored: &StoredCheckpoint,
) -> Result<Checkpoint> {
    let mut checkpoint = from.checkpoints.decode(stored).await?;
    let old_name = from.paths.stack.clone();
    let new_name = to.paths.stack.clone();
    offload(move || {
        if let Some(snapshot) = &mut checkpoint.latest {
            format::rename(snapshot, &old_name, &new_name);
        }
        Ok(checkpoint)
    })
    .await
}

pub async fn discard_copy(from: &StackStore, to: &StackStore) -> Result<bool> {
    if to.checkpoints.exists().await? {
        let expected = renamed(from, to, &from.checkpoints.read().await?).await?;
        let copy = to.checkpoints.read().await?;
        if to.checkpoints.decode(&copy).await?.latest != expected.latest {
            return Ok(false);
        }
        to.checkpoints.delete(&copy.revision).await?;
    }
    // What is left decides nothing, and the next rename takes it over.
    if let Err(error) = discard_copied_history(from, to).await {
        tracing::warn!("{error}");
    }
    Ok(true)
}

async fn discard_copied_history(from: &StackStore, to: &StackStore) -> Result<()> {
    if to.history.has_only_copies_of(&from.history).await? {
        to.clear_remains(Removal::default()).await?;
    }
    Ok(())
}

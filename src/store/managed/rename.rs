//! Renames a stack: a copy under the new name, and then one write that removes the old.

use std::collections::HashSet;
use std::time::Duration;

use super::Site;
use super::checkpoints::{Edition, Encoded};
use super::lock::Lock;
use crate::model::{Error, HoldsSecrets, Result};
use crate::store::format::{self, Checkpoint};

impl Site {
    pub async fn rename(&self, to: &Site) -> Result<()> {
        self.require_checkpoint().await?;
        to.require_absent().await?;
        let lock = self.lock_settled("rename", Duration::ZERO).await?;
        let outcome = async {
            let other = to.lock_settled("rename", Duration::ZERO).await?;
            other.release_after(self.rename_locked(to, &lock).await).await
        };
        lock.release_after(outcome.await).await
    }

    async fn rename_locked(&self, to: &Site, lock: &Lock) -> Result<()> {
        let (edition, stored) = self.read_checkpoint().await?;
        self.refuse_if_overwritten(&stored).await?;
        let Checkpoint { mut latest, extras, .. } = self.renamed_for(to, &edition, &stored)?;
        if let Some(snapshot) = &mut latest {
            // Secrets that Pulumi imported in plain text stay as they were found.
            snapshot.reveal_for_export();
        }
        to.require_absent().await?;
        if self.has_foreign_history(to).await? {
            let place = self.blobs.locate(&to.keys.history());
            return Err(Error::other(format!("{place} has the history of an earlier stack"))
                .with_hint("choose another name, or move that away"));
        }
        self.copy_history(to).await?;
        self.copy_tags(to).await?;
        self.back_up(&edition).await?;
        to.write_first(latest.as_ref(), &extras).await?;
        // Whoever broke the lock is discarding the copy.
        if !lock.is_held().await? {
            return Err(Error::other("someone has broken the lock on the stack"));
        }
        self.delete_stack(&edition).await
    }

    fn renamed_for(&self, to: &Site, edition: &Edition, stored: &Encoded) -> Result<Checkpoint> {
        let mut checkpoint = self.decode(edition, stored)?;
        if let Some(snapshot) = &mut checkpoint.latest {
            format::rename(snapshot, &self.keys.stack, &to.keys.stack);
        }
        Ok(checkpoint)
    }

    pub async fn discard_copy(&self, to: &Site) -> Result<bool> {
        if to.find_checkpoint().await?.is_some() {
            let (edition, stored) = self.read_checkpoint().await?;
            let expected = self.renamed_for(to, &edition, &stored)?;
            let (edition, stored) = to.read_checkpoint().await?;
            if to.decode(&edition, &stored)?.latest != expected.latest {
                return Ok(false);
            }
            to.delete_stack(&edition).await?;
        }
        // What is left decides nothing, and the next rename takes it over.
        if let Err(error) = self.discard_copied_history(to).await {
            tracing::warn!("{error}");
        }
        Ok(true)
    }

    async fn discard_copied_history(&self, to: &Site) -> Result<()> {
        if self.has_foreign_history(to).await? {
            return Ok(());
        }
        to.clear_remains(false).await
    }

    /// Whether `to` has files that are no copies of this stack's. They may be all that is left of a
    /// stack whose checkpoint was lost.
    async fn has_foreign_history(&self, to: &Site) -> Result<bool> {
        let theirs = to.blobs.list_flat(&to.keys.history()).await?;
        let ours = self.blobs.list_flat(&self.keys.history()).await?;
        let ours: HashSet<_> = ours.iter().map(|key| without_name(key)).collect();
        Ok(theirs.iter().any(|key| !ours.contains(without_name(key))))
    }
}

/// A history's files are named `<stack>-<time>.<kind>.json`.
fn without_name(key: &str) -> &str {
    key.rsplit_once('-').map_or(key, |(_, rest)| rest)
}

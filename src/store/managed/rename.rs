//! Renames a stack: a copy under the new name, and then one write that removes the old.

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
        to.clear_remains(false).await?;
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
        to.clear_remains(false).await?;
        Ok(true)
    }
}

//! Creates and removes a stack.

use std::time::Duration;

use super::Site;
use super::checkpoints::Edition;
use super::lock::Lock;
use crate::model::{Result, Snapshot};
use crate::store::Removal;
use crate::store::backend::{already_exists, refuse_removal_while_creating, still_has_resources};
use crate::store::format::{Compression, Extras};

impl Site {
    /// Locks a stack that no interrupted run has left work for.
    pub async fn lock_settled(&self, operation: &str, patience: Duration) -> Result<Lock> {
        let lock = self.lock(operation, patience).await?;
        match self.refuse_if_unsettled().await {
            Ok(()) => Ok(lock),
            Err(error) => lock.release_after(Err(error)).await,
        }
    }

    pub async fn create(&self, initial: Option<&Snapshot>) -> Result<()> {
        self.require_absent().await?;
        self.note_file().require_absent().await?;
        let lock = self.lock_settled("init", Duration::ZERO).await?;
        lock.release_after(self.write_first(initial, &Extras::default()).await).await
    }

    pub async fn require_absent(&self) -> Result<()> {
        match self.find_checkpoint().await? {
            Some(_) => Err(already_exists(&self.keys.stack)),
            None => Ok(()),
        }
    }

    pub async fn write_first(&self, snapshot: Option<&Snapshot>, extras: &Extras) -> Result<()> {
        self.require_absent().await?;
        let written = self.write_checkpoint(&self.encode(snapshot, extras)?, None).await?;
        written.map(drop).ok_or_else(|| already_exists(&self.keys.stack))
    }

    pub async fn remove(&self, removal: Removal) -> Result<()> {
        self.require_checkpoint().await?;
        let lock = self.lock_settled("removal", Duration::ZERO).await?;
        lock.release_after(self.remove_locked(removal).await).await
    }

    async fn remove_locked(&self, removal: Removal) -> Result<()> {
        let (edition, stored) = self.read_checkpoint().await?;
        if !removal.force {
            self.refuse_if_overwritten(&stored).await?;
            let snapshot = self.decode(&edition, &stored)?.latest.unwrap_or_default();
            if snapshot.resources.iter().any(|resource| !resource.urn.is_root_stack()) {
                return Err(still_has_resources(&self.keys.stack));
            }
            refuse_removal_while_creating(&self.keys.stack, &snapshot)?;
        }
        if !removal.backups {
            self.back_up(&edition).await?;
        }
        self.delete_stack(&edition).await
    }

    /// The current form goes last, or an older one would come back to life.
    pub async fn delete_stack(&self, current: &Edition) -> Result<()> {
        let older = Compression::ALL.into_iter().filter(|form| *form != current.form);
        let older: Vec<_> = older.map(|form| self.keys.checkpoint(form)).collect();
        self.blobs.delete(&older).await?;
        self.blobs.delete_one(&self.keys.checkpoint(current.form)).await
    }

    pub async fn clear_remains(&self, backups: bool) -> Result<()> {
        if self.find_checkpoint().await?.is_some() {
            return Ok(());
        }
        let mut remains = self.blobs.list_flat(&self.keys.history()).await?;
        remains.extend([self.keys.versions(), self.keys.tags()]);
        if backups {
            remains.extend(self.blobs.list_flat(&self.keys.backups()).await?);
            remains.extend(self.blobs.list_flat(&self.keys.kept()).await?);
            remains.extend(Compression::ALL.map(|form| self.keys.checkpoint(form) + ".bak"));
        }
        self.blobs.delete(&remains).await
    }
}

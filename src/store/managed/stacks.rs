//! Creates, removes and renames a stack, and keeps its tags.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Site;
use super::lock::Lock;
use crate::model::{Context, Error, HoldsSecrets, Result, Snapshot, or_default};
use crate::store::backend::{already_exists, refuse_removal_while_creating, still_has_resources};
use crate::store::format::{self, Checkpoint, Compression, Extras, expand};
use crate::store::{Removal, Tags};

const TAGS_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u32,
    #[serde(default, deserialize_with = "or_default")]
    tags: Tags,
}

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
        let lock = self.lock_settled("init", Duration::ZERO).await?;
        lock.release_after(self.write_first(initial, &Extras::default()).await).await
    }

    async fn require_absent(&self) -> Result<()> {
        match self.find_checkpoint().await? {
            Some(_) => Err(already_exists(&self.keys.stack)),
            None => Ok(()),
        }
    }

    async fn write_first(&self, snapshot: Option<&Snapshot>, extras: &Extras) -> Result<()> {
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
        let mut rest = self.blobs.list_flat(&self.keys.history()).await?;
        rest.push(self.keys.tags());
        if removal.backups {
            rest.extend(self.blobs.list_flat(&self.keys.backups()).await?);
            rest.extend(self.blobs.list_flat(&self.keys.kept()).await?);
            rest.extend(Compression::ALL.map(|form| self.keys.checkpoint(form) + ".bak"));
        } else {
            self.back_up(&edition).await?;
        }
        self.delete_checkpoint().await?;
        self.blobs.delete(&rest).await
    }

    pub async fn rename(&self, to: &Site) -> Result<()> {
        self.require_checkpoint().await?;
        to.require_absent().await?;
        let lock = self.lock_settled("rename", Duration::ZERO).await?;
        let outcome = async {
            let lock = to.lock_settled("rename", Duration::ZERO).await?;
            lock.release_after(self.rename_locked(to).await).await
        };
        lock.release_after(outcome.await).await
    }

    /// The old checkpoint goes only once the new one is there.
    async fn rename_locked(&self, to: &Site) -> Result<()> {
        let (edition, stored) = self.read_checkpoint().await?;
        self.refuse_if_overwritten(&stored).await?;
        let Checkpoint { mut latest, extras, .. } = self.decode(&edition, &stored)?;
        let tags = self.tags().await?;
        if let Some(snapshot) = &mut latest {
            format::rename(snapshot, &self.keys.stack, &to.keys.stack);
            // Secrets that Pulumi imported in plain text stay as they were found.
            snapshot.reveal_for_export();
        }
        to.write_first(latest.as_ref(), &extras).await?;
        to.set_tags(&tags).await?;
        self.back_up(&edition).await?;
        self.delete_checkpoint().await?;
        self.blobs.delete_one(&self.keys.tags()).await?;
        self.move_history(to).await
    }

    pub async fn tags(&self) -> Result<Tags> {
        let key = self.keys.tags();
        let Some(blob) = self.blobs.get(&key).await? else { return Ok(Tags::new()) };
        let parse = || match serde_json::from_str(&expand(&blob.bytes)?).map_err(Error::other)? {
            TagsFile { version: TAGS_VERSION, tags } => Ok(tags),
            TagsFile { version, .. } => Err(Error::other(format!("version {version} is unknown"))),
        };
        parse().with_context(|| format!("cannot read the tags in {}", self.blobs.locate(&key)))
    }

    pub async fn set_tags(&self, tags: &Tags) -> Result<()> {
        if tags.is_empty() {
            return self.blobs.delete_one(&self.keys.tags()).await;
        }
        let file = TagsFile { version: TAGS_VERSION, tags: tags.clone() };
        let json = serde_json::to_vec(&file).context("cannot encode the tags")?;
        self.blobs.put(&self.keys.tags(), json.into()).await
    }
}

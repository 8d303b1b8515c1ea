//! Notices a late write: a checkpoint that arrives after its run's lock was broken.
//!
//! A store that honours conditions refuses it. Any other lets it go over what later runs saved. So
//! whoever learns that such a write may come, or has come, leaves a note under its hash.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::checkpoints::{self, Encoded};
use super::history::History;
use super::recover::is_recovery_of;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::blob::Blobs;

const SUFFIX: &str = ".late.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct LateWrite {
    version: u32,
    /// The name of the run. What a recovery saved of it is no other run's work.
    run: String,
    /// How many updates the history had while that run still held the lock.
    updates: u64,
}

/// It asks nothing of a store that honours conditions.
#[derive(Clone)]
pub struct LateWrites {
    pub blobs: Arc<dyn Blobs>,
    pub folder: String,
    pub history: History,
}

impl LateWrites {
    pub fn are_possible(&self) -> bool {
        self.blobs.may_ignore_conditions()
    }

    /// For a later [`Self::note`].
    pub async fn current_version(&self) -> Result<u64> {
        if self.are_possible() { self.history.newest_version().await } else { Ok(0) }
    }

    /// `held_at` is a version at which the run is known to have had the lock, or `None` if it has
    /// just lost it. The first note on a checkpoint stands.
    pub async fn note(&self, hash: &str, run: &str, held_at: Option<u64>) -> Result<()> {
        let key = self.key(hash);
        if !self.are_possible() || self.blobs.head(&key).await?.is_some() {
            return Ok(());
        }
        let updates = match held_at {
            Some(version) => version,
            None => self.history.newest_version().await?,
        };
        let note = LateWrite { version: VERSION, run: run.into(), updates };
        let json = serde_json::to_vec(&note).context("cannot encode a note")?;
        self.blobs.put(&key, json.into()).await
    }

    pub async fn has_notes(&self) -> Result<bool> {
        if !self.are_possible() {
            return Ok(false);
        }
        Ok(self.blobs.list_flat(&self.folder).await?.iter().any(|key| key.ends_with(SUFFIX)))
    }

    /// The version of the history whose state `stored` was written over, if it came late.
    pub async fn overwritten_by(&self, stored: &Encoded) -> Result<Option<u64>> {
        let Some(note) = self.read(&stored.hash).await? else { return Ok(None) };
        let late = checkpoints::decode(stored.bytes.clone()).await?.latest.unwrap_or_default();
        for update in self.history.updates(None).await? {
            if update.version <= note.updates || is_recovery_of(&update, &note.run) {
                break;
            }
            let theirs = self.history.snapshot_at(update.version).await?;
            if theirs.resources != late.resources
                || theirs.pending_operations != late.pending_operations
            {
                return Ok(Some(update.version));
            }
        }
        Ok(None)
    }

    pub async fn refuse_if_late(&self, stored: &Encoded) -> Result<()> {
        match self.overwritten_by(stored).await? {
            Some(version) => Err(overwritten(version)),
            None => Ok(()),
        }
    }

    fn key(&self, hash: &str) -> String {
        format!("{}/{hash}{SUFFIX}", self.folder)
    }

    async fn read(&self, hash: &str) -> Result<Option<LateWrite>> {
        if !self.are_possible() {
            return Ok(None);
        }
        let key = self.key(hash);
        let Some(blob) = self.blobs.get(&key).await? else { return Ok(None) };
        let unreadable = || format!("cannot read {}", self.blobs.locate(&key));
        let note: LateWrite = serde_json::from_slice(&blob.bytes).with_context(unreadable)?;
        if note.version != VERSION {
            let error = Error::new(ErrorKind::NewerFormat, "a newer plumb wrote it");
            return Err(error.during(unreadable()).with_hint("upgrade plumb"));
        }
        Ok(Some(note))
    }
}

pub fn overwritten(version: u64) -> Error {
    let message = format!(
        "a run whose lock was broken has overwritten the state that version {version} left"
    );
    Error::new(ErrorKind::InvalidState, message).with_hint(format_args!(
        "`plumb state restore {version}` brings it back from the history, and names what is then \
         left to import"
    ))
}

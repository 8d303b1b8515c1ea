//! Notices a late write: a checkpoint that arrives after its run's lock was broken.
//!
//! A store that honours conditions refuses it. Any other lets it go over what later runs saved. So
//! whoever learns that such a write may come, or has come, leaves a note under its hash.

use serde::{Deserialize, Serialize};

use super::Site;
use super::checkpoints::Encoded;
use super::recover::is_recovery_of;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::format::Checkpoint;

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

impl Site {
    fn late_write_key(&self, hash: &str) -> String {
        format!("{}/{hash}{SUFFIX}", self.keys.kept())
    }

    /// For [`Self::note_late_write`]. It asks nothing of a store that honours conditions.
    pub async fn version_before_late_write(&self) -> Result<u64> {
        if self.blobs.may_ignore_conditions() { self.count_updates().await } else { Ok(0) }
    }

    /// `held_at` is a version at which the run is known to have had the lock, or `None` if it has
    /// just lost it. The first note on a checkpoint stands.
    pub async fn note_late_write(&self, hash: &str, run: &str, held_at: Option<u64>) -> Result<()> {
        let key = self.late_write_key(hash);
        if !self.blobs.may_ignore_conditions() || self.blobs.head(&key).await?.is_some() {
            return Ok(());
        }
        let updates = match held_at {
            Some(version) => version,
            None => self.count_updates().await?,
        };
        let note = LateWrite { version: VERSION, run: run.into(), updates };
        let json = serde_json::to_vec(&note).context("cannot encode a note")?;
        self.blobs.put(&key, json.into()).await
    }

    /// The version of the history whose state `stored` was written over, if it came late.
    pub async fn overwritten_by(&self, stored: &Encoded) -> Result<Option<u64>> {
        let Some(note) = self.late_write(&stored.hash).await? else { return Ok(None) };
        let late = Checkpoint::decode(&stored.bytes)?.latest.unwrap_or_default();
        for update in self.history(None).await? {
            if update.version <= note.updates || is_recovery_of(&update, &note.run) {
                break;
            }
            let theirs = self.snapshot_at(update.version).await?;
            if theirs.resources != late.resources
                || theirs.pending_operations != late.pending_operations
            {
                return Ok(Some(update.version));
            }
        }
        Ok(None)
    }

    /// [`Self::overwritten_by`] the checkpoint that is stored now, if there is one.
    pub async fn overwritten_version(&self) -> Result<Option<u64>> {
        if !self.blobs.may_ignore_conditions() {
            return Ok(None);
        }
        // Most stacks have no note, and need not have their checkpoint fetched.
        let kept = self.blobs.list_flat(&self.keys.kept()).await?;
        if !kept.iter().any(|key| key.ends_with(SUFFIX)) {
            return Ok(None);
        }
        match self.read_checkpoint().await {
            Err(error) if error.kind() == ErrorKind::StackMissing => Ok(None),
            read => self.overwritten_by(&read?.1).await,
        }
    }

    pub async fn refuse_if_overwritten(&self, stored: &Encoded) -> Result<()> {
        match self.overwritten_by(stored).await? {
            Some(version) => Err(overwritten(version)),
            None => Ok(()),
        }
    }

    async fn late_write(&self, hash: &str) -> Result<Option<LateWrite>> {
        if !self.blobs.may_ignore_conditions() {
            return Ok(None);
        }
        let key = self.late_write_key(hash);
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

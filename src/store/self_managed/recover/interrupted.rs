//! All that is known of one interrupted run, and the checkpoint as it is now.

use std::sync::Arc;

use super::{RECOVERED, signature};
use crate::model::{ErrorKind, Result, Snapshot};
use crate::store::format::Checkpoint;
use crate::store::journal::{Journal, Writer};
use crate::store::rescue::{Rescue, RescueHeader};
use crate::store::self_managed::checkpoints::StoredCheckpoint;
use crate::store::self_managed::history::History;
use crate::store::self_managed::kept_runs::KnownState;
use crate::store::self_managed::run_files::UnsavedRun;
use crate::store::self_managed::stack::StackStore;
use crate::store::{Update, offload};

pub struct InterruptedRun {
    pub files: UnsavedRun,
    pub journal: Arc<Journal>,
    /// Carries the journal on.
    pub writer: Writer,
    /// The latest, if it knows at least as much as the journal.
    pub rescue: Option<Rescue>,
    /// `None` if the stack is gone.
    pub stored: Option<StoredCheckpoint>,
    /// `None` if the stack is gone, or its state does not parse.
    pub checkpoint: Option<Checkpoint>,
    /// The record of an earlier recovery of this run, if the checkpoint is still the one that it
    /// wrote. A run that was alive then has learnt more since.
    pub earlier_recovery: Option<Update>,
}

impl InterruptedRun {
    pub async fn read(stack: &StackStore, files: UnsavedRun) -> Result<Self> {
        let journal = stack.runs.read_journal(&files).await?;
        let mut rescues = Vec::new();
        for (store, key) in &files.rescues {
            rescues.extend(Rescue::read(&**store, key).await?);
        }
        rescues.retain(|rescue| rescue.header.record >= journal.last_step());
        let rescue = rescues.into_iter().max_by_key(|rescue| rescue.header.record);

        let stored = stack.checkpoints.read_if_present().await?;
        let mut checkpoint = None;
        let mut earlier_recovery = None;
        if let Some(stored) = &stored {
            checkpoint = match stack.checkpoints.decode(stored).await {
                // One that does not parse is left for `stack import`.
                Err(error) if error.kind() == ErrorKind::CorruptState => None,
                Err(_) if !journal.mentions(&stored.encoded.hash) => None,
                decoded => Some(decoded?),
            };
            // A history that cannot be read only means that the run's work is offered for import.
            if rescue.is_some()
                && let Ok(Some(newest)) = stack.history.newest_update().await
                && newest.environment.get(RECOVERED)
                    == Some(&signature(&files.name, &stored.encoded))
            {
                earlier_recovery = Some(newest);
            }
        }
        let writer = stack.runs.resume_journal(&files.name, &journal);
        Ok(Self { files, journal, writer, rescue, stored, checkpoint, earlier_recovery })
    }

    /// Empty if there is no checkpoint.
    pub fn stored_hash(&self) -> &str {
        self.stored.as_ref().map_or("", |stored| &stored.encoded.hash)
    }

    /// Empty if there is no state to read.
    pub fn stored_state(&self) -> Snapshot {
        self.checkpoint.as_ref().and_then(|it| it.latest.clone()).unwrap_or_default()
    }

    pub fn is_checkpoint_unreadable(&self) -> bool {
        self.stored.is_some() && self.checkpoint.is_none()
    }

    pub fn is_checkpoint_marked(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.marked)
    }

    /// Whether the stored checkpoint has all of its work.
    pub fn is_saved(&self) -> bool {
        let hash = self.stored_hash();
        if !self.journal.ended_with(hash) || self.is_checkpoint_unreadable() {
            return false;
        }
        self.rescue.as_ref().is_none_or(|rescue| {
            rescue.header.extends.contains(hash) || rescue.snapshot == self.stored_state()
        })
    }

    /// From its rescue, or else from its journal and the state that it began with.
    pub async fn known_state(&self, history: &History) -> Result<KnownState> {
        if let Some(rescue) = &self.rescue {
            return Ok(KnownState { rescue: rescue.clone(), is_whole: true });
        }
        let first = match self.journal.start() {
            Some(start) => history.find_snapshot(&start.extends).await?,
            None => None,
        };
        let journal = self.journal.clone();
        // An empty state is right for a stack's first run.
        let whole = offload(move || journal.replay(first.unwrap_or_default())).await;
        let is_whole = whole.is_some();
        let mut snapshot = whole.unwrap_or_else(|| self.journal.records());
        if snapshot.secrets_providers.is_none() {
            snapshot.secrets_providers = self.stored_state().secrets_providers;
        }
        let header = RescueHeader {
            record: self.journal.last_step(),
            creates: self.journal.created().iter().map(|record| record.urn.clone()).collect(),
            ..RescueHeader::default()
        };
        Ok(KnownState { rescue: Rescue { header, snapshot }, is_whole })
    }

    pub async fn remove_files(&self) -> Result<()> {
        for (store, key) in &self.files.rescues {
            store.delete_one(key).await?;
        }
        self.writer.remove().await
    }
}

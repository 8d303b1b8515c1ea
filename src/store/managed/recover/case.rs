//! All that is known of one interrupted run, and the checkpoint as it is now.

use super::{RECOVERED, signature};
use crate::model::{Context, ErrorKind, Result, Snapshot};
use crate::store::format::Checkpoint;
use crate::store::journal::{Journal, Writer};
use crate::store::managed::Site;
use crate::store::managed::checkpoints::{Edition, Encoded};
use crate::store::managed::leftovers::Leftover;
use crate::store::rescue::Rescue;
use crate::store::{Page, Update};

pub struct Case {
    pub run: String,
    pub files: Leftover,
    pub journal: Journal,
    /// Carries the journal on.
    pub writer: Writer,
    /// The latest, if it knows at least as much as the journal.
    pub rescue: Option<Rescue>,
    /// `None` if the stack is gone.
    pub stored: Option<(Edition, Encoded)>,
    /// `None` if the stack is gone, or its state does not parse.
    pub checkpoint: Option<Checkpoint>,
    /// The record of an earlier recovery of this run, if the checkpoint is still the one that it
    /// wrote. A run that was alive then has learnt more since.
    pub earlier: Option<Update>,
}

impl Site {
    pub(super) async fn open_case(&self, run: String, files: Leftover) -> Result<Case> {
        let journal = self.read_journal(&files).await?;
        let mut rescues = Vec::new();
        for (store, key) in &files.rescues {
            if let Some(blob) = store.get(key).await? {
                let rescue = Rescue::decode(&blob.bytes);
                rescues.push(rescue.with_context(|| format!("cannot read {}", store.locate(key)))?);
            }
        }
        let rescue = (rescues.into_iter().max_by_key(|rescue| rescue.note.record))
            .filter(|rescue| rescue.note.record >= journal.last_step());
        let stored = match self.find_checkpoint().await? {
            Some(_) => Some(self.read_checkpoint().await?),
            None => None,
        };
        let checkpoint = match &stored {
            Some((edition, stored)) => match self.decode(edition, stored) {
                // One that does not parse is left for `stack import`.
                Err(error) if error.kind() == ErrorKind::CorruptState => None,
                Err(_) if !journal.mentions(&stored.hash) => None,
                decoded => Some(decoded?),
            },
            None => None,
        };
        let earlier = match (&rescue, &stored) {
            (Some(_), Some((_, stored))) => self.recovery_that_wrote(&run, stored).await,
            _ => None,
        };
        let writer = Writer::resume(self.blobs.clone(), self.run_key(&run, ""), &journal);
        Ok(Case { run, files, journal, writer, rescue, stored, checkpoint, earlier })
    }

    /// A history that cannot be read only means that the run's work is offered for import.
    async fn recovery_that_wrote(&self, run: &str, stored: &Encoded) -> Option<Update> {
        let last = self.history(Some(Page { size: 1, number: 1 })).await.ok()?.pop()?;
        (*last.environment.get(RECOVERED)? == signature(run, stored)).then_some(last)
    }
}

impl Case {
    /// Of the stored checkpoint. Empty if there is none.
    pub fn hash(&self) -> &str {
        self.stored.as_ref().map_or("", |(_, stored)| &stored.hash)
    }

    /// Empty if there is no state to read.
    pub fn current(&self) -> Snapshot {
        self.checkpoint.as_ref().and_then(|it| it.latest.clone()).unwrap_or_default()
    }

    pub fn is_unreadable(&self) -> bool {
        self.stored.is_some() && self.checkpoint.is_none()
    }

    pub fn is_marked(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.marked)
    }

    pub async fn discard(&self) -> Result<()> {
        for (store, key) in &self.files.rescues {
            store.delete_one(key).await?;
        }
        self.writer.remove().await
    }
}

//! Where a run's work goes when the backend does not take it, and what the operator is told.

use std::collections::BTreeSet;

use super::fenced::FencedWriter;
use super::journal::OpenJournal;
use crate::model::{Error, Instances, Result, Snapshot, Urn};
use crate::retry::Deadline;
use crate::store::rescue::{Rescue, RescueHeader, list_created};

pub struct Rescuer<'a> {
    pub journal: &'a mut OpenJournal,
    pub checkpoint: &'a mut FencedWriter,
    /// What the run set out to create.
    pub creates: &'a BTreeSet<Urn>,
    pub deadline: &'a Deadline,
}

impl Rescuer<'_> {
    /// Gets the outcomes of the last steps onto something that outlasts this process.
    pub async fn save_outcomes(&mut self, state: &Instances) {
        // A store far away is not tried again until the end: each try can take minutes.
        if self.journal.files.are_on_disk() && !self.checkpoint.is_fenced() {
            let flush_into_reserve = async {
                self.journal.files.free_reserved_space(&self.journal.run).await.ok();
                self.journal.flush(self.checkpoint).await
            };
            if self.deadline.limit(flush_into_reserve).await.is_ok() {
                return;
            }
        }
        if let Err(error) = self.write_rescue(state.to_snapshot()).await {
            tracing::error!("{error}");
        }
    }

    /// Returns where it went: beside the state if that is someone else's now, and else here.
    async fn write_rescue(&mut self, snapshot: Snapshot) -> Result<String> {
        self.journal.has_rescue = true;
        let header = RescueHeader {
            extends: self.checkpoint.own_hashes.clone(),
            record: self.journal.writer.last_number(),
            creates: self.creates.clone(),
        };
        let bytes = Rescue { header, snapshot }.encode().await?;
        let OpenJournal { files, run, .. } = &*self.journal;
        if self.checkpoint.is_fenced()
            && let Ok(place) = self.deadline.limit(files.put_rescue(run, bytes.clone())).await
        {
            return Ok(place);
        }
        files.put_local_rescue(run, bytes).await
    }

    /// Adds to the error of a commit where the run's work is, and how to save it.
    pub async fn after_failed_commit(&mut self, snapshot: &Snapshot, error: Error) -> Error {
        if !self.checkpoint.is_fenced() && self.journal.writer.is_flushed() {
            return error.with_hint(
                "the journal has all that this run did: once the cause is put right, \
                 `plumb cancel` saves it and unlocks the stack",
            );
        }
        error.with_hint(match self.write_rescue(snapshot.clone()).await {
            // The stack may have been removed, and with it the selection.
            Ok(place) if self.checkpoint.is_fenced() => format!(
                "what this run did is in {place}: `plumb cancel {}` saves it if the state is \
                 unchanged or gone, and otherwise lists the resources to import",
                self.journal.files.paths.full_name
            ),
            Ok(place) => format!(
                "what this run did is in {place}: once the backend can be written to, run \
                 `plumb cancel` on this machine to push it and unlock the stack"
            ),
            Err(error) => format!(
                "the last outcomes could not be kept either ({error}): once the cause is put \
                 right, `plumb cancel` saves the journal and says which steps they were.{}",
                list_created(snapshot, self.creates)
            ),
        })
    }
}

//! Where a run's work goes when the backend does not take it, and what the operator is told.

use super::{Holding, RESERVE, Run};
use crate::model::{Error, Instances, Result, Snapshot};
use crate::store::rescue;

impl Holding {
    /// Gets the outcomes of the last steps onto something that outlasts this process.
    pub(super) async fn salvage(&mut self, run: &mut Run, state: &Instances) {
        // A store far away is not tried again until the end: each try can take minutes.
        if self.site.blobs.as_files().is_some() && self.fenced.is_none() {
            let deadline = self.deadline.clone();
            if deadline.limit(self.flush_into_reserve(run)).await.is_ok() {
                return;
            }
        }
        if let Err(error) = self.write_rescue(run, &state.to_snapshot()).await {
            tracing::error!("{error}");
        }
    }

    async fn flush_into_reserve(&mut self, run: &mut Run) -> Result<()> {
        self.site.blobs.delete_one(&self.site.run_key(&run.name, RESERVE)).await.ok();
        self.flush(&mut run.journal).await
    }

    /// Returns where it went: beside the state if that is someone else's now, and else here.
    async fn write_rescue(&mut self, run: &Run, snapshot: &Snapshot) -> Result<String> {
        self.note.record = run.journal.last_number();
        let bytes = self.note.attach_to(snapshot)?;
        let (blobs, local) = (&self.site.blobs, &self.site.local);
        let beside = self.site.run_key(&run.name, rescue::SUFFIX);
        if self.fenced.is_some()
            && self.deadline.limit(blobs.put(&beside, bytes.clone())).await.is_ok()
        {
            return Ok(blobs.locate(&beside));
        }
        let here = self.site.local_rescue_key(&run.name);
        local.put(&here, bytes).await.map(|()| local.locate(&here))
    }

    pub(super) async fn explain_unsaved(
        &mut self,
        run: &Run,
        snapshot: &Snapshot,
        cause: Error,
    ) -> Error {
        let error = cause.during("cannot save the state");
        if self.fenced.is_none() && run.journal.is_flushed() {
            return error.with_hint(
                "the journal has all that this run did: once the cause is put right, \
                 `plumb cancel` saves it and unlocks the stack",
            );
        }
        error.with_hint(match self.write_rescue(run, snapshot).await {
            // The stack may have been removed, and with it the selection.
            Ok(place) if self.fenced.is_some() => format!(
                "what this run did is in {place}: `plumb cancel {}` saves it if the state is \
                 unchanged or gone, and otherwise lists the resources to import",
                self.site.keys.full_name
            ),
            Ok(place) => format!(
                "what this run did is in {place}: once the backend can be written to, run \
                 `plumb cancel` on this machine to push it and unlock the stack"
            ),
            Err(error) => format!(
                "the last outcomes could not be kept either ({error}): once the cause is put \
                 right, `plumb cancel` saves the journal and says which steps they were.{}",
                self.note.recite(snapshot)
            ),
        })
    }
}

//! Writes an edit under the stack's lock, and finds out what a failure has left.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::EditPreview;
use crate::automation::Stack;
use crate::model::{Error, ErrorKind, Manifest, Result, RunResult, Snapshot};
use crate::store::{Lease, LeaseRequest, Outcome, Stored, reference_to};

impl Stack {
    /// Takes the lock and makes the edit, unless the state has changed since its preview. The
    /// history then has the state from before it and from after it.
    ///
    /// An error of the kind [`ErrorKind::Applied`] comes after the state was written.
    pub async fn apply(&self, edit: EditPreview) -> Result<()> {
        self.refuse_if_unfinished().await?;
        let lease = self.lease_for(&edit).await.map_err(Error::with_nothing_changed)?;
        self.commit(lease, edit.after).await.map_err(|error| match error.kind() {
            ErrorKind::Applied => error.after_applying("the state is written"),
            ErrorKind::Unfinished | ErrorKind::InvalidState => error,
            _ => error.with_nothing_changed(),
        })
    }

    pub(in crate::automation) async fn lease_for(
        &self,
        edit: &EditPreview,
    ) -> Result<Arc<dyn Lease>> {
        if edit.base.is_some() && !self.is_in_history(&edit.before).await? {
            let (lease, _) =
                self.lease_to_edit("Keep the state from before an edit", edit.overwrites).await?;
            lease.release(Some(succeeded())).await.map_err(|error| {
                error
                    .during("cannot keep the state from before the edit")
                    .with_kind(ErrorKind::Other)
            })?;
        }
        self.lease_unchanged(edit).await
    }

    pub(super) async fn lease_unchanged(&self, edit: &EditPreview) -> Result<Arc<dyn Lease>> {
        let (lease, stored) = self.lease_to_edit(&edit.description, edit.overwrites).await?;
        let is_as_previewed = match &edit.base {
            Some(hash) => *hash == stored.hash,
            // A corrupt state is leased as an empty one.
            None => stored.snapshot == Snapshot::default(),
        };
        if !is_as_previewed {
            lease.release(None).await?;
            return Err(Error::other("the state has changed since the edit was worked out")
                .with_hint("try again"));
        }
        Ok(lease)
    }

    async fn lease_to_edit(
        &self,
        message: &str,
        overwrites: bool,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let request = LeaseRequest { overwrites, ..self.lease_request(Some(message)).await? };
        self.backend().lease(self.identity(), request).await
    }

    /// Pulumi's own edits leave no history, so the newest version may not be today's state.
    async fn is_in_history(&self, state: &Snapshot) -> Result<bool> {
        if state.records().next().is_none() || self.workspace().is_on_pulumi_cloud() {
            return Ok(true);
        }
        Ok(self.version_with(state, 0, 1).await?.is_some())
    }

    /// The newest version that left `state`, of the `count` after the newest `skip`.
    pub(crate) async fn version_with(
        &self,
        state: &Snapshot,
        skip: usize,
        count: usize,
    ) -> Result<Option<u64>> {
        for update in self.history(skip, count).await? {
            if let Ok(kept) = self.state_at(update.version).await
                && kept.resources == state.resources
                && kept.pending_operations == state.pending_operations
            {
                return Ok(Some(update.version));
            }
        }
        Ok(None)
    }

    /// Releases the lease whatever happens. The error's kind is `Applied` if the state is written
    /// all the same, and `Unfinished` if nobody knows.
    pub(in crate::automation) async fn commit(
        &self,
        lease: Arc<dyn Lease>,
        mut state: Snapshot,
    ) -> Result<()> {
        state.manifest = Manifest::at(jiff::Timestamp::now());
        let Err(error) = lease.commit(&state).await else {
            let released = lease.release(Some(succeeded())).await;
            return released.map_err(|error| error.with_kind(ErrorKind::Applied));
        };
        // A write can get through although its answer does not.
        let is_written = match self.state().await {
            Ok(stored) => Some(stored.manifest.time == state.manifest.time),
            Err(unread) if unread.kind() == ErrorKind::CorruptState => Some(false),
            Err(_) => None,
        };
        let outcome = (is_written == Some(true)).then(succeeded);
        let released = lease.release(outcome).await;
        let error = match is_written {
            // It has overwritten another run's work, which is no mere warning.
            _ if error.kind() == ErrorKind::InvalidState => return Err(error),
            Some(true) => Error::new(ErrorKind::Applied, error),
            Some(false) => error,
            None => {
                let message = format!("it is not known whether the state was written: {error}");
                Error::new(ErrorKind::Unfinished, message).with_hint(
                    "it is whole either way; once the cause is put right, run the same command again",
                )
            }
        };
        match released {
            Err(failure) if failure.kind() != ErrorKind::Applied => {
                let name = reference_to(self.identity());
                Err(error.with_hint(format!(
                    "the stack is still locked: once the cause is put right, run `plumb cancel {name}`"
                )))
            }
            _ => Err(error),
        }
    }
}

fn succeeded() -> Outcome {
    Outcome { result: RunResult::Succeeded, changes: BTreeMap::new(), amended: 0 }
}

//! Writes an edit under the stack's lock, and finds out what a failure has left.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::EditPreview;
use crate::automation::stack::config::ConfigFile;
use crate::automation::stack::lease::lease_request;
use crate::automation::stack::store::StackStore;
use crate::model::{Error, ErrorKind, Manifest, Result, RunResult, Snapshot};
use crate::store::{Lease, LeaseRequest, Outcome, Stored, reference_to};

#[derive(Clone, Copy)]
pub struct EditWriter<'a> {
    pub store: StackStore<'a>,
    /// The history records the config beside each state.
    pub file: ConfigFile<'a>,
}

pub struct AppliedEdit {
    /// The version that has the state from before the edit.
    pub undo_version: Option<u64>,
    /// What failed after the state was written.
    pub warning: Option<Error>,
}

impl EditWriter<'_> {
    pub async fn apply(self, edit: EditPreview) -> Result<()> {
        self.write(edit).await?.warning.map_or(Ok(()), Err)
    }

    pub async fn apply_with_undo(self, edit: EditPreview) -> Result<AppliedEdit> {
        let before = edit.before.clone();
        let mut applied = self.write(edit).await?;
        if applied.undo_version.is_none() {
            // Someone else may have added a version since.
            let found = self.store.history().version_with(&before, 1, 2).await;
            applied.undo_version = found.unwrap_or_default();
        }
        Ok(applied)
    }

    /// Gives the undo version only if it has come across it.
    async fn write(self, edit: EditPreview) -> Result<AppliedEdit> {
        self.store.refuse_if_unfinished().await?;
        let undo_version =
            self.keep_in_history(&edit).await.map_err(Error::with_nothing_changed)?;
        let lease = self.lease_unchanged(&edit).await.map_err(Error::with_nothing_changed)?;
        let Err(error) = self.commit(lease, edit.after).await else {
            return Ok(AppliedEdit { undo_version, warning: None });
        };
        match error.kind() {
            ErrorKind::Applied => {
                let warning = Some(error.after_applying("the state is written"));
                Ok(AppliedEdit { undo_version, warning })
            }
            ErrorKind::Unfinished | ErrorKind::InvalidState => Err(error),
            _ => Err(error.with_nothing_changed()),
        }
    }

    /// For a change of several writes, which commits by itself.
    pub async fn lease_for(self, edit: &EditPreview) -> Result<Arc<dyn Lease>> {
        self.keep_in_history(edit).await?;
        self.lease_unchanged(edit).await
    }

    /// Pulumi's own edits leave no history, so the newest version may not be today's state. Returns
    /// that version if it is, and else adds one.
    async fn keep_in_history(self, edit: &EditPreview) -> Result<Option<u64>> {
        let is_empty = edit.before.records().next().is_none();
        if edit.base.is_none() || is_empty || self.store.is_on_pulumi_cloud() {
            return Ok(None);
        }
        if let Some(version) = self.store.history().version_with(&edit.before, 0, 1).await? {
            return Ok(Some(version));
        }
        let (lease, _) = self.lease("Keep the state from before an edit", edit).await?;
        lease.release(Some(succeeded())).await.map_err(|error| {
            error.during("cannot keep the state from before the edit").with_kind(ErrorKind::Other)
        })?;
        Ok(None)
    }

    pub(super) async fn lease_unchanged(self, edit: &EditPreview) -> Result<Arc<dyn Lease>> {
        let (lease, stored) = self.lease(&edit.description, edit).await?;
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

    async fn lease(self, message: &str, edit: &EditPreview) -> Result<(Arc<dyn Lease>, Stored)> {
        let request = lease_request(self.file, Some(message)).await?;
        let request = LeaseRequest { overwrites: edit.overwrites, ..request };
        self.store.backend.lease(self.store.identity, request).await
    }

    /// Releases the lease whatever happens. The error's kind is `Applied` if the state is written
    /// all the same, and `Unfinished` if nobody knows.
    pub async fn commit(self, lease: Arc<dyn Lease>, mut state: Snapshot) -> Result<()> {
        state.manifest = Manifest::at(jiff::Timestamp::now());
        let Err(error) = lease.commit(&state).await else {
            let released = lease.release(Some(succeeded())).await;
            return released.map_err(|error| error.with_kind(ErrorKind::Applied));
        };
        // A write can get through although its answer does not.
        let is_written = match self.store.state().await {
            Ok(stored) => Some(stored.manifest.time == state.manifest.time),
            Err(unread) if unread.kind() == ErrorKind::CorruptState => Some(false),
            Err(_) => None,
        };
        let outcome = if is_written == Some(true) { Some(succeeded()) } else { None };
        let released = lease.release(outcome).await;
        Err(explain_failure(error, is_written, released, &reference_to(self.store.identity)))
    }
}

/// `is_written` is `None` if nobody knows.
fn explain_failure(
    error: Error,
    is_written: Option<bool>,
    released: Result<()>,
    stack: &str,
) -> Error {
    // It has overwritten another run's work, which is no mere warning.
    let has_overwritten = error.kind() == ErrorKind::InvalidState;
    let error = match is_written {
        _ if has_overwritten => error,
        Some(true) => Error::new(ErrorKind::Applied, error),
        Some(false) => error,
        None => {
            let message = format!("it is not known whether the state was written: {error}");
            Error::new(ErrorKind::Unfinished, message).with_hint(
                "it is whole either way; once the cause is put right, run the same command again",
            )
        }
    };
    let is_still_locked = released.is_err_and(|failure| failure.kind() != ErrorKind::Applied);
    if !is_still_locked {
        return error;
    }
    let mut hint = format!(
        "the stack is still locked: once the cause is put right, run `plumb cancel {stack}`"
    );
    if has_overwritten && let Some(restore) = error.hint() {
        hint += &format!("; then {restore}");
    }
    error.with_hint(hint)
}

fn succeeded() -> Outcome {
    Outcome { result: RunResult::Succeeded, changes: BTreeMap::new(), amended: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overwrite_keeps_its_remedy_and_reports_a_lock_that_stays() {
        let overwrite =
            || Error::new(ErrorKind::InvalidState, "overwritten").with_hint("restore it");
        let unlocked = explain_failure(overwrite(), Some(true), Ok(()), "dev");
        assert_eq!(unlocked, overwrite());

        let locked = explain_failure(overwrite(), Some(true), Err(Error::other("down")), "dev");
        assert_eq!(locked.kind(), ErrorKind::InvalidState);
        let hint = locked.hint().unwrap();
        assert!(hint.starts_with("the stack is still locked") && hint.ends_with("then restore it"));
    }
}

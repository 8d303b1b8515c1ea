//! The files of one stack, and its creation and removal.

use std::sync::Arc;
use std::time::Duration;

use super::Options;
use super::checkpoints::Checkpoints;
use super::history::History;
use super::kept_runs::KeptRuns;
use super::late_writes::LateWrites;
use super::locks::{Attempt, Lock, Locks};
use super::paths::Paths;
use super::run_files::RunFiles;
use super::tags::TagFile;
use crate::model::{Error, ErrorKind, Result, Snapshot};
use crate::store::backend::{refuse_removal_while_creating, still_has_resources};
use crate::store::blob::Blobs;
use crate::store::format::{Compression, Extras};
use crate::store::lease::{how_to_restore, locked, unsaved_run};
use crate::store::{NoteFile, Removal, RunLogs};

/// One part for each kind of file. The stack need not exist.
pub struct StackStore {
    blobs: Arc<dyn Blobs>,
    pub paths: Arc<Paths>,
    pub checkpoints: Checkpoints,
    pub locks: Locks,
    pub runs: RunFiles,
    pub history: History,
    pub late_writes: LateWrites,
    pub kept: KeptRuns,
    pub tags: TagFile,
    pub note: NoteFile,
    pub logs: RunLogs,
}

impl StackStore {
    pub fn new(
        blobs: &Arc<dyn Blobs>,
        local: &Arc<dyn Blobs>,
        options: Options,
        paths: Paths,
    ) -> Self {
        let paths = Arc::new(paths);
        let history =
            History { blobs: blobs.clone(), paths: paths.clone(), makes_backups: options.backups };
        Self {
            checkpoints: Checkpoints {
                blobs: blobs.clone(),
                paths: paths.clone(),
                form: options.compression,
                retains_copies: options.retain_checkpoints,
            },
            locks: Locks {
                blobs: blobs.clone(),
                paths: paths.clone(),
                heartbeat: options.heartbeat,
            },
            runs: RunFiles { blobs: blobs.clone(), local: local.clone(), paths: paths.clone() },
            late_writes: LateWrites {
                blobs: blobs.clone(),
                folder: paths.kept(),
                history: history.clone(),
            },
            history,
            kept: KeptRuns { blobs: blobs.clone(), folder: paths.kept() },
            tags: TagFile { blobs: blobs.clone(), key: paths.tags() },
            note: NoteFile { blobs: blobs.clone(), key: paths.note() },
            logs: RunLogs { blobs: blobs.clone(), folder: paths.logs(), waiting: paths.waiting() },
            blobs: blobs.clone(),
            paths,
        }
    }

    /// Refuses a stack that an interrupted run has left work for.
    pub async fn lock(&self, operation: &str, timeout: Duration) -> Result<Lock> {
        let lock = match self.locks.acquire(operation, timeout).await? {
            Attempt::Acquired(lock) => lock,
            Attempt::HeldBy(holders) => {
                return Err(self.advise_if_vanished(locked(&holders)).await);
            }
        };
        let refusal = match self.runs.has_unsaved().await {
            Ok(false) => return Ok(lock),
            Ok(true) => self.advise_if_vanished(unsaved_run()).await,
            Err(error) => error,
        };
        lock.release_after(Err(refusal)).await
    }

    /// A stack that is gone cannot be selected, so the advice has to name it.
    pub async fn advise_if_vanished(&self, error: Error) -> Error {
        let is_gone = self.checkpoints.exists().await == Ok(false);
        if is_gone && self.runs.has_unsaved().await == Ok(true) {
            let hint = how_to_restore(&self.paths.full_name);
            return error.with_kind(ErrorKind::Locked).with_hint(hint);
        }
        error
    }

    pub async fn create(&self, initial: Option<&Snapshot>) -> Result<()> {
        self.checkpoints.require_absent().await?;
        self.note.require_absent().await?;
        let lock = self.lock("init", Duration::ZERO).await?;
        let written = self.checkpoints.write_first(initial.cloned(), Extras::default()).await;
        lock.release_after(written).await
    }

    pub async fn remove(&self, removal: Removal) -> Result<()> {
        self.checkpoints.require().await?;
        let lock = self.lock("removal", Duration::ZERO).await?;
        lock.release_after(self.remove_locked(removal).await).await
    }

    async fn remove_locked(&self, removal: Removal) -> Result<()> {
        let stored = self.checkpoints.read().await?;
        if !removal.force {
            self.late_writes.refuse_if_late(&stored.encoded).await?;
            let snapshot = self.checkpoints.decode(&stored).await?.latest.unwrap_or_default();
            if snapshot.resources.iter().any(|resource| !resource.urn.is_root_stack()) {
                return Err(still_has_resources(&self.paths.stack));
            }
            refuse_removal_while_creating(&self.paths.stack, &snapshot)?;
        }
        if !removal.backups {
            self.checkpoints.back_up(&stored.revision).await?;
        }
        self.checkpoints.delete(&stored.revision).await
    }

    pub async fn clear_remains(&self, removal: Removal) -> Result<()> {
        if self.checkpoints.exists().await? {
            return Ok(());
        }
        let mut remains = self.blobs.list_flat(&self.paths.history()).await?;
        remains.extend([self.paths.versions(), self.paths.tags()]);
        remains.extend(self.logs.keys().await?);
        remains.extend(self.logs.waiting_keys().await?);
        if removal.backups {
            remains.extend(self.blobs.list_flat(&self.paths.backups()).await?);
            remains.extend(self.blobs.list_flat(&self.paths.kept()).await?);
            remains.extend(Compression::ALL.map(|form| self.paths.previous_checkpoint(form)));
        }
        self.blobs.delete(&remains).await
    }
}

//! Replaces the checkpoint for a holder of the lock, and never over someone else's work.

use std::collections::BTreeSet;

use crate::model::{Error, ErrorKind, Result, Snapshot};
use crate::store::LeaseRequest;
use crate::store::format::{Checkpoint, Compression, Extras};
use crate::store::self_managed::checkpoints::{Checkpoints, Encoded, Revision, StoredCheckpoint};
use crate::store::self_managed::late_writes::{LateWrites, overwritten};
use crate::store::self_managed::locks::Lock;
use crate::store::self_managed::stack::StackStore;

pub struct FencedWriter {
    checkpoints: Checkpoints,
    late_writes: LateWrites,
    pub lock: Lock,
    /// The history's newest version when the lock was taken, where a late write is possible.
    first_version: u64,
    /// Of the stored checkpoint, as last seen.
    revision: Revision,
    pub hash: String,
    extras: Extras,
    /// Of the checkpoints that this lease has read, written or tried to write.
    pub own_hashes: BTreeSet<String>,
    /// Whether `.bak` has the state from before this lease.
    is_backed_up: bool,
    /// Someone else has broken the lock or changed the state. Nothing of theirs is written over.
    fenced: Option<Error>,
}

impl FencedWriter {
    /// Also returns the state that the lease starts from. After a failure the lock is released.
    pub async fn open(
        stack: &StackStore,
        lock: Lock,
        request: &LeaseRequest,
    ) -> Result<(Self, Snapshot)> {
        let reads = tokio::try_join!(read(stack, request), stack.late_writes.current_version());
        let ((stored, checkpoint), first_version) = match reads {
            Ok(reads) => reads,
            Err(error) => return lock.release_after(Err(error)).await,
        };
        let writer = Self {
            checkpoints: stack.checkpoints.clone(),
            late_writes: stack.late_writes.clone(),
            lock,
            first_version,
            revision: stored.revision,
            own_hashes: [stored.encoded.hash.clone()].into(),
            hash: stored.encoded.hash,
            extras: checkpoint.extras,
            is_backed_up: false,
            fenced: None,
        };
        Ok((writer, checkpoint.latest.unwrap_or_default()))
    }

    pub fn stored_form(&self) -> Compression {
        self.revision.form
    }

    pub fn is_fenced(&self) -> bool {
        self.fenced.is_some()
    }

    pub fn check_fence(&self) -> Result<()> {
        match &self.fenced {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub async fn check_lock(&mut self) -> Result<()> {
        self.check_fence()?;
        if self.lock.is_held().await? {
            return Ok(());
        }
        Err(self.fence("someone has broken this run's lock on the stack"))
    }

    fn fence(&mut self, why: &str) -> Error {
        self.fenced.insert(Error::other(why)).clone()
    }

    pub async fn encode(&self, snapshot: Snapshot) -> Result<Encoded> {
        self.checkpoints.encode(Some(snapshot), self.extras.clone()).await
    }

    /// Succeeds, and fences the lease, if the write turns out to have gone over another run's.
    pub async fn replace(&mut self, new: &Encoded, run: &str) -> Result<()> {
        if !self.is_backed_up {
            self.checkpoints.back_up(&self.revision).await?;
            self.is_backed_up = true;
        }
        self.own_hashes.insert(new.hash.clone());
        let mut written = self.checkpoints.write(new, Some(&self.revision)).await?;
        // An earlier write of ours that seemed to fail may be what is in the way.
        if written.is_none()
            && let Some(stored) = self.checkpoints.read_if_present().await?
            && self.own_hashes.contains(&stored.encoded.hash)
        {
            written = self.checkpoints.write(new, Some(&stored.revision)).await?;
        }
        let Some(revision) = written else {
            return Err(self.fence("someone has changed the state during this run"));
        };
        self.revision = revision;
        self.hash.clone_from(&new.hash);
        if self.late_writes.are_possible() && !self.lock.is_held().await? {
            self.late_writes.note(&new.hash, run, Some(self.first_version)).await?;
            self.fenced = self.late_writes.overwritten_by(new).await?.map(overwritten);
        }
        Ok(())
    }
}

async fn read(
    stack: &StackStore,
    request: &LeaseRequest,
) -> Result<(StoredCheckpoint, Checkpoint)> {
    let stored = stack.checkpoints.read().await?;
    let checkpoint = match stack.checkpoints.decode(&stored).await {
        Err(error) if request.overwrites && error.kind() == ErrorKind::CorruptState => {
            Checkpoint::default()
        }
        decoded => decoded?,
    };
    if !request.overwrites {
        stack.late_writes.refuse_if_late(&stored.encoded).await?;
    }
    Ok((stored, checkpoint))
}

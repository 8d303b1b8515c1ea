//! What every place that keeps stacks can do. Every secret that passes through here is sealed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Environments, FormerKeys, Holder, Lease, LeaseRequest, NoteFile, Page, Recovery, RunLogs,
    Update,
};
use crate::cloud::RequiredPolicy;
use crate::model::{
    Error, ErrorKind, PendingKind, PendingOperation, Result, Snapshot, StackIdentity,
};
use crate::secrets::Cipher;

pub type Tags = BTreeMap<String, String>;
/// A tag without a value is removed.
pub type TagChanges = BTreeMap<String, Option<String>>;

/// A call that names a stack which is not there fails with [`ErrorKind::StackMissing`].
#[async_trait]
pub trait Backend: Send + Sync {
    /// The backend's URL without any password, fit to be shown.
    fn url(&self) -> &str;

    async fn user(&self) -> Result<User>;

    /// Reads `stack`, `organization/stack` or `organization/project/stack`. The short forms need
    /// the current `project`. The stack need not exist.
    async fn parse_reference(&self, text: &str, project: Option<&str>) -> Result<StackIdentity>;

    /// The shortest text that [`Self::parse_reference`] reads as `stack`.
    async fn short_name(&self, stack: &StackIdentity, project: Option<&str>) -> Result<String>;

    /// The stacks of one project, or of all, in order of name.
    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>>;

    /// As [`Self::list`], where that is quicker without reading the stacks.
    async fn identities(&self, project: Option<&str>) -> Result<Vec<StackIdentity>> {
        Ok(self.list(project).await?.into_iter().map(|summary| summary.stack).collect())
    }

    /// Every stack, as far as the backend can tell without reading them.
    async fn catalog(&self) -> Result<Vec<Listed>> {
        let listed =
            |it: StackSummary| Listed { stack: it.stack, revision: None, is_locked: it.locked };
        Ok(self.list(None).await?.into_iter().map(listed).collect())
    }

    /// The stacks that may have a reference to this one. `None` stands for all.
    async fn possible_readers(&self, _stack: &StackIdentity) -> Result<Option<Vec<StackIdentity>>> {
        Ok(None)
    }

    /// The stacks on which a run has begun to wait, and has not been seen to stop.
    async fn stacks_with_waiting_runs(&self) -> Result<Vec<StackIdentity>> {
        Ok(Vec::new())
    }

    /// Tells a stack from one of the same name in another backend, even if their URLs are relative.
    fn locate(&self, stack: &StackIdentity) -> String {
        format!("{}/{stack}", self.url())
    }

    async fn exists(&self, stack: &StackIdentity) -> Result<bool>;

    /// Fails with [`ErrorKind::StackExists`] if it does.
    async fn create(&self, stack: &StackIdentity, initial: Option<&Snapshot>) -> Result<()>;

    /// Call [`Self::clear_remains`] after it.
    async fn remove(&self, stack: &StackIdentity, removal: Removal) -> Result<()>;

    /// Copies the state, with every URN rewritten, and its history and tags. The last write removes
    /// `from`. Call [`Self::clear_remains`] after it, or [`Self::discard_copy`] if `from` is left.
    async fn rename(&self, from: &StackIdentity, to: &StackIdentity) -> Result<()>;

    /// Undoes a rename that stopped halfway. Returns false, and does nothing, if `to` has another
    /// state than a rename of `from` gives.
    async fn discard_copy(&self, _from: &StackIdentity, _to: &StackIdentity) -> Result<bool> {
        Ok(true)
    }

    /// Deletes the history and tags of a stack that is gone.
    async fn clear_remains(&self, _stack: &StackIdentity, _backups: bool) -> Result<()> {
        Ok(())
    }

    /// `None` if the backend has no place for one.
    fn note_file(&self, _stack: &StackIdentity) -> Option<NoteFile> {
        None
    }

    /// `None` if the backend has no place for them.
    fn run_logs(&self, _stack: &StackIdentity) -> Option<RunLogs> {
        None
    }

    async fn tags(&self, stack: &StackIdentity) -> Result<Tags>;

    /// Keeps what others set at the same time.
    async fn change_tags(&self, stack: &StackIdentity, changes: &TagChanges) -> Result<()>;

    /// The state as it is now, with the work of a running or interrupted update. Takes no lock,
    /// and leaves [`Snapshot::verify`] to the caller.
    async fn load(&self, stack: &StackIdentity) -> Result<Stored>;

    /// The same, by a shortcut if this backend can take it.
    async fn load_by(&self, stack: &StackIdentity, _shortcut: Shortcut) -> Result<Stored> {
        self.load(stack).await
    }

    /// The state of a stack that nobody has locked, with fewer requests.
    async fn load_unlocked(&self, stack: &StackIdentity) -> Result<Snapshot> {
        Ok(self.load(stack).await?.snapshot)
    }

    async fn holders(&self, stack: &StackIdentity) -> Result<Vec<Holder>>;

    /// Takes the sole right to change the stack, or fails with [`ErrorKind::Locked`].
    async fn lease(
        &self,
        stack: &StackIdentity,
        request: LeaseRequest,
    ) -> Result<(Arc<dyn Lease>, Stored)>;

    /// Newest first.
    async fn history(&self, stack: &StackIdentity, page: Option<Page>) -> Result<Vec<Update>>;

    /// The state that the update with this [`Update::version`] left.
    async fn snapshot_at(&self, stack: &StackIdentity, version: u64) -> Result<Snapshot>;

    /// Breaks every lock, and saves what an interrupted run left behind. That brings back a stack
    /// which has vanished under the run.
    async fn recover(&self, stack: &StackIdentity) -> Result<Recovery>;

    /// Whether a run has work that is not in the state. The stack need not exist.
    async fn has_unsaved_run(&self, stack: &StackIdentity) -> Result<bool>;

    /// What each run knew whose work a recovery could not save, newest first.
    async fn kept_runs(&self, stack: &StackIdentity) -> Result<Vec<Snapshot>>;

    /// The version whose state was overwritten by a run that had lost its lock. Until the state is
    /// replaced as a whole, no other lease is granted.
    async fn overwritten_version(&self, _stack: &StackIdentity) -> Result<Option<u64>> {
        Ok(None)
    }

    fn environments(&self) -> Environments;

    /// The policy packs that every preview and update of the stack has to run.
    async fn required_policies(&self, _stack: &StackIdentity) -> Result<Vec<RequiredPolicy>> {
        Ok(Vec::new())
    }

    /// The backend's own encryption, where it has one. It is then a stack's default.
    fn cipher(&self, _stack: &StackIdentity) -> Option<Arc<dyn Cipher>> {
        None
    }

    /// `None` if the backend has no place for them.
    fn former_keys(&self) -> Option<FormerKeys> {
        None
    }

    /// Switches to the layout with projects, and returns the renames that bring the stacks of the
    /// legacy layout there. `project` is for those that have no resource to tell theirs by.
    async fn begin_upgrade(&self, _project: Option<&str>) -> Result<Upgrade> {
        Ok(Upgrade::default())
    }

    /// Whether an upgrade has begun, and has left the stack in the legacy layout.
    async fn awaits_upgrade(&self, _stack: &StackIdentity) -> Result<bool> {
        Ok(false)
    }
}

pub(super) fn with_changes(mut tags: Tags, changes: &TagChanges) -> Tags {
    for (name, value) in changes {
        match value {
            Some(value) => tags.insert(name.clone(), value.clone()),
            None => tags.remove(name),
        };
    }
    tags
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    pub name: String,
    pub organizations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StackSummary {
    pub stack: StackIdentity,
    pub last_update: Option<Timestamp>,
    /// `None` for a stack that has no state yet, or whose state cannot be read.
    pub resource_count: Option<usize>,
    pub locked: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub stack: StackIdentity,
    /// Changes whenever its state does. `None` if that cannot be told.
    pub revision: Option<String>,
    pub is_locked: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Removal {
    /// Remove the stack although it has resources.
    pub force: bool,
    pub backups: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Stored {
    /// Empty for a stack that has no state yet.
    pub snapshot: Snapshot,
    /// Changes whenever the state does.
    pub hash: String,
    /// What the user should know about this state, such as that its last run never finished.
    pub warnings: Vec<String>,
    /// Those of its pending operations that a run which is under way may be working on.
    pub running: Vec<PendingOperation>,
}

impl Stored {
    /// Leaves only the pending operations whose runs have ended.
    pub fn drop_running(&mut self) {
        let running: HashSet<_> = self.running.iter().map(|it| &it.resource.urn).collect();
        self.snapshot.pending_operations.retain(|it| !running.contains(&it.resource.urn));
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upgrade {
    pub renames: Vec<(StackIdentity, StackIdentity)>,
    /// Each stack that has to stay where it is, and why.
    pub skipped: Vec<(String, Error)>,
}

// The stock Automation API clients tell these two errors by their wording.

pub fn missing(name: &str) -> Error {
    Error::new(ErrorKind::StackMissing, format!("no stack named '{name}' found"))
        .with_hint("`plumb stack ls` lists the stacks, and `plumb stack init NAME` creates one")
}

pub fn already_exists(stack: &StackIdentity) -> Error {
    Error::new(ErrorKind::StackExists, format!("stack '{stack}' already exists"))
}

pub(super) fn still_has_resources(stack: &StackIdentity) -> Error {
    Error::other(format!("'{}' still has resources; removal rejected", stack.stack)).with_hint(
        "`plumb destroy` deletes them; `plumb stack rm --force` forgets them and leaves them running",
    )
}

/// A pending create may have made an object, of which the state is the only trace.
pub(super) fn refuse_removal_while_creating(stack: &StackIdentity, state: &Snapshot) -> Result<()> {
    let creates = state.pending_operations.iter().filter(|it| it.kind == PendingKind::Creating);
    let list: String = creates.map(|it| format!("\n  {}", it.resource.urn)).collect();
    if list.is_empty() {
        return Ok(());
    }
    let message = format!("'{}' has pending creates, whose objects may exist:{list}", stack.stack);
    Err(Error::other(message).with_hint(
        "look for them in the cloud, then run `plumb refresh --import-pending-creates URN \
         --import-pending-creates ID` or `plumb refresh --clear-pending-creates`; \
         `plumb stack rm --force` forgets them",
    ))
}

pub(super) fn no_version(version: u64) -> Error {
    Error::other(format!("the stack has no version {version}"))
        .with_hint("`plumb stack history` lists its versions")
}

/// Spares a load the decoding of every resource.
pub enum Shortcut {
    None,
    /// Only the resource with the stack's outputs is needed.
    OnlyRoot,
    /// What an earlier load gave.
    Known {
        hash: String,
        snapshot: Arc<Snapshot>,
    },
}

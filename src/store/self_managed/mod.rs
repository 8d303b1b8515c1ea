//! Pulumi's self-managed backend, on any store of blobs.

mod checkpoints;
mod definitions;
mod history;
mod kept_runs;
mod late_writes;
mod layout;
mod lease;
mod load;
mod locks;
mod paths;
mod recover;
mod rename;
mod revisions;
mod run_files;
mod stack;
mod tags;
#[cfg(test)]
mod tests;
mod upgrade;
mod versions;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};

use self::definitions::StoredDefinitions;
use self::layout::{Layout, identity, waiting_stack_at};
use self::lease::SelfManagedLease;
use self::paths::{LOCKS, ORGANIZATION, Paths, STACKS, WAITING};
use self::stack::StackStore;
use super::blob::Blobs;
use super::format::Compression;
use super::lease::{how_to_restore, unsaved_run};
use super::reference::Reference;
use super::{
    Backend, Environments, FormerKeys, Holder, Lease, LeaseRequest, NoteFile, Page, Recovery,
    Removal, RunLogs, StackSummary, Stored, TagChanges, Tags, Update, Upgrade, User,
};
use super::{Listed, Shortcut};
use crate::model::{Error, Result, Snapshot, StackIdentity, check_name};

/// How many blobs are read or copied at a time.
const PARALLEL: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub compression: Compression,
    /// Keep a copy of every checkpoint that is written.
    pub retain_checkpoints: bool,
    pub backups: bool,
    /// Use the legacy layout in a backend that is still empty.
    pub legacy_layout: bool,
    pub heartbeat: Option<Duration>,
    /// The least time between two rewrites of the checkpoint during a run.
    pub rewrite_interval: Duration,
    /// Bytes of disk that a run sets aside, so that a disk that fills up still takes the outcomes
    /// of the steps that were running.
    pub reserve: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            compression: Compression::None,
            retain_checkpoints: false,
            backups: true,
            legacy_layout: false,
            heartbeat: Some(Duration::from_secs(10)),
            rewrite_interval: Duration::from_secs(60),
            reserve: 1 << 20,
        }
    }
}

pub struct SelfManagedBackend {
    url: String,
    blobs: Arc<dyn Blobs>,
    local: Arc<dyn Blobs>,
    options: Options,
    layout: Layout,
}

impl SelfManagedBackend {
    /// `local` is on this machine, and takes a run's outcomes when `blobs` cannot.
    pub async fn open(
        url: String,
        blobs: Arc<dyn Blobs>,
        local: Arc<dyn Blobs>,
        options: Options,
    ) -> Result<Self> {
        let layout = Layout::detect(blobs.clone(), options.legacy_layout).await?;
        Ok(Self { url, blobs, local, options, layout })
    }

    fn stack(&self, stack: &StackIdentity) -> StackStore {
        StackStore::new(&self.blobs, &self.local, self.options, self.layout.paths(stack))
    }

    async fn existing_stack(&self, stack: &StackIdentity) -> Result<StackStore> {
        let store = self.stack(stack);
        store.checkpoints.require().await?;
        Ok(store)
    }

    async fn lock_folders(&self) -> Result<HashSet<String>> {
        let locks = self.blobs.list(LOCKS).await?;
        Ok(locks.iter().filter_map(|key| Some(key.rsplit_once('/')?.0.to_owned())).collect())
    }

    /// Only its stacks show that a backend has the legacy layout, so that vanishes with the last.
    async fn has_lost_legacy_stack(&self, stack: &StackIdentity) -> Result<bool> {
        if self.layout.is_certain().await? {
            return Ok(false);
        }
        let legacy = StackStore::new(&self.blobs, &self.local, self.options, Paths::legacy(stack));
        legacy.runs.has_unsaved().await
    }
}

#[async_trait]
impl Backend for SelfManagedBackend {
    fn url(&self) -> &str {
        &self.url
    }

    async fn user(&self) -> Result<User> {
        Ok(User { name: whoami::username().unwrap_or_default(), organizations: Vec::new() })
    }

    async fn parse_reference(&self, text: &str, project: Option<&str>) -> Result<StackIdentity> {
        if self.layout.is_legacy() {
            // A selected stack is stored by its full name.
            let project = project.unwrap_or_default();
            let name = text.strip_prefix(&format!("{ORGANIZATION}/{project}/")).unwrap_or(text);
            check_name("stack", name)?;
            return Ok(identity(project, name));
        }
        let reference = Reference::parse(text)?;
        if let Some(other) = reference.organization.filter(|name| *name != ORGANIZATION) {
            let stack = reference.stack;
            return Err(Error::other(format!(
                "organization name must be 'organization', not {other:?}"
            ))
            .with_hint(format!(
                "on a self-managed backend, write organization/<project>/{stack}"
            )));
        }
        Ok(identity(reference.project_or(project)?, reference.stack))
    }

    async fn short_name(&self, stack: &StackIdentity, project: Option<&str>) -> Result<String> {
        let is_implied = self.layout.is_legacy() || project == Some(&stack.project);
        Ok(if is_implied { stack.stack.clone() } else { stack.to_string() })
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>> {
        let stacks = self.layout.stacks(project).await?;
        let lock_folders = self.lock_folders().await?;
        let mut reads = Vec::new();
        for stack in &stacks {
            let store = self.stack(stack);
            let is_locked = lock_folders.contains(&store.paths.locks());
            reads.push(async move { store.summary(is_locked).await });
        }
        let summaries: Vec<_> = stream::iter(reads).buffered(PARALLEL).try_collect().await?;
        Ok(summaries.into_iter().flatten().collect())
    }

    async fn identities(&self, project: Option<&str>) -> Result<Vec<StackIdentity>> {
        self.layout.stacks(project).await
    }

    /// A stack that is locked may have a journal, which changes its state and not its checkpoint.
    async fn catalog(&self) -> Result<Vec<Listed>> {
        let (versions, lock_folders) =
            tokio::try_join!(self.blobs.list_versions(STACKS), self.lock_folders())?;
        let listed = |stack: StackIdentity| {
            let paths = self.layout.paths(&stack);
            let forms = Compression::ALL.map(|form| versions.get(&paths.checkpoint(form)));
            let is_locked = lock_folders.contains(&paths.locks());
            let revision = format!("{} {forms:?}", self.blobs.locate(STACKS));
            Listed { stack, revision: if is_locked { None } else { Some(revision) }, is_locked }
        };
        Ok(self.layout.stacks_among(versions.keys()).into_iter().map(listed).collect())
    }

    async fn stacks_with_waiting_runs(&self) -> Result<Vec<StackIdentity>> {
        let keys = self.blobs.list(WAITING).await?;
        let mut stacks: Vec<_> = keys.iter().filter_map(|key| waiting_stack_at(key)).collect();
        stacks.dedup();
        Ok(stacks)
    }

    fn locate(&self, stack: &StackIdentity) -> String {
        self.blobs.locate(&self.layout.paths(stack).logs())
    }

    async fn load_unlocked(&self, stack: &StackIdentity) -> Result<Snapshot> {
        let checkpoints = self.stack(stack).checkpoints;
        let checkpoint = checkpoints.decode(&checkpoints.read().await?).await?;
        if checkpoint.marked {
            return Ok(self.load(stack).await?.snapshot);
        }
        Ok(checkpoint.latest.unwrap_or_default())
    }

    async fn exists(&self, stack: &StackIdentity) -> Result<bool> {
        self.stack(stack).checkpoints.exists().await
    }

    async fn create(&self, stack: &StackIdentity, initial: Option<&Snapshot>) -> Result<()> {
        // A new stack would decide the layout, and put the lost one's run out of reach.
        if self.has_lost_legacy_stack(stack).await? {
            return Err(unsaved_run().with_hint(how_to_restore(&stack.to_string())));
        }
        self.layout.ensure_meta().await?;
        self.stack(stack).create(initial).await
    }

    async fn remove(&self, stack: &StackIdentity, removal: Removal) -> Result<()> {
        self.stack(stack).remove(removal).await
    }

    async fn rename(&self, from: &StackIdentity, to: &StackIdentity) -> Result<()> {
        rename::rename(&self.stack(from), &self.stack(to)).await
    }

    async fn discard_copy(&self, from: &StackIdentity, to: &StackIdentity) -> Result<bool> {
        rename::discard_copy(&self.stack(from), &self.stack(to)).await
    }

    async fn clear_remains(&self, stack: &StackIdentity, backups: bool) -> Result<()> {
        self.stack(stack).clear_remains(Removal { backups, ..Removal::default() }).await
    }

    fn note_file(&self, stack: &StackIdentity) -> Option<NoteFile> {
        Some(self.stack(stack).note)
    }

    fn run_logs(&self, stack: &StackIdentity) -> Option<RunLogs> {
        Some(self.stack(stack).logs)
    }

    async fn tags(&self, stack: &StackIdentity) -> Result<Tags> {
        self.existing_stack(stack).await?.tags.get().await
    }

    async fn change_tags(&self, stack: &StackIdentity, changes: &TagChanges) -> Result<()> {
        let store = self.existing_stack(stack).await?;
        store.note.require_absent().await?;
        store.tags.change(changes).await
    }

    async fn load(&self, stack: &StackIdentity) -> Result<Stored> {
        self.stack(stack).load(Shortcut::None).await
    }

    async fn load_by(&self, stack: &StackIdentity, shortcut: Shortcut) -> Result<Stored> {
        self.stack(stack).load(shortcut).await
    }

    async fn holders(&self, stack: &StackIdentity) -> Result<Vec<Holder>> {
        self.stack(stack).locks.holders().await
    }

    async fn lease(
        &self,
        stack: &StackIdentity,
        request: LeaseRequest,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let store = self.stack(stack);
        let (lease, stored) = SelfManagedLease::take(&store, self.options, &request).await?;
        // An edit changes no object, and may be a part of the change that the note is for.
        if request.operation.is_some()
            && let Err(error) = store.note.require_absent().await
        {
            lease.release(None).await?;
            return Err(error);
        }
        Ok((Arc::new(lease), stored))
    }

    async fn history(&self, stack: &StackIdentity, page: Option<Page>) -> Result<Vec<Update>> {
        self.existing_stack(stack).await?.history.updates(page).await
    }

    async fn snapshot_at(&self, stack: &StackIdentity, version: u64) -> Result<Snapshot> {
        self.existing_stack(stack).await?.history.snapshot_at(version).await
    }

    async fn recover(&self, stack: &StackIdentity) -> Result<Recovery> {
        if self.has_lost_legacy_stack(stack).await? {
            self.layout.return_to_legacy();
        }
        recover::recover(self, &self.stack(stack)).await
    }

    async fn has_unsaved_run(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(self.stack(stack).runs.has_unsaved().await? || self.has_lost_legacy_stack(stack).await?)
    }

    async fn kept_runs(&self, stack: &StackIdentity) -> Result<Vec<Snapshot>> {
        self.stack(stack).kept.states().await
    }

    async fn overwritten_version(&self, stack: &StackIdentity) -> Result<Option<u64>> {
        self.stack(stack).overwritten_version().await
    }

    fn environments(&self) -> Environments {
        Environments::Stored(Arc::new(StoredDefinitions(self.blobs.clone())))
    }

    fn former_keys(&self) -> Option<FormerKeys> {
        Some(FormerKeys(self.blobs.clone()))
    }

    async fn begin_upgrade(&self, project: Option<&str>) -> Result<Upgrade> {
        upgrade::begin(self, project).await
    }

    async fn awaits_upgrade(&self, stack: &StackIdentity) -> Result<bool> {
        upgrade::is_awaited_by(self, stack).await
    }
}

#[cfg(test)]
impl super::Memory {
    /// A backend that rewrites its checkpoint often and starts no task. `local` stands for the
    /// machine that plumb runs on.
    pub async fn backend(&self, local: &Self) -> Arc<dyn Backend> {
        let options = Options {
            heartbeat: None,
            rewrite_interval: Duration::ZERO,
            reserve: 0,
            ..Options::default()
        };
        let blobs = Arc::new(self.clone());
        let local = Arc::new(local.clone());
        Arc::new(SelfManagedBackend::open("memory://".into(), blobs, local, options).await.unwrap())
    }
}

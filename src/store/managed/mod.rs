//! Pulumi's self-managed backend, on any store of blobs.

mod checkpoints;
mod definitions;
mod history;
mod keys;
mod layout;
mod lease;
mod leftovers;
mod lock;
mod overwritten;
mod recover;
mod rename;
mod stacks;
mod tags;
#[cfg(test)]
mod tests;
mod versions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use self::definitions::StoredDefinitions;
use self::keys::{Keys, ORGANIZATION};
use self::lease::ManagedLease;
use super::blob::Blobs;
use super::format::Compression;
use super::reference::Reference;
use super::{
    Backend, Environments, FormerKeys, Holder, Lease, LeaseRequest, NoteFile, Page, Recovery,
    Removal, StackSummary, Stored, TagChanges, Tags, Update, Upgrade, User,
};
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

pub struct Managed {
    url: String,
    blobs: Arc<dyn Blobs>,
    local: Arc<dyn Blobs>,
    options: Options,
    legacy: AtomicBool,
}

/// One stack's part of the backend.
struct Site {
    blobs: Arc<dyn Blobs>,
    local: Arc<dyn Blobs>,
    options: Options,
    keys: Keys,
}

impl Managed {
    /// `local` is on this machine, and takes a run's outcomes when `blobs` cannot.
    pub async fn open(
        url: String,
        blobs: Arc<dyn Blobs>,
        local: Arc<dyn Blobs>,
        options: Options,
    ) -> Result<Self> {
        let legacy = layout::is_legacy(&*blobs, options.legacy_layout).await?.into();
        Ok(Self { url, blobs, local, options, legacy })
    }

    fn is_legacy(&self) -> bool {
        self.legacy.load(Ordering::Relaxed)
    }

    fn site(&self, stack: &StackIdentity) -> Site {
        let (blobs, local) = (self.blobs.clone(), self.local.clone());
        // During an upgrade, the stacks that are yet to move go by their names alone.
        let is_legacy = self.is_legacy() || stack.project.is_empty();
        Site { blobs, local, options: self.options, keys: Keys::new(stack, is_legacy) }
    }

    async fn existing(&self, stack: &StackIdentity) -> Result<Site> {
        let site = self.site(stack);
        site.require_checkpoint().await.map(|_| site)
    }
}

impl Site {
    fn note_file(&self) -> NoteFile {
        NoteFile { blobs: self.blobs.clone(), key: self.keys.note() }
    }

    fn warnings(&self) -> Vec<String> {
        let warning = "this backend has the legacy layout, which Pulumi now refuses; \
                       `plumb state upgrade` converts it";
        Vec::from_iter((self.keys.full_name == self.keys.stack.stack).then(|| warning.into()))
    }
}

#[async_trait]
impl Backend for Managed {
    fn url(&self) -> &str {
        &self.url
    }

    async fn user(&self) -> Result<User> {
        Ok(User { name: whoami::username().unwrap_or_default(), organizations: Vec::new() })
    }

    async fn parse_reference(&self, text: &str, project: Option<&str>) -> Result<StackIdentity> {
        if self.is_legacy() {
            // A selected stack is stored by its full name.
            let project = project.unwrap_or_default();
            let name = text.strip_prefix(&format!("{ORGANIZATION}/{project}/")).unwrap_or(text);
            check_name("stack", name)?;
            return Ok(layout::identity(project, name));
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
        Ok(layout::identity(reference.project_or(project)?, reference.stack))
    }

    async fn short_name(&self, stack: &StackIdentity, project: Option<&str>) -> Result<String> {
        let is_implied = self.is_legacy() || project == Some(&stack.project);
        Ok(if is_implied { stack.stack.clone() } else { stack.to_string() })
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>> {
        self.summaries(project).await
    }

    async fn exists(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(self.site(stack).find_checkpoint().await?.is_some())
    }

    async fn create(&self, stack: &StackIdentity, initial: Option<&Snapshot>) -> Result<()> {
        self.refuse_to_hide_legacy_run(stack).await?;
        self.ensure_meta().await?;
        self.site(stack).create(initial).await
    }

    async fn remove(&self, stack: &StackIdentity, removal: Removal) -> Result<()> {
        self.site(stack).remove(removal).await
    }

    async fn rename(&self, from: &StackIdentity, to: &StackIdentity) -> Result<()> {
        self.site(from).rename(&self.site(to)).await
    }

    async fn discard_copy(&self, from: &StackIdentity, to: &StackIdentity) -> Result<bool> {
        self.site(from).discard_copy(&self.site(to)).await
    }

    async fn clear_remains(&self, stack: &StackIdentity, backups: bool) -> Result<()> {
        self.site(stack).clear_remains(backups).await
    }

    fn note_file(&self, stack: &StackIdentity) -> Option<NoteFile> {
        Some(self.site(stack).note_file())
    }

    async fn tags(&self, stack: &StackIdentity) -> Result<Tags> {
        self.existing(stack).await?.tags().await
    }

    async fn change_tags(&self, stack: &StackIdentity, changes: &TagChanges) -> Result<()> {
        self.existing(stack).await?.change_tags(changes).await
    }

    async fn load(&self, stack: &StackIdentity) -> Result<Stored> {
        self.site(stack).load().await
    }

    async fn holders(&self, stack: &StackIdentity) -> Result<Vec<Holder>> {
        let site = self.site(stack);
        site.describe(&site.lock_keys().await?).await
    }

    async fn lease(
        &self,
        stack: &StackIdentity,
        request: LeaseRequest,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let (lease, stored) = ManagedLease::take(self.site(stack), &request).await?;
        // An edit changes no object, and may be a part of the change that the note is for.
        if request.operation.is_some()
            && let Err(error) = self.site(stack).note_file().require_absent().await
        {
            lease.release(None).await?;
            return Err(error);
        }
        Ok((Arc::new(lease), stored))
    }

    async fn history(&self, stack: &StackIdentity, page: Option<Page>) -> Result<Vec<Update>> {
        self.site(stack).history(page).await
    }

    async fn snapshot_at(&self, stack: &StackIdentity, version: u64) -> Result<Snapshot> {
        self.site(stack).snapshot_at(version).await
    }

    async fn recover(&self, stack: &StackIdentity) -> Result<Recovery> {
        self.recover_stack(stack).await
    }

    async fn has_unsaved_run(&self, stack: &StackIdentity) -> Result<bool> {
        self.has_leftovers(stack).await
    }

    async fn kept_runs(&self, stack: &StackIdentity) -> Result<Vec<Snapshot>> {
        self.site(stack).kept_runs().await
    }

    async fn overwritten_version(&self, stack: &StackIdentity) -> Result<Option<u64>> {
        self.site(stack).overwritten_version().await
    }

    fn environments(&self) -> Environments {
        Environments::Stored(Arc::new(StoredDefinitions(self.blobs.clone())))
    }

    fn former_keys(&self) -> Option<FormerKeys> {
        Some(FormerKeys(self.blobs.clone()))
    }

    async fn begin_upgrade(&self, project: Option<&str>) -> Result<Upgrade> {
        self.leave_legacy_layout(project).await
    }

    async fn awaits_upgrade(&self, stack: &StackIdentity) -> Result<bool> {
        self.is_left_in_legacy_layout(stack).await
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
        let (blobs, local) = (Arc::new(self.clone()), Arc::new(local.clone()));
        Arc::new(Managed::open("memory://".into(), blobs, local, options).await.unwrap())
    }
}

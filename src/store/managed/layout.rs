//! Which stacks a backend holds, in which of Pulumi's two layouts, and the move between them.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt, stream};

use super::keys::{LOCKS, META, ORGANIZATION, STACKS};
use super::{Managed, PARALLEL, Site};
use crate::model::{Context, Error, ErrorKind, Result, StackIdentity, check_name, is_name};
use crate::store::blob::Blobs;
use crate::store::format::{Compression, Glance};
use crate::store::{StackSummary, Upgrade};
use crate::{input, yaml};

pub fn identity(project: &str, stack: &str) -> StackIdentity {
    StackIdentity {
        organization: ORGANIZATION.into(),
        project: project.into(),
        stack: stack.into(),
    }
}

/// The stacks whose checkpoints are below `folder`. Those of the legacy layout have no project.
async fn stacks_in(blobs: &dyn Blobs, folder: &str) -> Result<BTreeSet<StackIdentity>> {
    let keys = blobs.list(folder).await?;
    let stacks = keys.iter().filter_map(|key| {
        let (path, _) = Compression::split(key.strip_prefix(STACKS)?.strip_prefix('/')?)?;
        match path.split_once('/') {
            Some((project, stack)) => {
                (is_name(project) && is_name(stack)).then_some((project, stack))
            }
            None => is_name(path).then_some(("", path)),
        }
    });
    Ok(stacks.map(|(project, stack)| identity(project, stack)).collect())
}

/// `when_empty` decides for a backend that holds nothing yet.
pub async fn is_legacy(blobs: &dyn Blobs, when_empty: bool) -> Result<bool> {
    let Some(meta) = blobs.get(META).await? else {
        let stacks = stacks_in(blobs, STACKS).await?;
        return Ok(when_empty || stacks.iter().any(|stack| stack.project.is_empty()));
    };
    let read = || {
        let root = yaml::Document::parse("meta.yaml", &input::decode(&meta.bytes)?)?.root;
        match root.get("version").and_then(|version| version.text().ok()) {
            Some("0") => Ok(true),
            Some("1") => Ok(false),
            Some(other) => Err(Error::other(format!("its version, {other:?}, is unknown"))
                .with_hint("a newer Pulumi wrote it; upgrade plumb")),
            None => Err(Error::other("it has no version").with_hint("it should say `version: 1`")),
        }
    };
    read().with_context(|| format!("cannot read {}", blobs.locate(META)))
}

impl Managed {
    async fn write_meta(&self) -> Result<()> {
        self.blobs.put(META, "version: 1\n".into()).await
    }

    /// Left until the first stack is created, so that a reader needs no right to write.
    pub(super) async fn ensure_meta(&self) -> Result<()> {
        if !self.is_legacy() && self.blobs.head(META).await?.is_none() {
            self.write_meta().await?;
        }
        Ok(())
    }

    pub(super) async fn summaries(&self, project: Option<&str>) -> Result<Vec<StackSummary>> {
        let legacy = self.is_legacy();
        let folder = match project {
            Some(project) if !legacy => {
                check_name("project", project).map(|()| format!("{STACKS}/{project}"))?
            }
            _ => STACKS.into(),
        };
        let stacks = stacks_in(&*self.blobs, &folder).await?;
        let locks = self.blobs.list(LOCKS).await?;
        let locked: HashSet<_> =
            locks.iter().filter_map(|key| Some(key.rsplit_once('/')?.0)).collect();
        let sites: Vec<_> = (stacks.into_iter().filter(|stack| stack.project.is_empty() == legacy))
            .map(|stack| match project {
                Some(project) => self.site(&identity(project, &stack.stack)),
                None => self.site(&stack),
            })
            .map(|site| (locked.contains(site.keys.locks().as_str()), site))
            .collect();
        let summaries = stream::iter(sites).map(|(locked, site)| site.summary(locked));
        let summaries: Vec<_> = summaries.buffered(PARALLEL).try_collect().await?;
        Ok(summaries.into_iter().flatten().collect())
    }

    pub(super) async fn leave_legacy_layout(&self, fallback: Option<&str>) -> Result<Upgrade> {
        let mut stacks = stacks_in(&*self.blobs, STACKS).await?;
        stacks.retain(|stack| stack.project.is_empty());
        if self.is_legacy() {
            // Afterwards, `plumb cancel` could not reach them.
            for stack in &stacks {
                self.site(stack).require_idle().await?;
            }
        }
        let mut upgrade = Upgrade::default();
        for stack in stacks {
            match self.site(&stack).upgraded_identity(fallback).await {
                Ok(upgraded) => upgrade.renames.push((stack, upgraded)),
                Err(error) => upgrade.skipped.push((stack.stack, error)),
            }
        }
        self.write_meta().await?;
        self.legacy.store(false, Ordering::Relaxed);
        Ok(upgrade)
    }

    pub(super) async fn is_left_in_legacy_layout(&self, stack: &StackIdentity) -> Result<bool> {
        let old = self.site(&identity("", &stack.stack));
        if self.is_legacy() || old.find_checkpoint().await?.is_none() {
            return Ok(false);
        }
        Ok(old.upgraded_identity(None).await.is_ok_and(|upgraded| upgraded == *stack))
    }
}

impl Site {
    async fn require_idle(&self) -> Result<()> {
        let name = &self.keys.stack.stack;
        let is_locked = !self.lock_keys().await?.is_empty();
        let has_note = self.note_file().read().await?.is_some();
        if !is_locked && !has_note && self.leftovers().await?.is_empty() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Locked, format!("the stack {name} is currently locked"))
            .with_hint(format!(
                "wait for its run to end; if that is dead, run `plumb cancel {name}`"
            )))
    }

    /// What a stack of the legacy layout is called in the one with projects.
    async fn upgraded_identity(&self, fallback: Option<&str>) -> Result<StackIdentity> {
        let snapshot = self.load().await?.snapshot;
        let project = snapshot.resources.first().map(|resource| resource.urn.project());
        let project = project.or(fallback).ok_or_else(|| {
            Error::other("it has no resource that tells its project")
                .with_hint("run `plumb state upgrade` again in that project's folder")
        })?;
        check_name("project", project)?;
        Ok(identity(project, &self.keys.stack.stack))
    }

    /// `None` if the stack has just been removed.
    async fn summary(self, locked: bool) -> Result<Option<StackSummary>> {
        let stored = match self.read_checkpoint().await {
            Err(error) if error.kind() == ErrorKind::StackMissing => return Ok(None),
            read => read?.1,
        };
        // One broken stack must not hide the others.
        let glance = Glance::decode(&stored.bytes).ok().flatten();
        Ok(Some(StackSummary {
            stack: self.keys.stack,
            last_update: glance.as_ref().and_then(Glance::time),
            resource_count: glance.as_ref().map(Glance::resource_count),
            locked,
        }))
    }
}

//! Which stacks a backend holds, and in which of Pulumi's two layouts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::paths::{META, ORGANIZATION, Paths, STACKS, WAITING};
use crate::model::{Context, Error, Result, StackIdentity, check_name, is_name};
use crate::store::blob::Blobs;
use crate::store::format::Compression;
use crate::{input, yaml};

pub fn identity(project: &str, stack: &str) -> StackIdentity {
    StackIdentity {
        organization: ORGANIZATION.into(),
        project: project.into(),
        stack: stack.into(),
    }
}

pub struct Layout {
    blobs: Arc<dyn Blobs>,
    /// Whether stacks are stored without their projects.
    is_legacy: AtomicBool,
}

impl Layout {
    pub async fn detect(blobs: Arc<dyn Blobs>, is_legacy_when_empty: bool) -> Result<Self> {
        let is_legacy = match blobs.get(META).await? {
            Some(meta) => names_legacy_layout(&meta.bytes)
                .with_context(|| format!("cannot read {}", blobs.locate(META)))?,
            None => {
                let stacks = stacks_in(&*blobs, STACKS).await?;
                is_legacy_when_empty || stacks.iter().any(|stack| stack.project.is_empty())
            }
        };
        Ok(Self { blobs, is_legacy: is_legacy.into() })
    }

    pub fn is_legacy(&self) -> bool {
        self.is_legacy.load(Ordering::Relaxed)
    }

    /// False if the layout with projects is only assumed, since nothing says otherwise.
    pub async fn is_certain(&self) -> Result<bool> {
        Ok(self.is_legacy() || self.blobs.head(META).await?.is_some())
    }

    pub fn paths(&self, stack: &StackIdentity) -> Paths {
        // During an upgrade, the stacks that are yet to move go by their names alone.
        if self.is_legacy() || stack.project.is_empty() {
            Paths::legacy(stack)
        } else {
            Paths::new(stack)
        }
    }

    /// Left until the first stack is created, so that a reader needs no right to write.
    pub async fn ensure_meta(&self) -> Result<()> {
        if self.is_certain().await? { Ok(()) } else { self.write_meta().await }
    }

    pub async fn leave_legacy(&self) -> Result<()> {
        self.write_meta().await?;
        self.is_legacy.store(false, Ordering::Relaxed);
        Ok(())
    }

    pub fn return_to_legacy(&self) {
        self.is_legacy.store(true, Ordering::Relaxed);
    }

    async fn write_meta(&self) -> Result<()> {
        self.blobs.put(META, "version: 1\n".into()).await
    }

    /// The stacks of one project, or of all. In the legacy layout, any project has them all.
    pub async fn stacks(&self, project: Option<&str>) -> Result<Vec<StackIdentity>> {
        if self.is_legacy() {
            let stacks = self.legacy_stacks().await?;
            let project = project.unwrap_or_default();
            return Ok(stacks.iter().map(|stack| identity(project, &stack.stack)).collect());
        }
        let mut folder = STACKS.to_owned();
        if let Some(project) = project {
            check_name("project", project)?;
            folder = format!("{STACKS}/{project}");
        }
        let stacks = stacks_in(&*self.blobs, &folder).await?;
        Ok(stacks.into_iter().filter(|stack| !stack.project.is_empty()).collect())
    }

    /// Those of this layout whose checkpoints are among `keys`.
    pub fn stacks_among<'k>(
        &self,
        keys: impl Iterator<Item = &'k String>,
    ) -> BTreeSet<StackIdentity> {
        let stacks = keys.filter_map(|key| stack_at(key));
        stacks.filter(|stack| stack.project.is_empty() == self.is_legacy()).collect()
    }

    pub async fn legacy_stacks(&self) -> Result<Vec<StackIdentity>> {
        let stacks = stacks_in(&*self.blobs, STACKS).await?;
        Ok(stacks.into_iter().filter(|stack| stack.project.is_empty()).collect())
    }
}

fn names_legacy_layout(meta: &[u8]) -> Result<bool> {
    let root = yaml::Document::parse("meta.yaml", &input::decode(meta)?)?.root;
    match root.get("version").and_then(|version| version.text().ok()) {
        Some("0") => Ok(true),
        Some("1") => Ok(false),
        Some(other) => Err(Error::other(format!("its version, {other:?}, is unknown"))
            .with_hint("a newer Pulumi wrote it; upgrade plumb")),
        None => Err(Error::other("it has no version").with_hint("it should say `version: 1`")),
    }
}

/// The stacks whose checkpoints are below `folder`. Those of the legacy layout have no project.
async fn stacks_in(blobs: &dyn Blobs, folder: &str) -> Result<BTreeSet<StackIdentity>> {
    Ok(blobs.list(folder).await?.iter().filter_map(|key| stack_at(key)).collect())
}

fn stack_at(key: &str) -> Option<StackIdentity> {
    let (path, _) = Compression::split(key.strip_prefix(STACKS)?.strip_prefix('/')?)?;
    stack_with_path(path)
}

pub fn waiting_stack_at(key: &str) -> Option<StackIdentity> {
    let (path, _) = key.strip_prefix(WAITING)?.strip_prefix('/')?.rsplit_once('/')?;
    stack_with_path(path)
}

fn stack_with_path(path: &str) -> Option<StackIdentity> {
    match path.split_once('/') {
        Some((project, stack)) if is_name(project) && is_name(stack) => {
            Some(identity(project, stack))
        }
        None if is_name(path) => Some(identity("", path)),
        _ => None,
    }
}

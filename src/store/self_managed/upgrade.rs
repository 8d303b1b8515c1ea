//! The move from the legacy layout to the one with projects.

use super::SelfManagedBackend;
use super::layout::identity;
use super::stack::StackStore;
use crate::model::{Error, ErrorKind, Result, StackIdentity, check_name};
use crate::store::Shortcut;
use crate::store::Upgrade;

pub async fn begin(backend: &SelfManagedBackend, project: Option<&str>) -> Result<Upgrade> {
    let stacks = backend.layout.legacy_stacks().await?;
    if backend.layout.is_legacy() {
        // Afterwards, `plumb cancel` could not reach them.
        for stack in &stacks {
            require_idle(&backend.stack(stack)).await?;
        }
    }
    let mut upgrade = Upgrade::default();
    for stack in stacks {
        match upgraded_identity(&backend.stack(&stack), project).await {
            Ok(upgraded) => upgrade.renames.push((stack, upgraded)),
            Err(error) => upgrade.skipped.push((stack.stack, error)),
        }
    }
    backend.layout.leave_legacy().await?;
    Ok(upgrade)
}

pub async fn is_awaited_by(backend: &SelfManagedBackend, stack: &StackIdentity) -> Result<bool> {
    let old = backend.stack(&identity("", &stack.stack));
    if backend.layout.is_legacy() || !old.checkpoints.exists().await? {
        return Ok(false);
    }
    Ok(upgraded_identity(&old, None).await.is_ok_and(|upgraded| upgraded == *stack))
}

async fn require_idle(stack: &StackStore) -> Result<()> {
    let is_locked = !stack.locks.keys().await?.is_empty();
    let has_note = stack.note.read().await?.is_some();
    if !is_locked && !has_note && !stack.runs.has_unsaved().await? {
        return Ok(());
    }
    let name = &stack.paths.stack.stack;
    Err(Error::new(ErrorKind::Locked, format!("the stack {name} is currently locked"))
        .with_hint(format!("wait for its run to end; if that is dead, run `plumb cancel {name}`")))
}

/// What a stack of the legacy layout is called in the one with projects.
async fn upgraded_identity(stack: &StackStore, fallback: Option<&str>) -> Result<StackIdentity> {
    let snapshot = stack.load(Shortcut::None).await?.snapshot;
    let recorded = snapshot.resources.first().map(|resource| resource.urn.project());
    let project = recorded.or(fallback).ok_or_else(|| {
        Error::other("it has no resource that tells its project")
            .with_hint("run `plumb state upgrade` again in that project's folder")
    })?;
    check_name("project", project)?;
    Ok(identity(project, &stack.paths.stack.stack))
}

//! Renames and removes stacks. `unfinished` finishes or undoes either if it stops halfway.

use super::Stack;
use super::unfinished::{self, PendingChange, Settlement};
use crate::model::{Error, ErrorKind, Result, StackIdentity};
use crate::project::check_replaceable;
use crate::store::{self, StackChange, Unfinished, Upgrade};

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Removal {
    /// Removes a stack that still has resources or pending creates, which stay in the cloud.
    pub force: bool,
    pub keep_config: bool,
    pub remove_backups: bool,
}

/// What an upgrade of the backend did.
#[derive(Default)]
pub struct Upgraded {
    pub moved: Vec<StackIdentity>,
    /// Each stack that stays in the legacy layout, and why.
    pub skipped: Vec<(String, Error)>,
    /// What failed after a stack had moved.
    pub warnings: Vec<Error>,
}

pub async fn rename(stack: &Stack, name: &str) -> Result<Stack> {
    let workspace = stack.workspace();
    workspace.check_writable()?;
    let project = Some(stack.identity().project.as_str()).filter(|name| !name.is_empty());
    let identity = workspace.backend().parse_reference(name, project).await?;
    let renamed = Stack::new(workspace.clone(), identity);
    if !resume_rename(stack, &renamed).await? {
        workspace.finder().require_existing(stack.identity(), stack.name()).await?;
        write_rename(stack, &renamed).await?;
    }
    workspace.config_override().follow_rename(stack.identity(), renamed.identity());
    Ok(renamed)
}

/// Renames each stack of the legacy layout, and goes on past those that fail.
pub async fn upgrade(plan: Upgrade, open: impl Fn(StackIdentity) -> Stack) -> Upgraded {
    let mut upgraded = Upgraded { skipped: plan.skipped, ..Upgraded::default() };
    for (old, new) in plan.renames {
        let (stack, renamed) = (open(old), open(new.clone()));
        let moved = match resume_rename(&stack, &renamed).await {
            Ok(false) => write_rename(&stack, &renamed).await,
            resumed => resumed.map(drop),
        };
        match moved {
            Ok(()) => upgraded.moved.push(new),
            Err(error) if error.kind() == ErrorKind::Applied => {
                upgraded.moved.push(new);
                upgraded.warnings.push(error);
            }
            Err(error) => upgraded.skipped.push((stack.name().to_owned(), error)),
        }
    }
    upgraded
}

/// Whether an earlier try at this rename is now finished.
async fn resume_rename(stack: &Stack, renamed: &Stack) -> Result<bool> {
    let is_this_rename = |note: &Unfinished| {
        note.change == StackChange::Rename && note.is_between(stack.identity(), renamed.identity())
    };
    Ok(unfinished::resume(stack, is_this_rename).await? == Some(Settlement::Finished))
}

async fn write_rename(stack: &Stack, renamed: &Stack) -> Result<()> {
    if renamed.store().exists().await? {
        return Err(store::already_exists(renamed.identity()));
    }
    let file = stack.config_file();
    if let Some((_, new)) = file.paths_for_rename(renamed.name()) {
        if new.exists() {
            return Err(Error::other(format!("{} exists already", new.display()))
                .with_hint("move it away; this stack's file is going to take its name"));
        }
        check_replaceable(&new).map_err(Error::with_nothing_changed)?;
    }
    let change = PendingChange::begin(stack, renamed, StackChange::Rename).await?;
    let written = stack.store().backend.rename(stack.identity(), renamed.identity()).await;
    change.end(written.and_then(|()| file.rename(renamed.name()))).await
}

pub async fn remove(stack: &Stack, removal: Removal) -> Result<()> {
    let workspace = stack.workspace();
    workspace.check_writable()?;
    let is_removal = |note: &Unfinished| matches!(note.change, StackChange::Removal { .. });
    if unfinished::resume(stack, is_removal).await? == Some(Settlement::Finished) {
        return Ok(());
    }
    workspace.finder().require_existing(stack.identity(), stack.name()).await?;
    let Removal { force, keep_config, remove_backups } = removal;
    let change = StackChange::Removal { keep_config, remove_backups };
    let change = PendingChange::begin(stack, stack, change).await?;
    let how = store::Removal { force, backups: remove_backups };
    change.end(workspace.backend().remove(stack.identity(), how).await).await
}

//! How far each kind of change got, and the writes that finish or undo it.

use std::fs;
use std::io::ErrorKind::NotFound;

use super::{Change, Ending};
use crate::automation::Stack;
use crate::model::{Context, Result};
use crate::store::StackChange;

impl Change {
    /// May itself fail at any point, and be called again.
    pub(super) async fn settle(&self) -> Result<Ending> {
        let Self { source, destination, .. } = self;
        match &self.note.change {
            StackChange::Move { departures, arrivals } => {
                source.settle_move(destination, departures, arrivals).await
            }
            StackChange::Rename => self.settle_rename().await,
            StackChange::Removal { .. } if source.exists().await? => Ok(Ending::Undone),
            StackChange::Removal { .. } => Ok(Ending::Done),
            StackChange::NewKey { key, secrets, former_key, former_secrets } => {
                source.settle_new_key((key, secrets), (former_key.as_ref(), former_secrets)).await
            }
        }
    }

    async fn settle_rename(&self) -> Result<Ending> {
        let Self { source, destination, .. } = self;
        if source.exists().await? {
            let is_discarded =
                source.backend().discard_copy(source.identity(), destination.identity()).await?;
            return Ok(if is_discarded { Ending::Undone } else { Ending::Overtaken });
        }
        if !destination.exists().await? {
            return Ok(Ending::Undone);
        }
        source.pass_stack_file_to(destination)?;
        Ok(Ending::Done)
    }

    /// What is left of a stack that a rename or a removal has taken away.
    pub(super) async fn clear_source(&self) -> Result<()> {
        let Self { source, destination, .. } = self;
        match self.note.change {
            StackChange::Move { .. } | StackChange::NewKey { .. } => Ok(()),
            StackChange::Rename => {
                if source.is_selected().await {
                    destination.select()?;
                }
                source.backend().clear_remains(source.identity(), false).await
            }
            StackChange::Removal { keep_config, remove_backups } => {
                source.backend().clear_remains(source.identity(), remove_backups).await?;
                if !keep_config {
                    delete_stack_file(source)?;
                }
                if source.is_selected().await {
                    source.workspace().unselect()?;
                }
                Ok(())
            }
        }
    }
}

fn delete_stack_file(stack: &Stack) -> Result<()> {
    let Ok(project) = stack.project() else { return Ok(()) };
    let path = project.stack_file_path(stack.name());
    match fs::remove_file(&path) {
        Err(error) if error.kind() == NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot delete {}", path.display())),
    }
}

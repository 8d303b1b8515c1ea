//! How far each kind of change got, and the writes that finish or undo it.

use super::{PendingChange, Settlement};
use crate::automation::stack::edit::settle_move;
use crate::automation::stack::keys::change::KeyChange;
use crate::blocking;
use crate::model::Result;
use crate::store::StackChange;

impl PendingChange {
    /// May itself fail at any point, and be called again.
    pub(super) async fn settle(&self) -> Result<Settlement> {
        let Self { source, destination, .. } = self;
        match &self.note.change {
            StackChange::Move { departures, arrivals } => {
                settle_move(source.store(), destination.edit_writer(), departures, arrivals).await
            }
            StackChange::Rename => self.settle_rename().await,
            StackChange::Removal { .. } if source.store().exists().await? => Ok(Settlement::Undone),
            StackChange::Removal { .. } => Ok(Settlement::Finished),
            StackChange::NewKey { key, secrets, former_key, former_secrets } => {
                let former_key = former_key.as_ref();
                KeyChange { key, secrets, former_key, former_secrets }.settle(source.keys()).await
            }
        }
    }

    async fn settle_rename(&self) -> Result<Settlement> {
        let Self { source, destination, .. } = self;
        if source.store().exists().await? {
            let backend = source.store().backend;
            let is_discarded =
                backend.discard_copy(source.identity(), destination.identity()).await?;
            return Ok(if is_discarded { Settlement::Undone } else { Settlement::Conflict });
        }
        if !destination.store().exists().await? {
            return Ok(Settlement::Undone);
        }
        source.config_file().rename(destination.name())?;
        Ok(Settlement::Finished)
    }

    /// What is left of a stack that a rename or a removal has taken away.
    pub(super) async fn clear_source(&self) -> Result<()> {
        let Self { source, destination, .. } = self;
        match self.note.change {
            StackChange::Move { .. } | StackChange::NewKey { .. } => Ok(()),
            StackChange::Rename => {
                if source.workspace().finder().is_selected(source.identity()).await {
                    let destination = destination.clone();
                    blocking::run(move || destination.select()).await?;
                }
                source.store().backend.clear_remains(source.identity(), false).await
            }
            StackChange::Removal { keep_config, remove_backups } => {
                source.store().backend.clear_remains(source.identity(), remove_backups).await?;
                if !keep_config {
                    source.config_file().delete()?;
                }
                if source.workspace().finder().is_selected(source.identity()).await {
                    let workspace = source.workspace().clone();
                    blocking::run(move || workspace.unselect()).await?;
                }
                Ok(())
            }
        }
    }
}

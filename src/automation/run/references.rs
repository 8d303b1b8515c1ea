//! Reads other stacks for stack references.

use async_trait::async_trait;

use crate::automation::Workspace;
use crate::engine::StackReader;
use crate::model::{Error, Result, Snapshot};

pub(super) struct OtherStacks(pub Workspace);

#[async_trait]
impl StackReader for OtherStacks {
    async fn read(&self, name: &str) -> Result<(Snapshot, Option<Error>)> {
        let stack = self.0.stack(Some(name)).await?;
        let state = stack.state().await?;
        Ok(match stack.decrypt(state.clone()).await {
            Ok(opened) => (opened, None),
            Err(error) => (state, Some(error)),
        })
    }
}

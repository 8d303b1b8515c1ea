//! Reads other stacks for stack references.

use async_trait::async_trait;

use super::Workspace;
use crate::engine::StackReader;
use crate::model::{Result, Snapshot};

pub(super) struct OtherStacks(pub Workspace);

#[async_trait]
impl StackReader for OtherStacks {
    async fn read(&self, name: &str) -> Result<Snapshot> {
        let stack = self.0.stack(Some(name)).await?;
        let state = stack.state().await?;
        // The engine leaves out what stays sealed, and says so.
        Ok(stack.decrypt(state.clone()).await.unwrap_or(state))
    }
}

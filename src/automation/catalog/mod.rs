//! Reads many stacks of a backend at once, without a key.

mod cache;
mod outline;

use futures::{StreamExt, stream};

use self::cache::Cache;
pub(super) use self::outline::{Outline, outlines, readers_of};
use super::Workspace;
use crate::blocking;
use crate::model::{Result, Snapshot, StackIdentity};
use crate::store::Listed;

const PARALLEL: usize = 32;

/// What is kept of each state, as text.
#[derive(Clone, Copy)]
pub(super) struct Digest {
    /// Its folder in the cache, which ends in the version of its format.
    pub kind: &'static str,
    pub of: fn(&Snapshot) -> String,
}

impl Digest {
    /// What `read` makes of each stack's digest, in the order of `stacks`.
    pub async fn read<T: Send + 'static>(
        self,
        workspace: &Workspace,
        stacks: Vec<Listed>,
        read: impl Fn(&StackIdentity, &str) -> Result<T> + Clone + Send + Sync + 'static,
    ) -> Vec<Result<T>> {
        let reads = stream::iter(stacks)
            .map(|listed| self.read_one(workspace.clone(), listed, read.clone()));
        reads.buffered(PARALLEL).boxed().collect().await
    }

    /// `stacks` are all that the backend has.
    pub async fn forget_others(self, workspace: &Workspace, stacks: Vec<Listed>) {
        let cache = self.cache(workspace);
        blocking::run(move || cache.keep_only(&stacks)).await;
    }

    /// The revision is from before the state is read, so the cache never passes old values for new.
    async fn read_one<T: Send + 'static>(
        self,
        workspace: Workspace,
        listed: Listed,
        read: impl Fn(&StackIdentity, &str) -> Result<T> + Clone + Send + Sync + 'static,
    ) -> Result<T> {
        let Listed { stack, revision, .. } = listed;
        let entry = revision.map(|revision| self.cache(&workspace).entry(&stack, revision));
        let state = match entry.clone() {
            Some(entry) => {
                let (cached, read) = (stack.clone(), read.clone());
                if let Some(found) = blocking::run(move || read(&cached, &entry.read()?).ok()).await
                {
                    return Ok(found);
                }
                workspace.backend().load_unlocked(&stack).await?
            }
            None => workspace.backend().load(&stack).await?.snapshot,
        };
        blocking::run(move || {
            let text = (self.of)(&state);
            if let Some(entry) = entry {
                entry.write(&text);
            }
            read(&stack, &text)
        })
        .await
    }

    fn cache(self, workspace: &Workspace) -> Cache {
        Cache::new(workspace.home().dir(), self.kind, workspace.backend_url())
    }
}

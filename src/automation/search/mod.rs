//! Finds a text in every stack of a backend. It takes no key, and so never sees inside a secret.

mod cache;
mod index;

use futures::{StreamExt, stream};

use self::cache::Cache;
use self::index::{Index, Needle};
use super::Workspace;
use crate::blocking;
use crate::model::{Error, Result, StackIdentity, Urn};

const PARALLEL: usize = 16;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Search {
    /// By stack, and then in the order of its state.
    pub hits: Vec<Hit>,
    /// The stacks that could not be searched.
    pub failures: Vec<(StackIdentity, Error)>,
}

/// A resource that has the text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    pub stack: StackIdentity,
    pub urn: Urn,
    pub id: String,
    pub matches: Vec<Match>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Match {
    /// `name`, `type`, `id`, or a path below `inputs` or `outputs`.
    pub place: String,
    /// The value, or of a long one the part around the text.
    pub excerpt: String,
}

pub(super) async fn search(workspace: &Workspace, text: &str) -> Result<Search> {
    let needle = Needle::new(text)?;
    let revisions = workspace.backend().revisions().await?;
    let cache = Cache::new(workspace.home().dir(), workspace.backend_url());
    let stacks: Vec<_> = revisions.iter().map(|(stack, _)| stack.clone()).collect();
    let searches = stream::iter(revisions).map(|(stack, revision)| {
        search_stack(workspace.clone(), stack, revision, cache.clone(), needle.clone())
    });
    let results: Vec<_> = searches.buffered(PARALLEL).boxed().collect().await;

    let mut search = Search::default();
    for (stack, result) in stacks.iter().zip(results) {
        match result {
            Ok(hits) => search.hits.extend(hits),
            Err(error) => search.failures.push((stack.clone(), error)),
        }
    }
    blocking::run(move || cache.keep_only(&stacks)).await;
    Ok(search)
}

/// The revision is from before the state is read, so the cache never passes old values for new.
async fn search_stack(
    workspace: Workspace,
    stack: StackIdentity,
    revision: Option<String>,
    cache: Cache,
    needle: Needle,
) -> Result<Vec<Hit>> {
    let entry = revision.map(|revision| cache.entry(&stack, revision));
    if let Some(entry) = entry.clone() {
        let (stack, needle) = (stack.clone(), needle.clone());
        if let Some(hits) = blocking::run(move || entry.read()?.find(&stack, &needle).ok()).await {
            return Ok(hits);
        }
    }
    let state = workspace.backend().load(&stack).await?.snapshot;
    blocking::run(move || {
        let index = Index::of(&state);
        if let Some(entry) = entry {
            entry.write(&index);
        }
        index.find(&stack, &needle)
    })
    .await
}

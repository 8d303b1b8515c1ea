//! Finds a text in every stack of a backend. It takes no key, and so never sees inside a secret.

mod index;

use self::index::Needle;
use super::Workspace;
use super::catalog::Digest;
use crate::model::{Error, Result, StackIdentity, Urn};

const INDEX: Digest = Digest { kind: "search-1", of: index::of };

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
    let stacks = workspace.backend().catalog().await?;
    let find = move |stack: &StackIdentity, index: &str| index::find(index, stack, &needle);
    let results = INDEX.read(workspace, stacks.clone(), find).await;

    let mut search = Search::default();
    for (listed, result) in stacks.iter().zip(results) {
        match result {
            Ok(hits) => search.hits.extend(hits),
            Err(error) => search.failures.push((listed.stack.clone(), error)),
        }
    }
    INDEX.forget_others(workspace, stacks).await;
    Ok(search)
}

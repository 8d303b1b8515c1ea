//! Where a backend keeps the definitions of environments.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cloud::EnvironmentClient;
use crate::model::Result;

#[derive(Clone)]
pub enum Environments {
    /// plumb evaluates these itself.
    Stored(Arc<dyn Definitions>),
    /// Pulumi Cloud evaluates them.
    Service(EnvironmentClient),
}

/// YAML texts, each named `<project>/<environment>`.
#[async_trait]
pub trait Definitions: Send + Sync {
    async fn list(&self) -> Result<Vec<String>>;

    /// `name` may end in `@` and a revision's number or tag.
    async fn read(&self, name: &str) -> Result<Option<String>>;

    /// Fails if the definition is no longer `previous`, so that no edit is lost.
    async fn write(&self, name: &str, previous: Option<&str>, text: &str) -> Result<()>;

    /// With its revisions.
    async fn remove(&self, name: &str) -> Result<()>;

    /// Oldest first. The last one is the definition as it is now.
    async fn revisions(&self, name: &str) -> Result<Vec<EnvironmentRevision>>;

    /// Drops the text of a revision for good.
    async fn retract(&self, name: &str, number: u64, reason: &str) -> Result<()>;

    /// Without a `number`, the tag is removed.
    async fn tag(&self, name: &str, tag: &str, number: Option<u64>) -> Result<()>;
}

/// One text that an environment has had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EnvironmentRevision {
    pub number: u64,
    /// Unknown for a text that was stored before revisions were kept.
    pub created: Option<Timestamp>,
    pub author: Option<String>,
    /// With its secrets encrypted. `None` once it is retracted.
    pub yaml: Option<String>,
    /// Why it was retracted.
    pub reason: Option<String>,
    #[serde(skip)]
    pub tags: Vec<String>,
}

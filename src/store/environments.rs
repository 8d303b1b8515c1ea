//! Where a backend keeps the definitions of environments.

use std::sync::Arc;

use async_trait::async_trait;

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

    async fn read(&self, name: &str) -> Result<Option<String>>;

    /// Fails if the definition is no longer `previous`, so that no edit is lost.
    async fn write(&self, name: &str, previous: Option<&str>, text: &str) -> Result<()>;

    async fn remove(&self, name: &str) -> Result<()>;
}

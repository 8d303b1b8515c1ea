//! What the engine asks of policy packs.

use std::sync::Arc;

use async_trait::async_trait;

use crate::model::{PropertyMap, Resource, Result, Violation};

#[derive(Clone)]
pub struct Subject {
    pub resource: Arc<Resource>,
    pub provider: Option<Arc<Resource>>,
    pub delete_before_replace: Option<bool>,
}

/// Every pack of a run. An error, such as a pack that crashed, fails the run.
#[async_trait]
pub trait Policies: Send + Sync {
    /// Remediates a resource's checked inputs and then validates them. Returns the inputs if a
    /// remediation changed them, and what the packs found.
    async fn review(&self, subject: &Subject) -> Result<(Option<PropertyMap>, Vec<Violation>)>;

    /// Validates the outputs of all resources together, once the program has ended.
    async fn review_stack(&self, subjects: &[Subject]) -> Result<Vec<Violation>>;
}

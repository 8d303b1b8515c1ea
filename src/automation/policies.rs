//! The policy packs of a run: those that it asks for, and those that its backend demands.

use std::sync::Arc;

use super::deploy::Job;
use crate::model::{Operation, Result};
use crate::plugin::Launcher;
use crate::policy::{PackRequest, Packs, Policies};
use crate::provider::RunInfo;

impl Job {
    pub async fn start_policy_packs(
        &self,
        launcher: &Launcher,
        info: &RunInfo,
    ) -> Result<Option<Arc<dyn Policies>>> {
        let (stack, mut packs) = (&self.stack, Vec::new());
        if matches!(self.request.operation, Operation::Update | Operation::Import) {
            let required = stack.backend().required_policies(stack.identity()).await?;
            packs.extend(required.into_iter().map(PackRequest::Required));
        }
        let local = self.request.policy_packs.iter().cloned();
        packs.extend(local.map(|it| PackRequest::Local { path: it.directory, config: it.config }));
        if packs.is_empty() {
            return Ok(None);
        }
        Ok(Some(Packs::start(launcher, info, &stack.tags().await?, &packs).await?))
    }
}

//! The policy packs of a run: those that it asks for, and those that its backend demands.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::job::Job;
use crate::environment::{self, Access, Opened};
use crate::model::{Operation, Result};
use crate::plugin::Launcher;
use crate::policy::{EnvironmentSource, PackContext, PackRequest, Packs, Policies};
use crate::provider::RunInfo;
use crate::yaml::Document;

impl Job {
    pub async fn start_policy_packs(
        &self,
        launcher: &Launcher,
        run: &RunInfo,
    ) -> Result<Option<Arc<dyn Policies>>> {
        let (stack, mut packs) = (&self.stack, Vec::new());
        let mut tags = None;
        if stack.workspace().is_on_pulumi_cloud() {
            tags = Some(stack.apply_project_tags(&run.config, run.preview).await?);
        }
        if matches!(self.request.operation, Operation::Update | Operation::Import) {
            let required = stack.backend().required_policies(stack.identity()).await?;
            packs.extend(required.into_iter().map(PackRequest::Required));
        }
        let local = self.request.policy_packs.iter().cloned();
        packs.extend(local.map(|it| PackRequest::Local { path: it.directory, config: it.config }));
        if packs.is_empty() {
            return Ok(None);
        }
        let tags = match tags {
            Some(tags) => tags,
            None => stack.tags().await?,
        };
        let context = PackContext { launcher, run, tags: &tags, environments: self };
        Ok(Some(Packs::start(context, &packs).await?))
    }
}

#[async_trait]
impl EnvironmentSource for Job {
    async fn open(&self, names: &[String]) -> Result<Opened> {
        let (backend, keyring) = (self.stack.backend().as_ref(), self.stack.workspace().keyring());
        let list = Document::parse("environments", &json!(names).to_string())?;
        let (organization, imports) = (&self.stack.identity().organization, (&list, &list.root));
        let access = Access::EVERYTHING;
        let opened =
            environment::evaluate_inline(backend, keyring, organization, imports, access).await?;
        opened.teach(&self.scrubber);
        Ok(opened)
    }
}

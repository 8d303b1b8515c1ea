//! What reads or changes a stack's program and its config.

use std::sync::Arc;

use super::loading::Loader;
use crate::automation::{Control, DriftReport, Patch, Position, Request};
use crate::blocking;
use crate::console::message::{RunId, StackMessage, ViewMessage};
use crate::console::stack::config::ConfigChange;
use crate::model::{Plan, Result, Step, Urn};

impl Loader {
    pub async fn source(self, step: Arc<Step>, request: Box<Request>) -> Result<StackMessage> {
        let source = request.stack_for(&self.stack).source_of_step(&step, &self.scrubber).await?;
        Ok(StackMessage::Source(source.into()))
    }

    pub async fn editor(self, position: Position) -> Result<StackMessage> {
        Ok(StackMessage::Editor(self.stack.editor(&position)?.into()))
    }

    pub async fn change_config(self, change: ConfigChange) -> Result<StackMessage> {
        let done = change.in_words();
        match change.value {
            Some(value) => self.stack.set_config(vec![(change.key, value)]).await?,
            None => self.stack.unset_config(&[change.key]).await?,
        }
        Ok(StackMessage::ConfigChanged(done))
    }

    pub async fn rollback(self, version: u64, request: Request) -> ViewMessage {
        ViewMessage::Rollback(version, self.stack.rollback(version, request).await.map(Box::new))
    }

    pub async fn explain_drift(self, id: RunId, plan: Arc<Plan>, control: Control) -> ViewMessage {
        let report = self.stack.explain_refresh(plan, self.scrubber, Some(control)).await;
        ViewMessage::DriftExplained(id, report.map(Arc::new))
    }

    pub async fn patch(self, report: Arc<DriftReport>, only: Vec<Urn>) -> Result<StackMessage> {
        Ok(ViewMessage::PatchMade(report.patch(&self.stack, Some(&only)).await?.into()).into())
    }
}

pub async fn apply_patch(patch: Arc<Patch>) -> Result<StackMessage> {
    blocking::run(move || patch.apply()).await?;
    Ok(ViewMessage::PatchApplied.into())
}

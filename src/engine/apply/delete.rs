//! Deletes one object, for a cascade or for the delete phase.

use std::sync::Arc;

use super::hooks::HookKind;
use super::intent::Failure;
use super::{Executor, PERMIT, views};
use crate::engine::state::{Ledger, Old};
use crate::engine::stop::Stop;
use crate::model::{Op, PendingKind, Resource, Result, Step, Urn};
use crate::provider::{CallError, DeleteRequest};
use crate::runtime::HookSubject;

impl Executor<'_> {
    /// Deletes an old record's object, unless it goes with its container, and lets `outcome` tell
    /// the ledger.
    pub async fn delete(
        &self,
        step: &Arc<Step>,
        op: Op,
        old: &Old,
        goes_with_container: bool,
        outcome: impl Fn(&mut Ledger),
    ) -> Result<(), Stop> {
        let record = &old.record;
        let subject =
            HookSubject { urn: &record.urn, id: &record.id, old: Some(record), new: None };
        self.run.reporter.started(step, op);
        let attempts = async {
            self.hooks.before(HookKind::Delete, record, &subject).await?;
            let old_views = self.state.views_of(old.id);
            if goes_with_container || self.run.info.preview || !has_object_to_delete(record) {
                self.state.update(|tables| outcome(&mut tables.ledger));
                return Ok(old_views);
            }
            let mut errors = Vec::new();
            while let Err(failure) = self.attempt_delete(old, &old_views, &outcome).await {
                self.retry(failure, HookKind::Delete, record, &subject, &mut errors).await?;
            }
            Ok(old_views)
        };
        let old_views = attempts.await.map_err(|failure| self.step_failed(step, op, failure))?;
        views::report_deleted(&self.run.reporter, old_views, op);
        self.run.reporter.finished(step, op, None);
        self.hooks.after(HookKind::Delete, record, &subject).await;
        Ok(())
    }

    /// Drops an old record whose object `other` has too. Nothing is deleted, so no hook runs.
    pub fn leave_object_to(
        &self,
        other: &Urn,
        step: &Arc<Step>,
        op: Op,
        old: &Old,
        outcome: impl Fn(&mut Ledger),
    ) {
        let name = if other == step.urn() { "its replacement" } else { other.name() };
        let message = format!("only the old record is dropped: {name} has the same object");
        self.run.reporter.inform(step.urn(), message);
        self.run.reporter.started(step, op);
        let old_views = self.state.views_of(old.id);
        self.state.update(|tables| outcome(&mut tables.ledger));
        views::report_deleted(&self.run.reporter, old_views, op);
        self.run.reporter.finished(step, op, None);
    }

    async fn attempt_delete(
        &self,
        Old { id, record }: &Old,
        old_views: &[Arc<Resource>],
        outcome: &impl Fn(&mut Ledger),
    ) -> Result<(), Failure> {
        let configured =
            self.run.scheduler.unless_cancelled(self.providers.configured_for(*id)).await?;
        let configured = configured.map_err(Stop::Failed)?;
        let intent = Some(self.begin(PendingKind::Deleting, record).await?);
        let request = DeleteRequest {
            urn: &record.urn,
            secret_outputs: &record.additional_secret_outputs,
            id: &record.id,
            inputs: &record.inputs,
            outputs: &record.outputs,
            timeout: record.custom_timeouts.delete,
            old_views,
        };
        match self.await_answer(configured.provider.writable(PERMIT).delete(request)).await? {
            Ok(_) => {
                self.end_intent(intent, |tables| outcome(&mut tables.ledger));
                Ok(())
            }
            Err(lost @ CallError::Lost(_)) => Err(Failure::from(&lost)),
            Err(error) => Err(self.end_intent(intent, |_| Failure::from(&error).left_nothing())),
        }
    }
}

pub fn has_object_to_delete(record: &Resource) -> bool {
    record.is_cloud_object()
        && !record.external
        && !record.retain_on_delete
        && !record.pending_replacement
}

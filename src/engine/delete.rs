//! Deletes one object, for a cascade or for the sweep.

use std::sync::Arc;

use super::hooks::Moment;
use super::intent::Failure;
use super::ledger::Ledger;
use super::roster::Old;
use super::run::Run;
use crate::model::{Op, PendingKind, Resource, Result, Step, Urn};
use crate::provider::{CallError, DeleteRequest};
use crate::runtime::HookSubject;

impl Run {
    /// Deletes an old record's object, unless `spared` says that there is none to delete, and lets
    /// `outcome` tell the ledger.
    pub async fn delete(
        &self,
        step: &Arc<Step>,
        op: Op,
        old: &Old,
        spared: bool,
        outcome: impl Fn(&mut Ledger),
    ) -> Result<()> {
        let record = &old.record;
        let subject =
            HookSubject { urn: &record.urn, id: &record.id, old: Some(record), new: None };
        self.reporter.started(step, op);
        let attempts = async {
            self.before_hooks(Moment::Delete, record, &subject).await?;
            let views = self.views_of(old.id);
            if spared || self.info.preview || !has_object_to_delete(record) {
                self.note(|books| outcome(&mut books.ledger));
                return Ok(views);
            }
            let mut errors = Vec::new();
            while let Err(failure) = self.attempt_delete(old, &views, &outcome).await {
                self.retry(failure, Moment::Delete, record, &subject, &mut errors).await?;
            }
            Ok(views)
        };
        let views = attempts.await.map_err(|failure| self.step_failed(step, op, failure))?;
        self.report_deleted_views(views, op);
        self.reporter.finished(step, op, None);
        self.after_hooks(Moment::Delete, record, &subject).await;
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
        self.reporter.inform(step.urn(), message);
        self.reporter.started(step, op);
        let views = self.views_of(old.id);
        self.note(|books| outcome(&mut books.ledger));
        self.report_deleted_views(views, op);
        self.reporter.finished(step, op, None);
    }

    async fn attempt_delete(
        &self,
        Old { id, record }: &Old,
        old_views: &[Arc<Resource>],
        outcome: &impl Fn(&mut Ledger),
    ) -> Result<(), Failure> {
        let session = self.scheduler.unless_cancelled(self.recorded_session(*id)).await??;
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
        match self.await_answer(session.provider.delete(request)).await? {
            Ok(_) => {
                self.conclude(intent, |books| outcome(&mut books.ledger));
                Ok(())
            }
            Err(lost @ CallError::Lost(_)) => Err(Failure::from(&lost)),
            Err(error) => Err(self.conclude(intent, |_| Failure::from(&error).1.into())),
        }
    }
}

pub fn has_object_to_delete(record: &Resource) -> bool {
    record.is_cloud_object()
        && !record.external
        && !record.retain_on_delete
        && !record.pending_replacement
}

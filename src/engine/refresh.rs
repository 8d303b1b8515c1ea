//! Reads recorded resources back from their providers, and stores what is found.

use std::sync::Arc;

use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::admission::Admission;
use super::handler::Handler;
use super::properties::{differences, keep_secrecy, mark_secret_outputs};
use super::providers::Session;
use super::run::Run;
use super::scheduler::stopped;
use super::storable;
use crate::model::{
    Action, ChangeKind, Drift, Error, FailureKind, InstanceId, Op, Operation, PropertyChange,
    Resource, Result, Step, StepKey, Vanished, same_properties,
};
use crate::provider::{CallError, Live, ReadRequest, ViewStep};
use crate::secrets::follow_drift;

/// What a provider found for a record, and the state does not have yet.
pub struct Found {
    id: InstanceId,
    step: Arc<Step>,
    views: Vec<ViewStep>,
}

impl Found {
    fn is_gone(&self) -> bool {
        self.step.new.is_none()
    }
}

impl Run {
    /// Everything that the targets include and the program has not declared.
    pub async fn refresh_all(&self) -> Result<()> {
        self.refresh_where(|id, _| self.books().roster.owner(id).is_none()).await
    }

    /// Under `--refresh` everything, and otherwise what its provider has asked for.
    pub async fn refresh_before_changes(&self) -> Result<()> {
        self.refresh_where(|_, record| {
            record.is_cloud_object() && (self.options.refresh || record.refresh_before_update)
        })
        .await?;
        if self.reporter.has_failed() { Err(stopped()) } else { Ok(()) }
    }

    async fn refresh_where(&self, wanted: impl Fn(InstanceId, &Resource) -> bool) -> Result<()> {
        let (records, left_out) = {
            let books = self.books();
            let graph = books.ledger.graph();
            let records = graph.iter().map(|(id, instance)| (id, instance.record.clone()));
            (records.collect::<Vec<_>>(), self.selection.left_out(graph))
        };
        let chosen = records.into_iter().filter(|(id, record)| {
            record.view_of.is_none() && !left_out.contains(id) && wanted(*id, record)
        });
        let reads: FuturesUnordered<_> = chosen.map(|(id, _)| self.look_again(id)).collect();
        let reads: Vec<_> = reads.try_collect().await?;
        let mut found = std::mem::take(&mut self.books().roster.found_gone);
        found.extend(reads.into_iter().flatten());
        // It is no surprise that an object is gone if an interrupted run was deleting it.
        let expected = std::mem::take(&mut self.books().roster.pending_deletes);
        let surprises = found.iter().filter(|it| it.is_gone() && !expected.contains(&it.step.key));
        self.check_not_vanished(surprises.count())?;

        let stores: FuturesUnordered<_> =
            found.into_iter().map(|it| self.store_found(it)).collect();
        let stored: Vec<_> = stores.collect().await;
        let gone = stored.iter().flatten().flatten().copied().collect();
        self.note(|books| books.ledger.remove_all(gone));
        stored.into_iter().try_for_each(|stored| stored.map(drop))
    }

    /// For a resource whose program waits for the answer: whether it still exists. If not, its
    /// record stays until it is known how much else is gone.
    pub async fn refresh_declared(&self, id: InstanceId) -> Result<bool> {
        match self.look_again(id).await? {
            Some(found) if found.is_gone() => {
                self.books().roster.found_gone.push(found);
                Ok(false)
            }
            Some(found) => self.store_found(found).await.map(|_| true),
            None => Ok(true),
        }
    }

    /// A preview only warns, so that it can show what is gone to whoever has to judge.
    fn check_not_vanished(&self, gone: usize) -> Result<()> {
        let total = {
            let books = self.books();
            let records = books.ledger.graph().iter().map(|(_, instance)| &instance.record);
            let objects = records.filter(|record| {
                record.is_cloud_object() && !record.pending_replacement && record.view_of.is_none()
            });
            objects.count()
        };
        let Some(vanished) = Vanished::of(gone, total) else { return Ok(()) };
        self.reporter.tally().plan.vanished = Some(vanished);
        if self.options.expect_gone {
            return Ok(());
        }
        let hint = "check them; if the resources really are gone, pass --expect-gone";
        if self.info.preview {
            self.reporter.warn(None, format!("{vanished}: {hint}"));
            return Ok(());
        }
        Err(Error::other(format!("the refresh stopped, and keeps their records: {vanished}"))
            .with_hint(hint))
    }

    /// `None` if it is left out or cannot be read. The latter fails the run, but not the others.
    async fn look_again(&self, id: InstanceId) -> Result<Option<Found>> {
        let Some(old) = self.books().ledger.record(id).cloned() else { return Ok(None) };
        let mut step = Step {
            old: Some(old.clone()),
            new: Some(old.clone()),
            ..Step::new(StepKey::of(&old), Action::Refresh(Drift::None))
        };
        // Before an update, the marks and the gate are about the update's own steps.
        let is_reviewed = self.operation == Operation::Refresh;
        if let Some(why) = self.gate.left_out(&step.key, Some(&old)).filter(|_| is_reviewed) {
            let step = self.gate.reviewed(&step.key).map_or(step, |reviewed| Step::clone(reviewed));
            self.reporter.not_applied(&self.reporter.planned(step), why);
            return Ok(None);
        }
        let mut views = Vec::new();
        if old.is_cloud_object() && !old.pending_replacement {
            let worker = self.scheduler.worker().await?;
            let read = self.scheduler.unless_halted(self.read_back(id, &old, &mut step)).await?;
            drop(worker);
            match read {
                Ok(published) => views = published,
                Err(error) => {
                    let step = self.reporter.planned(step);
                    self.reporter.started(&step, Op::Refresh);
                    self.reporter.failed(
                        &step,
                        Op::Refresh,
                        FailureKind::Clean,
                        &error.during("refresh failed"),
                    );
                    return Ok(None);
                }
            }
        }
        Ok(Some(Found { id, step: self.reporter.planned(step), views }))
    }

    /// Returns the instance if it is gone, for the caller to remove.
    async fn store_found(&self, Found { id, step, views }: Found) -> Result<Option<InstanceId>> {
        if self.operation == Operation::Refresh {
            let admission = self
                .admit(&step, None)
                .await
                .map_err(|error| self.abort(Some(step.urn()), &error))?;
            if let Admission::LeftOut(why) = admission {
                self.reporter.not_applied(&step, why);
                return Ok(None);
            }
        }
        let views = self.note(|books| {
            // Field by field, since the edges may have changed meanwhile.
            if let (Some(old), Some(new)) = (&step.old, &step.new)
                && !Arc::ptr_eq(old, new)
            {
                books.ledger.edit(id, |record| {
                    record.id.clone_from(&new.id);
                    record.inputs.clone_from(&new.inputs);
                    record.outputs.clone_from(&new.outputs);
                    record.init_errors.clone_from(&new.init_errors);
                    record.modified = new.modified;
                    record.refresh_before_update = new.refresh_before_update;
                });
            }
            self.record_views(&mut books.ledger, id, views)
        });
        self.reporter.passed(&step, Op::Refresh, step.new.clone());
        self.report_views(views);
        Ok(step.new.is_none().then_some(id))
    }

    /// Fills in `step` with what the provider finds.
    async fn read_back(
        &self,
        id: InstanceId,
        old: &Arc<Resource>,
        step: &mut Step,
    ) -> Result<Vec<ViewStep>> {
        let session = self.recorded_session(id).await?;
        if session.unknown {
            return Ok(Vec::new());
        }
        let request = ReadRequest {
            urn: &old.urn,
            id: &old.id,
            inputs: Some(&old.inputs),
            outputs: Some(&old.outputs),
            timeout: old.custom_timeouts.read,
            old_views: &self.views_of(id),
        };
        let Some((live, init_errors)) =
            self.read_object(&session, request).await?.filter(|(live, _)| !live.id.is_empty())
        else {
            (step.action, step.new) = (Action::Refresh(Drift::Gone), None);
            return Ok(Vec::new());
        };
        storable::check_found(&live)?;
        let tells_inputs = live.inputs.is_some();
        let mut new = Resource {
            id: live.id,
            inputs: live.inputs.filter(|_| !old.external).unwrap_or_else(|| old.inputs.clone()),
            outputs: live.outputs,
            init_errors,
            refresh_before_update: live.refresh_before_update,
            ..Resource::clone(old)
        };
        keep_secrecy(&mut new.inputs, &old.inputs);
        keep_secrecy(&mut new.outputs, &old.outputs);
        follow_drift(&old.inputs, &new.inputs, &self.reporter.scrubber);
        follow_drift(&old.outputs, &new.outputs, &self.reporter.scrubber);
        mark_secret_outputs(&mut new);
        self.reporter.scrubber.learn_record(&new);
        let is_as_recorded = same_properties(&new.inputs, &old.inputs)
            && same_properties(&new.outputs, &old.outputs);
        if !is_as_recorded {
            new.modified = Some(Timestamp::now());
        }
        let handler = Handler::Managed(session);
        // Without live inputs, outputs that an earlier refresh stored may still be drift.
        if !(is_as_recorded && tells_inputs) {
            let changed;
            (changed, step.changes) = drift(&handler, old, &new).await?;
            step.action = Action::Refresh(if changed { Drift::Changed } else { Drift::None });
        }
        step.provider_settings = handler.provider_settings();
        step.new = Some(if new == **old { old.clone() } else { Arc::new(new) });
        if let Err(error) = self.claim_room(step) {
            step.new = Some(old.clone());
            return Err(error);
        }
        Ok(live.views)
    }

    /// An object, and what its provider says is wrong with it.
    pub async fn read_object(
        &self,
        session: &Session,
        request: ReadRequest<'_>,
    ) -> Result<Option<(Live, Vec<String>)>> {
        let urn = request.urn;
        match session.provider.read(request).await {
            Ok(live) => Ok(live.map(|live| (live, Vec::new()))),
            Err(CallError::Partial { live, reasons }) => {
                self.reporter.learn_secrets(&live.outputs);
                self.reporter
                    .warn(Some(urn), format!("the resource is unhealthy: {}", reasons.join("; ")));
                let reasons =
                    reasons.iter().map(|reason| self.reporter.scrubber.scrub(reason).into_owned());
                Ok(Some((*live, reasons.collect())))
            }
            Err(CallError::Refused(error) | CallError::Lost(error)) => Err(error),
        }
    }
}

/// Drift is what an update would have to undo, so the provider's diff is asked for and turned round.
async fn drift(
    handler: &Handler,
    old: &Resource,
    new: &Resource,
) -> Result<(bool, Vec<PropertyChange>)> {
    if old.external {
        let changes = differences(&old.outputs, &new.outputs, true).into_iter();
        let changes: Vec<_> =
            changes.map(|change| PropertyChange { input_diff: false, ..change }).collect();
        return Ok((!changes.is_empty(), changes));
    }
    let diff = handler.diff(&old.urn, new, &old.inputs, &old.ignore_changes).await?;
    let turned = diff.changes.into_iter().map(|change| {
        let kind = match change.kind {
            ChangeKind::Add => ChangeKind::Delete,
            ChangeKind::Update => ChangeKind::Update,
            ChangeKind::Delete => ChangeKind::Add,
        };
        PropertyChange { kind, ..change }
    });
    Ok((diff.changed == Some(true), turned.collect()))
}

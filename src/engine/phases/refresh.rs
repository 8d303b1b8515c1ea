//! Reads recorded resources back from their providers, and stores what is found.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::engine::apply::views;
use crate::engine::context::RunContext;
use crate::engine::gate::{Admission, Gatekeeper};
use crate::engine::properties::{Secrecy, differences, keep_secrecy, mark_secret_outputs};
use crate::engine::providers::{Handler, Providers};
use crate::engine::state::{SharedState, storable};
use crate::engine::stop::Stop;
use crate::model::{
    Action, ChangeKind, Drift, Error, FailureKind, InstanceId, Op, Operation, PendingKind,
    PendingOperation, PropertyChange, Resource, Result, Step, StepKey, Vanished, same_properties,
};
use crate::provider::ViewStep;
use crate::secrets::follow_drift;
use crate::window::Window;

/// What a provider found for a record, and the state does not have yet.
struct Found {
    id: InstanceId,
    step: Arc<Step>,
    views: Vec<ViewStep>,
}

impl Found {
    fn is_gone(&self) -> bool {
        self.step.new.is_none()
    }
}

pub struct RefreshProgress {
    /// What a refresh that runs the program has found gone so far.
    found_gone: Mutex<Vec<Found>>,
    /// What earlier runs were deleting when they stopped.
    pending_deletes: Mutex<HashSet<StepKey>>,
}

impl RefreshProgress {
    pub fn new(interrupted: &[PendingOperation]) -> Self {
        let deletes = interrupted.iter().filter(|it| it.kind == PendingKind::Deleting);
        let keys = deletes.map(|it| StepKey::of(&it.resource)).collect();
        Self { found_gone: Mutex::default(), pending_deletes: Mutex::new(keys) }
    }
}

pub struct Refresher<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub gatekeeper: Gatekeeper<'a>,
    pub progress: &'a RefreshProgress,
}

impl Refresher<'_> {
    /// Everything that the targets include and the program has not declared.
    pub async fn refresh_all(&self) -> Result<(), Stop> {
        self.refresh_where(|id, _| self.state.read().declarations.owner(id).is_none()).await
    }

    /// Under `--refresh` everything, and otherwise what its provider has asked for.
    pub async fn refresh_before_changes(&self) -> Result<(), Stop> {
        self.refresh_where(|_, record| {
            record.is_cloud_object() && (self.run.options.refresh || record.refresh_before_update)
        })
        .await?;
        if self.run.reporter.has_failed() { Err(Stop::Halted) } else { Ok(()) }
    }

    async fn refresh_where(
        &self,
        wanted: impl Fn(InstanceId, &Resource) -> bool,
    ) -> Result<(), Stop> {
        let (records, left_out) = {
            let tables = self.state.read();
            let graph = tables.ledger.graph();
            let records = graph.iter().map(|(id, instance)| (id, instance.record.clone()));
            (records.collect::<Vec<_>>(), self.run.selection.left_out(graph))
        };
        let chosen = records.into_iter().filter(|(id, record)| {
            record.view_of.is_none() && !left_out.contains(id) && wanted(*id, record)
        });
        let mut chosen = Vec::from_iter(chosen.map(|(id, _)| id)).into_iter();
        let mut reading = Window::new();
        let mut answers = Vec::new();
        while let Some(answer) = reading.next(|| chosen.next().map(|id| self.read_one(id))).await {
            answers.extend(answer?);
        }
        let mut found = std::mem::take(&mut *self.progress.found_gone.lock());
        found.append(&mut answers);
        // It is no surprise that an object is gone if an interrupted run was deleting it.
        let expected = std::mem::take(&mut *self.progress.pending_deletes.lock());
        let surprises = found.iter().filter(|it| it.is_gone() && !expected.contains(&it.step.key));
        self.check_not_vanished(surprises.count())?;

        let mut found = found.into_iter();
        let mut storing = Window::new();
        let mut stored = Vec::new();
        while let Some(outcome) = storing.next(|| found.next().map(|it| self.store_found(it))).await
        {
            stored.push(outcome);
        }
        let gone = stored.iter().flatten().flatten().copied().collect();
        self.state.update(|tables| tables.ledger.remove_all(gone));
        stored.into_iter().try_for_each(|stored| stored.map(drop))
    }

    /// For a resource whose program waits for the answer: whether it still exists. If not, its
    /// record stays until it is known how much else is gone.
    pub async fn refresh_declared(&self, id: InstanceId) -> Result<bool, Stop> {
        match self.read_one(id).await? {
            Some(found) if found.is_gone() => {
                self.progress.found_gone.lock().push(found);
                Ok(false)
            }
            Some(found) => self.store_found(found).await.map(|_| true),
            None => Ok(true),
        }
    }

    /// A preview only warns, so that it can show what is gone to whoever has to judge.
    fn check_not_vanished(&self, gone: usize) -> Result<()> {
        let total = {
            let tables = self.state.read();
            let records = tables.ledger.graph().iter().map(|(_, instance)| &instance.record);
            let objects = records.filter(|record| {
                record.is_cloud_object() && !record.pending_replacement && record.view_of.is_none()
            });
            objects.count()
        };
        let Some(vanished) = Vanished::of(gone, total) else { return Ok(()) };
        self.run.reporter.tally().plan.vanished = Some(vanished);
        if self.run.options.expect_gone {
            return Ok(());
        }
        let hint = "check them; if the resources really are gone, pass --expect-gone";
        if self.run.info.preview {
            self.run.reporter.warn(None, format!("{vanished}: {hint}"));
            return Ok(());
        }
        Err(Error::other(format!("the refresh stopped, and keeps their records: {vanished}"))
            .with_hint(hint))
    }

    /// `None` if it is left out or cannot be read. The latter fails the run, but not the others.
    async fn read_one(&self, id: InstanceId) -> Result<Option<Found>, Stop> {
        let Some(old) = self.state.read().ledger.record(id).cloned() else { return Ok(None) };
        let mut step = Step {
            old: Some(old.clone()),
            new: Some(old.clone()),
            ..Step::new(StepKey::of(&old), Action::Refresh(Drift::None))
        };
        // Before an update, the marks and the gate are about the update's own steps.
        let is_reviewed = self.run.operation == Operation::Refresh;
        let gate = self.gatekeeper.gate;
        if is_reviewed && let Some(why) = gate.left_out(&step.key, Some(&old)) {
            let step = gate.reviewed(&step.key).map_or(step, |reviewed| Step::clone(reviewed));
            self.run.reporter.not_applied(&self.run.reporter.planned(step), why);
            return Ok(None);
        }
        let mut views = Vec::new();
        if old.is_cloud_object() && !old.pending_replacement {
            let worker = self.run.scheduler.worker(std::time::Duration::ZERO).await?;
            let read =
                self.run.scheduler.unless_halted(self.read_back(id, &old, &mut step)).await?;
            drop(worker);
            match read {
                Ok(published) => views = published,
                Err(error) => {
                    let step = self.run.reporter.planned(step);
                    self.run.reporter.started(&step, Op::Refresh);
                    let error = error.during("refresh failed");
                    self.run.reporter.failed(&step, Op::Refresh, FailureKind::Clean, &error);
                    return Ok(None);
                }
            }
        }
        Ok(Some(Found { id, step: self.run.reporter.planned(step), views }))
    }

    /// Returns the instance if it is gone, for the caller to remove.
    async fn store_found(
        &self,
        Found { id, step, views }: Found,
    ) -> Result<Option<InstanceId>, Stop> {
        if self.run.operation == Operation::Refresh {
            let admission = self.gatekeeper.admit(&step, None).await;
            let admission = admission.map_err(|stop| self.run.abort(Some(step.urn()), stop))?;
            if let Admission::LeftOut(why) = admission {
                self.run.reporter.not_applied(&step, why);
                return Ok(None);
            }
        }
        let reports = self.state.update(|tables| {
            // Field by field, since the edges may have changed meanwhile.
            if let (Some(old), Some(new)) = (&step.old, &step.new)
                && !Arc::ptr_eq(old, new)
            {
                tables.ledger.edit(id, |record| {
                    record.id.clone_from(&new.id);
                    record.inputs.clone_from(&new.inputs);
                    record.outputs.clone_from(&new.outputs);
                    record.init_errors.clone_from(&new.init_errors);
                    record.modified = new.modified;
                    record.refresh_before_update = new.refresh_before_update;
                });
            }
            views::record(self.run, &mut tables.ledger, id, views)
        });
        self.run.reporter.passed(&step, Op::Refresh, step.new.clone());
        views::report(&self.run.reporter, reports);
        Ok(if step.new.is_none() { Some(id) } else { None })
    }

    /// Fills in `step` with what the provider finds.
    async fn read_back(
        &self,
        id: InstanceId,
        old: &Arc<Resource>,
        step: &mut Step,
    ) -> Result<Vec<ViewStep>> {
        let configured = self.providers.configured_for(id).await?;
        if configured.unknown {
            return Ok(Vec::new());
        }
        let found =
            configured.read_record(old, &self.state.views_of(id), &self.run.reporter).await?;
        let Some((live, init_errors)) = found.filter(|(live, _)| !live.id.is_empty()) else {
            step.action = Action::Refresh(Drift::Gone);
            step.new = None;
            return Ok(Vec::new());
        };
        storable::check_found(&live)?;
        let tells_inputs = live.inputs.is_some();
        let inputs = match live.inputs {
            Some(inputs) if !old.external => inputs,
            _ => old.inputs.clone(),
        };
        let mut new = Resource {
            id: live.id,
            inputs,
            outputs: live.outputs,
            init_errors,
            refresh_before_update: live.refresh_before_update,
            ..Resource::clone(old)
        };
        keep_secrecy(&mut new.inputs, &old.inputs);
        keep_secrecy(&mut new.outputs, &old.outputs);
        follow_drift(&old.inputs, &new.inputs, &self.run.reporter.scrubber);
        follow_drift(&old.outputs, &new.outputs, &self.run.reporter.scrubber);
        mark_secret_outputs(&mut new);
        self.run.reporter.scrubber.learn_record(&new);
        let is_as_recorded = same_properties(&new.inputs, &old.inputs)
            && same_properties(&new.outputs, &old.outputs);
        if !is_as_recorded {
            new.modified = Some(Timestamp::now());
        }
        let handler = Handler::Managed(configured);
        // Without live inputs, outputs that an earlier refresh stored may still be drift.
        if !(is_as_recorded && tells_inputs) {
            let (changed, changes) = drift(&handler, old, &new).await?;
            step.changes = changes;
            step.action = Action::Refresh(if changed { Drift::Changed } else { Drift::None });
        }
        step.provider_settings = handler.provider_settings();
        step.new = Some(if new == **old { old.clone() } else { Arc::new(new) });
        if let Err(error) = self.state.claim_size(step) {
            step.new = Some(old.clone());
            return Err(error);
        }
        Ok(live.views)
    }
}

/// Drift is what an update would have to undo, so the provider's diff is asked for and turned round.
async fn drift(
    handler: &Handler,
    old: &Resource,
    new: &Resource,
) -> Result<(bool, Vec<PropertyChange>)> {
    if old.external {
        let changes = differences(&old.outputs, &new.outputs, Secrecy::Counts).into_iter();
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

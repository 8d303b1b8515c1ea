//! Carries out a declared resource's step once it is admitted.

use std::sync::Arc;

use jiff::Timestamp;

use super::hooks::HookKind;
use super::intent::Failure;
use super::{Executor, PERMIT, views};
use crate::engine::properties::mark_secret_outputs;
use crate::engine::providers::{Handler, settings};
use crate::engine::state::{Links, Old, Tables};
use crate::engine::stop::Stop;
use crate::model::{
    Action, Error, FailureKind, InstanceId, Op, PendingKind, ReplaceOrder, Resource, Result, Step,
    UNKNOWN,
};
use crate::provider::{CallError, CreateRequest, Live, UpdateRequest};
use crate::runtime::HookSubject;

/// A declared resource's step.
pub struct StepExecution<'r> {
    pub executor: &'r Executor<'r>,
    pub step: Arc<Step>,
    pub handler: Handler,
    pub links: Links,
    pub old: Option<Old>,
}

impl StepExecution<'_> {
    /// `found` is the object of an import or a read.
    pub async fn apply(&self, found: Option<Arc<Resource>>) -> Result<(), Stop> {
        let step = &self.step;
        let reporter = &self.executor.run.reporter;
        let Some(new) = &step.new else { return Ok(()) };
        if let Some(found) = found {
            let adopted = self.adopt(found);
            let needs_update = !step.changes.is_empty() && !new.external;
            if needs_update {
                self.change(Op::Update, new, Some(adopted)).await?;
            }
            return Ok(());
        }
        match (step.action, &self.old) {
            (Action::Same | Action::Amend, Some(old)) => self.keep(old, new),
            (Action::Update, _) => self.change(Op::Update, new, self.old.clone()).await?,
            (Action::Replace(ReplaceOrder::CreateFirst), _) => {
                self.change(Op::CreateReplacement, new, None).await?;
                reporter.passed(&self.with_result(), Op::Replace, None);
            }
            (Action::Replace(ReplaceOrder::DeleteFirst), _) => {
                reporter.passed(step, Op::Replace, None);
                self.change(Op::CreateReplacement, new, None).await?;
            }
            _ => self.change(Op::Create, new, None).await?,
        }
        Ok(())
    }

    /// The step as the plan has it by now. The old copy is deleted under that one, so that the record
    /// which was only aimed at need not be kept until then.
    fn with_result(&self) -> Arc<Step> {
        let Executor { run, state, .. } = self.executor;
        let known = run.reporter.tally().plan.get(&self.step.key).cloned();
        let step = known.unwrap_or_else(|| self.step.clone());
        if let Some(old) = &self.old {
            state.update(|tables| tables.declarations.revise_superseding_step(old.id, &step));
        }
        step
    }

    fn keep(&self, old: &Old, new: &Arc<Resource>) {
        let Executor { run, state, providers, .. } = self.executor;
        state.update(|tables| tables.set(old.id, new.clone(), &self.links));
        if let Some(process) = self.handler.process() {
            // The provider has said that the settings it had are as good as the new ones.
            let settled = Resource { inputs: old.record.inputs.clone(), ..Resource::clone(new) };
            providers.install(old.id, Arc::new(settled), process);
        }
        run.reporter.passed(&self.step, Op::Same, Some(new.clone()));
        views::report_unchanged(&run.reporter, state.views_of(old.id));
    }

    /// Records an object that was read. Nothing in the cloud changes.
    fn adopt(&self, found: Arc<Resource>) -> Old {
        let Executor { run, state, .. } = self.executor;
        let replaces = matches!(self.step.action, Action::Replace(_));
        let op = match (found.external, replaces) {
            (true, true) => Op::ReadReplacement,
            (true, false) => Op::Read,
            (false, true) => Op::ImportReplacement,
            (false, false) => Op::Import,
        };
        let id = state.update(|tables| match &self.old {
            Some(old) if op == Op::Read => {
                tables.set(old.id, found.clone(), &self.links);
                old.id
            }
            _ => self.add(tables, found.clone()),
        });
        run.reporter.passed(&self.step, op, Some(found.clone()));
        if replaces {
            run.reporter.passed(&self.step, Op::Replace, None);
        }
        Old { id, record: found }
    }

    fn add(&self, tables: &mut Tables, record: Arc<Resource>) -> InstanceId {
        tables.add_by(&self.step, self.old.as_ref().map(|old| old.id), record, &self.links)
    }

    /// Creates the object, or updates it if it is `existing`.
    async fn change(&self, op: Op, new: &Arc<Resource>, existing: Option<Old>) -> Result<(), Stop> {
        let executor = self.executor;
        let reporter = &executor.run.reporter;
        let hook_kind = if existing.is_some() { HookKind::Update } else { HookKind::Create };
        let before = existing.as_ref().map(|old| old.record.clone());
        let subject = |id, new| HookSubject {
            urn: self.step.urn(),
            id,
            old: before.as_deref(),
            new: Some(new),
        };

        reporter.started(&self.step, op);
        let id = before.as_ref().map_or("", |old| &old.id);
        let attempts = async {
            executor.hooks.before(hook_kind, new, &subject(id, new)).await?;
            let mut existing = existing;
            let mut errors = Vec::new();
            loop {
                // What a failed create left behind is finished by updating it, not made again.
                let failure = match self.attempt(new, &mut existing).await {
                    Ok(state) => return Ok(state),
                    Err(failure) => failure,
                };
                executor.retry(failure, hook_kind, new, &subject(id, new), &mut errors).await?;
            }
        };
        let state =
            attempts.await.map_err(|failure| executor.step_failed(&self.step, op, failure))?;
        reporter.finished(&self.step, op, Some(state.clone()));
        // A component's outputs, and so its after-hooks, come later.
        if state.custom {
            executor.hooks.after(hook_kind, &state, &subject(&state.id, &state)).await;
        }
        Ok(())
    }

    async fn attempt(
        &self,
        new: &Arc<Resource>,
        existing: &mut Option<Old>,
    ) -> Result<Arc<Resource>, Failure> {
        let executor = self.executor;
        let kind = if existing.is_some() { PendingKind::Updating } else { PendingKind::Creating };
        let intent = match self.handler {
            Handler::Managed(_) => Some(executor.begin(kind, new).await?),
            _ => None,
        };
        let answer = executor.await_answer(self.call(new, existing.as_ref())).await?;
        let (live, mut failure, problems) = match answer {
            Ok(live) => (live, None, Vec::new()),
            Err(error) => {
                let failure = Failure::from(&error);
                match error {
                    CallError::Partial { live, reasons }
                        if existing.is_some() || !live.id.is_empty() =>
                    {
                        (*live, Some(failure), reasons)
                    }
                    CallError::Lost(_) => return Err(failure),
                    _ => return Err(executor.end_intent(intent, |_| failure.left_nothing())),
                }
            }
        };
        let published = live.views.clone();
        let mut state = self.outcome(new, existing.as_ref(), live, &problems, failure.is_some());
        let (id, state, reports) = executor.end_intent(intent, |tables| {
            let unstored =
                tables.ledger.budget().trim(&mut state, existing.as_ref().map(|it| it.id));
            if !unstored.is_empty() {
                state.init_errors.extend(unstored);
                let error = Error::other(state.init_errors.join("\n"));
                failure = Some(Failure::Failed(FailureKind::Partial, error));
            }
            let state = Arc::new(state);
            let id = match existing.as_ref() {
                Some(old) => {
                    tables.set(old.id, state.clone(), &self.links);
                    old.id
                }
                None => self.add(tables, state.clone()),
            };
            (id, state, views::record(executor.run, &mut tables.ledger, id, published))
        });
        if let Some(process) = self.handler.process() {
            executor.providers.install(id, state.clone(), process);
        }
        views::report(&executor.run.reporter, reports);
        *existing = Some(Old { id, record: state.clone() });
        failure.map_or(Ok(state), Err)
    }

    async fn call(&self, new: &Resource, existing: Option<&Old>) -> Result<Live, CallError> {
        let Executor { run, state, .. } = self.executor;
        let urn = &new.urn;
        let preview = run.info.preview;
        match (&self.handler, existing) {
            (Handler::Component, _) => Ok(Live::default()),
            // A provider resource is configured when it is first used.
            (Handler::Provider(_), _) => {
                let id = match existing {
                    Some(old) => old.record.id.clone(),
                    None if preview => UNKNOWN.to_owned(),
                    None => uuid::Uuid::new_v4().to_string(),
                };
                Ok(Live { id, outputs: settings::without_internal(&new.inputs), ..Live::default() })
            }
            (Handler::Managed(configured), None) => {
                let request = CreateRequest {
                    urn,
                    secret_outputs: &new.additional_secret_outputs,
                    inputs: &new.inputs,
                    timeout: new.custom_timeouts.create,
                    preview,
                };
                let live = configured.provider.writable(PERMIT).create(request).await?;
                if live.id.is_empty() && !preview {
                    return Err(CallError::Lost(Error::other("the provider did not return an ID")));
                }
                Ok(live)
            }
            (Handler::Managed(configured), Some(old)) => {
                let request = UpdateRequest {
                    urn,
                    secret_outputs: &new.additional_secret_outputs,
                    id: &old.record.id,
                    old_inputs: &old.record.inputs,
                    old_outputs: &old.record.outputs,
                    news: &new.inputs,
                    ignore_changes: &new.ignore_changes,
                    timeout: new.custom_timeouts.update,
                    preview,
                    old_views: &state.views_of(old.id),
                };
                configured.provider.writable(PERMIT).update(request).await
            }
        }
    }

    /// The record of what the provider reports.
    fn outcome(
        &self,
        new: &Resource,
        existing: Option<&Old>,
        live: Live,
        problems: &[String],
        partial: bool,
    ) -> Resource {
        let now = Some(Timestamp::now());
        let reporter = &self.executor.run.reporter;
        let mut state = Resource {
            id: live.id,
            outputs: live.outputs,
            created: now,
            modified: now,
            ..new.clone()
        };
        state.refresh_before_update = live.refresh_before_update;
        mark_secret_outputs(&mut state);
        reporter.learn_secrets(&state.outputs);
        state.init_errors =
            problems.iter().map(|text| reporter.scrubber.scrub(text).into_owned()).collect();
        if partial && problems.is_empty() {
            state.init_errors.push("the resource did not come up".into());
        }
        if let Some(Old { record: old, .. }) = existing {
            state.created = old.created;
            if state.id.is_empty() {
                state.id.clone_from(&old.id);
            }
            // With its old inputs on record, the next run tries the update again.
            if partial {
                state.inputs.clone_from(&old.inputs);
            }
        }
        state
    }
}

//! Carries out a declared resource's step once it is admitted.

use std::sync::Arc;

use jiff::Timestamp;

use super::handler::Handler;
use super::hooks::Moment;
use super::intent::Failure;
use super::ledger::Links;
use super::properties::mark_secret_outputs;
use super::providers::settings;
use super::roster::Old;
use super::run::{Books, Run};
use crate::model::{
    Action, Error, FailureKind, InstanceId, Op, PendingKind, ReplaceOrder, Resource, Result, Step,
    UNKNOWN,
};
use crate::provider::{CallError, CreateRequest, Live, UpdateRequest};
use crate::runtime::HookSubject;

/// A declared resource's step.
pub struct Job<'r> {
    pub run: &'r Run,
    pub step: Arc<Step>,
    pub handler: Handler,
    pub links: Links,
    pub old: Option<Old>,
}

impl Job<'_> {
    /// `found` is the object of an import or a read.
    pub async fn apply(&self, found: Option<Arc<Resource>>) -> Result<()> {
        let (step, reporter) = (&self.step, &self.run.reporter);
        let Some(new) = &step.new else { return Ok(()) };
        if let Some(found) = found {
            let adopted = self.adopt(found);
            let needs_update = !step.changes.is_empty() && !new.external;
            return if needs_update {
                self.change(Op::Update, new, Some(adopted)).await
            } else {
                Ok(())
            };
        }
        match (step.action, &self.old) {
            (Action::Same | Action::Amend, Some(old)) => self.keep(old, new),
            (Action::Update, _) => self.change(Op::Update, new, self.old.clone()).await?,
            (Action::Replace(ReplaceOrder::CreateFirst), _) => {
                self.change(Op::CreateReplacement, new, None).await?;
                reporter.passed(step, Op::Replace, None);
            }
            (Action::Replace(ReplaceOrder::DeleteFirst), _) => {
                reporter.passed(step, Op::Replace, None);
                self.change(Op::CreateReplacement, new, None).await?;
            }
            _ => self.change(Op::Create, new, None).await?,
        }
        Ok(())
    }

    fn keep(&self, old: &Old, new: &Arc<Resource>) {
        self.run.note(|books| books.set(old.id, new.clone(), &self.links));
        if let Some(process) = self.handler.process() {
            // The provider has said that the settings it had are as good as the new ones.
            let settled = Resource { inputs: old.record.inputs.clone(), ..Resource::clone(new) };
            self.run.providers.install(old.id, Arc::new(settled), process);
        }
        self.run.reporter.passed(&self.step, Op::Same, Some(new.clone()));
        self.run.repeat_views(old.id);
    }

    /// Records an object that was read. Nothing in the cloud changes.
    fn adopt(&self, found: Arc<Resource>) -> Old {
        let replaces = matches!(self.step.action, Action::Replace(_));
        let op = match (found.external, replaces) {
            (true, true) => Op::ReadReplacement,
            (true, false) => Op::Read,
            (false, true) => Op::ImportReplacement,
            (false, false) => Op::Import,
        };
        let id = self.run.note(|books| match &self.old {
            Some(old) if op == Op::Read => {
                books.set(old.id, found.clone(), &self.links);
                old.id
            }
            _ => self.add(books, found.clone()),
        });
        self.run.reporter.passed(&self.step, op, Some(found.clone()));
        if replaces {
            self.run.reporter.passed(&self.step, Op::Replace, None);
        }
        Old { id, record: found }
    }

    fn add(&self, books: &mut Books, record: Arc<Resource>) -> InstanceId {
        let old = self.old.as_ref().map(|old| old.id);
        let id = books.add(old, record, &self.links);
        if let Some(old) = old.filter(|old| *old != id) {
            books.roster.superseded.insert(old, self.step.clone());
        }
        id
    }

    /// Creates the object, or updates it if it is `existing`.
    async fn change(&self, op: Op, new: &Arc<Resource>, existing: Option<Old>) -> Result<()> {
        let run = self.run;
        let moment = if existing.is_some() { Moment::Update } else { Moment::Create };
        let before = existing.as_ref().map(|old| old.record.clone());
        let subject = |id, new| HookSubject {
            urn: self.step.urn(),
            id,
            old: before.as_deref(),
            new: Some(new),
        };

        run.reporter.started(&self.step, op);
        let id = before.as_ref().map_or("", |old| &old.id);
        let attempts = async {
            run.before_hooks(moment, new, &subject(id, new)).await?;
            let (mut existing, mut errors) = (existing, Vec::new());
            loop {
                // What a failed create left behind is finished by updating it, not made again.
                match self.attempt(new, &mut existing).await {
                    Ok(state) => return Ok(state),
                    Err(failure) => {
                        run.retry(failure, moment, new, &subject(id, new), &mut errors).await?
                    }
                }
            }
        };
        let state = attempts.await.map_err(|failure| run.step_failed(&self.step, op, failure))?;
        run.reporter.finished(&self.step, op, Some(state.clone()));
        // A component's outputs, and so its after-hooks, come later.
        if state.custom {
            run.after_hooks(moment, &state, &subject(&state.id, &state)).await;
        }
        Ok(())
    }

    async fn attempt(
        &self,
        new: &Arc<Resource>,
        existing: &mut Option<Old>,
    ) -> Result<Arc<Resource>, Failure> {
        let run = self.run;
        let kind = if existing.is_some() { PendingKind::Updating } else { PendingKind::Creating };
        let intent = match self.handler {
            Handler::Managed(_) => Some(run.begin(kind, new).await?),
            _ => None,
        };
        let answer = run.await_answer(self.call(new, existing.as_ref())).await?;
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
                    _ => {
                        return Err(
                            run.conclude(intent, |_| Failure(FailureKind::Clean, failure.1))
                        );
                    }
                }
            }
        };
        let views = live.views.clone();
        let mut state = self.outcome(new, existing.as_ref(), live, &problems, failure.is_some());
        let (id, state, views) = run.conclude(intent, |books| {
            let unstored = books.ledger.room().trim(&mut state, existing.as_ref().map(|it| it.id));
            if !unstored.is_empty() {
                state.init_errors.extend(unstored);
                let error = Error::other(state.init_errors.join("\n"));
                failure = Some(Failure(FailureKind::Partial, error));
            }
            let state = Arc::new(state);
            let id = match existing.as_ref() {
                Some(old) => {
                    books.set(old.id, state.clone(), &self.links);
                    old.id
                }
                None => self.add(books, state.clone()),
            };
            (id, state, run.record_views(&mut books.ledger, id, views))
        });
        if let Some(process) = self.handler.process() {
            run.providers.install(id, state.clone(), process);
        }
        run.report_views(views);
        *existing = Some(Old { id, record: state.clone() });
        failure.map_or(Ok(state), Err)
    }

    async fn call(&self, new: &Resource, existing: Option<&Old>) -> Result<Live, CallError> {
        let (urn, preview) = (&new.urn, self.run.info.preview);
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
            (Handler::Managed(session), None) => {
                let timeout = new.custom_timeouts.create;
                let live = session
                    .provider
                    .create(CreateRequest {
                        urn,
                        secret_outputs: &new.additional_secret_outputs,
                        inputs: &new.inputs,
                        timeout,
                        preview,
                    })
                    .await?;
                if live.id.is_empty() && !preview {
                    return Err(CallError::Lost(Error::other("the provider did not return an ID")));
                }
                Ok(live)
            }
            (Handler::Managed(session), Some(old)) => {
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
                    old_views: &self.run.views_of(old.id),
                };
                session.provider.update(request).await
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
        let (now, reporter) = (Some(Timestamp::now()), &self.run.reporter);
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

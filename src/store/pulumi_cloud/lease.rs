//! A lease on a stack in Pulumi Cloud.
//!
//! Every update that starts is in the team's history for good, and one that ends unapproved shows
//! there as failed. So the update starts only with the first write, which checks that the state is
//! still the one that was reviewed.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::config::to_entries;
use super::events::EventQueue;
use super::journal::Journal;
use super::stack::{CloudStack, hash_of, hash_of_records, holder_in};
use super::update::CloudUpdate;
use crate::cloud::{Failure, GzippedJson, Program, RequiredPolicy, Started, UpdateClient};
use crate::model::{Error, ErrorKind, Instances, Operation, Result, RunResult, Snapshot};
use crate::store::lease::{locked, pause_between_tries, still_locked, unsaved_run};
use crate::store::rescue::{self, Rescue, RescueHeader, intended_creates, list_created};
use crate::store::{Lease, LeaseRequest, Outcome, StateWriter, Stored, Transaction};

/// The policy packs that the caller has been told to run.
pub type KnownPolicies = Arc<Mutex<Vec<RequiredPolicy>>>;

pub struct CloudLease {
    state: tokio::sync::Mutex<LeaseState>,
    events: Arc<Mutex<EventQueue>>,
    started_at_once: bool,
}

struct LeaseState {
    stack: CloudStack,
    request: LeaseRequest,
    known_policies: KnownPolicies,
    events: Arc<Mutex<EventQueue>>,
    /// Of the state that the caller was given.
    hash: String,
    update: Option<CloudUpdate>,
    /// Whether the update takes a journal, and that journal once it has its first entries.
    takes_journal: bool,
    journal: Option<Journal>,
    /// The state that the update starts from.
    base: Snapshot,
    /// The update's page on the service's web site.
    link: Option<String>,
    /// The policy packs that the service named when the update started.
    required: Vec<RequiredPolicy>,
    /// The last state that the service is known to have taken.
    saved: Option<Snapshot>,
    run: String,
    rescue_header: RescueHeader,
    /// Whether a `record` has succeeded. Until then no provider has changed anything.
    has_recorded: bool,
    /// The first failure to save. From then on every `record` fails, so no step starts.
    failure: Option<Error>,
    /// Whether the service has refused a write: the update was cancelled, or the stack is gone.
    is_fenced: bool,
    /// Where a `record` left what it could not save, until a `commit` has said so or saved it.
    unreported_rescue: Option<String>,
}

impl CloudLease {
    pub async fn take(
        stack: CloudStack,
        request: LeaseRequest,
        known_policies: KnownPolicies,
    ) -> Result<(Self, Stored)> {
        if stack.rescues.exist().await {
            return Err(unsaved_run());
        }
        let began = Instant::now();
        let mut state = LeaseState {
            stack,
            request,
            known_policies,
            events: Arc::default(),
            hash: String::new(),
            update: None,
            takes_journal: false,
            journal: None,
            base: Snapshot::default(),
            link: None,
            required: Vec::new(),
            saved: None,
            run: rescue::new_run_name(),
            rescue_header: RescueHeader::default(),
            has_recorded: false,
            failure: None,
            is_fenced: false,
            unreported_rescue: None,
        };
        let stored = loop {
            let outcome = state.try_take().await;
            let is_locked = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Locked);
            match state.request.lock_timeout.checked_sub(began.elapsed()) {
                Some(left) if is_locked => pause_between_tries(left).await,
                _ => break outcome?,
            }
        };
        state.hash.clone_from(&stored.hash);
        state.base = stored.snapshot.clone();
        let events = state.events.clone();
        let started_at_once = state.update.is_some();
        Ok((Self { state: state.into(), events, started_at_once }, stored))
    }
}

impl LeaseState {
    async fn try_take(&mut self) -> Result<Stored> {
        let details = self.stack.details().await?;
        if let Some(holder) = holder_in(&details) {
            return Err(locked(&[holder]));
        }
        // Whoever asked to wait for a turn has to be sure of it.
        if !self.request.lock_timeout.is_zero() && self.request.operation.is_some() {
            self.start().await?;
        }
        let loaded = self.stack.load_for(&self.request).await;
        if loaded.is_err() {
            self.abort().await;
        }
        loaded
    }

    async fn start(&mut self) -> Result<()> {
        let Self { stack, request, .. } = &*self;
        let program = Program {
            name: stack.name().project.clone(),
            runtime: request.runtime.clone(),
            main: request.main.clone(),
            description: request.description.clone(),
            config: to_entries(&request.config),
            message: request.message.clone(),
            environment: request.environment.clone(),
        };
        let kind = match request.operation {
            Some(Operation::Refresh | Operation::Destroy) => request.kind(),
            _ => "update",
        };
        // The start replaces the tags, so it is given those that the stack has.
        let tags = stack.details().await?.tags;

        let attempt = || async {
            let (update, required) = UpdateClient::create(&stack.api, kind, &program).await?;
            let started = update.start(&tags).await;
            // It may have started, and without its token nothing else can be done with it.
            if started.as_ref().is_err_and(Failure::is_transient) {
                update.cancel().await.ok();
                stack.await_free().await.ok();
            }
            started.map(|started| (update, required, started))
        };
        let started = stack.api.client.retry().run(attempt, Failure::is_transient).await;
        let (update, required, started) = started.map_err(|failure| stack.explain(failure))?;
        let Started { lease, version, journal_version } = started;
        self.link = stack.api.client.page(&format!("{}/updates/{version}", stack.name()));
        (self.takes_journal, self.journal) = (journal_version > 0, None);
        self.update = Some(CloudUpdate::new(update, lease, self.events.clone()));
        self.required = if kind == "update" { required } else { Vec::new() };
        Ok(())
    }

    async fn abort(&mut self) {
        if let Some(update) = self.update.take()
            && let Err(error) = self.complete(&update, "cancelled").await
        {
            tracing::warn!("{error}");
        }
    }

    async fn complete(&self, update: &CloudUpdate, status: &str) -> Result<()> {
        let completing = async {
            let Err(failure) = update.complete(status).await else { return Ok(()) };
            // A first attempt whose answer was lost has ended the lease that the second needed.
            match self.stack.details().await {
                Ok(details) if holder_in(&details).is_none() => Ok(()),
                _ => Err(failure.error),
            }
        };
        let completed = self.request.deadline.limit(completing).await;
        completed.map_err(|error| error.during("cannot end the update"))
    }

    /// Starts the update if it has not, and refuses what was reviewed on false grounds.
    async fn prepare(&mut self) -> Result<()> {
        if self.update.is_none() {
            self.start().await?;
            if let Err(error) = self.check_unchanged().await {
                self.abort().await;
                return Err(error);
            }
        }
        let known = self.known_policies.lock();
        let is_known = |pack: &RequiredPolicy| {
            known.iter().any(|it| {
                it.name == pack.name && it.version == pack.version && it.config == pack.config
            })
        };
        match self.required.iter().find(|pack| !is_known(pack)) {
            Some(pack) => Err(Error::other(format!(
                "the organization requires the policy pack {} {}, which this run has not run",
                pack.name, pack.version_tag
            ))
            .with_hint("run it again")),
            None => Ok(()),
        }
    }

    async fn check_unchanged(&self) -> Result<()> {
        if self.stack.load_for(&self.request).await?.hash == self.hash {
            return Ok(());
        }
        Err(Error::other("someone else has updated the stack since this run read it")
            .with_hint("nothing was changed; run it again"))
    }

    async fn save(&mut self, snapshot: &Snapshot) -> Result<()> {
        let deadline = self.request.deadline.clone();
        if let Err(error) = deadline.limit(self.send(snapshot)).await {
            // Hashing costs as much as saving, so it is left until it is needed.
            for state in self.saved.iter().chain([snapshot]) {
                let hashes = [hash_of(state).await?, hash_of_records(state).await?];
                self.rescue_header.extends.extend(hashes);
            }
            return Err(error);
        }
        self.saved = Some(snapshot.clone());
        Ok(())
    }

    async fn send(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.prepare().await?;
        let Some(update) = &self.update else { return Err(Error::other("the update has ended")) };
        let sent = if self.takes_journal {
            let journal = self.journal.get_or_insert_with(|| Journal::on(&self.base));
            journal.advance_to(snapshot);
            let entries = journal.unsent();
            let sent = update.add_to_journal(GzippedJson::encode(entries).await?).await;
            sent.inspect(|()| journal.note_sent())
        } else {
            update.save(self.stack.encode(snapshot).await?).await
        };
        let Err(failure) = sent else { return Ok(()) };
        if [401, 403, 404, 409].into_iter().any(|status| failure.is(status)) {
            self.is_fenced = true;
            return Err(Error::other(failure.error).during("this run has lost its lease"));
        }
        Err(failure.error)
    }

    fn recovery_hint(&self, place: &str) -> String {
        let command = if self.is_fenced {
            // The stack may have been removed, and with it the selection.
            format!("run `plumb cancel {}`", self.stack.name())
        } else {
            "once Pulumi Cloud can be reached, run `plumb cancel`".to_owned()
        };
        format!("what this run did is in {place}: {command} on this machine to push it")
    }

    async fn write_rescue(&self, snapshot: &Snapshot) -> Result<String> {
        let rescue = Rescue { header: self.rescue_header.clone(), snapshot: snapshot.clone() };
        self.stack.rescues.write(&self.run, rescue).await
    }
}

#[async_trait]
impl StateWriter for CloudLease {
    async fn record(&self, transactions: &[Transaction], state: &Instances) -> Result<()> {
        let mut lease = self.state.lock().await;
        let snapshot = state.to_snapshot();
        lease.rescue_header.creates.extend(intended_creates(transactions));
        let error = match lease.failure.clone() {
            Some(failure) => failure,
            None => match lease.save(&snapshot).await {
                Ok(()) => {
                    lease.has_recorded = true;
                    return Ok(());
                }
                Err(error) => lease.failure.insert(error.during("cannot save the state")).clone(),
            },
        };
        if lease.has_recorded {
            match lease.write_rescue(&snapshot).await {
                Ok(place) => lease.unreported_rescue = Some(place),
                Err(error) => tracing::error!("{error}"),
            }
        }
        Err(error)
    }

    async fn commit(&self, snapshot: &Snapshot) -> Result<()> {
        let mut lease = self.state.lock().await;
        if lease.request.operation.is_none() {
            lease.check_unchanged().await?;
            lease.stack.import(snapshot).await?;
            lease.hash = lease.stack.load().await?.hash;
            return Ok(());
        }
        if let Some(failure) = &lease.failure
            && lease.update.is_none()
        {
            return Err(failure.clone());
        }
        let error = match lease.save(snapshot).await {
            Ok(()) => {
                if lease.failure.take().is_some() {
                    // One that stays is found to be saved by the next `plumb cancel`.
                    lease.stack.rescues.remove(&lease.run).await.ok();
                    lease.unreported_rescue = None;
                }
                return Ok(());
            }
            Err(error) => lease.failure.insert(error.during("cannot save the state")).clone(),
        };
        if !lease.has_recorded {
            return Err(error);
        }
        lease.unreported_rescue = None;
        Err(error.with_hint(match lease.write_rescue(snapshot).await {
            Ok(place) => lease.recovery_hint(&place),
            Err(error) => format!(
                "the last outcomes could not be kept here either ({error}).{}",
                list_created(snapshot, &lease.rescue_header.creates)
            ),
        }))
    }
}

#[async_trait]
impl Lease for CloudLease {
    async fn describe(&self, request: LeaseRequest) {
        let mut lease = self.state.lock().await;
        let told = &lease.request;
        let is_as_told = told.config == request.config
            && told.environment == request.environment
            && told.message == request.message;
        lease.request = request;
        // An update cannot be amended once it has started, so the first write starts another.
        if !is_as_told {
            lease.abort().await;
        }
    }

    fn publish(&self, event: serde_json::Value) {
        self.events.lock().push(&event);
    }

    async fn add_detail(&self, key: &str, value: String) {
        let mut lease = self.state.lock().await;
        lease.request.environment.insert(key.to_owned(), value);
        // An update that has started cannot be amended, so the first write starts another.
        lease.abort().await;
    }

    async fn link(&self) -> Option<String> {
        self.state.lock().await.link.clone()
    }

    fn keeps_events(&self) -> bool {
        true
    }

    fn locks_at_once(&self) -> bool {
        self.started_at_once
    }

    async fn release(&self, outcome: Option<Outcome>) -> Result<()> {
        let mut lease = self.state.lock().await;
        let Some(update) = lease.update.take() else { return Ok(()) };
        // Left to run out, so that nobody builds on a state that lacks this run's work.
        if let Some(place) = &lease.unreported_rescue {
            let error = Error::new(ErrorKind::Locked, "the state lacks this run's last steps");
            return Err(error.with_hint(lease.recovery_hint(place)));
        }
        if lease.has_recorded && lease.failure.is_some() {
            return Ok(());
        }
        let status = match outcome.map(|outcome| outcome.result) {
            Some(RunResult::Succeeded) => "succeeded",
            Some(RunResult::Failed) => "failed",
            Some(RunResult::Cancelled) | None => "cancelled",
        };
        let Err(error) = lease.complete(&update, status).await else { return Ok(()) };
        if error.kind() != ErrorKind::Cancelled {
            update.correct_summary(&error).await;
        }
        Err(still_locked(error))
    }
}

//! A lease on a stack in Pulumi Cloud.
//!
//! Every update that starts is in the team's history for good, and one that ends unapproved shows
//! there as failed. So the update starts only with the first write, which checks that the state is
//! still the one that was reviewed.

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::to_entries;
use super::remote::{Remote, hash_of, holder_in};
use super::session::{Outbox, Session};
use crate::cloud::{Failure, Program, RequiredPolicy};
use crate::model::{Error, ErrorKind, Instances, Operation, Result, RunResult, Snapshot};
use crate::store::lease::{locked, pause_between_tries, still_locked, unsettled};
use crate::store::rescue::{self, Note};
use crate::store::{Lease, LeaseRequest, Outcome, StateWriter, Stored, Transaction};

/// The policy packs that the caller has been told to run.
pub type Announced = std::sync::Arc<Mutex<Vec<RequiredPolicy>>>;

pub struct ServiceLease {
    holding: Mutex<Holding>,
    outbox: Outbox,
    started_at_once: bool,
}

struct Holding {
    remote: Remote,
    request: LeaseRequest,
    announced: Announced,
    outbox: Outbox,
    /// Of the state that the caller was given.
    hash: String,
    session: Option<Session>,
    /// The policy packs that the service named when the update started.
    required: Vec<RequiredPolicy>,
    /// The last state that the service is known to have taken.
    saved: Option<Snapshot>,
    run: String,
    note: Note,
    /// Whether a `record` has succeeded. Until then no provider has changed anything.
    acted: bool,
    /// The first failure to save. From then on every `record` fails, so no step starts.
    trouble: Option<Error>,
    /// Whether the service has refused a write: the update was cancelled, or the stack is gone.
    is_fenced: bool,
    /// Where a `record` left what it could not save, until a `commit` has said so or saved it.
    unreported: Option<String>,
}

impl ServiceLease {
    pub async fn take(
        remote: Remote,
        request: LeaseRequest,
        announced: Announced,
    ) -> Result<(Self, Stored)> {
        if !remote.rescues().await.is_empty() {
            return Err(unsettled());
        }
        let (outbox, patience, began) = (Outbox::default(), request.patience, Instant::now());
        let mut holding = Holding {
            remote,
            request,
            announced,
            outbox: outbox.clone(),
            hash: String::new(),
            session: None,
            required: Vec::new(),
            saved: None,
            run: rescue::new_run_name(),
            note: Note::default(),
            acted: false,
            trouble: None,
            is_fenced: false,
            unreported: None,
        };
        let stored = loop {
            match (holding.try_take().await, patience.checked_sub(began.elapsed())) {
                (Err(error), Some(left)) if error.kind() == ErrorKind::Locked => {
                    pause_between_tries(left).await;
                }
                (outcome, _) => break outcome?,
            }
        };
        holding.hash.clone_from(&stored.hash);
        let started_at_once = holding.session.is_some();
        Ok((Self { holding: Mutex::new(holding), outbox, started_at_once }, stored))
    }
}

impl Holding {
    async fn try_take(&mut self) -> Result<Stored> {
        let details = self.remote.details().await?;
        if let Some(holder) = holder_in(&details) {
            return Err(locked(&[holder]));
        }
        // Whoever asked to wait for a turn has to be sure of it.
        if !self.request.patience.is_zero() && self.request.operation.is_some() {
            self.start().await?;
        }
        let loaded = self.remote.load_for_lease(self.request.overwrites).await;
        if loaded.is_err() {
            self.abort().await;
        }
        loaded
    }

    async fn start(&mut self) -> Result<()> {
        let Self { remote, request, .. } = &*self;
        let Remote { client, stack, .. } = remote;
        let program = Program {
            name: stack.project.clone(),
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
        let tags = remote.details().await?.tags;

        let attempt = || async {
            let (update, required) = client.create_update(stack, kind, &program).await?;
            let started = client.start_update(&update, &tags).await;
            // It may have started, and without its token nothing else can be done with it.
            if started.as_ref().is_err_and(Failure::may_pass) {
                client.cancel(&update).await.ok();
            }
            started.map(|grant| (update, required, grant))
        };
        let started = client.retry().run(attempt, Failure::may_pass).await;
        let (update, required, grant) = started.map_err(|failure| remote.explain(failure))?;
        self.session = Some(Session::new(client.clone(), update, grant, self.outbox.clone()));
        self.required = if kind == "update" { required } else { Vec::new() };
        Ok(())
    }

    async fn abort(&mut self) {
        if let Some(session) = self.session.take()
            && let Err(error) = self.complete(&session, "cancelled").await
        {
            tracing::warn!("{error}");
        }
    }

    async fn complete(&self, session: &Session, status: &str) -> Result<()> {
        let completing = async {
            let Err(failure) = session.complete(status).await else { return Ok(()) };
            // A first attempt whose answer was lost has ended the lease that the second needed.
            match self.remote.details().await {
                Ok(details) if details.current_operation.is_none() => Ok(()),
                _ => Err(failure.error),
            }
        };
        let completed = self.request.deadline.limit(completing).await;
        completed.map_err(|error| error.during("cannot end the update"))
    }

    /// Starts the update if it has not, and refuses what was reviewed on false grounds.
    async fn prepare(&mut self) -> Result<()> {
        if self.session.is_none() {
            self.start().await?;
            if let Err(error) = self.check_unchanged().await {
                self.abort().await;
                return Err(error);
            }
        }
        let announced = self.announced.lock().await;
        let is_announced = |pack: &&RequiredPolicy| {
            announced.iter().any(|it| {
                (&it.name, it.version, &it.config) == (&pack.name, pack.version, &pack.config)
            })
        };
        match self.required.iter().find(|pack| !is_announced(pack)) {
            Some(pack) => Err(Error::other(format!(
                "the organization requires the policy pack {} {}, which this run has not run",
                pack.name, pack.version_tag
            ))
            .with_hint("run it again")),
            None => Ok(()),
        }
    }

    async fn check_unchanged(&self) -> Result<()> {
        if self.remote.load_for_lease(self.request.overwrites).await?.hash == self.hash {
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
                self.note.extends.insert(hash_of(state)?);
            }
            return Err(error);
        }
        self.saved = Some(snapshot.clone());
        Ok(())
    }

    async fn send(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.prepare().await?;
        let export = self.remote.export_of(snapshot).await?;
        let Some(session) = &self.session else { return Err(Error::other("the update has ended")) };
        let Err(failure) = session.save(export).await else { return Ok(()) };
        if [401, 403, 404, 409].into_iter().any(|status| failure.is(status)) {
            self.is_fenced = true;
            return Err(Error::other(failure.error).during("this run has lost its lease"));
        }
        Err(failure.error)
    }

    fn way_out(&self, place: &str) -> String {
        let command = if self.is_fenced {
            // The stack may have been removed, and with it the selection.
            format!("run `plumb cancel {}`", self.remote.stack)
        } else {
            "once Pulumi Cloud can be reached, run `plumb cancel`".to_owned()
        };
        format!("what this run did is in {place}: {command} on this machine to push it")
    }

    async fn write_rescue(&self, snapshot: &Snapshot) -> Result<String> {
        let (key, local) = (self.remote.rescue_key(&self.run), &self.remote.local);
        local.put(&key, self.note.attach_to(snapshot)?).await.map(|()| local.locate(&key))
    }
}

#[async_trait]
impl StateWriter for ServiceLease {
    async fn record(&self, transactions: &[Transaction], state: &Instances) -> Result<()> {
        let (mut holding, snapshot) = (self.holding.lock().await, state.to_snapshot());
        holding.note.learn(transactions);
        let error = match holding.trouble.clone() {
            Some(trouble) => trouble,
            None => match holding.save(&snapshot).await {
                Ok(()) => {
                    holding.acted = true;
                    return Ok(());
                }
                Err(error) => holding.trouble.insert(error.during("cannot save the state")).clone(),
            },
        };
        if holding.acted {
            match holding.write_rescue(&snapshot).await {
                Ok(place) => holding.unreported = Some(place),
                Err(error) => tracing::error!("{error}"),
            }
        }
        Err(error)
    }

    async fn commit(&self, snapshot: &Snapshot) -> Result<()> {
        let mut holding = self.holding.lock().await;
        if holding.request.operation.is_none() {
            holding.check_unchanged().await?;
            holding.remote.import(snapshot).await?;
            holding.hash = holding.remote.load().await?.hash;
            return Ok(());
        }
        if let (Some(trouble), None) = (&holding.trouble, &holding.session) {
            return Err(trouble.clone());
        }
        let error = match holding.save(snapshot).await {
            Ok(()) if holding.trouble.take().is_some() => {
                let Holding { remote, run, .. } = &*holding;
                // One that stays is found to be saved by the next `plumb cancel`.
                remote.local.delete_one(&remote.rescue_key(run)).await.ok();
                holding.unreported = None;
                return Ok(());
            }
            Ok(()) => return Ok(()),
            Err(error) => holding.trouble.insert(error.during("cannot save the state")).clone(),
        };
        if !holding.acted {
            return Err(error);
        }
        holding.unreported = None;
        Err(error.with_hint(match holding.write_rescue(snapshot).await {
            Ok(place) => holding.way_out(&place),
            Err(error) => format!(
                "the last outcomes could not be kept here either ({error}).{}",
                holding.note.recite(snapshot)
            ),
        }))
    }
}

#[async_trait]
impl Lease for ServiceLease {
    async fn describe(&self, request: LeaseRequest) {
        let mut holding = self.holding.lock().await;
        let told = &holding.request;
        let is_as_told = told.config == request.config
            && told.environment == request.environment
            && told.message == request.message;
        holding.request = request;
        // An update cannot be amended once it has started, so the first write starts another.
        if !is_as_told {
            holding.abort().await;
        }
    }

    fn publish(&self, event: serde_json::Value) {
        self.outbox.add(event);
    }

    async fn add_detail(&self, key: &str, value: String) {
        let mut holding = self.holding.lock().await;
        holding.request.environment.insert(key.to_owned(), value);
        // An update that has started cannot be amended, so the first write starts another.
        holding.abort().await;
    }

    fn keeps_events(&self) -> bool {
        true
    }

    fn locks_at_once(&self) -> bool {
        self.started_at_once
    }

    async fn release(&self, outcome: Option<Outcome>) -> Result<()> {
        let mut holding = self.holding.lock().await;
        let Some(session) = holding.session.take() else { return Ok(()) };
        // Left to run out, so that nobody builds on a state that lacks this run's work.
        if let Some(place) = &holding.unreported {
            let error = Error::new(ErrorKind::Locked, "the state lacks this run's last steps");
            return Err(error.with_hint(holding.way_out(place)));
        }
        if holding.acted && holding.trouble.is_some() {
            return Ok(());
        }
        let status = match outcome.map(|outcome| outcome.result) {
            Some(RunResult::Succeeded) => "succeeded",
            Some(RunResult::Failed) => "failed",
            Some(RunResult::Cancelled) | None => "cancelled",
        };
        let Err(error) = holding.complete(&session, status).await else { return Ok(()) };
        if error.kind() != ErrorKind::Cancelled {
            session.correct_summary(&error).await;
        }
        Err(still_locked(error))
    }
}

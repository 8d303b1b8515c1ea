//! What all the tasks of one run share.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Options;
use super::autonaming::Autonamer;
use super::gate::Gate;
use super::hooks::Callbacks;
use super::ledger::{Ledger, Links};
use super::providers::{Providers, Session, Slot};
use super::recorder::{Receipt, Recorder, Urgency};
use super::reporter::Reporter;
use super::roster::Roster;
use super::scheduler::{Scheduler, stopped};
use super::selection::Selection;
use super::stack_outputs::StackOutputs;
use crate::model::{Error, InstanceId, Operation, Resource, Result, Urn};
use crate::policy::Policies;
use crate::provider::RunInfo;

pub struct Run {
    pub operation: Operation,
    pub info: RunInfo,
    pub options: Options,
    pub program_directory: PathBuf,
    pub selection: Selection,
    pub autonamer: Autonamer,
    pub policies: Option<Arc<dyn Policies>>,
    pub gate: Gate,
    pub scheduler: Scheduler,
    pub providers: Providers,
    pub callbacks: Callbacks,
    pub reporter: Arc<Reporter>,
    pub recorder: Recorder,
    pub stack_outputs: StackOutputs,
    pub books: Mutex<Books>,
    /// Fires when a declaration settles or a cascade lets go of instances.
    pub claims_changed: Notify,
}

/// Under one lock, so that a claim and the state it is about cannot disagree.
pub struct Books {
    pub ledger: Ledger,
    pub roster: Roster,
}

impl Books {
    /// Gives a declared resource its record, in the instance `id`.
    pub fn set(&mut self, id: InstanceId, record: Arc<Resource>, links: &Links) {
        let Self { ledger, roster } = self;
        roster.bind(&record.urn, id);
        ledger.set(id, record, links, &|id, urn| roster.speaks_for(id, urn));
    }

    /// Gives a declared resource a new object, in the place of `old` if there was one.
    pub fn add(
        &mut self,
        old: Option<InstanceId>,
        record: Arc<Resource>,
        links: &Links,
    ) -> InstanceId {
        let id = match old {
            Some(old) => self.ledger.retire(old),
            None => self.ledger.new_id(),
        };
        self.set(id, record, links);
        id
    }
}

impl Run {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    /// Changes the state. The changes reach the journal as one transaction, in the order made.
    pub fn write<T>(&self, urgency: Urgency, change: impl FnOnce(&mut Books) -> T) -> (T, Receipt) {
        let mut books = self.books();
        let result = change(&mut books);
        (result, self.recorder.record(books.ledger.take_changes(), urgency))
    }

    /// A change that mirrors nothing done in the cloud.
    pub fn note<T>(&self, change: impl FnOnce(&mut Books) -> T) -> T {
        self.write(Urgency::WithNextFlush, change).0
    }

    /// Reports an error and halts the run.
    pub fn abort(&self, urn: Option<&Urn>, error: &Error) -> Error {
        if *error != stopped() {
            self.reporter.error(urn, error);
        }
        self.scheduler.halt();
        stopped()
    }

    /// Fails the run. A preview carries on, so that it shows every such objection at once.
    pub fn raise_objection(&self, urn: &Urn, error: Error) -> Result<()> {
        if !self.info.preview {
            return Err(error);
        }
        self.reporter.error(Some(urn), &error);
        Ok(())
    }

    pub fn provider_slot(&self, id: Option<InstanceId>) -> Result<Arc<Slot>> {
        let slot =
            id.and_then(|id| self.providers.slot(id, self.books().ledger.record(id).cloned()));
        slot.ok_or_else(|| Error::other("its provider is neither registered nor in the state"))
    }

    /// The provider that a recorded resource names.
    pub fn recorded_provider(&self, id: InstanceId) -> Result<Arc<Slot>> {
        let books = self.books();
        let provider = books.ledger.record(id).and_then(|record| books.ledger.provider_of(record));
        drop(books);
        self.provider_slot(provider)
    }

    pub async fn recorded_session(&self, id: InstanceId) -> Result<Session> {
        let slot = self.recorded_provider(id)?;
        self.providers.session(&slot).await
    }
}

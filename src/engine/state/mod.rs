//! The state while a run changes it. Any part can read it. Records change in a transaction of
//! [`SharedState::write`], and the declarations only through the named methods here.

pub mod aliases;
mod budget;
mod claims;
mod declarations;
mod ledger;
mod recorder;
mod sizes;
pub mod storable;

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::declarations::{DeclarationStatus, Declarations, Old, registered_twice};
pub use self::ledger::{Ledger, Links};
use self::recorder::Receipt;
pub use self::recorder::{JournalTask, Recorder, Urgency};
pub use self::storable::DEEPEST_INPUT;
use super::program::InheritedOptions;
use crate::model::{InstanceId, Resource, Snapshot, Step, Urn};

pub struct SharedState {
    tables: Mutex<Tables>,
    recorder: Recorder,
    /// Fires when a declaration settles or a cascade releases instances.
    claims_changed: Notify,
}

/// Under one lock, so that a claim and the state it is about cannot disagree.
pub struct Tables {
    pub ledger: Ledger,
    pub declarations: Declarations,
}

impl Tables {
    /// Gives a declared resource its record, in the instance `id`.
    pub fn set(&mut self, id: InstanceId, record: Arc<Resource>, links: &Links) {
        let Self { ledger, declarations } = self;
        declarations.bind(&record.urn, id);
        ledger.set(id, record, links, &|id, urn| declarations.is_declared(id, urn));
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

    /// The same for a step, under which the old copy is deleted later.
    pub fn add_by(
        &mut self,
        step: &Arc<Step>,
        old: Option<InstanceId>,
        record: Arc<Resource>,
        links: &Links,
    ) -> InstanceId {
        let id = self.add(old, record, links);
        if let Some(old) = old
            && old != id
        {
            self.declarations.supersede(old, step.clone());
        }
        id
    }

    /// Resolves a record's edges.
    pub fn links(&mut self, record: &Resource) -> Links {
        self.declarations.links(&self.ledger, record)
    }

    pub fn declared_record(&self, urn: &Urn) -> Option<&Arc<Resource>> {
        self.ledger.record(self.declarations.get(urn)?.instance?)
    }
}

impl SharedState {
    pub fn new(ledger: Ledger, recorder: Recorder) -> Self {
        let declarations = Declarations::new(&ledger);
        let tables = Mutex::new(Tables { ledger, declarations });
        Self { tables, recorder, claims_changed: Notify::new() }
    }

    /// Holds the lock until the result is dropped.
    pub fn read(&self) -> impl Deref<Target = Tables> {
        self.tables.lock()
    }

    /// Changes the state. The changes reach the journal as one transaction, in the order made.
    pub fn write<T>(
        &self,
        urgency: Urgency,
        change: impl FnOnce(&mut Tables) -> T,
    ) -> (T, Receipt) {
        let mut tables = self.tables.lock();
        let result = change(&mut tables);
        (result, self.recorder.record(tables.ledger.take_changes(), urgency))
    }

    /// A change that mirrors nothing done in the cloud.
    pub fn update<T>(&self, change: impl FnOnce(&mut Tables) -> T) -> T {
        self.write(Urgency::WithNextFlush, change).0
    }

    /// Lets the journal's task end, once it has written what is due.
    pub fn close_journal(&self) {
        self.recorder.close();
    }

    pub fn snapshot(&self) -> Snapshot {
        self.read().ledger.graph().to_snapshot()
    }

    pub fn views_of(&self, owner: InstanceId) -> Vec<Arc<Resource>> {
        self.read().ledger.views(owner).into_iter().map(|(_, view)| view).collect()
    }

    /// Whether an earlier run was creating this resource when it stopped.
    pub fn has_pending_create(&self, urn: &Urn) -> bool {
        self.read().declarations.pending_creates().contains(urn)
    }

    /// What a declared resource passes on to its children.
    pub fn inherited_from(&self, urn: Option<&Urn>) -> Arc<InheritedOptions> {
        let tables = self.read();
        let declaration = urn.and_then(|urn| tables.declarations.get(urn));
        declaration.map(|known| known.inherited.clone()).unwrap_or_default()
    }

    /// Resolves the record's edges, and names its provider as the state does.
    pub fn link(&self, record: &mut Resource) -> Links {
        let mut tables = self.tables.lock();
        let links = tables.links(record);
        if let Some(provider) = &mut record.provider
            && let Some(known) = links.get(&provider.urn).and_then(|id| tables.ledger.record(*id))
        {
            provider.id.clone_from(&known.id);
        }
        links
    }

    /// Whether an existing instance can have these edges without closing a cycle.
    pub fn admit_edges(&self, id: InstanceId, links: &Links) -> bool {
        let mut tables = self.tables.lock();
        !tables.declarations.reaches_old_edges() || tables.ledger.admit(id, links)
    }
}

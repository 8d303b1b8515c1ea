//! Who has a say over each instance: the declaration that claimed it, or a reserving cascade.

use std::collections::HashSet;
use std::sync::Arc;

use super::declarations::{Claim, DeclarationStatus, Declarations, Old};
use super::{SharedState, Tables};
use crate::engine::program::Goal;
use crate::model::{Action, InstanceId, Resource, Result, Step, Urn};

impl SharedState {
    /// Declares the goal, waiting while a cascade has its old instance. Returns the old record, and
    /// what `is_marked` said at that moment.
    pub async fn claim(
        &self,
        goal: &Goal,
        is_marked: impl Fn(&Declarations) -> bool,
    ) -> Result<(Option<Old>, bool)> {
        loop {
            let released = self.claims_changed.notified();
            {
                let Tables { ledger, declarations } = &mut *self.tables.lock();
                let marked = is_marked(declarations);
                if let Claim::Granted(old) = declarations.claim(ledger, goal, marked)? {
                    return Ok((old, marked));
                }
            }
            released.await;
        }
    }

    /// Ends a declaration's step, and wakes the cascades that wait for it.
    pub fn settle(&self, urn: &Urn, status: DeclarationStatus) {
        let mut tables = self.tables.lock();
        tables.ledger.budget_mut().release(urn);
        tables.declarations.settle(urn, status);
        drop(tables);
        self.claims_changed.notify_waiters();
    }

    /// The record to answer the program with. One that the targets left out may have kept an old
    /// name, by which the program can refer to it from now on.
    pub fn record_for_answer(&self, urn: &Urn, included: bool) -> Option<Arc<Resource>> {
        let mut tables = self.tables.lock();
        let record = tables.declared_record(urn)?.clone();
        if !included && record.urn != *urn {
            tables.declarations.add_old_name(&record.urn, urn);
        }
        Some(record)
    }

    pub fn mark_create_skipped(&self) {
        self.tables.lock().declarations.mark_create_skipped();
    }

    pub fn await_outputs(&self, urn: &Urn, done: Action) {
        self.tables.lock().declarations.await_outputs(urn, done);
    }

    /// What was done to the resource, and its record. `None` if its outputs are not wanted.
    pub fn take_awaiting_outputs(&self, urn: &Urn) -> Result<Option<(Action, Old)>> {
        let Tables { ledger, declarations } = &mut *self.tables.lock();
        declarations.take_awaiting_outputs(ledger, urn)
    }

    /// Reserves all the dependents at once, when none of them is being planned, run or deleted.
    /// Those wait only for their own dependents in turn, so this cannot deadlock.
    pub async fn reserve_dependents(&self, root: InstanceId) -> Vec<Old> {
        loop {
            let changed = self.claims_changed.notified();
            {
                let mut tables = self.tables.lock();
                let ids = dependents(&tables, root);
                if tables.declarations.try_reserve(&ids) {
                    return ids.into_iter().filter_map(|id| Old::of(&tables.ledger, id)).collect();
                }
            }
            changed.await;
        }
    }

    pub fn release(&self, reserved: &[InstanceId]) {
        self.tables.lock().declarations.release(reserved);
        self.claims_changed.notify_waiters();
    }

    pub fn supersede(&self, id: InstanceId, step: Arc<Step>) {
        self.tables.lock().declarations.supersede(id, step);
    }

    pub fn take_superseding_step(&self, id: InstanceId) -> Option<Arc<Step>> {
        self.tables.lock().declarations.take_superseding_step(id)
    }

    pub fn mark_undeletable(&self, id: InstanceId) {
        self.tables.lock().declarations.mark_undeletable(id);
    }

    /// Notes that `id` keeps its object no longer, and returns those of `others` that keep theirs.
    pub fn give_up_object(&self, id: InstanceId, others: &[Old]) -> HashSet<InstanceId> {
        let Tables { ledger, declarations } = &mut *self.tables.lock();
        let keeps_object = |other: &&Old| {
            let has_it =
                |now: &Arc<Resource>| now.id == other.record.id && !now.pending_replacement;
            !declarations.has_given_up_object(other.id)
                && ledger.record(other.id).is_some_and(has_it)
        };
        let keepers = others.iter().filter(keeps_object).map(|other| other.id).collect();
        declarations.give_up_object(id);
        keepers
    }

    /// Undoes [`Self::give_up_object`].
    pub fn keep_object(&self, id: InstanceId) {
        self.tables.lock().declarations.keep_object(id);
    }
}

/// What depends on `root` by its recorded edges, other than as a child, dependencies first. The
/// walk stops at resources that this run has already moved on from the old graph.
fn dependents(Tables { ledger, declarations }: &Tables, root: InstanceId) -> Vec<InstanceId> {
    let users = |id: InstanceId| {
        let used = ledger.record(id).map(|record| &record.urn);
        let follow = ledger.graph().users(id).filter(move |user| {
            let moved_on =
                |status| matches!(status, DeclarationStatus::Applied | DeclarationStatus::Replaced);
            let depends = |record: &Arc<Resource>| {
                let provider = record.provider.iter().map(|provider| &provider.urn);
                record.non_parent_edges().chain(provider).any(|urn| Some(urn) == used)
            };
            !declarations.owner(*user).is_some_and(|owner| moved_on(owner.status))
                && ledger.record(*user).is_some_and(depends)
        });
        follow.collect::<Vec<_>>()
    };
    let mut order = Vec::new();
    let mut seen = HashSet::new();
    let mut path = vec![(root, users(root))];
    while let Some((id, next)) = path.last_mut() {
        match next.pop() {
            Some(user) if seen.insert(user) => path.push((user, users(user))),
            Some(_) => {}
            None => {
                order.push(*id);
                path.pop();
            }
        }
    }
    order.pop();
    order.reverse();
    order
}

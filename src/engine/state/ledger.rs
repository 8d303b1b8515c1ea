//! The one place where state changes. It does no I/O: each method applies [`Change`]s and keeps
//! them for the journal.
//!
//! An intent can be refused, by [`Ledger::admit`]. An outcome never is, since the cloud has changed
//! by then. After every method the state passes Pulumi's load-time checks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::budget::SizeBudget;
use crate::engine::sharing::Addresses;
use crate::input::Limit;
use crate::model::{
    Change, Instance, InstanceId, Instances, OperationId, PendingKind, PendingOperation, Resource,
    Snapshot, Urn, Value,
};
use crate::store::Transaction;

/// The instance that each URN among a record's edges stands for.
pub type Links = HashMap<Urn, InstanceId>;

/// Answers whether the program has declared an instance, or a URN. A rename of their parent leaves
/// those alone.
pub type IsDeclared<'a> = &'a dyn Fn(InstanceId, &Urn) -> bool;

pub struct Ledger {
    graph: Instances,
    by_urn: HashMap<Urn, BTreeSet<InstanceId>>,
    addresses: Addresses,
    budget: SizeBudget,
    unsaved: Transaction,
    next_id: usize,
    /// The edges that admitted steps are going to add.
    promised: HashMap<InstanceId, Vec<InstanceId>>,
    /// Records that go when another is deleted, by that other.
    deleted_with: HashMap<InstanceId, Vec<InstanceId>>,
    /// Records that go as soon as nothing uses them.
    released: HashSet<InstanceId>,
}

impl Ledger {
    /// `directory` is what the paths of files are relative to.
    pub fn new(mut snapshot: Snapshot, directory: &Path) -> Self {
        // Only a create can have left an object that no record names.
        snapshot.pending_operations.retain(|operation| operation.kind == PendingKind::Creating);
        snapshot.metadata.remove("integrity_error");
        let next_id = snapshot.resources.len().max(snapshot.pending_operations.len());
        let graph = Instances::from_snapshot(snapshot);
        let mut by_urn: HashMap<_, BTreeSet<_>> = HashMap::new();
        let mut addresses = Addresses::new(directory);
        for (id, instance) in graph.iter() {
            addresses.insert(id, &instance.record);
            by_urn.entry(instance.record.urn.clone()).or_default().insert(id);
        }
        let budget = SizeBudget::new(&graph, Limit::GENERATED);
        Self {
            graph,
            by_urn,
            addresses,
            budget,
            unsaved: Transaction::new(),
            next_id,
            promised: HashMap::new(),
            deleted_with: HashMap::new(),
            released: HashSet::new(),
        }
    }

    pub fn graph(&self) -> &Instances {
        &self.graph
    }

    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }

    pub fn budget(&self) -> &SizeBudget {
        &self.budget
    }

    pub fn budget_mut(&mut self) -> &mut SizeBudget {
        &mut self.budget
    }

    pub fn record(&self, id: InstanceId) -> Option<&Arc<Resource>> {
        self.graph.get(id).map(|instance| &instance.record)
    }

    /// Every instance of a URN, those that await deletion included.
    pub fn instances(&self, urn: &Urn) -> impl Iterator<Item = (InstanceId, &Arc<Resource>)> {
        let ids = self.by_urn.get(urn).into_iter().flatten();
        ids.filter_map(|&id| Some((id, self.record(id)?)))
    }

    pub fn live(&self, urn: &Urn) -> Option<InstanceId> {
        self.instances(urn).find(|(_, record)| !record.delete).map(|(id, _)| id)
    }

    pub fn pending_operation(&self, urn: &Urn) -> Option<(OperationId, Arc<Resource>)> {
        let (id, operation) = self.graph.pending().find(|(_, it)| it.resource.urn == *urn)?;
        Some((id, operation.resource.clone()))
    }

    /// The provider instance that a record names.
    pub fn provider_of(&self, record: &Resource) -> Option<InstanceId> {
        let provider = record.provider.as_ref()?;
        self.instances(&provider.urn).find(|(_, other)| other.id == provider.id).map(|(id, _)| id)
    }

    /// A component's children. To depend on a component is to depend on these.
    pub fn members(&self, id: InstanceId) -> Vec<InstanceId> {
        let Some(component) = self.record(id).filter(|r| !r.custom && !r.urn.is_root_stack())
        else {
            return Vec::new();
        };
        let is_child = |user: &Arc<Resource>| user.parent.as_ref() == Some(&component.urn);
        self.graph.users(id).filter(|user| self.record(*user).is_some_and(is_child)).collect()
    }

    pub fn views(&self, owner: InstanceId) -> Vec<(InstanceId, Arc<Resource>)> {
        let Some(record) = self.record(owner) else { return Vec::new() };
        let users = self.graph.users(owner).filter_map(|id| Some((id, self.record(id)?)));
        users
            .filter(|(_, user)| user.view_of.as_ref() == Some(&record.urn))
            .filter(|(_, view)| view.delete == record.delete)
            .map(|(id, view)| (id, view.clone()))
            .collect()
    }

    /// The changes made since the last call.
    pub fn take_changes(&mut self) -> Transaction {
        std::mem::take(&mut self.unsaved)
    }

    pub fn new_id(&mut self) -> InstanceId {
        self.next_id += 1;
        InstanceId(self.next_id - 1)
    }

    /// Judges the intent to give an existing instance new edges: `false` if they close a cycle.
    /// Admitted edges count from now on, so that two steps cannot each close half of one.
    pub fn admit(&mut self, id: InstanceId, links: &Links) -> bool {
        let present: HashSet<_> = self.graph.uses(id).iter().collect();
        let added: Vec<_> =
            links.values().filter(|used| !present.contains(used)).copied().collect();
        let reached = Instances::reach(added.iter().copied(), |next| {
            let promised = self.promised.get(&next).into_iter().flatten();
            self.graph.uses(next).iter().chain(promised).copied()
        });
        if reached.contains(&id) {
            return false;
        }
        self.promised.insert(id, added);
        true
    }

    pub fn begin(&mut self, kind: PendingKind, mut resource: Arc<Resource>) -> OperationId {
        // Only a create has no record besides, and a full state must not stop a delete.
        if kind != PendingKind::Creating && !self.budget.takes_pending(&resource) {
            let bare = Arc::make_mut(&mut resource);
            bare.inputs.clear();
            bare.outputs.clear();
            bare.replacement_trigger = Value::Null;
        }
        let id = OperationId(self.new_id().0);
        self.apply(Change::Begin(id, PendingOperation { resource, kind }));
        id
    }

    pub fn end(&mut self, operation: OperationId) {
        self.apply(Change::End(operation));
    }

    /// Gives an instance, new or not, this record. Another URN than before renames it.
    pub fn set(
        &mut self,
        id: InstanceId,
        record: Arc<Resource>,
        links: &Links,
        is_declared: IsDeclared,
    ) {
        if self.record(id).is_some_and(|old| old.urn != record.urn) {
            self.rename(id, &record.urn, is_declared);
        }
        let record = self.with_current_names(record, links);
        let uses = links.values().filter(|used| self.graph.get(**used).is_some());
        let uses = uses.copied().collect::<BTreeSet<_>>().into_iter().collect();
        self.promised.remove(&id);
        self.put(id, Instance { record, uses });
    }

    /// Makes way for the replacement of `old`, and returns the instance to [`Self::set`] it in.
    pub fn retire(&mut self, old: InstanceId) -> InstanceId {
        if self.record(old).is_some_and(|old| Self::is_placeholder(old)) {
            return old;
        }
        for id in self.views(old).into_iter().map(|(id, _)| id).chain([old]) {
            self.edit(id, |record| record.delete = true);
        }
        self.new_id()
    }

    /// A record whose object is already deleted hands its identity, and so its dependents, to the
    /// replacement. A provider does not: what still uses it must be reached with its old settings.
    pub fn is_placeholder(record: &Resource) -> bool {
        record.pending_replacement && !record.is_provider()
    }

    /// Changes fields other than the URN and the edges.
    pub fn edit(&mut self, id: InstanceId, change: impl FnOnce(&mut Resource)) {
        if let Some(mut instance) = self.graph.get(id).cloned() {
            change(Arc::make_mut(&mut instance.record));
            self.put(id, instance);
        }
    }

    /// The object is gone, and the record waits for its replacement.
    pub fn mark_deleted(&mut self, id: InstanceId) {
        if self.record(id).is_some_and(|record| record.delete) {
            return self.remove(id);
        }
        for (view, _) in self.views(id) {
            self.remove(view);
        }
        self.edit(id, |record| record.pending_replacement = true);
    }

    /// Removes `id` when `container` is, and not before: until then its object exists.
    pub fn remove_with(&mut self, id: InstanceId, container: InstanceId) {
        self.deleted_with.entry(container).or_default().push(id);
    }

    /// Removes a record that has no object to delete, once nothing uses it.
    pub fn release(&mut self, id: InstanceId) {
        self.released.insert(id);
        if self.is_unused(id) {
            self.remove(id);
        }
    }

    /// The object is gone. Records that still refer to it lose those edges.
    pub fn remove(&mut self, id: InstanceId) {
        self.remove_all(vec![id]);
    }

    /// Rewrites a record once, however many of the things that it refers to are gone.
    pub fn remove_all(&mut self, mut due: Vec<InstanceId>) {
        while !due.is_empty() {
            let gone = Instances::reach(due, |id| {
                let contained = self.deleted_with.get(&id).into_iter().flatten().copied();
                contained.chain(self.views(id).into_iter().map(|(view, _)| view))
            });
            let gone: BTreeMap<_, _> =
                gone.into_iter().filter_map(|id| Some((id, self.graph.get(id)?.clone()))).collect();
            let users = gone.keys().flat_map(|id| self.graph.users(*id));
            for user in BTreeSet::from_iter(users.filter(|user| !gone.contains_key(user))) {
                self.detach(user, &gone);
            }
            for id in gone.keys().rev() {
                self.deleted_with.remove(id);
                self.apply(Change::Remove(*id));
            }
            let freed = gone.values().flat_map(|instance| instance.uses.iter().copied());
            due = freed.filter(|id| self.released.contains(id) && self.is_unused(*id)).collect();
        }
    }

    fn is_unused(&self, id: InstanceId) -> bool {
        let is_view = |user| self.record(user).is_some_and(|user| user.view_of.is_some());
        self.graph.users(id).all(is_view)
    }

    /// A child passes to its nearest ancestor that stays; other edges are dropped.
    fn detach(&mut self, user: InstanceId, gone: &BTreeMap<InstanceId, Instance>) {
        let Some(mut instance) = self.graph.get(user).cloned() else { return };
        let urn = |id: &InstanceId| self.record(*id).map(|record| &record.urn);
        let mut child = self.graph.get(user);
        let mut parent = None;
        while let Some(Instance { record, uses }) = child {
            parent = record.parent.clone();
            let copies = uses.iter().filter(|id| parent.is_some() && urn(id) == parent.as_ref());
            let (lost, staying): (Vec<InstanceId>, Vec<_>) =
                copies.partition(|id| gone.contains_key(id));
            child = if staying.is_empty() { lost.first().map(|id| &gone[id]) } else { None };
            instance.uses.extend(staying);
        }
        let (lost, staying): (BTreeSet<InstanceId>, BTreeSet<_>) =
            instance.uses.iter().partition(|id| gone.contains_key(id));
        let still_used: HashSet<_> = staying.iter().filter_map(urn).collect();
        let lost: HashSet<_> =
            lost.iter().filter_map(urn).filter(|urn| !still_used.contains(urn)).collect();
        let record = Arc::make_mut(&mut instance.record);
        record.rewrite_edges(|urn| if lost.contains(urn) { None } else { Some(urn.clone()) });
        record.parent = parent;
        instance.uses = staying.into_iter().collect();
        self.put(user, instance);
    }

    /// Renames an instance with its old copies and every mention of them, and moves the children
    /// that the program has not declared yet, whose URNs hold their parent's type.
    fn rename(&mut self, id: InstanceId, to: &Urn, is_declared: IsDeclared) {
        let mut due = vec![(id, to.clone())];
        while let Some((id, to)) = due.pop() {
            let Some(from) = self.record(id).map(|record| record.urn.clone()) else { continue };
            let same_type = from.type_token() == to.type_token();
            let copies = self.instances(&from).map(|(copy, _)| copy);
            let renamed: Vec<_> = copies.filter(|copy| *copy == id || same_type).collect();
            let users: BTreeSet<_> = renamed.iter().flat_map(|id| self.graph.users(*id)).collect();
            for id in renamed {
                self.edit(id, |record| record.urn = to.clone());
            }
            for user in users {
                let new_name = |urn: &Urn| Some(if *urn == from { &to } else { urn }.clone());
                self.edit(user, |record| record.rewrite_edges(new_name));
                let Some(child) = self.record(user) else { continue };
                let moved = child.urn.with_parent(Some(&to));
                let follows = child.parent.as_ref() == Some(&to) && !child.delete;
                let is_free = self.live(&moved).is_none() && due.iter().all(|(_, to)| *to != moved);
                if follows && is_free && !is_declared(user, &moved) {
                    due.push((user, moved));
                }
            }
        }
    }

    /// A resource that was left out keeps its old name, whatever the program calls it.
    pub fn with_current_names(&self, mut record: Arc<Resource>, links: &Links) -> Arc<Resource> {
        let current = |urn: &Urn| self.record(*links.get(urn)?).map(|target| &target.urn);
        if record.needs().any(|urn| current(urn) != Some(urn)) {
            Arc::make_mut(&mut record).rewrite_edges(|urn| current(urn).cloned());
        }
        record
    }

    fn put(&mut self, id: InstanceId, instance: Instance) {
        if self.graph.get(id) != Some(&instance) {
            self.apply(Change::Put(id, instance));
        }
    }

    fn apply(&mut self, change: Change) {
        if let Change::Put(id, _) | Change::Remove(id) = &change
            && let Some(before) = self.graph.get(*id)
            && let Some(ids) = self.by_urn.get_mut(&before.record.urn)
        {
            ids.remove(id);
            self.addresses.remove(*id, &before.record);
        }
        if let Change::Put(id, instance) = &change {
            self.by_urn.entry(instance.record.urn.clone()).or_default().insert(*id);
            self.addresses.insert(*id, &instance.record);
        }
        self.budget.follow(&change);
        self.graph.apply(change.clone());
        self.unsaved.push(change);
    }
}

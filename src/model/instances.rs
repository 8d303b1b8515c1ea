//! The state as a graph of instances, and the changes that a journal records against it.
//!
//! A URN is not an identity: a live resource shares one with its predecessors that await deletion.
//! Here edges point at instances, and Pulumi's ordered list is derived by a topological sort.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Error, HoldsSecrets, PendingOperation, Resource, Result, Secret, Snapshot, Urn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct InstanceId(pub usize);

impl InstanceId {
    /// The part of an ordered set of pairs that has the instances of `key`.
    pub fn all_under<Key: Copy>(key: Key) -> RangeInclusive<(Key, Self)> {
        (key, Self(0))..=(key, Self(usize::MAX))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct OperationId(pub usize);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Instance {
    pub record: Arc<Resource>,
    /// What the record's edges and provider refer to. These never form a cycle.
    pub uses: Vec<InstanceId>,
}

/// The only ways in which state changes. The changes of one step apply together or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Change {
    Put(InstanceId, Instance),
    Remove(InstanceId),
    /// An intent: a provider is about to be called.
    Begin(OperationId, PendingOperation),
    End(OperationId),
}

impl HoldsSecrets for Change {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        match self {
            Self::Put(_, instance) => instance.record.for_each_secret(visit),
            Self::Begin(_, operation) => operation.resource.for_each_secret(visit),
            Self::Remove(_) | Self::End(_) => {}
        }
    }
}

/// What a snapshot lacks for later changes to apply to it: the identity of each entry, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    instances: Vec<(InstanceId, Vec<InstanceId>)>,
    operations: Vec<OperationId>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Instances {
    /// The snapshot without its resources and pending operations.
    pub header: Snapshot,
    instances: BTreeMap<InstanceId, Instance>,
    /// Each edge, as what is used and then its user. A set for each instance would be far larger.
    edges: BTreeSet<(InstanceId, InstanceId)>,
    pending: BTreeMap<OperationId, PendingOperation>,
}

impl Instances {
    /// An edge to a URN points at every instance of it, except where that would close a cycle.
    pub fn from_snapshot(mut snapshot: Snapshot) -> Self {
        let records = std::mem::take(&mut snapshot.resources);
        let pending = std::mem::take(&mut snapshot.pending_operations);
        let pending = (0..).map(OperationId).zip(pending).collect();
        let mut graph = Self { header: snapshot, pending, ..Self::default() };

        let mut by_urn: HashMap<&Urn, Vec<usize>> = HashMap::new();
        for (position, record) in records.iter().enumerate() {
            by_urn.entry(&record.urn).or_default().push(position);
        }
        let named = |urn| by_urn.get(urn).into_iter().flatten().copied();
        let mut later_targets: BTreeMap<InstanceId, Vec<InstanceId>> = BTreeMap::new();
        for (position, record) in records.iter().enumerate() {
            let provider = record.provider.iter().flat_map(|provider| {
                named(&provider.urn).filter(|&target| records[target].id == provider.id)
            });
            let edges = record.edges().chain(&record.view_of).flat_map(named);
            let mut earlier: BTreeSet<_> = edges.chain(provider).map(InstanceId).collect();
            for target in earlier.split_off(&InstanceId(position)) {
                later_targets.entry(target).or_default().push(InstanceId(position));
            }
            let instance = Instance { record: record.clone(), uses: earlier.into_iter().collect() };
            graph.apply(Change::Put(InstanceId(position), instance));
        }
        for (target, users) in later_targets {
            graph.link_unless_cyclic(users, target);
        }
        graph
    }

    /// Adds an edge from each of `users` to `target`, unless `target` needs that user.
    pub fn link_unless_cyclic(&mut self, users: Vec<InstanceId>, target: InstanceId) {
        let needed = self.needed_by([target]);
        for user in users.into_iter().filter(|user| !needed.contains(user)) {
            if let Some(instance) = self.instances.get_mut(&user)
                && self.edges.insert((target, user))
            {
                instance.uses.push(target);
            }
        }
    }

    /// The inverse of [`Self::to_checkpoint`].
    pub fn from_checkpoint(mut snapshot: Snapshot, layout: Layout) -> Result<Self> {
        let records = std::mem::take(&mut snapshot.resources);
        let pending = std::mem::take(&mut snapshot.pending_operations);
        if records.len() != layout.instances.len() || pending.len() != layout.operations.len() {
            return Err(Error::other("the journal does not describe this checkpoint"));
        }
        let pending = layout.operations.into_iter().zip(pending).collect();
        let mut graph = Self { header: snapshot, pending, ..Self::default() };
        for ((id, uses), record) in layout.instances.into_iter().zip(records) {
            graph.apply(Change::Put(id, Instance { record, uses }));
        }
        Ok(graph)
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(id, instance) => {
                if self.uses(id) != instance.uses {
                    self.unlink(id);
                    self.edges.extend(instance.uses.iter().map(|used| (*used, id)));
                }
                self.instances.insert(id, instance);
            }
            Change::Remove(id) => {
                self.unlink(id);
                for user in Vec::from_iter(self.users(id)) {
                    self.edges.remove(&(id, user));
                    if let Some(user) = self.instances.get_mut(&user) {
                        user.uses.retain(|used| *used != id);
                    }
                }
            }
            Change::Begin(id, operation) => {
                self.pending.insert(id, operation);
            }
            Change::End(id) => {
                self.pending.remove(&id);
            }
        }
    }

    fn unlink(&mut self, id: InstanceId) {
        for used in self.instances.remove(&id).into_iter().flat_map(|instance| instance.uses) {
            self.edges.remove(&(used, id));
        }
    }

    pub fn get(&self, id: InstanceId) -> Option<&Instance> {
        self.instances.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (InstanceId, &Instance)> {
        self.instances.iter().map(|(id, instance)| (*id, instance))
    }

    pub fn pending(&self) -> impl Iterator<Item = (OperationId, &PendingOperation)> {
        self.pending.iter().map(|(id, operation)| (*id, operation))
    }

    pub fn uses(&self, id: InstanceId) -> &[InstanceId] {
        self.get(id).map_or(&[], |instance| &instance.uses)
    }

    pub fn users(&self, id: InstanceId) -> impl Iterator<Item = InstanceId> + '_ {
        self.edges.range(InstanceId::all_under(id)).map(|(_, user)| *user)
    }

    /// `roots` and everything they use, directly or not.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = InstanceId>) -> HashSet<InstanceId> {
        Self::reach(roots, |id| self.uses(id).iter().copied())
    }

    /// `roots` and everything that uses them, directly or not.
    pub fn needing(&self, roots: impl IntoIterator<Item = InstanceId>) -> HashSet<InstanceId> {
        Self::reach(roots, |id| self.users(id))
    }

    pub fn reach<Next: IntoIterator<Item = InstanceId>>(
        roots: impl IntoIterator<Item = InstanceId>,
        next: impl Fn(InstanceId) -> Next,
    ) -> HashSet<InstanceId> {
        let mut reached = HashSet::new();
        let mut open: Vec<_> = roots.into_iter().collect();
        while let Some(id) = open.pop() {
            if reached.insert(id) {
                open.extend(next(id));
            }
        }
        reached
    }

    /// Oldest first, except that each instance comes after everything it uses.
    pub fn sorted(&self) -> Vec<InstanceId> {
        let mut order = Vec::with_capacity(self.instances.len());
        let mut seen = HashSet::with_capacity(self.instances.len());
        // An explicit stack, since a chain of dependencies can be as long as the state.
        let mut path = Vec::new();
        for &start in self.instances.keys() {
            if seen.insert(start) {
                path.push((start, self.uses(start).iter()));
            }
            while let Some((id, uses)) = path.last_mut() {
                match uses.find(|used| self.instances.contains_key(used) && seen.insert(**used)) {
                    Some(&used) => path.push((used, self.uses(used).iter())),
                    None => {
                        order.push(*id);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    pub fn to_snapshot(&self) -> Snapshot {
        self.to_checkpoint().0
    }

    pub fn to_checkpoint(&self) -> (Snapshot, Layout) {
        let mut snapshot = self.header.clone();
        let mut layout = Layout::default();
        for id in self.sorted() {
            let instance = &self.instances[&id];
            snapshot.resources.push(instance.record.clone());
            layout.instances.push((id, instance.uses.clone()));
        }
        for (id, operation) in self.pending() {
            layout.operations.push(id);
            snapshot.pending_operations.push(operation.clone());
        }
        (snapshot, layout)
    }
}

impl HoldsSecrets for Instances {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        let records = self.instances.values_mut().map(|instance| &mut instance.record);
        let intents = self.pending.values_mut().map(|operation| &mut operation.resource);
        for record in records.chain(intents) {
            record.for_each_secret(visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(name: &str, delete: bool, dependencies: &[&str]) -> Arc<Resource> {
        let urn = |name: &str| Urn::new("dev", "shop", "x:y:Z", name);
        let dependencies = dependencies.iter().map(|name| urn(name)).collect();
        Arc::new(Resource { delete, dependencies, ..Resource::new(urn(name)) })
    }

    fn graph(resources: Vec<Arc<Resource>>) -> Instances {
        Instances::from_snapshot(Snapshot { resources, ..Snapshot::default() })
    }

    #[test]
    fn an_edge_to_a_urn_points_at_its_old_copies_too() {
        let graph = graph(vec![
            record("a", false, &[]),
            record("b", false, &["a"]),
            record("a", true, &[]),
        ]);
        assert_eq!(graph.uses(InstanceId(1)), [InstanceId(0), InstanceId(2)]);
        assert_eq!(graph.sorted(), [0, 2, 1].map(InstanceId));
    }

    #[test]
    fn an_edge_that_would_close_a_cycle_is_left_out() {
        let old_copy = record("a", true, &["b"]);
        let graph = graph(vec![record("a", false, &[]), record("b", false, &["a"]), old_copy]);
        assert_eq!(graph.uses(InstanceId(1)), [InstanceId(0)]);
        assert_eq!(graph.to_snapshot().faults(), []);
    }

    #[test]
    fn users_follow_each_change() {
        let mut graph = graph(vec![
            record("a", false, &[]),
            record("b", false, &["a"]),
            record("c", false, &["a", "b"]),
        ]);
        let users =
            |graph: &Instances, id| Vec::from_iter(graph.users(InstanceId(id)).map(|user| user.0));
        assert_eq!([0, 1, 2].map(|id| users(&graph, id)), [vec![1, 2], vec![2], vec![]]);
        let fewer = Instance { record: record("c", false, &["b"]), uses: vec![InstanceId(1)] };
        for _ in 0..2 {
            graph.apply(Change::Put(InstanceId(2), fewer.clone()));
            assert_eq!([0, 1].map(|id| users(&graph, id)), [[1], [2]]);
        }
        graph.apply(Change::Remove(InstanceId(1)));
        assert!(graph.edges.is_empty() && graph.uses(InstanceId(2)).is_empty());
    }

    #[test]
    fn a_checkpoint_and_its_layout_give_the_graph_back() {
        let mut original = graph(vec![record("a", false, &[])]);
        let new = Instance { record: record("b", false, &[]), uses: vec![] };
        original.apply(Change::Put(InstanceId(7), new));
        let turned = Instance { record: record("a", false, &["b"]), uses: vec![InstanceId(7)] };
        original.apply(Change::Put(InstanceId(0), turned));
        let (snapshot, layout) = original.to_checkpoint();
        assert_eq!(snapshot.resources[0].urn.name(), "b");
        let restored = Instances::from_checkpoint(snapshot, layout).unwrap();
        assert!(restored.iter().eq(original.iter()));
    }
}

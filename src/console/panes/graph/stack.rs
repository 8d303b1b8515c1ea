//! The resources by number, in an order that does not depend on when they arrived.

use std::collections::HashMap;
use std::sync::Arc;

use super::digraph::Digraph;
use crate::console::widgets::words::natural_order;
use crate::model::{Resource, Urn};

#[derive(Clone)]
pub(super) struct Entry {
    pub record: Arc<Resource>,
    pub changes: bool,
}

pub(super) struct Stack {
    pub entries: Vec<Entry>,
    pub number: HashMap<Urn, usize>,
    /// From what is needed to what needs it.
    pub needs: Digraph,
    /// From parent to child. It has no cycles.
    pub hierarchy: Digraph,
}

impl Stack {
    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by_cached_key(|entry| {
            let urn = &entry.record.urn;
            (natural_order(urn.name()), urn.clone())
        });
        let number: HashMap<Urn, usize> =
            entries.iter().enumerate().map(|(at, entry)| (entry.record.urn.clone(), at)).collect();
        let mut needs = Vec::new();
        let mut hierarchy = Vec::new();
        for (user, Entry { record, .. }) in entries.iter().enumerate() {
            let parent = record.parent.as_ref().and_then(|parent| number.get(parent).copied());
            hierarchy.extend(parent.map(|parent| (parent, user)));
            let provider = record.provider.as_ref().map(|provider| &provider.urn);
            let used = record.non_parent_edges().chain(provider).filter_map(|urn| number.get(urn));
            // A component only groups its children, but a real parent must exist before them.
            let used = used.copied().chain(parent.filter(|parent| entries[*parent].record.custom));
            needs.extend(used.map(|used| (used, user)));
        }
        let needs = Digraph::new(entries.len(), needs);
        let hierarchy = Digraph::new(entries.len(), hierarchy).without_cycles();
        Self { entries, number, needs, hierarchy }
    }

    pub fn parent(&self, resource: usize) -> Option<usize> {
        self.hierarchy.before[resource].first().copied()
    }

    pub fn urn(&self, resource: usize) -> &Urn {
        &self.entries[resource].record.urn
    }

    /// For each resource, its outermost folded ancestor, or else itself.
    pub fn shown_as(&self, is_folded: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut shown_as: Vec<usize> = (0..self.entries.len()).collect();
        for resource in self.hierarchy.sorted() {
            if let Some(above) = self.parent(resource).map(|parent| shown_as[parent])
                && is_folded(above)
            {
                shown_as[resource] = above;
            }
        }
        shown_as
    }
}

//! Tells the service of each new state by what differs from the last, in Pulumi's journal.
//!
//! The service folds a journal into the records that were appended, in their order, followed by
//! those of the base state. Any record can be changed or removed where it is. So one that comes to
//! need a later one is appended anew, after all that it needs.

mod entry;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use self::entry::{Entries, Entry, Kind};
use crate::model::{PendingOperation, Resource, Snapshot, Urn};

/// Where the service has a record. Those that were appended come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// By the operation that appended it.
    Appended(u64),
    Base(usize),
}

type Placed = (Place, Arc<Resource>);

pub struct Journal {
    /// As the service has it.
    base: Snapshot,
    records: Vec<Placed>,
    /// Each with the operation that began it.
    pending: Vec<(u64, PendingOperation)>,
    is_started: bool,
    last_number: u64,
    /// They are sent again, under the same numbers, until the service has taken them.
    unsent: Vec<Arc<Entry>>,
}

impl Journal {
    pub fn on(base: &Snapshot) -> Self {
        let records = (0..).map(Place::Base).zip(base.resources.iter().cloned()).collect();
        let (pending, unsent) = (Vec::new(), Vec::new());
        Self { base: base.clone(), records, pending, is_started: false, last_number: 0, unsent }
    }

    pub fn unsent(&self) -> Entries {
        Entries { entries: self.unsent.clone() }
    }

    pub fn note_sent(&mut self) {
        self.unsent.clear();
    }

    pub fn advance_to(&mut self, state: &Snapshot) {
        self.rewrite_base(state);
        // An operation is pending until its outcome is there, so that a cut loses neither.
        let begun: Vec<_> = state.pending_operations.iter().map(|it| self.begin(it)).collect();
        self.place_records(&state.resources);
        for (operation, _) in std::mem::replace(&mut self.pending, begun) {
            self.add(Entry { operation_id: operation, ..Entry::of(Kind::Failure) });
        }
    }

    /// No other entry changes what stands beside the records, or drops the base's pending creates
    /// and aliases. It costs the whole base, which is nothing for a new stack and rare for another.
    fn rewrite_base(&mut self, state: &Snapshot) {
        let base = &self.base;
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let is_plain = || {
            let has_aliases = base.resources.iter().any(|record| !record.aliases.is_empty());
            !base.resources.is_empty() && base.pending_operations.is_empty() && !has_aliases
        };
        let has_same_header = base.secrets_providers == state.secrets_providers
            && base.metadata == state.metadata
            && base.other == state.other;
        if has_same_header && (!is_first || is_plain()) {
            return;
        }
        let resources = base.resources.iter().map(without_aliases).collect();
        self.base = Snapshot { resources, pending_operations: Vec::new(), ..state.clone() };
        self.add(Entry { new_snapshot: Some(self.base.clone()), ..Entry::of(Kind::Write) });
    }

    /// Takes it out of those that were pending before, if it is among them.
    fn begin(&mut self, wanted: &PendingOperation) -> (u64, PendingOperation) {
        if let Some(known) = self.pending.iter().position(|(_, known)| known == wanted) {
            return self.pending.swap_remove(known);
        }
        let operation =
            PendingOperation { resource: without_aliases(&wanted.resource), ..wanted.clone() };
        (self.add(Entry { operation: Some(operation), ..Entry::of(Kind::Begin) }), wanted.clone())
    }

    fn place_records(&mut self, records: &[Arc<Resource>]) {
        let (olds, removed) = pair(std::mem::take(&mut self.records), records);
        let needs = needs(records);
        let is_in_base = |at: usize| matches!(olds[at], Some((Place::Base(_), _)));
        let mut leads: Vec<_> = (0..records.len()).map(|at| !is_in_base(at)).collect();
        for at in (0..records.len()).rev() {
            let place = |at: usize| olds[at].as_ref().map(|(place, _)| *place);
            leads[at] |= needs[at].iter().any(|need| is_in_base(*need) && place(*need) > place(at));
            if leads[at] {
                needs[at].iter().for_each(|need| leads[*need] = true);
            }
        }
        for (at, (record, old)) in records.iter().zip(&olds).enumerate() {
            let follows_needs = |place| needs[at].iter().all(|need| self.records[*need].0 < place);
            let stays = old.as_ref().filter(|(place, _)| {
                follows_needs(*place) && !(leads[at] && matches!(place, Place::Base(_)))
            });
            let state = Some(without_aliases(record));
            let place = match stays {
                Some((place, known)) if Arc::ptr_eq(known, record) || known == record => *place,
                Some((place, _)) => {
                    self.add(Entry { state, ..Entry::at(Kind::Outputs, Some(*place)) });
                    *place
                }
                None => {
                    let left = old.as_ref().map(|(place, _)| *place);
                    Place::Appended(self.add(Entry { state, ..Entry::at(Kind::Success, left) }))
                }
            };
            self.records.push((place, record.clone()));
        }
        for place in removed {
            self.add(Entry::at(Kind::Success, Some(place)));
        }
    }

    /// Numbers the entry, and gives its operation, which is a new one unless it names one.
    fn add(&mut self, mut entry: Entry) -> u64 {
        self.last_number += 1;
        entry.number(self.last_number);
        let operation = entry.operation_id;
        self.unsent.push(Arc::new(entry));
        operation
    }
}

/// For each record what the service has of it, and the places of those that are gone.
fn pair(olds: Vec<Placed>, records: &[Arc<Resource>]) -> (Vec<Option<Placed>>, Vec<Place>) {
    let mut by_urn = HashMap::<Urn, Vec<Placed>>::new();
    for old in olds {
        by_urn.entry(old.1.urn.clone()).or_default().push(old);
    }
    let old_of = |record: &Arc<Resource>| {
        let copies = by_urn.get_mut(&record.urn)?;
        Some(copies.remove(copies.iter().position(|(_, copy)| copy.id == record.id)?))
    };
    let paired = records.iter().map(old_of).collect();
    let mut removed: Vec<_> = by_urn.into_values().flatten().map(|(place, _)| place).collect();
    // What needs a record goes before it does.
    removed.sort_unstable_by(|a, b| b.cmp(a));
    (paired, removed)
}

/// For each record the earlier ones that have to stay before it, other copies of itself included.
fn needs(records: &[Arc<Resource>]) -> Vec<Vec<usize>> {
    let mut earlier = HashMap::<&Urn, Vec<usize>>::new();
    let mut needs = Vec::new();
    for (at, record) in records.iter().enumerate() {
        let urns = record.needs().chain([&record.urn]);
        needs.push(urns.filter_map(|urn| earlier.get(urn)).flatten().copied().collect());
        earlier.entry(&record.urn).or_default().push(at);
    }
    needs
}

/// The service would rename any record whose URN another lists among its aliases.
pub fn without_aliases(record: &Arc<Resource>) -> Arc<Resource> {
    if record.aliases.is_empty() {
        return record.clone();
    }
    Arc::new(Resource { aliases: Vec::new(), ..Resource::clone(record) })
}

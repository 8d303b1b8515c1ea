//! Keeps the state within the size that can be read again.
//!
//! A step claims the bytes that it will need before it runs, and is refused if they are not free.
//! An outcome is never refused: its record stays, without the outputs that cannot be stored.

use std::collections::HashMap;

use super::storable::{DEEPEST_ANSWER, DEEPEST_INPUT};
use super::{SharedState, sizes, storable};
use crate::input::Limit;
use crate::model::{
    Action, Change, Error, InstanceId, Instances, OperationId, PropertyMap, Resource, Result, Step,
    Urn,
};

pub struct SizeBudget {
    limit: Limit,
    records: HashMap<InstanceId, u64>,
    pending: HashMap<OperationId, u64>,
    /// What the state takes now.
    used: u64,
    /// What steps have claimed and not yet taken up.
    claims: HashMap<Urn, u64>,
    claimed: u64,
}

impl SizeBudget {
    pub fn new(state: &Instances, limit: Limit) -> Self {
        let records: HashMap<_, _> =
            state.iter().map(|(id, instance)| (id, stored_size(&instance.record))).collect();
        let pending: HashMap<_, _> =
            state.pending().map(|(id, intent)| (id, stored_size(&intent.resource))).collect();
        let rest = sizes::of_fields(&state.header.other) + sizes::of_fields(&state.header.metadata);
        let used = records.values().chain(pending.values()).sum::<u64>() + rest;
        Self { limit, records, pending, used, claims: HashMap::new(), claimed: 0 }
    }

    pub fn follow(&mut self, change: &Change) {
        let (size, before) = match change {
            Change::Put(id, instance) => {
                let size = stored_size(&instance.record);
                let before = self.records.insert(*id, size).unwrap_or(0);
                self.take_up(&instance.record.urn, size.saturating_sub(before));
                (size, before)
            }
            Change::Begin(id, intent) => {
                let size = stored_size(&intent.resource);
                self.take_up(&intent.resource.urn, size);
                (size, self.pending.insert(*id, size).unwrap_or(0))
            }
            Change::Remove(id) => (0, self.records.remove(id).unwrap_or(0)),
            Change::End(id) => (0, self.pending.remove(id).unwrap_or(0)),
        };
        self.used = self.used + size - before;
    }

    fn take_up(&mut self, urn: &Urn, bytes: u64) {
        if let Some(claim) = self.claims.get_mut(urn) {
            let taken = bytes.min(*claim);
            *claim -= taken;
            self.claimed -= taken;
        }
    }

    /// Sets `growth` bytes aside for `record`, until it takes them up or [`Self::release`]s them.
    pub fn claim(&mut self, record: &Resource, growth: u64) -> Result<()> {
        self.release(&record.urn);
        // Twice the margin, so that an outcome which is a little larger than expected fits.
        if growth > self.free_for(&record.urn).saturating_sub(self.margin()) {
            let properties = record.inputs.iter().chain(&record.outputs);
            let largest = properties.max_by_key(|(_, value)| sizes::of_value(value));
            let culprit = match largest {
                Some((name, _)) => format!("this resource, whose largest property is {name},"),
                None => "this resource".to_owned(),
            };
            return Err(Error::other(format!("{culprit} {}", self.excess())).with_hint(
                "pass large content as a file asset, or move resources to another stack",
            ));
        }
        self.claims.insert(record.urn.clone(), growth);
        self.claimed += growth;
        Ok(())
    }

    pub fn release(&mut self, urn: &Urn) {
        self.claimed -= self.claims.remove(urn).unwrap_or(0);
    }

    /// Whether a pending operation can hold all of `record`.
    pub fn takes_pending(&self, record: &Resource) -> bool {
        !record.values().any(|value| value.is_deeper_than(DEEPEST_INPUT))
            && stored_size(record) <= self.free_for(&record.urn)
    }

    /// Takes the outputs that cannot be stored out of an outcome, and says why for each.
    /// `replaces` is the instance whose record it takes the place of.
    pub fn trim(&self, record: &mut Resource, replaces: Option<InstanceId>) -> Vec<String> {
        let mut reasons = Vec::new();
        record.outputs.retain(|name, value| match storable::check(name, value, DEEPEST_ANSWER) {
            Ok(()) => true,
            Err(error) => {
                reasons.push(format!("an output is not stored: {error}"));
                false
            }
        });
        let freed = replaces.and_then(|id| self.records.get(&id)).unwrap_or(&0);
        while !record.outputs.is_empty() && stored_size(record) > self.free_for(&record.urn) + freed
        {
            let largest = record.outputs.iter().max_by_key(|(_, value)| sizes::of_value(value));
            let name = largest.map(|(name, _)| name.clone()).unwrap_or_default();
            record.outputs.remove(&name);
            reasons.push(format!("an output is not stored: the property {name} {}", self.excess()));
        }
        reasons
    }

    /// Its own claim included.
    fn free_for(&self, urn: &Urn) -> u64 {
        let others = self.claimed - self.claims.get(urn).unwrap_or(&0);
        (self.limit.bytes() as u64).saturating_sub(self.margin() + self.used + others)
    }

    /// For what the estimates leave out.
    fn margin(&self) -> u64 {
        self.limit.bytes() as u64 / 128
    }

    fn excess(&self) -> String {
        format!("would take the state past its limit of {} MiB", self.limit.bytes() >> 20)
    }
}

/// Capped far above any limit, so that sums cannot overflow.
fn stored_size(record: &Resource) -> u64 {
    sizes::of_record(record).min(1 << 40)
}

impl SharedState {
    /// Claims the bytes that the state needs more once `step` has run.
    pub fn claim_size(&self, step: &Step) -> Result<()> {
        let Some(new) = &step.new else { return Ok(()) };
        let replaced = match step.action {
            Action::Replace(_) | Action::Import => None,
            _ => step.old.as_ref(),
        };
        if replaced == Some(new) {
            return Ok(());
        }
        let mut size = stored_size(new);
        if new.custom && new.outputs.is_empty() && step.action.is_change() {
            // A provider answers with its inputs, as a rule.
            size = size.saturating_add(sizes::of_properties(&new.inputs));
        }
        let freed = replaced.map_or(0, |old| stored_size(old));
        self.tables.lock().ledger.budget_mut().claim(new, size.saturating_sub(freed))
    }

    /// The same for the outputs of a component or the stack, which it hands back.
    pub fn claim_size_of_outputs(&self, urn: &Urn, outputs: PropertyMap) -> Result<PropertyMap> {
        let new = Resource { outputs, ..Resource::new(urn.clone()) };
        let ledger = &mut self.tables.lock().ledger;
        let old = ledger.live(urn).and_then(|id| ledger.record(id));
        let freed = old.map_or(0, |old| sizes::of_properties(&old.outputs));
        let growth = sizes::of_properties(&new.outputs).saturating_sub(freed);
        ledger.budget_mut().claim(&new, growth)?;
        Ok(new.outputs)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use super::super::ledger::{Ledger, Links};
    use super::*;
    use crate::model::{PendingKind, Snapshot, Value};

    fn record(name: &str, kilobytes: usize) -> Resource {
        let outputs = [("small", 1), ("large", kilobytes << 10)];
        let outputs = outputs.map(|(name, length)| (name.to_owned(), "x".repeat(length).into()));
        let urn = Urn::new("dev", "shop", "a:b:C", name);
        Resource { id: "1".into(), outputs: outputs.into(), ..Resource::new(urn) }
    }

    /// With a limit of 1 MiB, of which `old` takes 600 kB.
    fn ledger() -> Ledger {
        let resources = vec![Arc::new(record("old", 600))];
        let mut ledger = Ledger::new(Snapshot { resources, ..Snapshot::default() }, Path::new(""));
        let budget = SizeBudget::new(ledger.graph(), Limit::mebibytes(1));
        *ledger.budget_mut() = budget;
        ledger
    }

    #[test]
    fn steps_that_run_at_once_cannot_claim_the_same_bytes() {
        let mut ledger = ledger();
        let [a, b] = ["a", "b"].map(|name| record(name, 300));
        ledger.budget_mut().claim(&a, 300 << 10).unwrap();
        let refusal = "this resource, whose largest property is large, would take the state past \
                       its limit of 1 MiB";
        assert_eq!(ledger.budget_mut().claim(&b, 300 << 10).unwrap_err().message(), refusal);

        // What is taken up is not counted twice, and comes free again.
        let id = ledger.new_id();
        ledger.set(id, Arc::new(a), &Links::new(), &|_, _| true);
        ledger.budget_mut().claim(&b, 100 << 10).unwrap();
        ledger.budget_mut().claim(&b, 300 << 10).unwrap_err();
        ledger.remove(id);
        ledger.budget_mut().claim(&b, 300 << 10).unwrap();
    }

    #[test]
    fn an_outcome_loses_only_the_outputs_that_cannot_be_stored() {
        let ledger = ledger();
        let mut outcome = record("old", 700);
        assert!(ledger.budget().trim(&mut outcome, Some(InstanceId(0))).is_empty());

        let deep = (0..=DEEPEST_ANSWER).fold(Value::Null, |inner, _| vec![inner].into());
        outcome.outputs.insert("deep".into(), deep);
        let reasons = ledger.budget().trim(&mut outcome, None);
        assert_eq!(Vec::from_iter(outcome.outputs.keys()), ["small"]);
        assert!(reasons[0].contains("deep is nested more than 120 levels"), "{reasons:?}");
        assert!(reasons[1].contains("large would take the state past"), "{reasons:?}");
    }

    #[test]
    fn a_resource_that_fills_the_state_can_be_deleted() {
        let mut ledger = ledger();
        ledger.begin(PendingKind::Deleting, Arc::new(record("old", 600)));
        let pending = &ledger.graph().to_snapshot().pending_operations[0].resource;
        assert_eq!((pending.id.as_str(), pending.outputs.len()), ("1", 0));
    }
}

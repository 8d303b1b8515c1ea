//! Finds what is to be deleted, in which order, and which records leave their objects to another.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::try_join_all;

use super::{DeletePhase, PlannedDelete};
use crate::engine::apply::has_object_to_delete;
use crate::engine::providers::settings;
use crate::engine::sharing::Ownership;
use crate::engine::state::{DeclarationStatus, Old, Tables};
use crate::engine::stop::Stop;
use crate::model::{
    Action, InstanceId, Instances, NotApplied, Operation, Reason, Result, Step, StepKey,
};

impl DeletePhase<'_> {
    /// What is to be deleted, dependents first, and the instances that the flags leave alone.
    pub(super) fn unwanted(&self) -> (Vec<Old>, HashSet<InstanceId>) {
        let tables = self.state.read();
        let Tables { ledger, declarations } = &*tables;
        let untargeted = self.run.selection.left_out(ledger.graph());
        let mut unwanted = Vec::new();
        let mut excluded = Vec::new();
        for id in ledger.graph().sorted().into_iter().rev() {
            let Some(record) = ledger.record(id).filter(|record| record.view_of.is_none()) else {
                continue;
            };
            if declarations.is_undeletable(id) {
                continue;
            }

            // A replacement that did not come up is no reason to delete the object that works.
            if self.run.operation == Operation::Update
                && let Some(owner) = declarations.owner(id)
                && (!record.delete || owner.status == DeclarationStatus::Failed)
            {
                continue;
            }
            let is_protected =
                self.run.options.exclude_protected && record.protect && !record.delete;
            let is_excluded = is_protected
                || untargeted.contains(&id) && declarations.superseding_step(id).is_none();
            let old = Old { id, record: record.clone() };
            if is_excluded {
                excluded.push(old);
            } else {
                unwanted.push(old);
            }
        }
        drop(tables);
        for old in excluded {
            let step = Step { not_applied: Some(NotApplied::Untargeted), ..self.delete_step(&old) };
            self.run.reporter.not_applied(&self.run.reporter.planned(step), NotApplied::Untargeted);
        }
        (unwanted, untargeted)
    }

    /// The graph, with an edge from what depends on a component to each of its descendants.
    pub(super) fn deletion_order(
        &self,
        unwanted: &[Old],
        untargeted: &HashSet<InstanceId>,
    ) -> Instances {
        let ledger = &self.state.read().ledger;
        let mut ids: Vec<_> = unwanted.iter().map(|old| old.id).collect();
        if self.run.selection.is_excluding() {
            ids.extend(untargeted);
        }
        let mut dependents: BTreeMap<InstanceId, Vec<InstanceId>> = BTreeMap::new();
        for id in ids {
            let Some(instance) = ledger.graph().get(id) else { continue };
            for &used in &instance.uses {
                let component = ledger.record(used).filter(|used| !used.custom);
                if component.is_some_and(|used| {
                    instance.record.non_parent_edges().any(|urn| *urn == used.urn)
                }) {
                    dependents.entry(used).or_default().push(id);
                }
            }
        }
        let mut order = ledger.graph().clone();
        for (component, users) in dependents {
            let members = Instances::reach([component], |id| ledger.members(id));
            let mut members: Vec<_> = members.into_iter().collect();
            members.sort();
            for member in members {
                order.link_unless_cyclic(users.clone(), member);
            }
        }
        order
    }

    pub(super) fn announce_deletes(
        &self,
        unwanted: &[Old],
        mut ownerships: HashMap<InstanceId, Ownership>,
    ) -> BTreeMap<InstanceId, PlannedDelete> {
        let mut deletes: BTreeMap<InstanceId, PlannedDelete> = BTreeMap::new();
        let after_failures = self.needing_failed();
        for old in unwanted {
            let ownership = ownerships.remove(&old.id).unwrap_or_default();
            let earlier = self.state.take_superseding_step(old.id);
            let is_approved = earlier.is_some();
            let step = match earlier {
                Some(step) => {
                    self.mark_replace_as_shared(&step.key, &ownership);
                    step
                }
                None => {
                    let shared_with = ownership.shared_with();
                    self.run.reporter.planned(Step { shared_with, ..self.delete_step(old) })
                }
            };
            let needs_failed = after_failures.contains(&old.id);
            let delete = PlannedDelete {
                old: old.clone(),
                step,
                is_approved,
                container: None,
                ownership,
                needs_failed,
            };
            deletes.insert(old.id, delete);
        }
        let ledger = &self.state.read().ledger;
        for old in unwanted.iter().rev().filter(|old| has_object_to_delete(&old.record)) {
            let is_target = |id: &&InstanceId| {
                ledger.record(**id).map(|r| &r.urn) == old.record.deleted_with.as_ref()
            };
            let targets: Vec<_> = ledger.graph().uses(old.id).iter().filter(is_target).collect();
            // With several copies of the target, it is not known which one holds this object.
            let goes = |id: &InstanceId| {
                deletes.get(id).is_some_and(|it| !matches!(it.ownership, Ownership::Shared(_)))
            };
            let Some(first) = targets.first() else { continue };
            if !goes(&old.id) || !targets.iter().all(|target| goes(target)) {
                continue;
            }
            let target = &deletes[*first];
            // If the target has no object, there is no delete to wait for.
            let container = if has_object_to_delete(&target.old.record) {
                target.container.unwrap_or(target.old.id)
            } else {
                old.id
            };
            deletes.entry(old.id).and_modify(|delete| delete.container = Some(container));
        }
        deletes
    }

    fn needing_failed(&self) -> HashSet<InstanceId> {
        let Tables { ledger, declarations } = &*self.state.read();
        let has_failed = |id: &InstanceId| {
            declarations.owner(*id).is_some_and(|owner| owner.status == DeclarationStatus::Failed)
        };
        ledger.graph().needing(ledger.graph().iter().map(|(id, _)| id).filter(has_failed))
    }

    fn delete_step(&self, Old { id, record }: &Old) -> Step {
        let action = if record.external { Action::Discard } else { Action::Delete };
        let reason = if record.pending_replacement {
            Some(Reason::AlreadyDeleted)
        } else if record.delete {
            Some(Reason::Leftover)
        } else {
            None
        };
        let provider = self.providers.slot_for(*id).ok();
        let provider_settings = provider
            .map(|slot| settings::without_internal(&slot.record.inputs))
            .unwrap_or_default();
        Step {
            old: Some(record.clone()),
            reason,
            provider_settings,
            ..Step::new(StepKey::of(record), action)
        }
    }

    /// A record that the result lacks has its object to itself.
    pub(super) async fn ownerships(
        &self,
        unwanted: &[Old],
        order: &Instances,
    ) -> Result<HashMap<InstanceId, Ownership>, Stop> {
        let has_candidates = |old: &&Old| !self.sharing.candidates(old, |_| true).is_empty();
        let maybe_shared: Vec<_> = unwanted.iter().filter(has_candidates).collect();
        if maybe_shared.is_empty() {
            return Ok(HashMap::new());
        }
        let staying = self.staying(unwanted, order);
        let keeps_object = |other: &Old| {
            staying.contains(&other.id) || other.record.retain_on_delete && !other.record.external
        };
        let mut checks = Vec::new();
        for old in maybe_shared.into_iter().filter(|old| !staying.contains(&old.id)) {
            let candidates = self.sharing.candidates(old, keeps_object);
            checks.push(async move {
                self.sharing.ownership(old, candidates).await.map(|found| (old.id, found))
            });
        }
        Ok(try_join_all(checks).await?.into_iter().collect())
    }

    /// What is wanted, protected or skipped, and all that those use.
    fn staying(&self, unwanted: &[Old], order: &Instances) -> HashSet<InstanceId> {
        let may_go = |Old { record, .. }: &&Old| {
            let is_protected = record.protect && !record.delete && !self.run.options.ignore_protect;
            !is_protected && self.gate.left_out(&StepKey::of(record), Some(record)).is_none()
        };
        let going: HashSet<_> = unwanted.iter().filter(may_go).map(|old| old.id).collect();
        let kept =
            order.iter().filter(|(id, it)| !going.contains(id) && it.record.view_of.is_none());
        order.needed_by(kept.map(|(id, _)| id))
    }

    /// A replace was announced before its new object could be compared with the old one.
    fn mark_replace_as_shared(&self, key: &StepKey, ownership: &Ownership) {
        let Ownership::Shared(other) = ownership else { return };
        self.run.reporter.revised(key, |step| step.shared_with = Some(other.clone()));
    }
}

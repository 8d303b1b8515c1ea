//! The deletes that end a run: old copies, and whatever the program no longer declares. Each starts
//! as soon as everything that uses it has gone.

mod removal;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::stream::{FuturesUnordered, StreamExt};

use super::delete::has_object_to_delete;
use super::providers::settings;
use super::roster::{Old, Standing};
use super::run::{Books, Run};
use super::scheduler::stopped;
use super::sharing::{Inquiry, Ownership};
use crate::model::{
    Action, Error, InstanceId, Instances, NotApplied, Operation, Reason, Result, Step, StepKey, Urn,
};

struct Doomed {
    old: Old,
    step: Arc<Step>,
    /// Its step was announced and admitted earlier, as a replace or as part of one.
    is_approved: bool,
    /// The record whose deletion takes this object along.
    carrier: Option<InstanceId>,
    ownership: Ownership,
    /// It uses a resource whose step failed, directly or not.
    needs_failed: bool,
}

impl Run {
    pub async fn sweep(&self) -> Result<()> {
        let (unwanted, untargeted) = self.unwanted();
        if unwanted.is_empty() {
            return Ok(());
        }
        if self.books().roster.ended_early && self.operation == Operation::Update {
            return Err(Error::other(
                "the program ended before it had finished, so no undeclared resource is deleted",
            )
            .with_hint("look for a call that exits the process"));
        }
        let is_undeclared = |old: &Old| !old.record.delete && !old.record.is_provider();
        let doubt = self.books().roster.doubted_end.clone();
        if let Some(refusal) = doubt
            && self.operation == Operation::Update
            && unwanted.iter().any(is_undeclared)
        {
            return Err(refusal);
        }
        let order = self.deletion_order(&unwanted, &untargeted);
        let inquiry = &Inquiry::new(self);
        let ownerships = self.ownerships(inquiry, &unwanted, &order).await?;
        let doomed = self.announce_deletes(&unwanted, ownerships);
        // A user that stays pins what it uses, directly here and further on as that stays in turn.
        let (mut waiting, mut pinned) = (HashMap::new(), HashMap::new());
        for &id in doomed.keys() {
            let users = order.users(id).filter_map(|user| Some((user, &order.get(user)?.record)));
            for (user, record) in users.filter(|(_, record)| record.view_of.is_none()) {
                if doomed.contains_key(&user) {
                    *waiting.entry(id).or_insert(0) += 1;
                } else {
                    self.check_may_stay_pinned(&doomed[&id], &record.urn)?;
                    pinned.insert(id, record.urn.clone());
                }
            }
        }

        let start = |id: InstanceId, pinned_by: Option<Urn>| {
            let doomed = &doomed[&id];
            async move { (id, self.sweep_one(doomed, pinned_by, inquiry).await) }
        };
        let ready = doomed.keys().rev().filter(|id| !waiting.contains_key(id));
        let mut running: FuturesUnordered<_> =
            ready.map(|id| start(*id, pinned.remove(id))).collect();
        let mut passed = Vec::new();
        while let Some((id, outcome)) = running.next().await {
            let is_gone = outcome.unwrap_or_else(|error| {
                if error != stopped() {
                    self.abort(Some(doomed[&id].step.urn()), &error);
                }
                false
            });
            passed.extend(is_gone.then_some(id));
            for used in order.uses(id).iter().filter(|_| !self.scheduler.is_halted()) {
                let Some(users) = waiting.get_mut(used) else { continue };
                if !is_gone {
                    pinned.insert(*used, doomed[&id].old.record.urn.clone());
                }
                *users -= 1;
                if *users == 0 {
                    running.push(start(*used, pinned.remove(used)));
                }
            }
        }
        for rider in passed.iter().map(|id| &doomed[id]).filter(|doomed| doomed.carrier.is_some()) {
            if self.books().ledger.record(rider.old.id).is_some() {
                let message = "it stays in the state, because the resource it is deleted with does";
                self.reporter.warn(Some(&rider.old.record.urn), message);
            }
        }
        if self.scheduler.is_halted() && passed.len() < doomed.len() {
            Err(stopped())
        } else {
            Ok(())
        }
    }

    /// What is to be deleted, dependents first, and the instances that the flags leave alone.
    fn unwanted(&self) -> (Vec<Old>, HashSet<InstanceId>) {
        let books = self.books();
        let Books { ledger, roster } = &*books;
        let untargeted = self.selection.left_out(ledger.graph());
        let (mut unwanted, mut spared) = (Vec::new(), Vec::new());
        for id in ledger.graph().sorted().into_iter().rev() {
            let Some(record) = ledger.record(id).filter(|record| record.view_of.is_none()) else {
                continue;
            };
            if roster.undeletable.contains(&id) {
                continue;
            }
            let owner = roster.owner(id).filter(|_| self.operation == Operation::Update);
            // A replacement that did not come up is no reason to delete the object that works.
            if owner.is_some_and(|owner| !record.delete || owner.standing == Standing::Failed) {
                continue;
            }
            let is_protected = self.options.exclude_protected && record.protect && !record.delete;
            let is_spared =
                is_protected || untargeted.contains(&id) && !roster.superseded.contains_key(&id);
            if is_spared { &mut spared } else { &mut unwanted }
                .push(Old { id, record: record.clone() });
        }
        drop(books);
        for old in spared {
            let step = Step { not_applied: Some(NotApplied::Untargeted), ..self.delete_step(&old) };
            self.reporter.not_applied(&self.reporter.planned(step), NotApplied::Untargeted);
        }
        (unwanted, untargeted)
    }

    /// The graph, with an edge from what depends on a component to each of its descendants.
    fn deletion_order(&self, unwanted: &[Old], untargeted: &HashSet<InstanceId>) -> Instances {
        let ledger = &self.books().ledger;
        let excluded = untargeted.iter().filter(|_| self.selection.is_excluding());
        let mut dependents: BTreeMap<InstanceId, Vec<InstanceId>> = BTreeMap::new();
        for id in unwanted.iter().map(|old| &old.id).chain(excluded) {
            let Some(instance) = ledger.graph().get(*id) else { continue };
            for &used in &instance.uses {
                let component = ledger.record(used).filter(|used| !used.custom);
                if component.is_some_and(|used| {
                    instance.record.non_parent_edges().any(|urn| *urn == used.urn)
                }) {
                    dependents.entry(used).or_default().push(*id);
                }
            }
        }
        let mut order = ledger.graph().clone();
        for (component, users) in dependents {
            let mut members =
                Vec::from_iter(Instances::reach([component], |id| ledger.members(id)));
            members.sort();
            for member in members {
                order.link_unless_cyclic(users.clone(), member);
            }
        }
        order
    }

    fn announce_deletes(
        &self,
        unwanted: &[Old],
        mut ownerships: HashMap<InstanceId, Ownership>,
    ) -> BTreeMap<InstanceId, Doomed> {
        let mut doomed: BTreeMap<InstanceId, Doomed> = BTreeMap::new();
        let after_failures = self.needing_failed();
        for old in unwanted {
            let ownership = ownerships.remove(&old.id).unwrap_or_default();
            let earlier = self.books().roster.superseded.remove(&old.id);
            let is_approved = earlier.is_some();
            let step = match earlier {
                Some(step) => {
                    self.mark_replace_as_shared(&step.key, &ownership);
                    step
                }
                None => {
                    let shared_with = ownership.shared_with();
                    self.reporter.planned(Step { shared_with, ..self.delete_step(old) })
                }
            };
            let needs_failed = after_failures.contains(&old.id);
            let one = Doomed {
                old: old.clone(),
                step,
                is_approved,
                carrier: None,
                ownership,
                needs_failed,
            };
            doomed.insert(old.id, one);
        }
        let ledger = &self.books().ledger;
        for old in unwanted.iter().rev().filter(|old| has_object_to_delete(&old.record)) {
            let is_target = |id: &&InstanceId| {
                ledger.record(**id).map(|r| &r.urn) == old.record.deleted_with.as_ref()
            };
            let targets: Vec<_> = ledger.graph().uses(old.id).iter().filter(is_target).collect();
            // With several copies of the target, it is not known which one holds this object.
            let goes = |id: &InstanceId| {
                doomed.get(id).is_some_and(|it| !matches!(it.ownership, Ownership::Shared(_)))
            };
            let all_go = goes(&old.id) && targets.iter().all(|target| goes(target));
            let carrier = targets.first().filter(|_| all_go).map(|target| match &doomed[target] {
                // If the target has no object to wait for, there is nothing to ride on.
                target if !has_object_to_delete(&target.old.record) => old.id,
                target => target.carrier.unwrap_or(target.old.id),
            });
            doomed.entry(old.id).and_modify(|doomed| doomed.carrier = carrier);
        }
        doomed
    }

    fn needing_failed(&self) -> HashSet<InstanceId> {
        let Books { ledger, roster } = &*self.books();
        let has_failed = |id: &InstanceId| {
            roster.owner(*id).is_some_and(|owner| owner.standing == Standing::Failed)
        };
        ledger.graph().needing(ledger.graph().iter().map(|(id, _)| id).filter(has_failed))
    }

    fn delete_step(&self, Old { id, record }: &Old) -> Step {
        let action = if record.external { Action::Discard } else { Action::Delete };
        let reason = if record.pending_replacement {
            Some(Reason::AlreadyDeleted)
        } else {
            record.delete.then_some(Reason::Leftover)
        };
        let provider = self.recorded_provider(*id).ok();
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

    fn check_may_stay_pinned(&self, doomed: &Doomed, user: &Urn) -> Result<()> {
        let record = &doomed.old.record;
        if !self.selection.is_targeting()
            || record.delete
            || doomed.is_approved
            || record.urn.is_default_provider()
        {
            return Ok(());
        }
        let error = Error::other(format!(
            "{} cannot be deleted while {user} uses it, which is not targeted",
            record.urn
        ));
        self.raise_objection(
            &record.urn,
            error.with_hint("target that too, or pass --target-dependents"),
        )
    }
}

//! The deletes that end a run: old copies, and whatever the program no longer declares. Each starts
//! as soon as everything that uses it has gone.

mod planning;
mod removal;

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;

use crate::engine::apply::Executor;
use crate::engine::context::RunContext;
use crate::engine::gate::{Gate, Gatekeeper};
use crate::engine::program::ProgramEnd;
use crate::engine::providers::Providers;
use crate::engine::sharing::{Ownership, OwnershipCheck};
use crate::engine::state::{Old, SharedState};
use crate::engine::stop::Stop;
use crate::model::{Error, InstanceId, Instances, Operation, Result, Step, Urn};
use crate::window::Window;

struct PlannedDelete {
    old: Old,
    step: Arc<Step>,
    /// Its step was announced and admitted earlier, as a replace or as part of one.
    is_approved: bool,
    /// The record whose deletion takes this object along.
    container: Option<InstanceId>,
    ownership: Ownership,
    /// It uses a resource whose step failed, directly or not.
    needs_failed: bool,
}

pub struct DeletePhase<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub gate: &'a Gate,
    pub gatekeeper: &'a Gatekeeper<'a>,
    pub executor: &'a Executor<'a>,
    pub sharing: OwnershipCheck<'a>,
}

impl DeletePhase<'_> {
    pub async fn delete_unwanted(&self, end: ProgramEnd) -> Result<(), Stop> {
        let (unwanted, untargeted) = self.unwanted();
        if unwanted.is_empty() {
            return Ok(());
        }
        if end.early && self.run.operation == Operation::Update {
            let problem =
                "the program ended before it had finished, so no undeclared resource is deleted";
            let hint = "look for a call that exits the process";
            return Err(Error::other(problem).with_hint(hint).into());
        }
        let is_undeclared = |old: &Old| !old.record.delete && !old.record.is_provider();
        if let Some(refusal) = end.doubt
            && self.run.operation == Operation::Update
            && unwanted.iter().any(is_undeclared)
        {
            return Err(refusal.into());
        }
        let order = self.deletion_order(&unwanted, &untargeted);
        let ownerships = self.ownerships(&unwanted, &order).await?;
        let deletes = self.announce_deletes(&unwanted, ownerships);
        self.delete_in_order(&deletes, &order).await
    }

    async fn delete_in_order(
        &self,
        deletes: &BTreeMap<InstanceId, PlannedDelete>,
        order: &Instances,
    ) -> Result<(), Stop> {
        // A user that stays pins what it uses, directly here and further on as that stays in turn.
        let mut waiting = HashMap::new();
        let mut pinned = HashMap::new();
        for &id in deletes.keys() {
            let users = order.users(id).filter_map(|user| Some((user, &order.get(user)?.record)));
            for (user, record) in users.filter(|(_, record)| record.view_of.is_none()) {
                if deletes.contains_key(&user) {
                    *waiting.entry(id).or_insert(0) += 1;
                } else {
                    self.check_may_stay_pinned(&deletes[&id], &record.urn)?;
                    pinned.insert(id, record.urn.clone());
                }
            }
        }

        let start = |id: InstanceId, pinned_by: Option<Urn>| {
            let delete = &deletes[&id];
            async move { (id, self.remove(delete, pinned_by).await) }
        };
        // The longest chain first, and then the newest record.
        let ranked = |id: InstanceId| {
            (self.run.reporter.forecast.after_deleting(deletes[&id].step.urn()), id)
        };
        let unused = deletes.keys().filter(|id| !waiting.contains_key(id));
        let mut ready: BinaryHeap<_> = unused.copied().map(ranked).collect();
        let mut running = Window::new();
        let mut gone = Vec::new();
        while let Some((id, outcome)) =
            running.next(|| ready.pop().map(|(_, id)| start(id, pinned.remove(&id)))).await
        {
            let is_gone = match outcome {
                Ok(is_gone) => is_gone,
                Err(Stop::Halted) => false,
                Err(Stop::Failed(error)) => {
                    self.run.abort(Some(deletes[&id].step.urn()), error);
                    false
                }
            };
            if is_gone {
                gone.push(id);
            }
            if self.run.scheduler.is_halted() {
                continue;
            }
            for used in order.uses(id) {
                let Some(users) = waiting.get_mut(used) else { continue };
                if !is_gone {
                    pinned.insert(*used, deletes[&id].old.record.urn.clone());
                }
                *users -= 1;
                if *users == 0 {
                    ready.push(ranked(*used));
                }
            }
        }
        for PlannedDelete { old, container, .. } in gone.iter().map(|id| &deletes[id]) {
            if container.is_some() && self.state.read().ledger.record(old.id).is_some() {
                let message = "it stays in the state, because the resource it is deleted with does";
                self.run.reporter.warn(Some(&old.record.urn), message);
            }
        }
        if self.run.scheduler.is_halted() && gone.len() < deletes.len() {
            Err(Stop::Halted)
        } else {
            Ok(())
        }
    }

    fn check_may_stay_pinned(&self, delete: &PlannedDelete, user: &Urn) -> Result<()> {
        let record = &delete.old.record;
        if !self.run.selection.is_targeting()
            || record.delete
            || delete.is_approved
            || record.urn.is_default_provider()
        {
            return Ok(());
        }
        let urn = &record.urn;
        let problem =
            format!("{urn} cannot be deleted while {user} uses it, which is not targeted");
        let hint = "target that too, or pass --target-dependents";
        self.run.fail_or_report(urn, Error::other(problem).with_hint(hint))
    }
}

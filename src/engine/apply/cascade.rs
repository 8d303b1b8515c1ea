//! Runs the deletes of a replace that deletes first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Executor;
use super::delete::has_object_to_delete;
use crate::engine::plan::Cascade;
use crate::engine::sharing::{Ownership, OwnershipCheck, cannot_tell, no_longer_shared};
use crate::engine::state::{Ledger, Old};
use crate::engine::stop::Stop;
use crate::model::{InstanceId, Op, Result, Step, Urn};

impl Executor<'_> {
    /// Deletes the dependents and then the root. Their records stay, as placeholders.
    pub async fn delete_first(
        &self,
        mut cascade: Cascade<'_>,
        root_step: &Arc<Step>,
    ) -> Result<(), Stop> {
        let dependents = std::mem::take(&mut cascade.dependents).into_iter();
        let mut order = vec![(cascade.root.clone(), root_step.clone())];
        order.extend(dependents.map(|(old, step)| (old, self.run.reporter.planned(step))));
        let shared = self.shared_members(&order, &cascade).await?;

        // An object that is deleted with another is on record until that other is really gone.
        let mut containers: HashMap<&Urn, InstanceId> = HashMap::new();
        let mut deleted_with: HashMap<InstanceId, Vec<InstanceId>> = HashMap::new();
        let mut contained = HashSet::new();
        for (old, _) in order.iter().filter(|(old, _)| !shared.contains_key(&old.id)) {
            let container =
                old.record.deleted_with.as_ref().and_then(|urn| containers.get(urn)).copied();
            if let Some(container) = container {
                deleted_with.entry(container).or_default().push(old.id);
                contained.insert(old.id);
            }
            containers.entry(&old.record.urn).or_insert(container.unwrap_or(old.id));
        }
        for (old, step) in order.iter().rev() {
            if self.run.scheduler.is_halted() {
                return Err(Stop::Halted);
            }
            let goes_with_container =
                contained.contains(&old.id) && has_object_to_delete(&old.record);
            let outcome = |ledger: &mut Ledger| {
                if goes_with_container {
                    return;
                }
                for id in deleted_with.get(&old.id).into_iter().flatten().chain([&old.id]) {
                    ledger.mark_deleted(*id);
                }
            };
            if let Some(other) = shared.get(&old.id) {
                self.leave_object_to(other, step, Op::DeleteReplaced, old, outcome);
            } else {
                let deleted =
                    self.delete(step, Op::DeleteReplaced, old, goes_with_container, outcome).await;
                deleted.inspect_err(|_| self.state.mark_undeletable(old.id))?;
            }
            if old.id != cascade.root.id {
                self.state.supersede(old.id, step.clone());
            }
        }
        Ok(())
    }

    /// The members whose objects stay, and for whom. Other steps have run since they were gathered.
    async fn shared_members(
        &self,
        order: &[(Old, Arc<Step>)],
        cascade: &Cascade<'_>,
    ) -> Result<HashMap<InstanceId, Urn>, Stop> {
        let members: HashSet<_> = order.iter().map(|(old, _)| old.id).collect();
        let is_confirmed = cascade.doubt.is_some();
        let check = OwnershipCheck::new(self.run, self.state, self.providers);
        let mut shared = HashMap::new();
        for (old, step) in order {
            let candidates = check.candidates_outside(old, &members);
            let ownership =
                self.run.scheduler.unless_halted(check.give_up(old, &candidates)).await?;
            match (ownership, &step.shared_with) {
                (Ownership::Shared(other), _) => {
                    shared.insert(old.id, other);
                }
                _ if is_confirmed || self.run.info.preview => {}
                (Ownership::Doubtful(other), _) => {
                    return Err(cannot_tell(&old.record, &other).into());
                }
                (Ownership::Sole, Some(other)) if cascade.is_reviewed => {
                    return Err(no_longer_shared(other).into());
                }
                (Ownership::Sole, _) => {}
            }
        }
        Ok(shared)
    }
}

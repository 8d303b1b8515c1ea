//! Delete-before-replace: the dependents that cannot outlive the old object go before it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::delete::has_object_to_delete;
use super::handler::Handler;
use super::ledger::Ledger;
use super::properties::replace_on_changes;
use super::roster::{Old, Standing};
use super::run::{Books, Run};
use super::scheduler::stopped;
use super::sharing::{Inquiry, Objection, Ownership, cannot_tell, no_longer_shared};
use crate::model::{
    Action, Error, HoldReason, InstanceId, NotApplied, Op, PropertyChange, Reason, Resource,
    Result, Step, StepKey, Urn, Value,
};

/// Keeps the root's dependents from being declared until it is dropped.
pub struct Cascade<'r> {
    run: &'r Run,
    root: Old,
    reserved: Vec<InstanceId>,
    /// Dependencies first.
    condemned: Vec<(Old, Step)>,
    /// Why the replace cannot go ahead.
    pub obstacle: Option<NotApplied>,
    /// Why the operator has to be asked first.
    pub doubt: Option<HoldReason>,
}

impl Cascade<'_> {
    fn release(&mut self, keep: impl Fn(&InstanceId) -> bool) {
        let mut books = self.run.books();
        for id in self.reserved.extract_if(.., |id| !keep(id)) {
            books.roster.reserved.remove(&id);
        }
        self.run.claims_changed.notify_waiters();
    }
}

impl Drop for Cascade<'_> {
    fn drop(&mut self) {
        // These instances live on, in their replacements or because their deletes failed.
        for id in self.reserved.iter().chain([&self.root.id]) {
            self.run.books().roster.let_go.remove(id);
        }
        self.release(|_| false);
    }
}

impl Run {
    /// Finds what must be deleted before `root`, and lists it in the root's step.
    pub async fn gather_cascade(&self, root: &Old, step: &mut Step) -> Result<Cascade<'_>> {
        let (mut cascade, dependents) =
            self.scheduler.unless_halted(self.reserve_dependents(root)).await?;
        let mut doomed = HashSet::from([root.id]);
        let mut left_out = None;
        for dependent in dependents {
            let Some(changes) = self.must_go(&dependent, &doomed).await? else { continue };
            doomed.insert(dependent.id);
            let record = &dependent.record;
            if record.pending_replacement {
                continue;
            }
            let left_out = left_out
                .get_or_insert_with(|| self.selection.left_out(self.books().ledger.graph()));
            if left_out.contains(&dependent.id)
                && !record.is_provider()
                && self.selection.is_targeting()
            {
                let message = format!(
                    "replacing it would delete {} first, which is not targeted",
                    record.urn
                );
                return Err(
                    Error::other(message).with_hint("target that too, or pass --target-dependents")
                );
            }
            let is_skipped = self.gate.left_out(&StepKey::of(record), Some(record)).is_some();
            let is_kept = self.books().roster.owner(dependent.id).is_some();
            if is_skipped || is_kept || left_out.contains(&dependent.id) && !record.is_provider() {
                cascade.obstacle = Some(NotApplied::InUse(record.urn.clone()));
                break;
            }
            if !record.delete
                && let Some(pending) = self.pending_create_of(&record.urn)
            {
                cascade.obstacle = Some(NotApplied::PendingCreate(pending));
                break;
            }
            if record.protect && !record.delete && !self.options.ignore_protect {
                let message =
                    format!("replacing it would delete {} first, which is protected", record.urn);
                return Err(Error::other(message)
                    .with_hint("`plumb state unprotect URN` lifts the protection"));
            }
            step.condemns.push(record.urn.clone());
            let reason = Some(Reason::Cascade(step.urn().clone()));
            let own = Step {
                old: Some(record.clone()),
                changes,
                reason,
                ..Step::new(StepKey::of(record), Action::Delete)
            };
            cascade.condemned.push((dependent, own));
        }
        cascade.release(|id| doomed.contains(id));
        if cascade.obstacle.is_none() {
            self.check_owners(&mut cascade, step, &doomed).await?;
        }
        Ok(cascade)
    }

    /// Marks the steps whose objects other records keep, and objects where that cannot be told.
    async fn check_owners(
        &self,
        cascade: &mut Cascade<'_>,
        root_step: &mut Step,
        members: &HashSet<InstanceId>,
    ) -> Result<()> {
        let inquiry = Inquiry::new(self);
        let condemned = cascade.condemned.iter_mut().map(|(old, step)| (&*old, step));
        let mut all = vec![(&cascade.root, root_step)];
        all.extend(condemned);
        for (old, step) in all {
            let rivals = self.rivals_outside(old, members);
            let ownership = self.ownership(&inquiry, old, rivals).await?;
            step.shared_with = ownership.shared_with();
            match self.objection(step, &ownership) {
                Some(Objection::Hold(why)) => cascade.doubt = Some(why),
                Some(Objection::Refuse(why)) => cascade.obstacle = Some(why),
                None => {}
            }
        }
        Ok(())
    }

    /// A replace makes the object again, so neither a read of it nor an old copy stands in its way.
    fn rivals_outside(&self, old: &Old, members: &HashSet<InstanceId>) -> Vec<Old> {
        self.rivals(old, |Old { id, record }| {
            !members.contains(id) && !record.external && !record.delete
        })
    }

    /// The members whose objects stay, and for whom. Other steps have run since they were gathered.
    async fn shared_members(
        &self,
        order: &[(Old, Arc<Step>)],
        is_confirmed: bool,
    ) -> Result<HashMap<InstanceId, Urn>> {
        let members: HashSet<_> = order.iter().map(|(old, _)| old.id).collect();
        let (inquiry, mut shared) = (Inquiry::new(self), HashMap::new());
        for (old, step) in order {
            let rivals = self.rivals_outside(old, &members);
            let ownership = self.scheduler.unless_halted(inquiry.let_go(old, &rivals)).await?;
            match (ownership, &step.shared_with) {
                (Ownership::Shared(other), _) => _ = shared.insert(old.id, other),
                _ if is_confirmed || self.info.preview => {}
                (Ownership::Doubtful(other), _) => return Err(cannot_tell(&old.record, &other)),
                (Ownership::Sole, Some(other)) if self.gate.has_approval() => {
                    return Err(no_longer_shared(other));
                }
                (Ownership::Sole, _) => {}
            }
        }
        Ok(shared)
    }

    /// Claims all the dependents at once, when none of them is being planned, run or deleted. Those
    /// wait only for their own dependents in turn, so this cannot deadlock.
    async fn reserve_dependents(&self, root: &Old) -> (Cascade<'_>, Vec<Old>) {
        loop {
            let changed = self.claims_changed.notified();
            {
                let books = &mut *self.books();
                let dependents = dependents(books, root.id);
                let is_busy = |id: &InstanceId| {
                    books.roster.reserved.contains(id)
                        || books
                            .roster
                            .owner(*id)
                            .is_some_and(|owner| owner.standing == Standing::Deciding)
                };
                if !dependents.iter().any(is_busy) {
                    books.roster.reserved.extend(&dependents);
                    let olds = dependents.iter().filter_map(|&id| {
                        Some(Old { id, record: books.ledger.record(id)?.clone() })
                    });
                    let olds = olds.collect();
                    let (root, condemned) = (root.clone(), Vec::new());
                    return (
                        Cascade {
                            run: self,
                            root,
                            reserved: dependents,
                            condemned,
                            obstacle: None,
                            doubt: None,
                        },
                        olds,
                    );
                }
            }
            changed.await;
        }
    }

    /// The changes that force a dependent's replacement, if it has to be replaced.
    async fn must_go(
        &self,
        Old { id, record }: &Old,
        doomed: &HashSet<InstanceId>,
    ) -> Result<Option<Vec<PropertyChange>>> {
        let (losing, loses_provider) = {
            let ledger = &self.books().ledger;
            let lost = ledger.graph().uses(*id).iter().filter(|used| doomed.contains(used));
            let losing: HashSet<Urn> =
                lost.filter_map(|used| Some(ledger.record(*used)?.urn.clone())).collect();
            (losing, ledger.provider_of(record).is_some_and(|provider| doomed.contains(&provider)))
        };
        let follows =
            record.deleted_with.iter().chain(&record.replace_with).any(|urn| losing.contains(urn));
        if record.external || !record.custom {
            return Ok(None);
        }
        if loses_provider || follows {
            return Ok(Some(Vec::new()));
        }
        let mut inputs = record.inputs.clone();
        for (key, input) in &mut inputs {
            if record
                .property_dependencies
                .get(key)
                .into_iter()
                .flatten()
                .any(|urn| losing.contains(urn))
            {
                *input = Value::Unknown;
            }
        }
        if inputs == record.inputs {
            return Ok(None);
        }
        let diff = async {
            let handler = if record.is_provider() {
                Handler::Provider(self.providers.process(&*self.provider_slot(Some(*id))?).await?)
            } else {
                Handler::Managed(self.recorded_session(*id).await?)
            };
            handler.diff(&record.urn, record, &inputs, &record.ignore_changes).await
        };
        let mut changes = self.scheduler.query(diff).await?.changes;
        replace_on_changes(&mut changes, &record.replace_on_changes)?;
        Ok(changes.iter().any(|change| change.forces_replace).then_some(changes))
    }

    /// Deletes the condemned dependents and then the root. Their records stay, as placeholders.
    pub async fn delete_first(
        &self,
        mut cascade: Cascade<'_>,
        root_step: &Arc<Step>,
    ) -> Result<()> {
        let condemned = std::mem::take(&mut cascade.condemned).into_iter();
        let mut order = vec![(cascade.root.clone(), root_step.clone())];
        order.extend(condemned.map(|(old, step)| (old, self.reporter.planned(step))));
        let shared = self.shared_members(&order, cascade.doubt.is_some()).await?;

        // An object that is deleted with another is on record until that other is really gone.
        let mut carriers: HashMap<&Urn, InstanceId> = HashMap::new();
        let mut riders: HashMap<InstanceId, Vec<InstanceId>> = HashMap::new();
        let mut riding = HashSet::new();
        for (old, _) in order.iter().filter(|(old, _)| !shared.contains_key(&old.id)) {
            let carrier =
                old.record.deleted_with.as_ref().and_then(|urn| carriers.get(urn)).copied();
            if let Some(carrier) = carrier {
                riders.entry(carrier).or_default().push(old.id);
                riding.insert(old.id);
            }
            carriers.entry(&old.record.urn).or_insert(carrier.unwrap_or(old.id));
        }
        for (old, step) in order.iter().rev() {
            if self.scheduler.is_halted() {
                return Err(stopped());
            }
            let rides = riding.contains(&old.id) && has_object_to_delete(&old.record);
            let outcome = |ledger: &mut Ledger| {
                let gone = riders.get(&old.id).into_iter().flatten().chain([&old.id]);
                gone.filter(|_| !rides).for_each(|id| ledger.mark_deleted(*id));
            };
            if let Some(other) = shared.get(&old.id) {
                self.leave_object_to(other, step, Op::DeleteReplaced, old, outcome);
            } else {
                let deleted = self.delete(step, Op::DeleteReplaced, old, rides, outcome).await;
                deleted.inspect_err(|_| _ = self.books().roster.undeletable.insert(old.id))?;
            }
            if old.id != cascade.root.id {
                self.books().roster.superseded.insert(old.id, step.clone());
            }
        }
        Ok(())
    }
}

/// What depends on `root` by its recorded edges, other than as a child, dependencies first. The
/// walk stops at resources that this run has already moved on from the old graph.
fn dependents(Books { ledger, roster }: &Books, root: InstanceId) -> Vec<InstanceId> {
    let users = |id: InstanceId| {
        let used = ledger.record(id).map(|record| &record.urn);
        let follow = ledger.graph().users(id).filter(move |user| {
            let moved_on = |standing| matches!(standing, Standing::Applied | Standing::Replaced);
            let depends = |record: &Arc<Resource>| {
                let provider = record.provider.iter().map(|provider| &provider.urn);
                record.non_parent_edges().chain(provider).any(|urn| Some(urn) == used)
            };
            !roster.owner(*user).is_some_and(|owner| moved_on(owner.standing))
                && ledger.record(*user).is_some_and(depends)
        });
        follow.collect::<Vec<_>>()
    };
    let (mut order, mut seen, mut path) = (Vec::new(), HashSet::new(), vec![(root, users(root))]);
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

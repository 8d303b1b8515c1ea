//! Delete-before-replace: the dependents that cannot outlive the old object go before it.

use std::collections::HashSet;

use crate::engine::context::RunContext;
use crate::engine::gate::Gate;
use crate::engine::properties::replace_on_changes;
use crate::engine::providers::{Handler, Providers};
use crate::engine::sharing::{Objection, OwnershipCheck, objection};
use crate::engine::state::{Old, SharedState};
use crate::engine::stop::Stop;
use crate::model::{
    Action, Error, HoldReason, InstanceId, NotApplied, PropertyChange, Reason, Result, Step,
    StepKey, Urn, Value,
};

/// Keeps the root's dependents from being declared until it is dropped.
pub struct Cascade<'r> {
    state: &'r SharedState,
    pub root: Old,
    reserved: Vec<InstanceId>,
    /// What is deleted before the root, dependencies first.
    pub dependents: Vec<(Old, Step)>,
    /// Whether there is an approval that the cascade has to keep to.
    pub is_reviewed: bool,
    /// Why the replace cannot go ahead.
    pub obstacle: Option<NotApplied>,
    /// Why the operator has to be asked first.
    pub doubt: Option<HoldReason>,
}

impl Cascade<'_> {
    fn release_all_but(&mut self, kept: &HashSet<InstanceId>) {
        let released: Vec<_> = self.reserved.extract_if(.., |id| !kept.contains(id)).collect();
        self.state.release(&released);
    }
}

impl Drop for Cascade<'_> {
    fn drop(&mut self) {
        // These instances live on, in their replacements or because their deletes failed.
        for id in self.reserved.iter().chain([&self.root.id]) {
            self.state.keep_object(*id);
        }
        self.state.release(&self.reserved);
    }
}

pub struct CascadePlanner<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub gate: &'a Gate,
}

impl CascadePlanner<'_> {
    /// Finds what must be deleted before `root`, and lists it in the root's step.
    pub async fn gather(&self, root: &Old, step: &mut Step) -> Result<Cascade<'_>, Stop> {
        let (mut cascade, dependents) =
            self.run.scheduler.unless_halted(self.reserve_dependents(root)).await?;
        let mut going = HashSet::from([root.id]);
        let mut left_out = None;
        for dependent in dependents {
            let Some(changes) = self.must_go(&dependent, &going).await? else { continue };
            going.insert(dependent.id);
            let record = &dependent.record;
            if record.pending_replacement {
                continue;
            }
            let left_out = left_out.get_or_insert_with(|| {
                self.run.selection.left_out(self.state.read().ledger.graph())
            });
            if left_out.contains(&dependent.id)
                && !record.is_provider()
                && self.run.selection.is_targeting()
            {
                let hint = "target that too, or pass --target-dependents";
                return Err(cannot_delete_first(&record.urn, "not targeted")
                    .with_hint(hint)
                    .into());
            }
            let is_skipped = self.gate.left_out(&StepKey::of(record), Some(record)).is_some();
            let is_kept = self.state.read().declarations.owner(dependent.id).is_some();
            if is_skipped || is_kept || left_out.contains(&dependent.id) && !record.is_provider() {
                cascade.obstacle = Some(NotApplied::InUse(record.urn.clone()));
                break;
            }
            if !record.delete && self.state.has_pending_create(&record.urn) {
                cascade.obstacle = Some(NotApplied::PendingCreate(record.urn.clone()));
                break;
            }
            if record.protect && !record.delete && !self.run.options.ignore_protect {
                let hint = "`plumb state unprotect URN` lifts the protection";
                return Err(cannot_delete_first(&record.urn, "protected").with_hint(hint).into());
            }
            step.condemns.push(record.urn.clone());
            let reason = Some(Reason::Cascade(step.urn().clone()));
            let own = Step {
                old: Some(record.clone()),
                changes,
                reason,
                ..Step::new(StepKey::of(record), Action::Delete)
            };
            cascade.dependents.push((dependent, own));
        }
        cascade.release_all_but(&going);
        if cascade.obstacle.is_none() {
            self.check_owners(&mut cascade, step, &going).await?;
        }
        Ok(cascade)
    }

    async fn reserve_dependents(&self, root: &Old) -> (Cascade<'_>, Vec<Old>) {
        let dependents = self.state.reserve_dependents(root.id).await;
        let cascade = Cascade {
            state: self.state,
            root: root.clone(),
            reserved: dependents.iter().map(|old| old.id).collect(),
            dependents: Vec::new(),
            is_reviewed: self.gate.has_approval(),
            obstacle: None,
            doubt: None,
        };
        (cascade, dependents)
    }

    /// Marks the steps whose objects other records keep, and objects where that cannot be told.
    async fn check_owners(
        &self,
        cascade: &mut Cascade<'_>,
        root_step: &mut Step,
        members: &HashSet<InstanceId>,
    ) -> Result<(), Stop> {
        let check = OwnershipCheck::new(self.run, self.state, self.providers);
        let dependents = cascade.dependents.iter_mut().map(|(old, step)| (&*old, step));
        let mut all = vec![(&cascade.root, root_step)];
        all.extend(dependents);
        for (old, step) in all {
            let ownership = check.ownership(old, check.candidates_outside(old, members)).await?;
            step.shared_with = ownership.shared_with();
            match objection(self.run, self.gate, step, &ownership) {
                Some(Objection::Hold(why)) => cascade.doubt = Some(why),
                Some(Objection::Refuse(why)) => cascade.obstacle = Some(why),
                None => {}
            }
        }
        Ok(())
    }

    /// The changes that force a dependent's replacement, if it has to be replaced.
    async fn must_go(
        &self,
        Old { id, record }: &Old,
        going: &HashSet<InstanceId>,
    ) -> Result<Option<Vec<PropertyChange>>, Stop> {
        let (losing, loses_provider) = {
            let ledger = &self.state.read().ledger;
            let lost = ledger.graph().uses(*id).iter().filter(|used| going.contains(used));
            let losing: HashSet<Urn> =
                lost.filter_map(|used| Some(ledger.record(*used)?.urn.clone())).collect();
            (losing, ledger.provider_of(record).is_some_and(|provider| going.contains(&provider)))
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
            let mut sources = record.property_dependencies.get(key).into_iter().flatten();
            if sources.any(|urn| losing.contains(urn)) {
                *input = Value::Unknown;
            }
        }
        if inputs == record.inputs {
            return Ok(None);
        }
        let diff = async {
            let handler = if record.is_provider() {
                Handler::Provider(self.providers.process(&*self.providers.slot(Some(*id))?).await?)
            } else {
                Handler::Managed(self.providers.configured_for(*id).await?)
            };
            handler.diff(&record.urn, record, &inputs, &record.ignore_changes).await
        };
        let mut changes = self.run.scheduler.query(diff).await?.changes;
        replace_on_changes(&mut changes, &record.replace_on_changes)?;
        Ok(if changes.iter().any(|change| change.forces_replace) { Some(changes) } else { None })
    }
}

fn cannot_delete_first(dependent: &Urn, status: &str) -> Error {
    Error::other(format!("replacing it would delete {dependent} first, which is {status}"))
}

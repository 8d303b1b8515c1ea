//! Compares one goal with its old record, by its provider's check and diff.

use std::sync::Arc;

use super::autonaming::Naming;
use super::policies::PolicyCheck;
use crate::engine::context::RunContext;
use crate::engine::program::Goal;
use crate::engine::properties::{Secrecy, differences, ignore_changes, replace_on_changes};
use crate::engine::providers::{Handler, Providers, invalid_inputs, settings};
use crate::engine::state::{DEEPEST_INPUT, DeclarationStatus, Links, Old, SharedState, storable};
use crate::engine::stop::Stop;
use crate::model::{
    Action, PropertyChange, PropertyMap, Reason, ReplaceOrder, Resource, Result, Seed, Urn, Value,
    Violation,
};
use crate::provider::DiffRequest;

pub(super) struct Comparison<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub policies: &'a PolicyCheck<'a>,
    pub goal: &'a Goal,
    pub handler: &'a Handler,
    pub links: &'a Links,
    pub seed: Seed,
    pub naming: Option<Naming>,
}

/// Inputs after the provider's check and the policies' remediations.
pub(super) struct Inputs {
    pub declared: PropertyMap,
    pub checked: PropertyMap,
    pub violations: Vec<Violation>,
}

pub(super) struct Verdict {
    pub action: Action,
    pub inputs: Inputs,
    pub changes: Vec<PropertyChange>,
    pub reason: Option<Reason>,
}

impl Comparison<'_> {
    pub async fn against(&self, old: &Old) -> Result<Verdict, Stop> {
        if old.record.pending_replacement {
            let cascade = self.state.read().declarations.superseding_step(old.id).cloned();
            let reason = cascade.as_ref().and_then(|step| step.reason.clone());
            let action = Action::Replace(ReplaceOrder::DeleteFirst);
            let verdict = self.new_object(action, reason.or(Some(Reason::AlreadyDeleted))).await?;
            let mut changes =
                differences(&old.record.inputs, &verdict.inputs.checked, Secrecy::Ignored);
            for change in &mut changes {
                let mut forcing =
                    cascade.iter().flat_map(|step| &step.changes).filter(|c| c.forces_replace);
                change.forces_replace = forcing.any(|forcing| forcing.path.contains(&change.path));
            }
            return Ok(Verdict { changes, ..verdict });
        }
        if old.record.external {
            let action = Action::Replace(ReplaceOrder::CreateFirst);
            return self.new_object(action, Some(Reason::WasExternal)).await;
        }
        let Some(reason) = self.forced_replacement(old).await? else {
            let is_unhealthy = !old.record.init_errors.is_empty();
            return self.compare(&old.record, is_unhealthy).await;
        };
        let Resource { urn, inputs, .. } = &self.goal.record;
        let olds = &old.record.inputs;
        let provider = self.handler.configured().map(|configured| &configured.provider);
        let deletes_first = provider.is_some_and(|it| it.deletes_first(urn, olds, inputs));
        let verdict = self.new_object(self.replacement(deletes_first), Some(reason)).await?;
        let changes = differences(olds, &verdict.inputs.checked, Secrecy::Ignored);
        Ok(Verdict { changes, ..verdict })
    }

    /// For an object that is being imported, and is taken as it is even if it is unhealthy.
    pub async fn against_found(&self, found: &Resource) -> Result<Verdict, Stop> {
        let is_unhealthy = false;
        self.compare(found, is_unhealthy).await
    }

    /// Checks and diffs the goal against an object that exists.
    async fn compare(&self, old: &Resource, is_unhealthy: bool) -> Result<Verdict, Stop> {
        let wanted = &self.goal.record;
        let mut declared = wanted.inputs.clone();
        let aligned = self.align_sets(old)?;
        let kept = aligned.as_ref().unwrap_or(&old.inputs);
        let unmatched = ignore_changes(&mut declared, kept, &wanted.ignore_changes);
        if !unmatched.is_empty() {
            let message = format!(
                "cannot ignore changes where elements were added or removed: {}",
                unmatched.join(", ")
            );
            self.run.reporter.inform(&wanted.urn, message);
        }
        let inputs = self.check(&old.inputs, declared).await?;
        let diff = self.handler.diff(&wanted.urn, old, &inputs.checked, &wanted.ignore_changes);
        let mut diff = self.run.query_about(&wanted.urn, diff).await?;
        replace_on_changes(&mut diff.changes, &wanted.replace_on_changes)?;

        let replaces_unhealthy =
            wanted.replace_on_changes.iter().any(|path| matches!(&**path, "#initerror" | "*"));
        let mut reason = if is_unhealthy { Some(Reason::InitErrors) } else { None };
        if diff.changes.iter().any(|change| change.forces_replace)
            || is_unhealthy && replaces_unhealthy
        {
            let verdict =
                self.new_object(self.replacement(diff.delete_before_replace), reason).await?;
            return Ok(Verdict { changes: diff.changes, ..verdict });
        }
        if self.handler.configured().is_some_and(|configured| configured.unknown) {
            let message =
                "its provider's settings are not known yet, so it may be updated or replaced";
            self.run.reporter.warn(Some(&wanted.urn), message);
            reason = Some(Reason::ProviderUnknown);
        }
        let action = if diff.changed == Some(true) || reason.is_some() {
            Action::Update
        } else {
            Action::Same
        };
        Ok(Verdict { action, inputs, changes: diff.changes, reason })
    }

    /// The old inputs as `ignoreChanges` has to see them, if the provider knows of sets in them.
    fn align_sets(&self, old: &Resource) -> Result<Option<PropertyMap>> {
        let Resource { urn, inputs, ignore_changes, .. } = &self.goal.record;
        match self.handler.configured() {
            Some(configured) if !ignore_changes.is_empty() => {
                configured.provider.align_sets(urn, &old.inputs, inputs, ignore_changes)
            }
            _ => Ok(None),
        }
    }

    /// A step that makes a new object. Generated names are new, and no change is ignored.
    pub async fn new_object(
        &self,
        action: Action,
        reason: Option<Reason>,
    ) -> Result<Verdict, Stop> {
        let inputs = self.check(&PropertyMap::new(), self.goal.record.inputs.clone()).await?;
        Ok(Verdict { action, inputs, changes: Vec::new(), reason })
    }

    async fn check(&self, olds: &PropertyMap, declared: PropertyMap) -> Result<Inputs, Stop> {
        let request = self.naming.as_ref().map(|naming| &naming.request);
        let check = self.handler.check(&self.goal.record.urn, olds, &declared, &self.seed, request);
        let checked = self.run.query_about(&self.goal.record.urn, check).await?;
        self.run.reporter.learn_secrets(&checked.inputs);
        if !checked.failures.is_empty() {
            return Err(invalid_inputs(&checked.failures).into());
        }
        let (checked, violations) =
            self.policies.review(self.goal, self.handler, checked.inputs).await?;
        storable::check_all(&checked, DEEPEST_INPUT)?;
        Ok(Inputs { declared, checked, violations })
    }

    fn replacement(&self, provider_deletes_first: bool) -> Action {
        let collides = self.naming.as_ref().is_some_and(|naming| naming.collides);
        if collides || self.goal.delete_before_replace.unwrap_or(provider_deletes_first) {
            Action::Replace(ReplaceOrder::DeleteFirst)
        } else {
            Action::Replace(ReplaceOrder::CreateFirst)
        }
    }

    /// A reason to replace that the resource's provider has no say in.
    async fn forced_replacement(&self, old: &Old) -> Result<Option<Reason>, Stop> {
        let wanted = &self.goal.record;
        Ok(if triggers(&old.record.replacement_trigger, &wanted.replacement_trigger) {
            Some(Reason::Trigger)
        } else if old.record.taint {
            Some(Reason::Tainted)
        } else if self.run.selection.replaces(&wanted.urn) {
            Some(Reason::Requested)
        } else if let Some(target) = self.replaced_target(old) {
            Some(Reason::ReplacedWith(target))
        } else if self.provider_replaces(old).await? {
            Some(Reason::ProviderChanged)
        } else {
            None
        })
    }

    /// A `replaceWith` or `deletedWith` target that this run replaced, or that an earlier run
    /// replaced before it stopped short of this resource.
    fn replaced_target(&self, old: &Old) -> Option<Urn> {
        let wanted = &self.goal.record;
        let tables = self.state.read();
        let was_replaced_earlier = |target: &Urn| {
            let copies = || tables.ledger.instances(target).map(|(_, record)| record);
            let followed = old.record.replace_with.contains(target)
                || old.record.deleted_with.as_ref() == Some(target);
            let is_newer = |record: &Arc<Resource>| {
                old.record.created.is_some_and(|ours| record.created > Some(ours))
            };
            followed
                && copies().any(|copy| copy.delete)
                && copies().any(|copy| !copy.delete && is_newer(copy))
        };
        let mut targets = wanted.replace_with.iter().chain(&wanted.deleted_with);
        let is_replaced =
            |urn| tables.declarations.status(urn) == Some(DeclarationStatus::Replaced);
        targets.find(|urn| is_replaced(urn) || was_replaced_earlier(urn)).cloned()
    }

    async fn provider_replaces(&self, old: &Old) -> Result<bool, Stop> {
        let wanted = &self.goal.record;
        let after =
            wanted.provider.as_ref().and_then(|provider| self.links.get(&provider.urn)).copied();
        let (before, records) = {
            let ledger = &self.state.read().ledger;
            let before = ledger.record(old.id).and_then(|old| ledger.provider_of(old));
            (before, [before, after].map(|id| ledger.record(id?).cloned()))
        };
        if before == after || old.record.custom != wanted.custom {
            return Ok(old.record.custom != wanted.custom);
        }
        let [Some(was), Some(is)] = records else { return Ok(wanted.custom) };
        let slot = self.providers.slot(after)?;
        let diff = async {
            let request = DiffRequest {
                urn: &is.urn,
                id: &was.id,
                old_inputs: &settings::without_internal(&was.inputs),
                old_outputs: &was.outputs,
                news: &settings::without_internal(&is.inputs),
                ignore_changes: &[],
            };
            self.providers.process(&slot).await?.diff_config(request).await
        };
        Ok(self.run.scheduler.query(diff).await?.changes.iter().any(|change| change.forces_replace))
    }
}

/// Adding or removing a trigger does not fire it, and neither does a change of secrecy.
fn triggers(old: &Value, new: &Value) -> bool {
    let old = old.reveal_deeply();
    let new = new.reveal_deeply();
    new.contains_unknown() || !old.is_null() && !new.is_null() && !old.same_as(&new)
}

//! Decides a declared resource's step from its goal, its old record and its provider's opinion.

use std::sync::Arc;

use super::autonaming::Naming;
use super::goal::Goal;
use super::handler::{Handler, invalid_inputs};
use super::ledger::Links;
use super::properties::{differences, ignore_changes, mark_secret_outputs, replace_on_changes};
use super::providers::settings;
use super::roster::{Old, Standing};
use super::run::Run;
use super::storable::{self, DEEPEST_INPUT};
use crate::model::{
    Action, Error, PropertyChange, PropertyMap, Reason, ReplaceOrder, Resource, Result, Seed, Step,
    Urn, Value, Violation,
};
use crate::provider::DiffRequest;
use crate::secrets::random_bytes;

pub struct Planned {
    pub step: Step,
    pub handler: Handler,
    /// The object that an import or a read found.
    pub found: Option<Arc<Resource>>,
    /// Fails the run once the step has been applied.
    pub refusal: Option<Error>,
}

struct Planner<'a> {
    run: &'a Run,
    goal: &'a Goal,
    handler: &'a Handler,
    links: &'a Links,
    seed: Seed,
    naming: Option<Naming>,
}

/// Inputs after the provider's check and the policies' remediations.
struct Inputs {
    declared: PropertyMap,
    checked: PropertyMap,
    violations: Vec<Violation>,
}

struct Verdict {
    action: Action,
    inputs: Inputs,
    changes: Vec<PropertyChange>,
    reason: Option<Reason>,
}

impl Run {
    pub async fn plan(&self, goal: &Goal, old: Option<&Old>, links: &Links) -> Result<Planned> {
        let (wanted, urn) = (&goal.record, &goal.record.urn);
        self.check_decrypted(wanted)?;
        let handler = self.handler(wanted, links).await?;
        let seed = self.seed(urn)?;
        let naming = handler.session().and_then(|_| self.autonamer.naming(urn, &seed));
        let planner = Planner { run: self, goal, handler: &handler, links, seed, naming };
        if wanted.additional_secret_outputs.iter().any(|name| name == "id") {
            self.reporter.warn(Some(urn), "an ID cannot be made secret");
        }

        let (found, mut refusal) = (self.find_import(wanted, old, &handler).await?, None);
        let mut verdict = match (&found, old) {
            (Some(found), _) => planner.compare(found, false).await?,
            (None, Some(old)) => planner.against(old).await?,
            (None, None) => planner.afresh(Action::Create, None).await?,
        };
        let replaces = matches!(verdict.action, Action::Replace(_));
        let is_gone = old.is_some_and(|old| old.record.pending_replacement);
        if replaces && wanted.import_id.is_some() && wanted.custom && !is_gone {
            let error =
                Error::other("a resource that still has the import option cannot be replaced")
                    .with_hint("remove the option, or make the inputs match the imported object");
            match (self.info.preview, &found) {
                (true, _) => self.reporter.warn(Some(urn), error.message()),
                (false, None) => return Err(error),
                (false, Some(_)) => refusal = Some(error),
            }
        }
        if let Some(found) = &found {
            if verdict.action != Action::Update {
                verdict.changes.clear();
                verdict.inputs.checked = found.inputs.clone();
            }
            (verdict.action, verdict.reason) = match old.filter(|_| !is_gone) {
                Some(_) => (Action::Replace(ReplaceOrder::CreateFirst), Some(Reason::OtherObject)),
                None => (Action::Import, None),
            };
        }
        if matches!(verdict.action, Action::Replace(_)) && !is_gone && wanted.protect {
            self.check_replaceable(urn, old.map(|old| old.record.as_ref()))?;
        }

        let Verdict { action, inputs, changes, reason } = verdict;
        self.report_violations(urn, inputs.violations)?;
        let before = if action == Action::Import {
            found.clone()
        } else {
            old.map(|old| old.record.clone())
        };
        let step = Step {
            new: Some(aim(wanted, inputs.checked.clone(), action, before.as_ref())),
            old: before,
            declared_inputs: Some(inputs.declared).filter(|declared| *declared != inputs.checked),
            changes,
            reason,
            seed: Some(seed).filter(|_| action.is_change()),
            provider_settings: handler.provider_settings(),
            ..Step::new(urn.clone(), action)
        };
        Ok(Planned { step, handler, found, refusal })
    }

    /// The preview's, so that the name shown is the name created.
    pub fn seed(&self, urn: &Urn) -> Result<Seed> {
        if let Some(seed) = self.gate.reviewed(&urn.clone().into()).and_then(|step| step.seed) {
            return Ok(seed);
        }
        random_bytes().map(Seed)
    }

    pub fn check_replaceable(&self, urn: &Urn, old: Option<&Resource>) -> Result<()> {
        if self.options.ignore_protect || !old.is_some_and(|old| old.protect) {
            return Ok(());
        }
        let error = Error::other("it must be replaced, but it is protected");
        self.raise_objection(
            urn,
            error.with_hint("remove `protect` from it in the program to allow that"),
        )
    }
}

/// The record that a step aims at. One that keeps its object keeps what is known about it.
fn aim(
    wanted: &Resource,
    inputs: PropertyMap,
    action: Action,
    old: Option<&Arc<Resource>>,
) -> Arc<Resource> {
    let mut new = Resource { inputs, ..wanted.clone() };
    let Some(old) = old.filter(|_| !matches!(action, Action::Replace(_))) else {
        return Arc::new(new);
    };
    new.id.clone_from(&old.id);
    (new.created, new.modified) = (old.created, old.modified);
    new.refresh_before_update = old.refresh_before_update;
    new.other.clone_from(&old.other);
    if new.source_position == old.source_position && new.stack_trace.is_empty() {
        new.stack_trace.clone_from(&old.stack_trace);
    }
    if action == Action::Same {
        new.outputs.clone_from(&old.outputs);
        mark_secret_outputs(&mut new);
    }
    if new == **old { old.clone() } else { Arc::new(new) }
}

impl Planner<'_> {
    async fn against(&self, old: &Old) -> Result<Verdict> {
        if old.record.pending_replacement {
            let cascade = self.run.books().roster.superseded.get(&old.id).cloned();
            let reason = cascade.as_ref().and_then(|step| step.reason.clone());
            let action = Action::Replace(ReplaceOrder::DeleteFirst);
            let verdict = self.afresh(action, reason.or(Some(Reason::AlreadyDeleted))).await?;
            let mut changes = differences(&old.record.inputs, &verdict.inputs.checked, false);
            for change in &mut changes {
                let mut forcing =
                    cascade.iter().flat_map(|step| &step.changes).filter(|c| c.forces_replace);
                change.forces_replace = forcing.any(|forcing| forcing.path.contains(&change.path));
            }
            return Ok(Verdict { changes, ..verdict });
        }
        if old.record.external {
            return self
                .afresh(Action::Replace(ReplaceOrder::CreateFirst), Some(Reason::WasExternal))
                .await;
        }
        match self.forced_replacement(old).await? {
            Some(reason) => {
                let wanted = &self.goal.record;
                let deletes_first = self.handler.session().is_some_and(|session| {
                    session.provider.deletes_first(&wanted.urn, &old.record.inputs, &wanted.inputs)
                });
                let verdict = self.afresh(self.replacement(deletes_first), Some(reason)).await?;
                Ok(Verdict {
                    changes: differences(&old.record.inputs, &verdict.inputs.checked, false),
                    ..verdict
                })
            }
            None => self.compare(&old.record, !old.record.init_errors.is_empty()).await,
        }
    }

    /// Checks and diffs the goal against an object that exists.
    async fn compare(&self, old: &Resource, is_unhealthy: bool) -> Result<Verdict> {
        let wanted = &self.goal.record;
        let mut declared = wanted.inputs.clone();
        let aligned = self.align_sets(old)?;
        let kept = aligned.as_ref().unwrap_or(&old.inputs);
        let misfits = ignore_changes(&mut declared, kept, &wanted.ignore_changes);
        if !misfits.is_empty() {
            let message = format!(
                "cannot ignore changes where elements were added or removed: {}",
                misfits.join(", ")
            );
            self.run.reporter.inform(&wanted.urn, message);
        }
        let inputs = self.check(&old.inputs, declared).await?;
        let diff = self.handler.diff(&wanted.urn, old, &inputs.checked, &wanted.ignore_changes);
        let mut diff = self.run.scheduler.query(diff).await?;
        replace_on_changes(&mut diff.changes, &wanted.replace_on_changes)?;

        let replaces_unhealthy =
            wanted.replace_on_changes.iter().any(|path| matches!(&**path, "#initerror" | "*"));
        let mut reason = is_unhealthy.then_some(Reason::InitErrors);
        if diff.changes.iter().any(|change| change.forces_replace)
            || reason.is_some() && replaces_unhealthy
        {
            let verdict = self.afresh(self.replacement(diff.delete_before_replace), reason).await?;
            return Ok(Verdict { changes: diff.changes, ..verdict });
        }
        if self.handler.session().is_some_and(|session| session.unknown) {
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
        match self.handler.session() {
            Some(session) if !ignore_changes.is_empty() => {
                session.provider.align_sets(urn, &old.inputs, inputs, ignore_changes)
            }
            _ => Ok(None),
        }
    }

    /// A step that makes a new object. Generated names are new, and no change is ignored.
    async fn afresh(&self, action: Action, reason: Option<Reason>) -> Result<Verdict> {
        let inputs = self.check(&PropertyMap::new(), self.goal.record.inputs.clone()).await?;
        Ok(Verdict { action, inputs, changes: Vec::new(), reason })
    }

    async fn check(&self, olds: &PropertyMap, declared: PropertyMap) -> Result<Inputs> {
        let request = self.naming.as_ref().map(|naming| &naming.request);
        let check = self.handler.check(&self.goal.record.urn, olds, &declared, &self.seed, request);
        let checked = self.run.scheduler.query(check).await?;
        self.run.reporter.learn_secrets(&checked.inputs);
        if !checked.failures.is_empty() {
            return Err(invalid_inputs(&checked.failures));
        }
        let (checked, violations) =
            self.run.apply_policies(self.goal, self.handler, checked.inputs).await?;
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
    async fn forced_replacement(&self, old: &Old) -> Result<Option<Reason>> {
        let wanted = &self.goal.record;
        Ok(if triggers(&old.record.replacement_trigger, &wanted.replacement_trigger) {
            Some(Reason::Trigger)
        } else if old.record.taint {
            Some(Reason::Tainted)
        } else if self.run.selection.replaces(&wanted.urn) {
            Some(Reason::Requested)
        } else if let Some(leader) = self.replaced_leader(old) {
            Some(Reason::ReplacedWith(leader))
        } else {
            self.provider_replaces(old).await?.then_some(Reason::ProviderChanged)
        })
    }

    /// A `replaceWith` or `deletedWith` target that this run replaced, or that an earlier run
    /// replaced before it stopped short of this resource.
    fn replaced_leader(&self, old: &Old) -> Option<Urn> {
        let (wanted, books) = (&self.goal.record, self.run.books());
        let got_ahead = |leader: &Urn| {
            let copies = || books.ledger.instances(leader).map(|(_, record)| record);
            let followed = old
                .record
                .replace_with
                .iter()
                .chain(&old.record.deleted_with)
                .any(|urn| urn == leader);
            let is_newer = |record: &Arc<Resource>| {
                old.record.created.is_some_and(|ours| record.created > Some(ours))
            };
            followed
                && copies().any(|copy| copy.delete)
                && copies().any(|copy| !copy.delete && is_newer(copy))
        };
        let mut leaders = wanted.replace_with.iter().chain(&wanted.deleted_with);
        leaders
            .find(|urn| books.roster.standing(urn) == Some(Standing::Replaced) || got_ahead(urn))
            .cloned()
    }

    async fn provider_replaces(&self, old: &Old) -> Result<bool> {
        let wanted = &self.goal.record;
        let after =
            wanted.provider.as_ref().and_then(|provider| self.links.get(&provider.urn)).copied();
        let (before, records) = {
            let ledger = &self.run.books().ledger;
            let before = ledger.record(old.id).and_then(|old| ledger.provider_of(old));
            (before, [before, after].map(|id| ledger.record(id?).cloned()))
        };
        if before == after || old.record.custom != wanted.custom {
            return Ok(old.record.custom != wanted.custom);
        }
        let [Some(was), Some(is)] = records else { return Ok(wanted.custom) };
        let slot = self.run.provider_slot(after)?;
        let diff = async {
            let request = DiffRequest {
                urn: &is.urn,
                id: &was.id,
                old_inputs: &settings::without_internal(&was.inputs),
                old_outputs: &was.outputs,
                news: &settings::without_internal(&is.inputs),
                ignore_changes: &[],
            };
            self.run.providers.process(&slot).await?.diff_config(request).await
        };
        Ok(self.run.scheduler.query(diff).await?.changes.iter().any(|change| change.forces_replace))
    }
}

/// Adding or removing a trigger does not fire it, and neither does a change of secrecy.
fn triggers(old: &Value, new: &Value) -> bool {
    let (old, new) = (old.reveal_deeply(), new.reveal_deeply());
    new.contains_unknown() || !old.is_null() && !new.is_null() && !old.same_as(&new)
}

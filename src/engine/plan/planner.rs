//! Decides a declared resource's step from its goal, its old record and its provider's opinion.

use std::sync::Arc;

use super::autonaming::Autonamer;
use super::comparison::{Comparison, Verdict};
use super::policies::PolicyCheck;
use crate::engine::context::RunContext;
use crate::engine::gate::Gate;
use crate::engine::program::Goal;
use crate::engine::properties::mark_secret_outputs;
use crate::engine::providers::{Handler, Providers};
use crate::engine::state::{Links, Old, SharedState};
use crate::engine::stop::Stop;
use crate::model::{
    Action, Amendment, Error, Operation, PropertyMap, Reason, ReplaceOrder, Resource, Result, Seed,
    Step, Urn,
};
use crate::secrets::random_bytes;

pub struct Planned {
    pub step: Step,
    pub handler: Handler,
    /// The object that an import or a read found.
    pub found: Option<Arc<Resource>>,
    /// Fails the run once the step has been applied.
    pub refusal: Option<Error>,
}

pub struct Planner<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub gate: &'a Gate,
    pub autonamer: &'a Autonamer,
    pub policies: PolicyCheck<'a>,
}

impl Planner<'_> {
    pub async fn plan(
        &self,
        goal: &Goal,
        old: Option<&Old>,
        links: &Links,
    ) -> Result<Planned, Stop> {
        let mut planned = if goal.record.external {
            self.plan_read(goal, old, links).await?
        } else if let Some(adopting) = self.adopting(goal).filter(|_| old.is_none()) {
            self.plan_managed(&adopting, old, links).await?
        } else {
            self.plan_managed(goal, old, links).await?
        };
        if self.amends(&planned.step, links) {
            planned.step.action = Action::Amend;
        }
        Ok(planned)
    }

    /// The goal as if the program had the `import` option, where the run is to adopt an object for it.
    fn adopting(&self, goal: &Goal) -> Option<Goal> {
        let (_, id) = self.run.options.adopt.iter().find(|(urn, _)| *urn == goal.record.urn)?;
        let mut goal = goal.clone();
        goal.record.import_id = Some(id.clone());
        Some(goal)
    }

    /// Whether a step that leaves its object alone changes what the state says of it.
    fn amends(&self, step: &Step, links: &Links) -> bool {
        let (Some(old), Some(new)) = (&step.old, &step.new) else { return false };
        if step.urn().is_implicit() || self.run.operation == Operation::Destroy || old == new {
            return false;
        }
        match step.action {
            Action::Same => {
                // What it refers to may have kept an old name, because that rename was left out.
                let new = self.state.read().ledger.with_current_names(new.clone(), links);
                !Amendment::between(old, &new).is_empty()
            }
            Action::Read => {
                let is_kept = |name| new.additional_secret_outputs.contains(name);
                old.external && !old.additional_secret_outputs.iter().all(is_kept)
            }
            _ => false,
        }
    }

    pub(super) async fn handler(&self, record: &Resource, links: &Links) -> Result<Handler, Stop> {
        Ok(self.run.scheduler.unless_halted(Handler::of(record, links, self.providers)).await??)
    }

    async fn plan_managed(
        &self,
        goal: &Goal,
        old: Option<&Old>,
        links: &Links,
    ) -> Result<Planned, Stop> {
        let wanted = &goal.record;
        let urn = &wanted.urn;
        // A destroy deploys nothing but its providers' settings.
        if self.run.operation != Operation::Destroy || wanted.is_provider() {
            self.providers.undecrypted.check_inputs(wanted, self.state)?;
        }
        let handler = self.handler(wanted, links).await?;
        let seed = seed_for(self.gate, urn)?;
        let naming = match handler {
            Handler::Managed(_) => self.autonamer.naming(urn, &seed),
            _ => None,
        };
        let comparison = Comparison {
            run: self.run,
            state: self.state,
            providers: self.providers,
            policies: &self.policies,
            goal,
            handler: &handler,
            links,
            seed,
            naming,
        };
        if wanted.additional_secret_outputs.iter().any(|name| name == "id") {
            self.run.reporter.warn(Some(urn), "an ID cannot be made secret");
        }

        let found = self.find_import(wanted, old, &handler).await?;
        let mut verdict = match (&found, old) {
            (Some(found), _) => comparison.against_found(found).await?,
            (None, Some(old)) => comparison.against(old).await?,
            (None, None) => comparison.new_object(Action::Create, None).await?,
        };
        let replaces = matches!(verdict.action, Action::Replace(_));
        let is_gone = old.is_some_and(|old| old.record.pending_replacement);
        let mut refusal = None;
        if replaces && wanted.import_id.is_some() && wanted.custom && !is_gone {
            let error =
                Error::other("a resource that still has the import option cannot be replaced")
                    .with_hint("remove the option, or make the inputs match the imported object");
            if self.run.info.preview {
                self.run.reporter.warn(Some(urn), error.message());
            } else if found.is_some() {
                refusal = Some(error);
            } else {
                return Err(error.into());
            }
        }
        if let Some(found) = &found {
            if verdict.action != Action::Update {
                verdict.changes.clear();
                verdict.inputs.checked = found.inputs.clone();
            }
            if old.is_some() && !is_gone {
                verdict.action = Action::Replace(ReplaceOrder::CreateFirst);
                verdict.reason = Some(Reason::OtherObject);
            } else {
                verdict.action = Action::Import;
                verdict.reason = None;
            }
        }
        if matches!(verdict.action, Action::Replace(_)) && !is_gone && wanted.protect {
            self.check_replaceable(urn, old.map(|old| old.record.as_ref()))?;
        }

        let Verdict { action, inputs, changes, reason } = verdict;
        self.policies.report_violations(urn, inputs.violations)?;
        let before = if action == Action::Import {
            found.clone()
        } else {
            old.map(|old| old.record.clone())
        };
        let step = Step {
            new: Some(intended_record(wanted, inputs.checked.clone(), action, before.as_ref())),
            old: before,
            declared_inputs: Some(inputs.declared).filter(|declared| *declared != inputs.checked),
            changes,
            reason,
            seed: action.is_change().then_some(seed),
            provider_settings: handler.provider_settings(),
            ..Step::new(urn.clone(), action)
        };
        Ok(Planned { step, handler, found, refusal })
    }

    pub(super) fn check_replaceable(&self, urn: &Urn, old: Option<&Resource>) -> Result<()> {
        if self.run.options.ignore_protect || !old.is_some_and(|old| old.protect) {
            return Ok(());
        }
        let error = Error::other("it must be replaced, but it is protected");
        let hint = "remove `protect` from it in the program to allow that";
        self.run.fail_or_report(urn, error.with_hint(hint))
    }
}

/// The record that a step is to leave. One that keeps its object keeps what is known about it.
fn intended_record(
    wanted: &Resource,
    inputs: PropertyMap,
    action: Action,
    old: Option<&Arc<Resource>>,
) -> Arc<Resource> {
    let mut new = Resource { inputs, ..wanted.clone() };
    if let Some(old) = old {
        new.property_dependencies.share_if_equal(&old.property_dependencies);
    }
    let old = match old {
        Some(old) if !matches!(action, Action::Replace(_)) => old,
        _ => return Arc::new(new),
    };
    new.id.clone_from(&old.id);
    new.created = old.created;
    new.modified = old.modified;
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

/// The preview's, so that the name shown is the name created.
pub fn seed_for(gate: &Gate, urn: &Urn) -> Result<Seed> {
    if let Some(seed) = gate.reviewed(&urn.clone().into()).and_then(|step| step.seed) {
        return Ok(seed);
    }
    random_bytes().map(Seed)
}

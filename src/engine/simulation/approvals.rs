//! What an approval and a policy must come to. None of it uses the gate's own reasoning.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::cloud::Call;
use super::invariants::{deleted_while_used, unapproved};
use super::world::{RunOutcome, RunSpec};
use crate::engine::Decision;
use crate::model::{
    Action, Approval, Enforcement, Operation, PropertyMap, Resource, Result, Snapshot, Step,
    StepKey, Value, Violation,
};
use crate::policy::{Policies, Subject};

/// What a record says that no provider is told.
fn options(record: &Resource) -> String {
    let set = |list: &[String]| list.iter().cloned().collect::<BTreeSet<_>>();
    format!(
        "{:?}",
        (
            (record.urn.name(), &record.type_token),
            (record.protect, record.retain_on_delete),
            [&record.additional_secret_outputs, &record.ignore_changes].map(|list| set(list)),
            [&record.replace_on_changes, &record.hide_diff].map(|list| set(list)),
            (&record.custom_timeouts, &record.resource_hooks, &record.replacement_trigger),
        )
    )
}

fn things(state: &Snapshot) -> impl Iterator<Item = &Arc<Resource>> {
    let is_thing = |record: &&Arc<Resource>| record.type_token.ends_with("Thing");
    let is_own = |record: &&Arc<Resource>| !record.delete && !record.external;
    state.resources.iter().filter(is_thing).filter(is_own).filter(|record| record.view_of.is_none())
}

/// The records whose options are neither what they were nor what an approved change showed.
pub fn unapproved_options(
    before: &Snapshot,
    after: &Snapshot,
    approved: &[Arc<Step>],
) -> Vec<String> {
    let is_as_before =
        |now: &Resource| things(before).any(|was| was.id == now.id && options(was) == options(now));
    let was_shown = |now: &Resource| {
        let changes = approved.iter().filter(|step| step.action.is_change());
        changes.filter_map(|step| step.new.as_ref()).any(|new| options(new) == options(now))
    };
    let unexpected = things(after).filter(|now| !is_as_before(now) && !was_shown(now));
    unexpected.map(|record| options(record)).collect()
}

/// The stack outputs that are neither what they were nor what an approved change showed.
pub fn unapproved_outputs(
    before: &Snapshot,
    after: &Snapshot,
    approved: &[Arc<Step>],
) -> Vec<String> {
    let outputs = |state: &Snapshot| state.stack_outputs().cloned().unwrap_or_default();
    let before = outputs(before);
    let after = outputs(after);
    let changes = approved.iter().filter(|it| it.urn().is_root_stack() && it.action.is_change());
    let shown: Vec<_> = changes.filter_map(|step| Some(&step.new.as_ref()?.outputs)).collect();
    let was_shown = |key: &String| {
        shown.iter().any(|shown| {
            shown.get(key) == after.get(key) || shown.get(key).is_some_and(Value::contains_unknown)
        })
    };
    let keys = before.keys().chain(after.keys());
    keys.filter(|key| before.get(key) != after.get(key) && !was_shown(key)).cloned().collect()
}

/// The deletes that no approved delete or replace showed.
fn unshown_deletes<'c>(calls: &'c [Call], approved: &[Arc<Step>]) -> Vec<&'c Call> {
    let shows = |step: &Step, call: &Call| {
        step.old.as_ref().is_some_and(|old| old.id == call.id) || step.condemns.contains(&call.urn)
    };
    let destructive = || approved.iter().filter(|step| step.action.is_destructive());
    let deletes = calls.iter().filter(|call| call.verb == "delete");
    deletes.filter(|call| !destructive().any(|step| shows(step, call))).collect()
}

fn is_left_out(approval: &Approval, step: &Step) -> bool {
    approval.left_out(&step.key).is_some() || step.not_applied.is_some()
}

/// The steps that were approved, before the run or when they were held.
pub fn allowed_steps(approval: Option<&Approval>, outcome: &RunOutcome) -> Vec<Arc<Step>> {
    let approved = approval.into_iter().flat_map(|approval| {
        approval.plan().steps().filter(|step| !is_left_out(approval, step)).cloned()
    });
    approved.chain(outcome.answered(Decision::Run)).collect()
}

/// Nothing ran that was skipped or, where the review binds, that was not approved.
pub fn check_calls(
    calls: &[Call],
    spec: &RunSpec,
    approval: Option<&Approval>,
    outcome: &RunOutcome,
) {
    let allowed = allowed_steps(approval, outcome);
    let skipped = approval.iter().flat_map(|approval| {
        approval.plan().steps().filter(|step| is_left_out(approval, step)).cloned()
    });
    let refused = skipped.chain(outcome.answered(Decision::Skip));
    let still_has_its_object = |step: &Step| {
        let id = |step: &Step| step.old.as_ref().map(|old| old.id.clone());
        outcome.report.plan.get(&step.key).is_some_and(|now| id(now) == id(step))
    };
    for step in refused.filter(|step| !matches!(step.action, Action::Refresh(_))) {
        let touches = |call: &&Call| match call.verb {
            "create" => step.key == StepKey::from(call.urn.clone()),
            // A skip is about the object, but a target or an exclusion is about a name.
            _ if step.not_applied.is_some() && !still_has_its_object(&step) => false,
            _ => step.old.as_ref().is_some_and(|old| old.id == call.id && !old.external),
        };
        // A cascade that was approved may delete a dependent whose return is then declined.
        let was_condemned =
            |step: &Step| step.old.as_ref().is_some_and(|old| old.pending_replacement);
        let unexpected = calls
            .iter()
            .filter(touches)
            .find(|call| call.verb != "delete" || !was_condemned(&step));
        assert!(unexpected.is_none(), "{unexpected:?} ran although its step was left out");
    }
    if spec.is_binding() {
        let unexpected = unapproved(calls, &allowed);
        assert!(unexpected.is_empty(), "{unexpected:?} ran without approval");
    } else if approval.is_some() {
        let unexpected = unshown_deletes(calls, &allowed);
        assert!(unexpected.is_empty(), "{unexpected:?} ran although the preview did not show it");
    }
    if spec.has_policy {
        let unexpected = ForbidSizeThree::broken_by(calls);
        assert!(unexpected.is_none(), "{unexpected:?} ran against a mandatory policy");
    }
    let unexpected = deleted_while_used(calls, &outcome.report.plan);
    assert!(
        unexpected.is_none(),
        "{unexpected:?} ran although a resource that stays uses the object"
    );
    if spec.early_end.is_some() && spec.operation == Some(Operation::Update) {
        let deleted = outcome.report.plan.steps().find(|step| {
            step.action == Action::Delete
                && step.is_change()
                && step.cascade_root().is_none()
                && step.record().is_some_and(|r| r.view_of.is_none())
        });
        assert!(deleted.is_none(), "a program that ended early led to {deleted:?}");
    }
}

/// A mandatory policy against the size 3.
pub struct ForbidSizeThree;

impl ForbidSizeThree {
    fn forbids(inputs: &PropertyMap) -> bool {
        inputs.get("size").and_then(Value::as_str) == Some("3")
    }

    fn broken_by(calls: &[Call]) -> Option<&Call> {
        calls.iter().find(|call| call.verb != "delete" && Self::forbids(&call.inputs))
    }
}

#[async_trait]
impl Policies for ForbidSizeThree {
    async fn review(&self, subject: &Subject) -> Result<(Option<PropertyMap>, Vec<Violation>)> {
        if !Self::forbids(&subject.resource.inputs) {
            return Ok((None, Vec::new()));
        }
        let violation = Violation {
            urn: Some(subject.resource.urn.clone()),
            pack: "sizes".into(),
            pack_version: "1.0.0".into(),
            policy: "no-threes".into(),
            enforcement: Enforcement::Mandatory,
            message: "it has the size 3".into(),
        };
        Ok((None, vec![violation]))
    }

    async fn review_stack(&self, _: &[Subject]) -> Result<Vec<Violation>> {
        Ok(Vec::new())
    }
}

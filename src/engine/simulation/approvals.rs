//! What an approval and a policy must come to. None of it uses the gate's own reasoning.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::cloud::Call;
use crate::model::{Enforcement, PropertyMap, Resource, Result, Snapshot, Step, Value, Violation};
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
    let strays = things(after).filter(|now| !is_as_before(now) && !was_shown(now));
    strays.map(|record| options(record)).collect()
}

/// The stack outputs that are neither what they were nor what an approved change showed.
pub fn unapproved_outputs(
    before: &Snapshot,
    after: &Snapshot,
    approved: &[Arc<Step>],
) -> Vec<String> {
    let outputs = |state: &Snapshot| state.stack_outputs().cloned().unwrap_or_default();
    let (before, after) = (outputs(before), outputs(after));
    let changes = approved.iter().filter(|it| it.urn().is_root_stack() && it.action.is_change());
    let shown: Vec<_> = changes.filter_map(|step| Some(&step.new.as_ref()?.outputs)).collect();
    let was_shown = |key: &String| {
        shown.iter().any(|shown| {
            shown.get(key) == after.get(key) || shown.get(key).is_some_and(Value::contains_unknown)
        })
    };
    let keys = before.keys().chain(after.keys());
    keys.filter(|key| before.get(*key) != after.get(*key) && !was_shown(key)).cloned().collect()
}

/// The deletes that no approved delete or replace showed.
pub fn unshown_deletes<'c>(calls: &'c [Call], approved: &[Arc<Step>]) -> Vec<&'c Call> {
    let shows = |step: &Step, call: &Call| {
        step.old.as_ref().is_some_and(|old| old.id == call.id) || step.condemns.contains(&call.urn)
    };
    let destructive = || approved.iter().filter(|step| step.action.is_destructive());
    let deletes = calls.iter().filter(|call| call.verb == "delete");
    deletes.filter(|call| !destructive().any(|step| shows(step, call))).collect()
}

/// A mandatory policy against the size 3.
pub struct NoThrees;

impl NoThrees {
    fn forbids(inputs: &PropertyMap) -> bool {
        inputs.get("size").and_then(Value::as_str) == Some("3")
    }

    pub fn broken_by(calls: &[Call]) -> Option<&Call> {
        calls.iter().find(|call| call.verb != "delete" && Self::forbids(&call.inputs))
    }
}

#[async_trait]
impl Policies for NoThrees {
    async fn review(&self, subject: &Subject) -> Result<(Option<PropertyMap>, Vec<Violation>)> {
        let violation = Self::forbids(&subject.resource.inputs).then(|| Violation {
            urn: Some(subject.resource.urn.clone()),
            pack: "sizes".into(),
            pack_version: "1.0.0".into(),
            policy: "no-threes".into(),
            enforcement: Enforcement::Mandatory,
            message: "it has the size 3".into(),
        });
        Ok((None, violation.into_iter().collect()))
    }

    async fn review_stack(&self, _: &[Subject]) -> Result<Vec<Violation>> {
        Ok(Vec::new())
    }
}

//! How a step differs from the one that was reviewed, in words.

use std::collections::HashSet;

use super::values::{Additions, first_mismatch, mismatch};
use crate::engine::properties::ignore_changes;
use crate::model::ReplaceOrder::{CreateFirst, DeleteFirst};
use crate::model::{
    Action, Amendment, Drift, PropertyPath, Resource, Step, Value, changed_keys, drops_a_dependency,
};

/// `None` if `now` is the step reviewed, or a milder one with the same values.
pub fn of_step(reviewed: &Step, now: &Step) -> Option<String> {
    let milder = matches!(
        (reviewed.action, now.action),
        (Action::Update | Action::Replace(_), Action::Same | Action::Amend)
            | (Action::Replace(_), Action::Update)
    );
    // What tells these two apart is compared below, option by option.
    let calls_no_provider = |step: &Step| matches!(step.action, Action::Same | Action::Amend);
    let alike = calls_no_provider(reviewed) && calls_no_provider(now);
    if reviewed.action != now.action && !milder && !alike {
        return Some(other_action(reviewed, now));
    }
    if let Some(wider) = other_objects(reviewed, now) {
        return Some(wider);
    }
    if let Some(path) =
        first_mismatch(&reviewed.provider_settings, &now.provider_settings, Additions::Differ)
    {
        return Some(format!("the provider's setting {path} is not the one reviewed"));
    }
    let (then, current) = reviewed.record().zip(now.record())?;
    let is_declared = now.new.is_some() && !matches!(now.action, Action::Refresh(_));
    let mut option = changed_guard(then, current);
    if is_declared {
        option = option.or_else(|| changed_option(then, current));
    }
    if let Some(option) = option {
        return Some(other_option(option));
    }
    if now.action == Action::Import && !now.changes.is_empty() && reviewed.changes.is_empty() {
        return Some("the imported object now needs an update".into());
    }
    if let Some(key) = no_longer_referenced(then, current).filter(|_| is_declared) {
        return Some(format!("{key} no longer comes from the stack that it came from at review"));
    }
    changed_input(reviewed, now, milder).map(|path| format!("{path} is not the value reviewed"))
}

/// `None` if the review showed all that the delete or replace `now` destroys.
pub fn of_destruction(reviewed: &Step, now: &Step) -> Option<String> {
    let was_shown = match reviewed.action {
        // A resource inside an `apply` looks deleted while that cannot run.
        Action::Delete => true,
        Action::Replace(DeleteFirst) => matches!(now.action, Action::Replace(_)),
        other => other == now.action,
    };
    if !was_shown {
        return Some(other_action(reviewed, now));
    }
    let retains = |step: &Step| step.old.as_ref().is_some_and(|old| old.retain_on_delete);
    if retains(reviewed) && !retains(now) {
        return Some(other_option("retainOnDelete"));
    }
    other_objects(reviewed, now)
}

/// A read takes what it finds, but must keep secret what it was shown to.
pub fn of_read(reviewed: &Step, now: &Step) -> Option<String> {
    let (then, current) = reviewed.new.as_ref().zip(now.new.as_ref())?;
    let kept = |name| current.additional_secret_outputs.contains(name);
    let keeps_all = then.additional_secret_outputs.iter().all(kept);
    if keeps_all { None } else { Some(other_option("additionalSecretOutputs")) }
}

/// A stack output may stay as it was, or become what was reviewed.
pub fn of_outputs(reviewed: &Resource, old: &Resource, new: &Resource) -> Option<String> {
    let differs = |key: &&String| {
        let [then, now] = [reviewed, new].map(|it| it.outputs.get(key).unwrap_or(&Value::Null));
        mismatch(then, now, Additions::Differ).is_some()
    };
    let key = changed_keys(&old.outputs, &new.outputs).into_iter().find(differs)?;
    Some(format!("the stack output {key} is not the value reviewed"))
}

fn other_action(reviewed: &Step, now: &Step) -> String {
    format!("{} was approved, and now it is {}", describe_action(reviewed), describe_action(now))
}

fn other_option(option: &str) -> String {
    format!("the option {option} is not the one reviewed")
}

fn other_objects(reviewed: &Step, now: &Step) -> Option<String> {
    let object = |step: &Step| step.old.as_ref().map(|old| (old.id.clone(), old.external));
    if object(reviewed) != object(now) {
        return Some("it acts on another object than the one reviewed".into());
    }
    let condemned: HashSet<_> = reviewed.condemns.iter().collect();
    let extra = now.condemns.iter().find(|urn| !condemned.contains(urn))?;
    Some(format!("it now deletes {} as well", extra.name()))
}

/// The options that decide what this step, or a later one, does to the cloud.
pub fn changed_guard(a: &Resource, b: &Resource) -> Option<&'static str> {
    let options = [
        ("protect", a.protect == b.protect),
        ("retainOnDelete", a.retain_on_delete == b.retain_on_delete),
        ("deletedWith", a.deleted_with.is_some() == b.deleted_with.is_some()),
        ("hooks", a.resource_hooks == b.resource_hooks),
        ("import", a.import_id == b.import_id),
    ];
    options.into_iter().find(|(_, same)| !same).map(|(name, _)| name)
}

/// Any option of a record that the program declares.
fn changed_option(reviewed: &Resource, now: &Resource) -> Option<&'static str> {
    Amendment::of_options(reviewed, now).into_iter().find_map(|amendment| {
        let Amendment::Option { name, old, new } = amendment else { return None };
        let differs = match name {
            // To depend on a component is to depend on children that a preview may not see.
            "dependsOn" => drops_a_dependency(reviewed, now),
            "replacementTrigger" => mismatch(&old, &new, Additions::Differ).is_some(),
            _ => true,
        };
        differs.then_some(name)
    })
}

/// An input that was unknown at review may become what the other stack gives, and nothing else.
fn no_longer_referenced<'r>(reviewed: &'r Resource, now: &Resource) -> Option<&'r str> {
    let mut unknown = reviewed.inputs.iter().filter(|(_, value)| value.contains_unknown());
    let (key, _) = unknown.find(|(key, _)| {
        let mut sources = reviewed.property_dependencies.get(key).into_iter().flatten();
        let is_kept = |urn| now.property_dependencies.get(key).is_some_and(|it| it.contains(urn));
        sources.any(|urn| urn.is_stack_reference() && !is_kept(urn))
    })?;
    Some(key)
}

fn changed_input(reviewed: &Step, now: &Step, milder: bool) -> Option<PropertyPath> {
    let (then, current) = reviewed.new.as_ref().zip(now.new.as_ref())?;
    let declared_then = reviewed.declared_inputs.as_ref().unwrap_or(&then.inputs);
    let declared_now = now.declared_inputs.as_ref().unwrap_or(&current.inputs);
    if milder && reviewed.action != Action::Update {
        // A replacement is checked afresh: with new generated names, and nothing ignored.
        let mut declared_then = declared_then.clone();
        ignore_changes(&mut declared_then, &now.old.as_ref()?.inputs, &current.ignore_changes);
        return first_mismatch(&declared_then, declared_now, Additions::Differ);
    }
    // A provider adds some defaults only once the inputs that they follow from are known.
    first_mismatch(declared_then, declared_now, Additions::Differ)
        .or_else(|| first_mismatch(&then.inputs, &current.inputs, Additions::Pass))
}

fn describe_action(step: &Step) -> &'static str {
    match step.action {
        Action::Same | Action::Refresh(Drift::None) => "no change",
        Action::Amend => "a change to the state alone",
        Action::Create => "a create",
        Action::Update => "an update",
        Action::Replace(CreateFirst) => "a replace that creates first",
        Action::Replace(DeleteFirst) => "a replace that deletes first",
        Action::Delete => "a delete",
        Action::Import => "an import",
        Action::Read => "a read",
        Action::Release => "giving up ownership",
        Action::Discard => "a discard",
        Action::Refresh(Drift::Changed) => "adopting a change",
        Action::Refresh(Drift::Gone) => "forgetting a vanished object",
    }
}

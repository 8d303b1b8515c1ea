//! A step in a symbol, a sentence and a list of paths. All are cheap enough for every row of a list.

use indexmap::IndexSet;

use super::records::same;
use crate::model::{
    Action, Amendment, Drift, PropertyMap, PropertyPath, Reason, ReplaceOrder, Step,
};

pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::Same | Action::Refresh(Drift::None) => " ",
        Action::Amend => "≈",
        Action::Create => "+",
        Action::Update | Action::Refresh(Drift::Changed) => "~",
        Action::Replace(_) => "±",
        Action::Delete | Action::Refresh(Drift::Gone) => "-",
        Action::Import => "=",
        Action::Read | Action::Release => ">",
        Action::Discard => "<",
    }
}

/// What the step does to the real thing.
pub fn headline(step: &Step) -> &'static str {
    let old = step.old.as_deref();
    let retained = old.is_some_and(|old| old.retain_on_delete);
    match step.action {
        Action::Amend if step.urn().is_root_stack() => "Amend: the stack's outputs change",
        Action::Amend if step.is_rename() => "Amend: a rename, in the state only",
        Action::Amend => "Amend: in the state only; no provider is called",
        Action::Same => "No change",
        Action::Create => "Create",
        Action::Update => "Update in place",
        Action::Replace(_) if step.shared_with.is_some() => {
            "Replace: the old object stays, since another record has it"
        }
        Action::Delete if step.shared_with.is_some() => {
            "Delete: from the state only; another record has the same object"
        }
        Action::Replace(_) if retained => "Replace: create the new one; the old one is retained",
        Action::Replace(_)
            if old.is_some_and(|old| old.pending_replacement) && step.cascade_root().is_none() =>
        {
            "Replace: create the new one; the old one is already gone"
        }
        Action::Replace(ReplaceOrder::CreateFirst) => {
            "Replace: create the new one, then delete the old"
        }
        Action::Replace(ReplaceOrder::DeleteFirst) => {
            "Replace: delete the old one first, then create"
        }
        Action::Delete if retained => "Delete: from the state only; it is retained in the cloud",
        Action::Delete if step.key.leftover.is_some() => {
            "Delete: an old copy, left by an earlier run"
        }
        Action::Delete => "Delete",
        Action::Import => "Import: adopt an existing object",
        Action::Read => "Read: this stack does not own it",
        Action::Release => "Release: stop managing it, and only read it",
        Action::Discard => "Discard: stop reading it",
        Action::Refresh(Drift::None) => "No drift",
        Action::Refresh(Drift::Changed) => "Drifted: recorded → live",
        Action::Refresh(Drift::Gone) => "Gone from the cloud",
    }
}

/// What the step changes in the state alone, in a few words each.
pub fn amendments(step: &Step) -> Vec<String> {
    let is_the_reason = |amendment: &Amendment| {
        matches!(amendment, Amendment::Option { name: "replacementTrigger", .. })
            && step.reason == Some(Reason::Trigger)
    };
    let amendments = step.amendments();
    if step.urn().is_root_stack() && amendments.len() > 1 {
        return vec![several_outputs(&amendments)];
    }
    amendments.iter().filter(|it| !is_the_reason(it)).map(ToString::to_string).collect()
}

fn several_outputs(amendments: &[Amendment]) -> String {
    const MOST_NAMED: usize = 4;
    let mut names = Vec::new();
    for amendment in amendments.iter().take(MOST_NAMED) {
        if let Amendment::Output(name) = amendment {
            names.push(name.clone());
        }
    }
    if amendments.len() > MOST_NAMED {
        names.push(format!("{} more", amendments.len() - MOST_NAMED));
    }
    format!("outputs {}", names.join(", "))
}

/// The paths that the provider reported, those that force a replace first. If it reported none,
/// the top-level properties that differ. A path stops where it would lead into a secret.
pub fn changed_paths(step: &Step) -> Vec<PropertyPath> {
    let (Some(old), Some(new)) = (&step.old, &step.new) else { return Vec::new() };
    if !step.changes.is_empty() {
        let mut changes: Vec<_> = step.changes.iter().collect();
        changes.sort_by_key(|change| (!change.forces_replace, &change.path));
        let maps = [&old.inputs, &new.inputs, &old.outputs, &new.outputs];
        let paths: IndexSet<_> = changes.iter().map(|it| it.path.outside_secrets(&maps)).collect();
        return paths.into_iter().collect();
    }
    if !step.action.is_change() || step.action == Action::Amend {
        return Vec::new();
    }
    let differing = |[old, new]: [&PropertyMap; 2]| -> Vec<PropertyPath> {
        let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(key)));
        let keys = keys.filter(|key| !key.starts_with("__") && !same(old.get(key), new.get(key)));
        keys.map(PropertyPath::key).collect()
    };
    let paths = differing([&old.inputs, &new.inputs]);
    if paths.is_empty() && matches!(step.action, Action::Refresh(_)) {
        return differing([&old.outputs, &new.outputs]);
    }
    paths
}

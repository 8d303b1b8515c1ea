//! Steps that make the same change, and steps that are not what they were in an earlier plan.

use std::collections::{HashMap, HashSet};

use super::item::{Item, hash_of};
use super::{amendments, leaves};
use crate::model::{Action, Amendment, Plan, Step, StepKey, Value, same_properties};

/// Fewer steps than this are quicker to read than a fold.
pub const FEWEST_FOLDED: usize = 5;

/// For each step, the place of the first that makes the very same change, if many do.
pub fn alike<'s>(steps: impl Iterator<Item = &'s Step>) -> Vec<Option<usize>> {
    let signatures: Vec<_> = steps.map(signature).collect();
    let mut groups = HashMap::new();
    for (place, signature) in signatures.iter().enumerate() {
        groups.entry(*signature).or_insert((place, 0)).1 += 1;
    }
    let first = |signature: &Option<u64>| match groups[signature] {
        (first, FEWEST_FOLDED..) if signature.is_some() => Some(first),
        _ => None,
    };
    signatures.iter().map(first).collect()
}

/// `None` for a step that has to be read by itself, or whose values cannot be compared in the open.
fn signature(step: &Step) -> Option<u64> {
    let is_mild = matches!(step.action, Action::Update | Action::Amend) && step.is_change();
    let is_plain = step.risk.is_none() && step.reason.is_none() && !step.is_possible;
    if !is_mild || !is_plain || step.urn().is_implicit() {
        return None;
    }
    let (old, new) = step.old.as_ref().zip(step.new.as_ref())?;
    let leaves = leaves(&old.inputs, &new.inputs);
    // The provider may have compared with what is live, which the inputs do not show.
    let mut reported = step.changes.iter().map(|change| &change.path);
    let is_explained = reported.all(|path| {
        path.root_key() == Some("tagsAll")
            || leaves.iter().take(64).any(|leaf| leaf.path.overlaps(path))
    });
    if !is_explained
        || !new.hide_diff.is_empty()
        || (leaves.is_empty() && step.action == Action::Update)
    {
        return None;
    }
    let mut parts = Vec::new();
    for leaf in &leaves {
        let sides = [leaf.old, leaf.new];
        if sides.iter().flatten().any(|it| it.contains_secret() || it.contains_unknown()) {
            return None;
        }
        parts.push((&leaf.path, sides.map(|side| side.map(|value| Item::of(value).hash))));
    }
    let options: Vec<_> =
        Amendment::of_options(old, new).iter().map(|it| format!("{it:?}")).collect();
    Some(hash_of((step.action, parts, amendments(step), options)))
}

/// How a plan differs from the one before it.
#[derive(Clone, Default)]
pub struct News {
    /// Changes that are new, or other than they were.
    pub new: HashSet<StepKey>,
    /// Changes that are no longer made.
    pub gone: Vec<StepKey>,
}

impl News {
    pub fn between(earlier: &Plan, plan: &Plan) -> Self {
        let is_change = |step: &&Step| step.is_change() && !step.urn().is_default_provider();
        let change_in =
            |plan: &Plan, key| plan.get(key).map(AsRef::as_ref).filter(is_change).is_some();
        let mut news = Self::default();
        for step in plan.steps().map(AsRef::as_ref).filter(is_change) {
            if !earlier.get(&step.key).is_some_and(|was| is_same_change(was, step)) {
                news.new.insert(step.key.clone());
            }
        }
        let before = earlier.steps().map(AsRef::as_ref).filter(is_change);
        news.gone =
            before.filter(|was| !change_in(plan, &was.key)).map(|was| was.key.clone()).collect();
        news
    }
}

/// By what the program gives, since each preview generates other names.
fn is_same_change(was: &Step, now: &Step) -> bool {
    let has_same_inputs = match (was.given_inputs(), now.given_inputs()) {
        (Some(was), Some(now)) => same_properties(was, now),
        (was, now) => was.is_none() && now.is_none(),
    };
    let outputs = |step: &Step| {
        let new = step.new.as_ref().filter(|_| step.urn().is_root_stack());
        new.map_or(Value::Null, |new| new.outputs.clone().into())
    };
    was.is_change()
        && was.action == now.action
        && has_same_inputs
        && was.amendments() == now.amendments()
        && outputs(was).same_as(&outputs(now))
}

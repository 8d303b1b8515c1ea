//! Compares a plan that has unknown outputs of other stacks with a preview in which those outputs
//! stay as they are: the baseline.

use std::sync::Arc;

use super::values::{Additions, first_mismatch, mismatch};
use crate::model::{Action, Plan, PropertyMap, Step, Value};

/// What the program gave a step: its inputs, or for the stack its outputs.
fn declared(step: &Step) -> Option<&PropertyMap> {
    let new = step.new.as_ref().filter(|_| step.action != Action::Read)?;
    if step.urn().is_root_stack() {
        return Some(&new.outputs);
    }
    Some(step.declared_inputs.as_ref().unwrap_or(&new.inputs))
}

fn declared_mut(step: &mut Step) -> Option<&mut PropertyMap> {
    let new = step.new.as_mut()?;
    if step.key.urn.is_root_stack() {
        return Some(&mut Arc::make_mut(new).outputs);
    }
    Some(step.declared_inputs.get_or_insert_with(|| new.inputs.clone()))
}

/// Whether anything in the plan could be due to an unknown value. What is declared inside an `apply`
/// on one looks deleted.
pub fn is_worth_making(plan: &Plan) -> bool {
    plan.steps().any(|step| {
        let mut values = declared(step).into_iter().flat_map(PropertyMap::values);
        step.action == Action::Delete || values.any(Value::contains_unknown)
    })
}

/// The changes that the baseline does not have, or has in a milder form.
pub fn possible_steps(plan: &Plan, baseline: &Plan) -> Vec<Arc<Step>> {
    let is_possible = |step: &&Arc<Step>| {
        step.is_change() && baseline.get(&step.key).is_some_and(|it| weight(it) < weight(step))
    };
    let steps = plan.steps().filter(is_possible);
    steps.map(|step| Arc::new(Step { is_possible: true, ..Step::clone(step) })).collect()
}

fn weight(step: &Step) -> u8 {
    match step.action {
        Action::Same | Action::Read => 0,
        Action::Amend => 1,
        Action::Replace(_) => 3,
        Action::Delete | Action::Discard => 4,
        _ => 2,
    }
}

/// Whether the two declare anything differently. Unless `unknowns_differ`, a value that `plan` does
/// not know is no difference.
pub fn declares_otherwise(plan: &Plan, baseline: &Plan, unknowns_differ: bool) -> bool {
    let differ = |a: &PropertyMap, b| first_mismatch(a, b, Additions::Differ).is_some();
    baseline.steps().any(|step| {
        let Some(there) = declared(step) else { return false };
        match plan.get(&step.key).and_then(|step| declared(step)) {
            Some(here) => differ(here, there) || (unknowns_differ && differ(there, here)),
            None => unknowns_differ,
        }
    })
}

/// By URN, what the baseline has in the place of each value that the plan does not know.
pub fn values(plan: &Plan, baseline: &Plan) -> PropertyMap {
    let mut values = PropertyMap::new();
    for step in plan.steps() {
        let known = baseline.get(&step.key).and_then(|step| declared(step));
        let Some((planned, known)) = declared(step).zip(known) else { continue };
        let unknown = planned.iter().filter(|(_, value)| value.contains_unknown());
        let filled =
            unknown.map(|(key, _)| (key.clone(), known.get(key).cloned().unwrap_or_default()));
        let filled: PropertyMap = filled.collect();
        if !filled.is_empty() {
            values.insert(step.urn().to_string(), filled.into());
        }
    }
    values
}

/// A value that the baseline no longer gives as it did has changed for another reason than those
/// outputs. It is then no longer unknown in the plan, so the gate stops whatever it turns out to be.
pub fn pin(plan: &mut Plan, reviewed: &PropertyMap, baseline_now: &Plan) {
    for step in plan.steps_mut() {
        let Some(then) = reviewed.get(step.urn().as_str()).and_then(Value::as_object) else {
            continue;
        };
        let now = baseline_now.get(&step.key).and_then(|step| declared(step));
        for (key, then) in then {
            let now = now.and_then(|now| now.get(key)).unwrap_or(&Value::Null);
            if mismatch(then, now, Additions::Differ).is_some()
                && let Some(declared) = declared_mut(Arc::make_mut(step))
            {
                declared.insert(key.clone(), then.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ReplaceOrder, Resource, Urn};

    fn plan(steps: &[(&str, Action, Value)]) -> Plan {
        let step = |(name, action, size): &(&str, Action, Value)| {
            let urn = Urn::new("dev", "shop", "x:y:Z", name);
            let inputs = [("size".into(), size.clone())].into();
            let new = Some(Arc::new(Resource { inputs, ..Resource::new(urn.clone()) }));
            Arc::new(Step { new, ..Step::new(urn, *action) })
        };
        Plan::from(steps.iter().map(step).collect::<Vec<_>>())
    }

    #[test]
    fn a_change_is_possible_if_the_baseline_does_less() {
        let replace = Action::Replace(ReplaceOrder::CreateFirst);
        let unknown = |name, action| (name, action, Value::Unknown);
        let planned =
            plan(&[unknown("a", replace), unknown("b", replace), unknown("c", Action::Update)]);
        let known = |name, action| (name, action, Value::from(1));
        let baseline = plan(&[
            known("a", Action::Same),
            known("b", Action::Update),
            known("c", Action::Update),
        ]);
        let possible = possible_steps(&planned, &baseline);
        assert_eq!(possible.iter().map(|it| it.urn().name()).collect::<Vec<_>>(), ["a", "b"]);
    }

    #[test]
    fn only_a_value_that_moved_by_itself_is_pinned() {
        let update = |name, size: Value| (name, Action::Update, size);
        let mut planned = plan(&[update("a", Value::Unknown), update("b", Value::Unknown)]);
        let reviewed = values(&planned, &plan(&[update("a", 1.into()), update("b", 2.into())]));
        pin(&mut planned, &reviewed, &plan(&[update("a", 1.into()), update("b", 9.into())]));
        let sizes: Vec<_> =
            planned.steps().map(|it| declared(it).unwrap()["size"].clone()).collect();
        assert_eq!(sizes, [Value::Unknown, 2.into()]);
    }
}

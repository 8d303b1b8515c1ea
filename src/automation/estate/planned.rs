//! A stack's outputs as its plan would leave them, for the stacks that read them.

use crate::model::{OutputCause, Plan, PropertyMap, Scrubber, Value, changed_keys};
use crate::{diff, secrets};

#[derive(Default)]
pub struct PlannedOutputs {
    old: PropertyMap,
    pub new: PropertyMap,
    pub causes: Vec<OutputCause>,
}

impl PlannedOutputs {
    /// `new` are those of the state that the preview came to. `scrubber` knows its secrets.
    pub fn new(plan: &Plan, mut new: PropertyMap, scrubber: &Scrubber) -> Self {
        let mut old = outputs_of(plan).0;
        secrets::mark_known(&mut old, scrubber);
        secrets::mark_known(&mut new, scrubber);
        Self { old, new, causes: diff::output_causes(plan, scrubber) }
    }

    pub fn has_unknown_with_old_value(&self) -> bool {
        self.new.iter().any(|(name, new)| new.contains_unknown() && self.old.contains_key(name))
    }

    pub fn removes_some(&self) -> bool {
        self.old.keys().any(|name| !self.new.contains_key(name))
    }

    /// With the old value of each that is not known yet, or is removed.
    pub fn if_unchanged(&self) -> PropertyMap {
        let mut outputs = self.old.clone();
        for (name, new) in &self.new {
            outputs.insert(name.clone(), filled(new, self.old.get(name)));
        }
        outputs
    }
}

/// The stack's outputs before and after.
fn outputs_of(plan: &Plan) -> (PropertyMap, PropertyMap) {
    let Some(step) = plan.stack_step() else { return Default::default() };
    let [old, new] =
        [&step.old, &step.new].map(|record| record.as_ref().map(|it| it.outputs.clone()));
    (old.unwrap_or_default(), new.unwrap_or_default())
}

/// The outputs that a plan changes, each as it is before.
pub fn changing_outputs(plan: &Plan) -> Vec<(String, Option<Value>)> {
    let (old, new) = outputs_of(plan);
    changed_keys(&old, &new)
        .into_iter()
        .map(|name| (name.clone(), old.get(name).cloned()))
        .collect()
}

fn filled(new: &Value, old: Option<&Value>) -> Value {
    match (new, old) {
        (Value::Object(new), Some(Value::Object(old))) => Value::Object(
            new.iter().map(|(key, new)| (key.clone(), filled(new, old.get(key)))).collect(),
        ),
        (Value::Array(new), Some(Value::Array(old))) => Value::Array(
            new.iter().enumerate().map(|(index, new)| filled(new, old.get(index))).collect(),
        ),
        (_, Some(old)) if new.contains_unknown() => old.clone(),
        _ => new.clone(),
    }
}

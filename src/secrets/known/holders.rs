//! Where the values are in each thing that is stored.

use std::sync::Arc;

use super::Replace;
use crate::model::{Change, Plan, PropertyMap, Resource, Snapshot};

/// A provider's inputs that name its plugin. They are read without the key, by Pulumi too.
const PLUGIN_INPUTS: [&str; 3] = ["__internal", "version", "pluginDownloadURL"];

pub trait HoldsValues {
    /// Passes each input, output and other top-level value that may be encrypted through `replace`.
    fn change_values(&mut self, replace: Replace);

    /// Ends each stored property path before a map key that `is_secret`.
    fn cut_paths(&mut self, _is_secret: &dyn Fn(&str) -> bool) {}
}

impl HoldsValues for PropertyMap {
    fn change_values(&mut self, replace: Replace) {
        for value in self.values_mut() {
            if let Some(replacement) = replace(value) {
                *value = replacement;
            }
        }
    }
}

/// Most records do not change, and stay shared.
impl HoldsValues for Arc<Resource> {
    fn change_values(&mut self, replace: Replace) {
        let is_provider = self.is_provider();
        let replacements = |properties: &PropertyMap| -> PropertyMap {
            let names_plugin = |key: &str| is_provider && PLUGIN_INPUTS.contains(&key);
            let others = properties.iter().filter(|(key, _)| !names_plugin(key));
            others.filter_map(|(key, value)| Some((key.clone(), replace(value)?))).collect()
        };
        let inputs = replacements(&self.inputs);
        let outputs = replacements(&self.outputs);
        let trigger = replace(&self.replacement_trigger);
        if inputs.is_empty() && outputs.is_empty() && trigger.is_none() {
            return;
        }
        let record = Arc::make_mut(self);
        record.inputs.extend(inputs);
        record.outputs.extend(outputs);
        if let Some(trigger) = trigger {
            record.replacement_trigger = trigger;
        }
    }
}

/// Other stacks and scripts read the stack's outputs, so those stay as the program marks them.
fn change_recorded_values(record: &mut Arc<Resource>, replace: Replace) {
    if !record.urn.is_root_stack() {
        record.change_values(replace);
    }
}

impl HoldsValues for Snapshot {
    fn change_values(&mut self, replace: Replace) {
        for record in self.records_mut() {
            change_recorded_values(record, replace);
        }
    }
}

impl HoldsValues for Change {
    fn change_values(&mut self, replace: Replace) {
        match self {
            Self::Put(_, instance) => change_recorded_values(&mut instance.record, replace),
            Self::Begin(_, operation) => change_recorded_values(&mut operation.resource, replace),
            Self::Remove(_) | Self::End(_) => {}
        }
    }
}

impl<T: HoldsValues> HoldsValues for Vec<T> {
    fn change_values(&mut self, replace: Replace) {
        for item in self {
            item.change_values(replace);
        }
    }
}

impl HoldsValues for Plan {
    fn change_values(&mut self, replace: Replace) {
        if let Some(settings) = self.basis.as_mut().and_then(|basis| basis.settings.as_mut()) {
            settings.config.change_values(replace);
            if let Some(baseline) = &mut settings.baseline {
                baseline.outputs.change_values(replace);
                baseline.values.change_values(replace);
            }
        }
        for step in self.steps_mut() {
            let step = Arc::make_mut(step);
            for record in step.old.iter_mut().chain(&mut step.new) {
                record.change_values(replace);
            }
            if let Some(inputs) = &mut step.declared_inputs {
                inputs.change_values(replace);
            }
            step.provider_settings.change_values(replace);
        }
    }

    fn cut_paths(&mut self, is_secret: &dyn Fn(&str) -> bool) {
        for step in self.steps_mut() {
            for change in &mut Arc::make_mut(step).changes {
                change.path.cut_before(is_secret);
            }
        }
    }
}

//! What an import adopted, written as Pulumi YAML.

use serde_json::{Map, Value as Json, json};

use super::Stack;
use crate::model::{Plan, Resource, Urn, Value};

impl Stack {
    pub(crate) fn has_yaml_program(&self) -> bool {
        self.project().is_ok_and(|it| it.runtime.as_ref().is_some_and(|it| it.name == "yaml"))
    }
}

pub(crate) fn declarations(plan: &Plan) -> String {
    let imported =
        plan.steps().filter(|step| step.is_change()).filter_map(|step| step.new.as_ref());
    let mut resources = Map::new();
    for record in imported.filter(|record| record.custom && !record.is_provider()) {
        let mut declaration = declaration(record);
        let mut key = record.urn.name().to_owned();
        if resources.contains_key(&key) {
            declaration["name"] = key.as_str().into();
            key = format!("{key}-{}", resources.len());
        }
        resources.insert(key, declaration);
    }
    crate::yaml::emit(&json!({ "resources": resources }))
}

fn declaration(record: &Resource) -> Json {
    // Providers keep their own bookkeeping under such names.
    let inputs =
        record.inputs.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null());
    let properties: Map<_, _> =
        inputs.map(|(key, value)| (key.clone(), literal(value).to_masked_json())).collect();
    let reference = |urn: &Urn| Json::from(format!("${{{}}}", urn.name()));
    let provider = record.provider.as_ref().map(|provider| &provider.urn);
    let options = [
        ("protect", record.protect.then_some(true.into())),
        ("parent", record.parent.as_ref().filter(|urn| !urn.is_root_stack()).map(reference)),
        ("provider", provider.filter(|urn| !urn.is_default_provider()).map(reference)),
    ];
    let options: Map<_, _> =
        options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let mut declaration = json!({ "type": record.type_token });
    for (name, section) in [("properties", properties), ("options", options)] {
        if !section.is_empty() {
            declaration[name] = section.into();
        }
    }
    declaration
}

/// Text from the cloud must not read as an interpolation.
fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace('$', "$$").into(),
        _ => value.map_children(&mut literal),
    }
}

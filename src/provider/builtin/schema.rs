//! Checks and compares inputs by what the package's schema says of them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value as Json;

use super::inputs::failure;
use crate::model::{ChangeKind, PropertyChange, PropertyMap, PropertyPath, Urn, Value};
use crate::provider::Checked;

static SCHEMA: LazyLock<Json> = LazyLock::new(|| {
    let mut schema: Json =
        serde_json::from_str(include_str!("../../../assets/builtin/schema.json"))
            .expect("the embedded schema is JSON");
    schema["version"] = super::VERSION.into();
    schema
});

pub fn text() -> String {
    SCHEMA.to_string()
}

fn resource(urn: &Urn) -> &'static Json {
    &SCHEMA["resources"][urn.type_token()]
}

fn names(list: &Json) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str)
}

/// Each output that the type always has.
pub fn unknown_outputs(urn: &Urn) -> PropertyMap {
    let unknown = |name: &str| match resource(urn)["properties"][name]["secret"].as_bool() {
        Some(true) => Value::secret(Value::Unknown),
        _ => Value::Unknown,
    };
    names(&resource(urn)["required"]).map(|name| (name.to_owned(), unknown(name))).collect()
}

pub fn check(urn: &Urn, news: &PropertyMap) -> Checked {
    let mut checked = Checked { inputs: PropertyMap::new(), failures: Vec::new() };
    let given = |name: &str| news.get(name).filter(|value| !value.reveal().is_null());
    for (name, value) in news.keys().filter_map(|name| Some((name, given(name)?))) {
        let conformed = match resource(urn)["inputProperties"].get(name) {
            // YAML reads 0644 as 420, and nothing tells that from a mistaken 420.
            Some(_) if name == "mode" && value.as_number().is_some() => {
                Err("must be in quotes, as in \"0644\"")
            }
            Some(spec) => conform(value, spec),
            None => Err("is not a property of this type"),
        };
        match conformed {
            Ok(value) => {
                checked.inputs.insert(name.clone(), value);
            }
            Err(reason) => checked.failures.push(failure(name, reason)),
        }
    }
    let missing = names(&resource(urn)["requiredInputs"]).filter(|name| given(name).is_none());
    checked.failures.extend(missing.map(|name| failure(name, "is required")));
    checked
}

/// YAML programs hand numbers and booleans to whatever takes a string.
fn conform(value: &Value, spec: &Json) -> Result<Value, &'static str> {
    let wanted = spec["type"].as_str().or(spec["$ref"].as_str()).unwrap_or_default();
    match (wanted, value) {
        (_, Value::Secret(secret)) => match secret.reveal() {
            Some(inner) => conform(inner, spec).map(Value::secret),
            None => Err("is still encrypted"),
        },
        (_, Value::Unknown)
        | ("pulumi.json#/Any", _)
        | ("pulumi.json#/Asset", Value::Asset(_))
        | ("string", Value::String(_))
        | ("boolean", Value::Bool(_)) => Ok(value.clone()),
        ("integer", Value::Number(it)) if it.fract() == 0.0 && it.abs() < Value::FIRST_ROUNDED => {
            Ok(value.clone())
        }
        ("string", Value::Number(number)) => Ok(number.to_string().into()),
        ("string", Value::Bool(flag)) => Ok(flag.to_string().into()),
        ("array", Value::Array(items)) => {
            let items = items.iter().map(|item| conform(item, &spec["items"]));
            items.collect::<Result<_, _>>().map(Value::Array).or(Err("must hold strings"))
        }
        ("object", Value::Object(map)) => {
            let entry = |(key, item): (&String, _)| {
                conform(item, &spec["additionalProperties"]).map(|item| (key.clone(), item))
            };
            map.iter()
                .map(entry)
                .collect::<Result<_, _>>()
                .map(Value::Object)
                .or(Err("must hold strings"))
        }
        ("string", _) => Err("must be a string"),
        ("boolean", _) => Err("must be true or false"),
        ("integer", _) => Err("must be a whole number"),
        ("array", _) => Err("must be a list"),
        ("object", _) => Err("must be a map"),
        _ => Err("must be an asset"),
    }
}

/// A value that only became secret, or ceased to be, is updated and never replaced.
pub fn changes(urn: &Urn, olds: &PropertyMap, news: &PropertyMap) -> Vec<PropertyChange> {
    let change = |name: &String| {
        let (old, new) = (olds.get(name), news.get(name));
        let kind = match (old, new) {
            (Some(old), Some(new)) if old.same_as(new) => return None,
            (Some(_), Some(_)) => ChangeKind::Update,
            (None, _) => ChangeKind::Add,
            (_, None) => ChangeKind::Delete,
        };
        let differs = old.map(Value::reveal_deeply) != new.map(Value::reveal_deeply);
        let replaces = resource(urn)["inputProperties"][name]["willReplaceOnChanges"] == true;
        let path = PropertyPath::key(name);
        Some(PropertyChange { path, kind, forces_replace: differs && replaces, input_diff: true })
    };
    BTreeSet::from_iter(olds.keys().chain(news.keys())).into_iter().filter_map(change).collect()
}

//! Pulumi's recipe for turning outputs back into the exact JSON that the provider wrote.
//!
//! A newer provider upgrades state from that JSON, at a time when the schema that the outputs were
//! named by is no longer to be had.

use serde_json::{Map, Value as Json, json};

use super::Files;
use crate::model::{PropertyMap, Value};
use crate::provider::terraform::schema::snake;
use crate::provider::terraform::values::{Datum, Field, Number, Object, Type};

/// Pulumi's numbers for an asset given as a file, an archive given as a file, and the zip format.
const ASSET_FILE: u32 = 0;
const ARCHIVE_FILE: u32 = 2;
const ZIP: u32 = 3;

/// A node with one key, such as `{"plu": {"i": ...}}`. Empty members are left out.
fn node<const N: usize>(kind: &str, members: [(&str, Value); N]) -> Value {
    let filled = |(_, value): &(&str, Value)| value.as_object().is_none_or(|map| !map.is_empty());
    let members = members.into_iter().filter(filled).map(|(key, value)| (key.to_owned(), value));
    PropertyMap::from([(kind.to_owned(), PropertyMap::from_iter(members).into())]).into()
}

/// The JSON itself, which may hold anything.
pub fn literal(json: Json) -> Value {
    Value::secret(Value::from(json!({"replace": {"raw": json}})))
}

/// `None` where the output is the JSON as it stands.
pub fn describe(ty: &Type, datum: &Datum, files: &Files) -> Option<Value> {
    let child = |key: String, ty: Option<&Type>, item| Some((key, describe(ty?, item, files)?));
    Some(match (datum, ty) {
        (Datum::Number(number), _) if number.to_f64().is_none() => node("num", []),
        (Datum::String(path), _) => match files.at(path)? {
            Value::Asset(_) => node("asset", [("kind", ASSET_FILE.into())]),
            _ => node("asset", [("kind", ARCHIVE_FILE.into()), ("archiveFormat", ZIP.into())]),
        },
        (Datum::List(items), _) => {
            let described = items
                .iter()
                .enumerate()
                .filter_map(|(at, item)| child(at.to_string(), ty.at(at), item));
            let children = ("el", PropertyMap::from_iter(described).into());
            if matches!(ty, Type::Set(_)) && items.len() > 1 {
                // plumb's own, for diffs. Pulumi passes over a member that it does not know.
                node("arr", [children, ("set", true.into())])
            } else {
                node("arr", [children])
            }
        }
        (Datum::Map(_), Type::Object(object)) => describe_object(object, datum, files),
        (Datum::Map(map), _) => {
            let children: PropertyMap = map
                .iter()
                .filter_map(|(key, item)| child(key.clone(), ty.under(key), item))
                .collect();
            // The keys are data, and the map may be a secret.
            let names_keys = !children.is_empty();
            let node = node("map", [("el", children.into())]);
            if names_keys { Value::secret(node) } else { node }
        }
        (Datum::Typed(_), _) => literal(datum.to_json()),
        _ => return None,
    })
}

fn describe_object(object: &Object, datum: &Datum, files: &Files) -> Value {
    let mut children = PropertyMap::new();
    let mut renamed = PropertyMap::new();
    for field in object.fields.iter().filter(|field| !datum.get(&field.name).is_null()) {
        if snake(&field.property) != field.name {
            renamed.insert(field.property.clone(), field.name.as_str().into());
        }
        if let Some(child) = describe_field(field, datum.get(&field.name), files) {
            children.insert(field.property.clone(), child);
        }
    }
    node("obj", [("ps", children.into()), ("renamed", renamed.into())])
}

fn describe_field(field: &Field, datum: &Datum, files: &Files) -> Option<Value> {
    match datum.items() {
        [Datum::Null | Datum::Typed(_)] if field.flattened => Some(literal(datum.to_json())),
        [] | [_] if field.flattened => {
            let item = describe(field.visible_type(), datum.at(0), files);
            Some(node("plu", [("i", item.unwrap_or_else(|| PropertyMap::new().into()))]))
        }
        _ => describe(&field.ty, datum, files),
    }
}

/// `None` if the recipe does not fit, as after an edit of the state by hand.
pub fn apply(delta: &Json, output: &Value, files: &mut Files) -> Option<Json> {
    let Some((kind, members)) = delta.as_object().and_then(|node| node.iter().next()) else {
        return match output.reveal() {
            Value::Null => Some(Json::Null),
            Value::Bool(flag) => Some(json!(flag)),
            Value::Number(number) => Some(Number::from_f64(*number)?.to_json()),
            Value::String(text) => Some(json!(text)),
            Value::Array(items) => items.iter().map(|item| apply(delta, item, files)).collect(),
            _ => None,
        };
    };
    match (kind.as_str(), output.reveal()) {
        ("replace", _) => Some(members["raw"].clone()),
        ("plu", Value::Null) => Some(json!([])),
        ("plu", item) => Some(json!([apply(&members["i"], item, files)?])),
        ("num", Value::String(text)) => Some(Number::parse(text)?.to_json()),
        ("asset", asset) => files.path_of(asset).map(Json::String),
        ("arr", Value::Array(items)) => {
            let item = |(at, item): (usize, _)| apply(&members["el"][at.to_string()], item, files);
            items.iter().enumerate().map(item).collect()
        }
        ("map", Value::Object(map)) => map
            .iter()
            .map(|(key, item)| Some((key, apply(&members["el"][key], item, files)?)))
            .collect(),
        ("obj", Value::Object(map)) => apply_object(members, map, files).map(Json::Object),
        _ => None,
    }
}

fn apply_object(
    members: &Json,
    outputs: &PropertyMap,
    files: &mut Files,
) -> Option<Map<String, Json>> {
    let ignored = |key: &str| {
        key.starts_with("__")
            || members["ignored"].as_array().is_some_and(|keys| keys.iter().any(|k| k == key))
    };
    let only_described = members["ps"].as_object().into_iter().flat_map(Map::keys);
    let keys = outputs.keys().chain(only_described.filter(|key| !outputs.contains_key(key)));
    let attribute = |key: &String| {
        let name = members["renamed"][key].as_str().map_or_else(|| snake(key), str::to_owned);
        Some((name, apply(&members["ps"][key], outputs.get(key).unwrap_or(&Value::Null), files)?))
    };
    keys.filter(|key| !ignored(key)).map(attribute).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::decode;
    use super::*;
    use crate::provider::terraform::schema::name_fields;
    use crate::provider::terraform::values::samples::typed_datum;

    proptest! {
        #[test]
        fn outputs_and_their_delta_give_the_state_back((ty, datum) in typed_datum(false), flattened: bool) {
            let mut object = Object::new(vec![Field { flattened, ..Field::new("top_1", ty) }]);
            name_fields(&mut object, None);
            let state = Datum::Map([("top_1".to_owned(), datum)].into());
            let mut files = Files::default();
            let outputs = Value::Object(decode(&object, &state, &files));
            let ty = Type::Object(object);
            let delta = describe(&ty, &state, &files).unwrap().reveal_deeply().to_masked_json();
            let json = apply(&delta, &outputs, &mut files).unwrap();
            prop_assert_eq!(Datum::from_json(&json, &ty).unwrap(), state);
        }
    }
}

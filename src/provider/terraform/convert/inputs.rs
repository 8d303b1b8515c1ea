//! From a program's properties to a Terraform value.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use super::{Files, mark_sensitive};
use crate::model::{PropertyMap, PropertyPath, Segment, Value};
use crate::provider::CheckFailure;
use crate::provider::terraform::schema::nearest;
use crate::provider::terraform::values::{Datum, Field, Number, Object, Type};
use crate::yaml::parse_json;

/// The input that lists the inputs which the program did not give.
pub const DEFAULTS: &str = "__defaults";
/// A provider's settings that are the engine's own.
const ENGINE_SETTINGS: [&str; 2] = ["version", "pluginDownloadURL"];
/// The type that goes with a dynamic value is JSON twice as deep, and JSON is read to 128 levels.
const DEEPEST_INPUT: usize = 60;

pub struct Encoded {
    /// Whatever is of the wrong type is left out.
    pub datum: Datum,
    pub files: Files,
    pub failures: Vec<CheckFailure>,
}

/// `folder` is where assets will be put.
pub fn encode(object: &Object, properties: &PropertyMap, folder: &Path) -> Encoded {
    let mut encoder = Encoder { files: Files::new(folder), ..Encoder::default() };
    let datum = encoder.object(object, properties);
    let failures = outside_secrets(encoder.failures, object, properties);
    Encoded { datum, files: encoder.files, failures }
}

/// A part of the properties, only to be compared with others.
pub fn encode_value(ty: &Type, value: &Value) -> Datum {
    Encoder::default().value(ty, value)
}

/// So that no failure names a key inside a value that the program or the schema calls secret.
pub fn outside_secrets(
    failures: Vec<CheckFailure>,
    object: &Object,
    given: &PropertyMap,
) -> Vec<CheckFailure> {
    let marked = LazyCell::new(|| mark_sensitive(object, given));
    failures.into_iter().map(|failure| failure.outside_secrets(&marked)).collect()
}

/// Stack config and the SDKs give a provider's structured settings as JSON text.
pub fn encode_settings(object: &Object, settings: &PropertyMap, folder: &Path) -> Encoded {
    let mut settings = settings.clone();
    settings.retain(|key, _| !ENGINE_SETTINGS.contains(&key.as_str()));
    for (key, value) in &mut settings {
        if object.property(key).is_some_and(|field| field.ty != Type::String)
            && let Some(text) = value.reveal().as_str()
            && let Ok(json) = parse_json(text)
        {
            *value = if value.is_secret() { Value::secret(json) } else { json.into() };
        }
    }
    encode(object, &settings, folder)
}

#[derive(Default)]
struct Encoder {
    files: Files,
    failures: Vec<CheckFailure>,
    path: PropertyPath,
}

impl Encoder {
    fn fail(&mut self, reason: impl Into<String>) -> Datum {
        self.failures.push(CheckFailure { property: self.path.to_string(), reason: reason.into() });
        Datum::Null
    }

    fn at(&mut self, segment: Segment, encode: impl FnOnce(&mut Self) -> Datum) -> Datum {
        self.path.0.push(segment);
        let datum = encode(self);
        self.path.0.pop();
        datum
    }

    fn object(&mut self, object: &Object, properties: &PropertyMap) -> Datum {
        for (key, value) in properties {
            if object.property(key).is_none() && !key.starts_with("__") && !value.is_null() {
                let inputs = object.fields.iter().filter(|field| field.is_input());
                let reason = match nearest(key, inputs.map(|field| field.property.as_str())) {
                    Some(near) => format!("there is no such property; did you mean {near}?"),
                    None => "there is no such property".to_owned(),
                };
                self.at(Segment::Key(key.clone()), |this| this.fail(reason));
            }
        }
        let field = |field: &Field| {
            let value = properties.get(&field.property).map_or(&Value::Null, Value::reveal);
            let segment = Segment::Key(field.property.clone());
            (field.name.clone(), self.at(segment, |this| this.field(field, value)))
        };
        Datum::Map(object.fields.iter().map(field).collect())
    }

    fn field(&mut self, field: &Field, value: &Value) -> Datum {
        if value.is_null() {
            if field.required {
                self.fail("this property is required");
            }
            return Datum::absent(field);
        }
        if !field.is_input() {
            self.fail("the provider sets this property, and a program cannot");
        }
        match value {
            Value::Object(_) if field.document && value.contains_unknown() => Datum::Unknown,
            Value::Object(_) if field.document => {
                Datum::String(value.reveal_deeply().to_masked_json().to_string())
            }
            _ => match self.value(field.visible_type(), value) {
                Datum::Null => Datum::absent(field),
                Datum::Unknown => Datum::Unknown,
                item if field.flattened => Datum::List(vec![item]),
                datum => datum,
            },
        }
    }

    fn value(&mut self, ty: &Type, value: &Value) -> Datum {
        let value = value.reveal();
        let is_large = |number: f64| number.is_finite() && number.abs() >= Value::FIRST_ROUNDED;
        if value.as_number().is_some_and(is_large) && *ty != Type::Dynamic {
            // It is encoded all the same, since a record may hold it.
            self.fail("a number from 2^53 on may have been rounded; give it as a string");
        }
        let datum = match (value, ty) {
            (Value::Null, _) => Some(Datum::Null),
            (Value::Unknown, _) => Some(Datum::Unknown),
            (Value::Reference(reference), _) => match reference.id.as_deref() {
                Some("") => Some(Datum::Unknown),
                id => Some(self.value(ty, &id.unwrap_or(reference.urn.as_str()).into())),
            },
            (_, Type::Dynamic) => {
                let ty = infer(value);
                let datum = self.value(&ty, value);
                if datum.depth() > DEEPEST_INPUT {
                    return self
                        .fail(format!("it is nested more than {DEEPEST_INPUT} levels deep"));
                }
                Some(Datum::typed(ty, datum))
            }
            (Value::String(text), Type::String) => Some(Datum::String(text.clone())),
            (Value::String(text), Type::Number) => Number::parse(text).map(Datum::Number),
            (Value::String(text), Type::Bool) => text.parse().ok().map(Datum::Bool),
            (Value::Bool(flag), Type::Bool) => Some(Datum::Bool(*flag)),
            (Value::Bool(flag), Type::String) => Some(Datum::String(flag.to_string())),
            (Value::Number(number), Type::Number) => Number::from_f64(*number).map(Datum::Number),
            (Value::Number(number), Type::String) => Some(Datum::String(number.to_string())),
            (_, Type::String) => self.files.path_of(value).map(Datum::String),
            (Value::Array(items), Type::Tuple(types)) if items.len() != types.len() => {
                return self.fail(format!("expected a list of {} items", types.len()));
            }
            (Value::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                Some(self.list(ty, items))
            }
            (Value::Object(map), Type::Map(ty)) => {
                let entry = |(key, item): (&String, _)| {
                    (key.clone(), self.at(Segment::Key(key.clone()), |this| this.value(ty, item)))
                };
                Some(Datum::Map(map.iter().map(entry).collect()))
            }
            (Value::Object(map), Type::Object(object)) => Some(self.object(object, map)),
            _ => None,
        };
        datum.unwrap_or_else(|| {
            self.fail(format!("expected {}, not {}", ty.describe(), value.kind()))
        })
    }

    fn list(&mut self, ty: &Type, items: &[Value]) -> Datum {
        let mut list = Vec::new();
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let item_type = ty.at(index).unwrap_or(&Type::Dynamic);
            let datum = self.at(Segment::Index(index), |this| this.value(item_type, item));
            let repeated = matches!(ty, Type::Set(_))
                && !datum.contains_unknown()
                && !seen.insert(datum.canonical(item_type));
            if !repeated {
                list.push(datum);
            }
        }
        Datum::List(list)
    }
}

/// The type that Terraform gives to the same value written as a literal.
fn infer(value: &Value) -> Type {
    match value.reveal() {
        Value::Null | Value::Unknown => Type::Dynamic,
        Value::Bool(_) => Type::Bool,
        Value::Number(_) => Type::Number,
        Value::Array(items) => Type::Tuple(items.iter().map(infer).collect()),
        Value::Object(map) => Type::Object(Object::new(
            map.iter().map(|(key, item)| Field::new(key, infer(item))).collect(),
        )),
        _ => Type::String,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provider::terraform::values::samples::{firewall, properties, state};

    fn encoded(json: serde_json::Value) -> Encoded {
        encode(firewall().object().unwrap(), &properties(json), Path::new("/"))
    }

    #[test]
    fn names_shapes_and_primitive_types_are_converted() {
        let made = encoded(json!({
            "name": 7, "enabled": "true", "addresses": ["b", "a", "b"], "tags": {"keepCase": true},
            "login": {"userName": "root"}, "rules": [{"port": "80"}], "extra": {"aB": [1, null]},
        }));
        assert_eq!(made.failures, []);
        let extra = json!({
            "type": ["object", {"aB": ["tuple", ["number", "dynamic"]]}], "value": {"aB": [1, null]},
        });
        let expected = json!({
            "name": "7", "enabled": true, "address": ["b", "a"], "tags": {"keepCase": "true"},
            "login": [{"user_name": "root"}], "rule": [{"port": 80}], "extra": extra,
        });
        assert_eq!(made.datum, state(expected));
    }

    #[test]
    fn each_mistake_is_reported_at_its_path_without_its_value() {
        let made = encoded(json!({"id": "x", "rules": [{"prot": 1}, {"port": "hunter2"}]}));
        let said = made.failures.iter().map(CheckFailure::to_string);
        assert_eq!(
            Vec::from_iter(said),
            [
                "id: the provider sets this property, and a program cannot",
                "name: this property is required",
                "rules[0].prot: there is no such property; did you mean port?",
                "rules[1].port: expected a number, not a string",
            ]
        );
    }

    #[test]
    fn a_mistake_inside_a_secret_does_not_name_its_key() {
        let refusal = "tags: inside this secret: expected a string, not a list";
        let ty = firewall();
        let given =
            |tags| [("name".into(), "n".into()), ("tags".into(), Value::secret(tags))].into();
        let map = Value::Object(properties(json!({"hunter2": []})));
        let made = encode(ty.object().unwrap(), &given(map), Path::new("/"));
        assert_eq!(made.failures[0].to_string(), refusal);
        let text = r#"{"hunter2": []}"#.into();
        let made = encode_settings(ty.object().unwrap(), &given(text), Path::new("/"));
        assert_eq!(made.failures[0].to_string(), refusal);
    }

    #[test]
    fn a_dynamic_value_is_taken_only_as_deep_as_it_can_be_read_back() {
        let nested = |depth| {
            let extra = (0..depth).fold(json!(1), |inner, _| json!({"a": inner}));
            encoded(json!({"name": "n", "extra": extra}))
        };
        let deepest = nested(DEEPEST_INPUT);
        assert_eq!(deepest.failures, []);
        let back = Datum::from_msgpack(&deepest.datum.to_msgpack(), &firewall()).unwrap();
        assert_eq!(back, deepest.datum);
        let refused = &nested(DEEPEST_INPUT + 1).failures[0];
        assert_eq!(
            [&refused.property, &refused.reason],
            ["extra", "it is nested more than 60 levels deep"]
        );
    }

    #[test]
    fn settings_may_be_json_text() {
        let settings = json!({"version": "1.0.0", "name": "[1]", "addresses": "[\"a\"]"});
        let made =
            encode_settings(firewall().object().unwrap(), &properties(settings), Path::new("/"));
        assert_eq!(made.failures, []);
        assert_eq!(made.datum, state(json!({"name": "[1]", "address": ["a"]})));
    }

    #[test]
    fn a_large_number_is_taken_as_text_only() {
        let made = encoded(json!({"name": "n", "rules": [{"port": "9007199254740993"}]}));
        assert_eq!(made.failures, []);
        assert_eq!(made.datum.to_json()["rule"][0]["port"], "9007199254740993");
        let made = encoded(json!({"name": "n", "rules": [{"port": 9007199254740992.0}]}));
        assert_eq!(made.failures[0].property, "rules[0].port");
    }
}

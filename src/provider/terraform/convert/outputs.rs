//! From a Terraform value to properties, and which of them are secret.

use super::Files;
use super::stored::conceal_private_state;
use crate::model::{PropertyMap, Value};
use crate::provider::terraform::values::{Datum, Field, Object, Type};

/// A secret this long is looked for inside longer text too. A shorter one matches by chance.
const SHORTEST_PART: usize = 8;
const SHORTEST_WHOLE: usize = 4;

/// Nulls are left out, and sensitive attributes become secrets.
pub fn decode(object: &Object, datum: &Datum, files: &Files) -> PropertyMap {
    Decoder { files, keep: |_, _| true }.object(object, datum)
}

/// The part of a state that a program could have written.
pub fn inputs_of(object: &Object, state: &Datum, files: &Files) -> PropertyMap {
    let keep = |field: &Field, datum: &Datum| {
        field.required
            || field.optional && !datum.is_blank() && !(field.deprecated && field.computed)
    };
    Decoder { files, keep }.object(object, state)
}

struct Decoder<'a> {
    files: &'a Files,
    keep: fn(&Field, &Datum) -> bool,
}

impl Decoder<'_> {
    fn object(&self, object: &Object, datum: &Datum) -> PropertyMap {
        let mut properties = PropertyMap::new();
        for field in &object.fields {
            let datum = datum.get(&field.name);
            if !(self.keep)(field, datum) {
                continue;
            }
            // A provider may ignore its own limit of one item, and nothing may be lost then.
            let value = match datum {
                Datum::List(items) if field.flattened && items.len() <= 1 => {
                    self.value(field.visible_type(), datum.at(0))
                }
                _ => self.value(&field.ty, datum),
            };
            if !value.is_null() {
                properties.insert(field.property.clone(), conceal(field, value));
            }
        }
        properties
    }

    fn value(&self, ty: &Type, datum: &Datum) -> Value {
        let child = |ty: Option<&Type>, item| self.value(ty.unwrap_or(&Type::Dynamic), item);
        match (datum, ty) {
            (Datum::Null, _) => Value::Null,
            (Datum::Unknown, _) => Value::Unknown,
            (Datum::Bool(flag), _) => Value::Bool(*flag),
            (Datum::Number(number), _) => {
                number.to_f64().map_or_else(|| number.as_str().into(), Value::Number)
            }
            (Datum::String(text), _) => {
                self.files.at(text).cloned().unwrap_or_else(|| text.as_str().into())
            }
            (Datum::List(items), _) => Value::Array(
                items.iter().enumerate().map(|(at, item)| child(ty.at(at), item)).collect(),
            ),
            (Datum::Map(_), Type::Object(object)) => Value::Object(self.object(object, datum)),
            (Datum::Map(map), _) => Value::Object(
                map.iter().map(|(key, item)| (key.clone(), child(ty.under(key), item))).collect(),
            ),
            (Datum::Typed(typed), _) => self.value(&typed.0, &typed.1),
        }
    }
}

fn conceal(field: &Field, value: Value) -> Value {
    if field.is_secret() && !value.is_null() { Value::secret(value) } else { value }
}

/// Makes a secret of each input that the schema calls sensitive.
pub fn mark_sensitive(object: &Object, inputs: &PropertyMap) -> PropertyMap {
    fn below(ty: &Type, value: &Value) -> Value {
        match (ty, value) {
            (Type::Object(object), Value::Object(map)) => mark_sensitive(object, map).into(),
            (Type::List(item) | Type::Set(item), Value::Array(_))
            | (Type::Map(item), Value::Object(_)) => value.map_children(&mut |v| below(item, v)),
            _ => value.clone(),
        }
    }
    let marked = |(key, value): (&String, &Value)| match object.property(key) {
        Some(field) => (key.clone(), conceal(field, below(field.visible_type(), value))),
        None => (key.clone(), value.clone()),
    };
    inputs.iter().map(marked).collect()
}

/// A Terraform provider knows nothing of secrets. This marks what it answered wherever `given` had
/// a secret, and wherever it copied the text of one, as AWS does from `tags` to `tagsAll`.
pub fn keep_secrets(answered: &mut PropertyMap, given: &PropertyMap) {
    let mut texts = Vec::new();
    for (_, value) in given.iter().filter(|(key, _)| !key.starts_with("__")) {
        secret_texts(value, &mut texts);
    }
    for (key, value) in answered.iter_mut().filter(|(key, _)| !key.starts_with("__")) {
        *value = marked_like(value, given.get(key).unwrap_or(&Value::Null), &texts);
    }
    if !texts.is_empty() {
        conceal_private_state(answered, |private| repeats(private, &texts));
    }
}

fn repeats(text: &str, secrets: &[&str]) -> bool {
    secrets
        .iter()
        .any(|secret| text == *secret || secret.len() >= SHORTEST_PART && text.contains(secret))
}

fn secret_texts<'v>(value: &'v Value, texts: &mut Vec<&'v str>) {
    let mut waiting = vec![(value, false)];
    while let Some((value, is_in_secret)) = waiting.pop() {
        let is_secret = is_in_secret || value.is_secret();
        match value.reveal() {
            Value::String(text) if is_secret && text.len() >= SHORTEST_WHOLE => texts.push(text),
            Value::Array(items) => waiting.extend(items.iter().map(|item| (item, is_secret))),
            Value::Object(map) => waiting.extend(map.values().map(|item| (item, is_secret))),
            _ => {}
        }
    }
}

fn marked_like(value: &Value, given: &Value, texts: &[&str]) -> Value {
    match (value, given) {
        (Value::Null | Value::Secret(_), _) => value.clone(),
        _ if value.contains_secret() && value.same_as(given) => value.clone(),
        (Value::Object(map), Value::Object(given)) => {
            let like = |key| given.get(key).unwrap_or(&Value::Null);
            Value::Object(
                map.iter().map(|(k, v)| (k.clone(), marked_like(v, like(k), texts))).collect(),
            )
        }
        // The items of a list may have moved.
        _ if given.contains_secret() => Value::secret(value.clone()),
        (Value::String(text), _) if repeats(text, texts) => Value::secret(value.clone()),
        _ => value.map_children(&mut |child| marked_like(child, &Value::Null, texts)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provider::terraform::values::samples::{firewall, state};

    #[test]
    fn sensitive_attributes_secret_inputs_and_their_copies_are_secret() {
        let state = state(json!({
            "id": "fw-1", "name": "abc", "zone": "db://correct-horse@host", "address": ["x", "y"],
            "tags": {"open": "abc", "key": "correct-horse"},
            "login": [{"user_name": "root", "password": "generated"}],
        }));
        let mut outputs = decode(firewall().object().unwrap(), &state, &Files::default());
        let given = PropertyMap::from([
            ("name".into(), Value::secret("abc")),
            ("addresses".into(), vec!["y".into(), Value::secret("x")].into()),
            (
                "tags".into(),
                PropertyMap::from([("key".into(), Value::secret("correct-horse"))]).into(),
            ),
        ]);
        keep_secrets(&mut outputs, &given);
        assert_eq!(
            Value::Object(outputs).to_masked_json(),
            json!({
                "id": "fw-1", "name": "[secret]", "zone": "[secret]", "addresses": "[secret]",
                "tags": {"open": "abc", "key": "[secret]"}, "rules": [],
                "login": {"userName": "root", "password": "[secret]"},
            })
        );
    }

    #[test]
    fn inputs_leave_out_what_is_computed_or_empty() {
        let state = state(
            json!({"id": "1", "name": "", "tags": {}, "rule": [{"port": 1, "rule_id": "r"}]}),
        );
        let inputs = inputs_of(firewall().object().unwrap(), &state, &Files::default());
        assert_eq!(
            Value::Object(inputs).to_masked_json(),
            json!({"name": "", "rules": [{"port": 1}]})
        );
    }
}

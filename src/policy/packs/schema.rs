//! The common keywords of JSON Schema, in which a policy describes its settings.

use regex::Regex;

use crate::model::{Context, Error, PropertyMap, Result, Value};

pub(super) fn defaults(schemas: &PropertyMap) -> PropertyMap {
    let default = |(key, schema): (&String, &Value)| {
        Some((key.clone(), schema.as_object()?.get("default")?.clone()))
    };
    schemas.iter().filter_map(default).collect()
}

pub(super) fn check_object<'a>(
    object: &PropertyMap,
    schemas: &PropertyMap,
    mut required: impl Iterator<Item = &'a str>,
) -> Result<()> {
    if let Some(missing) = required.find(|key| !object.contains_key(*key)) {
        return Err(Error::other(format!("{missing} is required")));
    }
    let mut described =
        object.iter().filter_map(|(key, value)| Some((key, value, schemas.get(key)?)));
    described.try_for_each(|(key, value, schema)| check(value, schema).context(key))
}

fn check(value: &Value, schema: &Value) -> Result<()> {
    let Some(schema) = schema.as_object() else { return Ok(()) };
    if let Some((keyword, rule)) = schema.iter().find(|(key, rule)| !obeys(value, key, rule)) {
        let (value, rule) = (value.to_masked_json(), rule.to_masked_json());
        return Err(Error::other(format!("{value} breaks the rule \"{keyword}\": {rule}")));
    }
    match (value, schema.get("items")) {
        (Value::Array(items), Some(schema)) => items.iter().try_for_each(|it| check(it, schema)),
        (Value::Object(object), _) => {
            let schemas = schema.get("properties").and_then(Value::as_object);
            let required = schema.get("required").and_then(Value::as_array).unwrap_or_default();
            let required = required.iter().filter_map(Value::as_str);
            check_object(object, schemas.unwrap_or(&PropertyMap::new()), required)
        }
        _ => Ok(()),
    }
}

/// A keyword that does not apply to the value, or is not known here, is obeyed.
fn obeys(value: &Value, keyword: &str, rule: &Value) -> bool {
    use Value::{Array, Number, String};
    match (keyword, value, rule) {
        ("type", _, String(name)) => is_a(value, name),
        ("type", _, Array(names)) => names.iter().any(|name| obeys(value, keyword, name)),
        ("enum", _, Array(choices)) => choices.contains(value),
        ("const", _, _) => value == rule,
        ("minimum", Number(number), Number(bound)) => number >= bound,
        ("maximum", Number(number), Number(bound)) => number <= bound,
        ("exclusiveMinimum", Number(number), Number(bound)) => number > bound,
        ("exclusiveMaximum", Number(number), Number(bound)) => number < bound,
        ("minLength", String(text), Number(bound)) => text.chars().count() as f64 >= *bound,
        ("maxLength", String(text), Number(bound)) => text.chars().count() as f64 <= *bound,
        ("minItems", Array(items), Number(bound)) => items.len() as f64 >= *bound,
        ("maxItems", Array(items), Number(bound)) => items.len() as f64 <= *bound,
        ("pattern", String(text), String(pattern)) => {
            Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
        }
        _ => true,
    }
}

fn is_a(value: &Value, type_name: &str) -> bool {
    match (type_name, value) {
        ("integer", Value::Number(number)) => number.fract() == 0.0,
        ("null", Value::Null)
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_))
        | ("string", Value::String(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_)) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_broken_rule_is_named_with_its_place() {
        let port = json!({"type": "integer", "maximum": 1024});
        let rule = json!({"required": ["port"], "properties": {"port": port}});
        let schema = json!({"type": ["array", "null"], "items": rule}).into();
        let verdict =
            |value: serde_json::Value| check(&value.into(), &schema).map_err(|e| e.to_string());
        assert_eq!(verdict(json!([{"port": 80}])), Ok(()));
        assert_eq!(verdict(json!(null)), Ok(()));
        assert_eq!(verdict(json!([{}])).unwrap_err(), "port is required");
        assert_eq!(
            verdict(json!([{"port": 1.5}])).unwrap_err(),
            r#"port: 1.5 breaks the rule "type": "integer""#
        );
    }
}

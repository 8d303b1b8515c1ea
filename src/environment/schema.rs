//! The part of JSON Schema that `fn::validate` checks. Any other keyword is an error.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value as Json;

use crate::model::{Context, Error, Result};

pub(super) fn check(schema: &Json, value: &Json) -> Result<()> {
    match broken_rule(schema, value)? {
        Some(rule) => Err(Error::other(format!("the value does not meet {rule}"))),
        None => Ok(()),
    }
}

/// Names the first keyword that the value fails, and never the value, which may be a secret.
fn broken_rule(schema: &Json, value: &Json) -> Result<Option<String>> {
    let keywords = match schema {
        Json::Bool(admits) => return Ok((!admits).then(|| "a schema that admits nothing".into())),
        Json::Object(keywords) => keywords,
        _ => return Err(Error::other("a schema is a map")),
    };
    for (keyword, rule) in keywords {
        if keyword == "properties" {
            for (name, schema) in rule.as_object().into_iter().flatten() {
                if let Some(broken) =
                    value.get(name).map_or(Ok(None), |it| broken_rule(schema, it))?
                {
                    return Ok(Some(format!("{broken} in {name}")));
                }
            }
        } else if !holds(keyword, rule, schema, value)? {
            return Ok(Some(format!("`{keyword}`")));
        }
    }
    Ok(None)
}

fn holds(keyword: &str, rule: &Json, schema: &Json, value: &Json) -> Result<bool> {
    let bound = |measure: Option<f64>, allows: fn(Ordering) -> bool| {
        let limit =
            rule.as_f64().ok_or_else(|| Error::other(format!("`{keyword}` takes a number")))?;
        Ok(measure.is_none_or(|measure| allows(measure.total_cmp(&limit))))
    };
    let length = value.as_str().map(|text| text.chars().count() as f64);
    let count = value.as_array().map(|items| items.len() as f64);
    let listed = || rule.as_array().into_iter().flatten();
    let admitted = |pairs: &mut dyn Iterator<Item = (&Json, &Json)>| -> Result<Vec<bool>> {
        pairs.map(|(schema, value)| Ok(broken_rule(schema, value)?.is_none())).collect()
    };
    Ok(match keyword {
        "title" | "description" | "default" | "examples" | "deprecated" => true,
        "type" => match (rule.as_str().unwrap_or_default(), value) {
            ("integer", Json::Number(it)) => it.as_f64().is_some_and(|it| it.fract() == 0.0),
            ("null", Json::Null)
            | ("boolean", Json::Bool(_))
            | ("number", Json::Number(_))
            | ("string", Json::String(_))
            | ("array", Json::Array(_))
            | ("object", Json::Object(_)) => true,
            _ => false,
        },
        "const" => rule == value,
        "enum" => listed().any(|allowed| allowed == value),
        "minimum" => return bound(value.as_f64(), Ordering::is_ge),
        "maximum" => return bound(value.as_f64(), Ordering::is_le),
        "exclusiveMinimum" => return bound(value.as_f64(), Ordering::is_gt),
        "exclusiveMaximum" => return bound(value.as_f64(), Ordering::is_lt),
        "minLength" => return bound(length, Ordering::is_ge),
        "maxLength" => return bound(length, Ordering::is_le),
        "minItems" => return bound(count, Ordering::is_ge),
        "maxItems" => return bound(count, Ordering::is_le),
        "pattern" => {
            let pattern = Regex::new(rule.as_str().unwrap_or_default()).context("in `pattern`")?;
            value.as_str().is_none_or(|text| pattern.is_match(text))
        }
        "required" => {
            !value.is_object()
                || listed().filter_map(Json::as_str).all(|it| value.get(it).is_some())
        }
        "items" => {
            let items = value.as_array().into_iter().flatten();
            !admitted(&mut items.map(|item| (rule, item)))?.contains(&false)
        }
        "additionalProperties" => {
            let entries = value.as_object().into_iter().flatten();
            let others = entries.filter(|(name, _)| schema["properties"].get(name).is_none());
            !admitted(&mut others.map(|(_, item)| (rule, item)))?.contains(&false)
        }
        "anyOf" => admitted(&mut listed().map(|schema| (schema, value)))?.contains(&true),
        "oneOf" => {
            let fits = admitted(&mut listed().map(|schema| (schema, value)))?;
            fits.into_iter().filter(|fits| *fits).count() == 1
        }
        _ => return Err(Error::other(format!("plumb does not check the keyword {keyword:?}"))),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_broken_rule_is_named() {
        let schema = json!({"type": "object", "required": ["port"], "additionalProperties": false,
            "properties": {"port": {"type": "integer", "maximum": 9}, "tags": {"items": {"pattern": "^a"}}}});
        let broken = |value| broken_rule(&schema, &value).unwrap().unwrap_or_default();
        assert_eq!(broken(json!({"port": 9, "tags": ["ab"]})), "");
        assert_eq!(broken(json!({"port": 10})), "`maximum` in port");
        assert_eq!(broken(json!({"port": 1, "tags": ["b"]})), "`items` in tags");
        assert_eq!(broken(json!({"port": 1, "other": 1})), "`additionalProperties`");
        assert_eq!(broken(json!({})), "`required`");
        assert!(check(&json!({"$ref": "#"}), &json!(1)).is_err());
    }
}

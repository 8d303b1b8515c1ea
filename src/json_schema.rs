//! The common keywords of JSON Schema, which environments and policy packs describe values in.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value as Json;

use crate::model::{Context, Error, Result};

/// What becomes of a keyword, or a form of one, that is not known here.
#[derive(Clone, Copy)]
pub(crate) enum Validator {
    /// It is an error.
    Strict,
    /// It is passed over.
    Lenient,
}

impl Validator {
    /// The error names the first rule that is broken, and never the value, which may be a secret.
    pub fn check(self, schema: &Json, value: &Json) -> Result<()> {
        self.fault(schema, value, "the value")?.map_or(Ok(()), |fault| Err(Error::other(fault)))
    }

    fn fault(self, schema: &Json, value: &Json, name: &str) -> Result<Option<String>> {
        let keywords = match schema {
            Json::Bool(admits) => return Ok((!admits).then(|| format!("{name} is not allowed"))),
            Json::Object(keywords) => keywords,
            _ => return self.pass_over(Error::other("a schema is a map")).map(|_| None),
        };
        for (keyword, rule) in keywords {
            if keyword == "required" {
                let mut names = listed(rule).filter_map(Json::as_str);
                let is_missing = |name: &&str| value.is_object() && value.get(name).is_none();
                if let Some(missing) = names.find(is_missing) {
                    return Ok(Some(format!("{missing} is required")));
                }
            } else if !self.holds(keyword, rule, value).or_else(|error| self.pass_over(error))? {
                return Ok(Some(format!("{name} breaks the rule {keyword:?}: {rule}")));
            }
        }
        let items =
            listed(value).map(|item| (format!("an item of {name}"), schema.get("items"), item));
        // Which properties are additional cannot be told without matching those patterns.
        let has_patterns = keywords.contains_key("patternProperties");
        let additional = schema.get("additionalProperties").filter(|_| !has_patterns);
        let entries = (value.as_object().into_iter().flatten())
            .map(|(key, item)| (key.clone(), schema["properties"].get(key).or(additional), item));
        for (name, rules, part) in items.chain(entries) {
            if let Some(fault) = rules.map_or(Ok(None), |rules| self.fault(rules, part, &name))? {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    fn pass_over(self, unknown: Error) -> Result<bool> {
        match self {
            Self::Strict => Err(unknown),
            Self::Lenient => Ok(true),
        }
    }

    /// A keyword that does not apply to the value holds.
    fn holds(self, keyword: &str, rule: &Json, value: &Json) -> Result<bool> {
        let bound = |measure: Option<f64>, allows: fn(Ordering) -> bool| {
            let not_a_number = || Error::other(format!("`{keyword}` takes a number"));
            let limit = rule.as_f64().ok_or_else(not_a_number)?;
            Ok(measure.is_none_or(|measure| measure.partial_cmp(&limit).is_some_and(allows)))
        };
        let length = value.as_str().map(|text| text.chars().count() as f64);
        let count = value.as_array().map(|items| items.len() as f64);
        let fitting = || {
            listed(rule).try_fold(0, |count, schema| {
                Ok::<_, Error>(count + usize::from(self.fault(schema, value, "")?.is_none()))
            })
        };
        Ok(match keyword {
            "properties" | "additionalProperties" | "items" => true,
            "title" | "description" | "default" | "examples" | "deprecated" => true,
            "type" => is_a(value, rule) || listed(rule).any(|kind| is_a(value, kind)),
            "const" => is_same(rule, value),
            "enum" => listed(rule).any(|allowed| is_same(allowed, value)),
            "minimum" => return bound(value.as_f64(), Ordering::is_ge),
            "maximum" => return bound(value.as_f64(), Ordering::is_le),
            "exclusiveMinimum" => return bound(value.as_f64(), Ordering::is_gt),
            "exclusiveMaximum" => return bound(value.as_f64(), Ordering::is_lt),
            "minLength" => return bound(length, Ordering::is_ge),
            "maxLength" => return bound(length, Ordering::is_le),
            "minItems" => return bound(count, Ordering::is_ge),
            "maxItems" => return bound(count, Ordering::is_le),
            "pattern" => {
                let pattern = rule.as_str().unwrap_or_default();
                let pattern = Regex::new(pattern).context("in `pattern`")?;
                value.as_str().is_none_or(|text| pattern.is_match(text))
            }
            "anyOf" => fitting()? > 0,
            // What is passed over may be all that tells the alternatives apart.
            "oneOf" if matches!(self, Self::Lenient) => fitting()? > 0,
            "oneOf" => fitting()? == 1,
            _ => return Err(Error::other(format!("plumb does not check the keyword {keyword:?}"))),
        })
    }
}

fn listed(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// `1` and `1.0` are one number.
fn is_same(a: &Json, b: &Json) -> bool {
    a == b || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
}

fn is_a(value: &Json, kind: &Json) -> bool {
    match (kind.as_str().unwrap_or_default(), value) {
        ("integer", Json::Number(number)) => number.as_f64().is_some_and(|it| it.fract() == 0.0),
        ("null", Json::Null)
        | ("boolean", Json::Bool(_))
        | ("number", Json::Number(_))
        | ("string", Json::String(_))
        | ("array", Json::Array(_))
        | ("object", Json::Object(_)) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_broken_rule_is_named_with_its_place() {
        let port = json!({"type": ["integer", "null"], "maximum": 9});
        let properties = json!({"port": port, "tags": {"items": {"pattern": "^a"}}});
        let schema =
            json!({"required": ["port"], "additionalProperties": false, "properties": properties});
        for (value, expected) in [
            (json!({"port": 9, "tags": ["ab"]}), ""),
            (json!({"port": null}), ""),
            (json!({"port": 10}), r#"port breaks the rule "maximum": 9"#),
            (json!({"port": 1.5}), r#"port breaks the rule "type": ["integer","null"]"#),
            (
                json!({"port": 1, "tags": ["b"]}),
                r#"an item of tags breaks the rule "pattern": "^a""#,
            ),
            (json!({"port": 1, "other": 1}), "other is not allowed"),
            (json!({}), "port is required"),
        ] {
            let fault = Validator::Strict.check(&schema, &value).err();
            assert_eq!(fault.as_ref().map_or("", Error::message), expected);
        }
    }

    #[test]
    fn a_number_is_the_same_however_it_is_written() {
        let schema = json!({"const": 0, "enum": [0, 1], "minimum": 0});
        assert_eq!(Validator::Strict.check(&schema, &json!(-0.0)), Ok(()));
        assert!(Validator::Strict.check(&json!({"const": "a"}), &json!(0.5)).is_err());
    }

    #[test]
    fn only_a_strict_validator_minds_what_it_does_not_know() {
        for (schema, value) in [
            (json!({"format": "date"}), json!("soon")),
            (json!({"oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]}), json!("::1")),
            (
                json!({"patternProperties": {"^a": {}}, "additionalProperties": false}),
                json!({"a": 1}),
            ),
            (json!({"items": [{"type": "number"}]}), json!([1])),
            (json!({"minimum": 0, "exclusiveMinimum": true}), json!(1)),
        ] {
            assert!(Validator::Strict.check(&schema, &value).is_err(), "{schema}");
            assert_eq!(Validator::Lenient.check(&schema, &value), Ok(()), "{schema}");
        }
    }
}

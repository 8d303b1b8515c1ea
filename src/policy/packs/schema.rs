//! Holds a policy's settings against its JSON Schema.

use jsonschema::{Draft, Validator};
use serde_json::{Value as Json, json};

use crate::model::{Error, Result};

/// Packs name no draft, and Pulumi takes the forms of several. The newest that fits checks the most.
const DRAFTS: [Draft; 4] = [Draft::Draft202012, Draft::Draft201909, Draft::Draft7, Draft::Draft4];

/// The error names the rules that are broken, and never a value, which may be a secret.
pub(super) fn check(properties: &Json, required: &[String], settings: &Json) -> Result<()> {
    let mut schema = json!({"properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    let mut faults = Vec::new();
    for fault in compile(&schema)?.iter_errors(settings) {
        let place = fault.instance_path().as_str().strip_prefix('/').unwrap_or("it");
        let keyword = fault.kind().keyword();
        let why = fault.masked_with("the value");
        faults.push(format!("{place} breaks the rule {keyword:?}: {why}"));
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::other(faults.join("; "))) }
}

fn compile(schema: &Json) -> Result<Validator> {
    let mut first_fault = None;
    for draft in DRAFTS {
        let options = jsonschema::options().offline().should_validate_formats(true);
        match options.with_draft(draft).build(schema) {
            Ok(validator) => return Ok(validator),
            Err(fault) => first_fault.get_or_insert(fault.to_string()),
        };
    }
    Err(Error::other(first_fault.unwrap_or_default()).during("its schema is not valid"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_one(schema: &Json, value: &Json) -> Result<()> {
        check(&json!({"it": schema}), &[], &json!({"it": value}))
    }

    #[test]
    fn every_keyword_counts_and_no_value_is_shown() {
        for [schema, good, bad] in [
            [json!({"oneOf": [{"minLength": 2}, {"maxLength": 5}]}), json!("a"), json!("hush")],
            [json!({"allOf": [{"type": "string"}, {"maxLength": 1}]}), json!("a"), json!("hush")],
            [json!({"not": {"pattern": "^h"}}), json!("a"), json!("hush")],
            [json!({"if": {"type": "string"}, "then": {"maxLength": 1}}), json!(1), json!("hush")],
            [json!({"format": "ipv4"}), json!("10.0.0.1"), json!("hush")],
            [json!({"multipleOf": 4}), json!(8), json!(6)],
            [json!({"uniqueItems": true}), json!(["a"]), json!(["hush", "hush"])],
            [json!({"contains": {"const": "a"}}), json!(["a"]), json!(["hush"])],
            [json!({"patternProperties": {"^a": false}}), json!({"b": 1}), json!({"a": "hush"})],
            [json!({"dependencies": {"a": ["b"]}}), json!({}), json!({"a": "hush"})],
            [json!({"dependentRequired": {"a": ["b"]}}), json!({}), json!({"a": "hush"})],
            [json!({"items": [{}], "additionalItems": false}), json!([1]), json!([1, "hush"])],
            [json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)],
            [
                json!({"$ref": "#/properties/it/$defs/n", "$defs": {"n": {"type": "number"}}}),
                json!(1),
                json!("hush"),
            ],
        ] {
            assert_eq!(check_one(&schema, &good), Ok(()), "{schema}");
            let error = check_one(&schema, &bad).unwrap_err();
            assert!(error.message().contains("breaks the rule"), "{schema}: {error}");
            assert!(!error.message().contains("hush"), "{error}");
        }
    }

    #[test]
    fn a_schema_that_cannot_be_checked_is_refused() {
        for schema in [json!({"$ref": "file:///schema.json"}), json!({"type": "text"})] {
            let error = check_one(&schema, &json!(1)).unwrap_err();
            assert!(error.message().starts_with("its schema is not valid"), "{error}");
        }
    }

    #[test]
    fn a_missing_setting_is_named() {
        let error = check(&json!({}), &["owner".into()], &json!({})).unwrap_err();
        assert!(error.message().ends_with(r#""owner" is a required property"#), "{error}");
    }
}

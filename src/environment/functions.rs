//! The `fn::` functions that need nothing but their argument.

use std::fmt::Display;

use base64::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::item::{Data, Item, join, too_large};
use crate::json;
use crate::model::{Error, Result, go_json};
use crate::yaml::{self, MAX_BYTES, MAX_VALUES, QUOTE_OR_SIMPLIFY};

/// Without `fn::`. `open` and `secret` are the evaluator's own.
pub(super) const NAMES: [&str; 13] = [
    "concat",
    "final",
    "fromBase64",
    "fromJSON",
    "join",
    "open",
    "secret",
    "split",
    "toBase64",
    "toJSON",
    "toString",
    "toYAML",
    "validate",
];

pub(super) fn apply(name: &str, mut argument: Item) -> Result<Item> {
    match name {
        "final" => {
            argument.for_each(&mut |part| part.is_final = true);
            Ok(argument)
        }
        "concat" => concat(argument),
        "validate" => validate(&argument),
        "toJSON" | "toYAML" if argument.has_ambiguous_numbers() => {
            Err(Error::other("a number in it would not stay as it is written")
                .with_hint(QUOTE_OR_SIMPLIFY))
        }
        "toString" => derive(&argument, |_| Ok(argument.to_text(true)?.into())),
        _ => derive(&argument, |json| convert(name, json)),
    }
}

/// The result is unknown if any part of the argument is, and secret likewise.
pub(super) fn derive(argument: &Item, compute: impl FnOnce(Json) -> Result<Json>) -> Result<Item> {
    let result = if argument.has_unknowns() {
        Item::default()
    } else {
        compute(argument.to_json(true))?.into()
    };
    Ok(result.secret(argument.has_secrets()))
}

/// No message here quotes the argument, which may be a secret.
fn convert(name: &str, argument: Json) -> Result<Json> {
    let text = |json| typed::<String>(json, "a string");
    Ok(match name {
        "toJSON" if text_length(&argument, 0, 0) > MAX_BYTES => return Err(too_large()),
        "toYAML" if text_length(&argument, 0, 2) > MAX_BYTES => return Err(too_large()),
        "toBase64" if argument.as_str().is_some_and(|it| it.len() > MAX_BYTES / 4 * 3) => {
            return Err(too_large());
        }
        "fromJSON" if argument.as_str().is_some_and(yaml::has_too_many_values) => {
            return Err(Error::other(format!("the text has more than {MAX_VALUES} values")));
        }
        "toJSON" => go_json(&argument)?.into(),
        "toYAML" => yaml::emit(&argument).into(),
        "toBase64" => BASE64_STANDARD.encode(text(argument)?).into(),
        "fromBase64" => {
            let bytes = BASE64_STANDARD.decode(text(argument)?.replace(['\r', '\n'], "")).ok();
            let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            decoded.ok_or_else(|| Error::other("expected base64 of UTF-8 text"))?.into()
        }
        "fromJSON" => yaml::parse_json(&text(argument)?).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            Error::other(format!("the text is not JSON, from {place}"))
        })?,
        "join" => {
            let (glue, parts): (String, Vec<String>) = typed(argument, "[delimiter, [strings]]")?;
            join(parts.into_iter().map(Ok), &glue)?.into()
        }
        "split" => {
            let (gap, whole): (String, String) = typed(argument, "[delimiter, string]")?;
            let parts = whole.split(&gap).filter(|part| !(gap.is_empty() && part.is_empty()));
            if parts.clone().nth(MAX_BYTES / size_of::<Item>()).is_some() {
                return Err(too_large());
            }
            parts.collect()
        }
        _ => return Err(Error::other("there is no such function")),
    })
}

/// About how long `data` is as text, with each line indented by `indent` and `step` more per level.
fn text_length(data: &Json, indent: usize, step: usize) -> usize {
    let quoted = |text: &str| json::measure_text(text, true).0 + 2;
    let below = |item: &Json| indent + 2 + text_length(item, indent + step, step);
    match data {
        Json::String(text) => quoted(text) + indent * text.matches('\n').count(),
        Json::Array(items) => items.iter().map(below).sum(),
        Json::Object(map) => map.iter().map(|(key, item)| quoted(key) + below(item)).sum(),
        scalar => scalar.to_string().len(),
    }
}

fn typed<T: DeserializeOwned>(json: Json, shape: &str) -> Result<T> {
    serde_json::from_value(json).map_err(|_| Error::other(format!("expected {shape}")))
}

fn concat(argument: Item) -> Result<Item> {
    let is_secret = argument.has_secrets();
    let mut all = Vec::new();
    let lists = if let Data::List(lists) = argument.data { lists } else { vec![argument] };
    for list in lists {
        match list.data {
            Data::List(items) => all.extend(items),
            Data::Unknown => return Ok(Item::default().secret(is_secret)),
            _ => return Err(Error::other("expected a list of lists")),
        }
    }
    Ok(Data::List(all).into())
}

fn validate(argument: &Item) -> Result<Item> {
    let part = |name: &str| argument.entries().find(|(key, _)| *key == name).map(|(_, item)| item);
    let (Some(rules), Some(value)) = (part("schema"), part("value")) else {
        return Err(Error::other("expected a `schema` and a `value`"));
    };
    if argument.has_unknowns() {
        return Ok(value.clone());
    }
    // The library's messages quote the schema and the keys of maps, and either can be a secret.
    let explain = |what: String, why: &dyn Display| {
        if argument.has_secrets() { Error::other(what) } else { Error::other(why).during(what) }
    };
    let options = jsonschema::options().offline().should_validate_formats(true);
    let validator = (options.build(&rules.to_json(true)))
        .map_err(|fault| explain("the schema is not valid".into(), &fault))?;
    validator.validate(&value.to_json(true)).map_err(|fault| {
        let what = format!("the value breaks the rule {:?}", fault.kind().keyword());
        let place = fault.instance_path().as_str().strip_prefix('/').unwrap_or("it");
        explain(what, &fault.masked_with(place))
    })?;
    Ok(value.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fault(schema: &Json, value: &Json, is_secret: bool) -> String {
        let value = Item::from(value.clone()).secret(is_secret);
        let argument = [("schema".to_owned(), schema.clone().into()), ("value".to_owned(), value)];
        validate(&Item::from_iter(argument)).err().unwrap().message().to_owned()
    }

    #[test]
    fn a_broken_rule_is_named_with_its_place_unless_that_is_secret() {
        let schema = json!({"additionalProperties": {"multipleOf": 2}});
        let rule = r#"the value breaks the rule "multipleOf""#;
        let value = json!({"port": 3});
        assert_eq!(fault(&schema, &value, false), format!("{rule}: port is not a multiple of 2"));
        assert_eq!(fault(&schema, &value, true), rule);
    }

    #[test]
    fn a_result_that_would_be_too_large_is_not_made() {
        let lines = (0..45).fold(json!("a\n".repeat(1 << 20)), |inner, _| json!({"a": inner}));
        for (name, argument) in [
            ("toYAML", lines),
            ("toJSON", json!("<".repeat(11 << 20))),
            ("toBase64", json!("x".repeat(49 << 20))),
        ] {
            assert_eq!(convert(name, argument).unwrap_err(), too_large(), "{name}");
        }
        let maps = format!("[{}0]", r#"{"":0},"#.repeat(MAX_VALUES / 8));
        let error = convert("fromJSON", maps.into()).unwrap_err();
        assert_eq!(error.message(), "the text has more than 2000000 values");
    }
}

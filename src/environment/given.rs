//! What a value means that someone gives to be stored in an environment.

use serde_json::Value as Json;

use crate::model::{Error, Result};
use crate::yaml::{Document, Node, QUOTE_OR_SIMPLIFY, Scalar};

/// Reads `text` as YAML where that is sure to be meant, and otherwise takes it as it is: YAML
/// would join its lines, cut it at a `#`, or drop its zeros. `is_yaml` says that it is meant.
pub fn parse_given(text: &str, is_yaml: bool) -> Result<Json> {
    let parsed = Document::parse("the value", text);
    let root = parsed.map_err(|error| error.with_hint("add --string if it is not YAML"))?.root;
    let is_one_line = !text.contains(['\n', '\r']);
    if let Some(scalar) = root.as_scalar() {
        let is_quoted = ['"', '\''].iter().any(|it| text.starts_with(*it) && text.ends_with(*it));
        let is_bare =
            *scalar.text == *text && (scalar.number().is_none() || scalar.is_plain_number());
        let is_meant = is_yaml || is_one_line && (is_quoted || is_bare);
        return Ok(if is_meant { scalar.to_lossless_json() } else { text.into() });
    }
    if !is_yaml && !is_one_line && !text.trim_start().starts_with(['{', '[']) {
        return Err(
            Error::other("its lines could be text or YAML").with_hint("add --string or --yaml")
        );
    }
    match root.find(&|node: &Node| node.as_scalar().is_some_and(Scalar::is_ambiguous)) {
        Some(place) => Err(Error::other(format!(
            "{place} would not stay as it is written if it were a number"
        ))
        .with_hint(QUOTE_OR_SIMPLIFY)),
        None => Ok(root.to_json()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_as_it_is_and_plain_yaml_is_read() {
        for text in
            ["a\nb", " a", "a # b", "#fff", "a\r\nb\n\n", "007", "1.10", "1e3", "0x1F", "!a"]
        {
            assert_eq!(parse_given(text, false).unwrap(), text);
        }
        for (text, value) in [
            ("9007199254740993", json!(9007199254740993_u64)),
            ("true", json!(true)),
            ("'3'", json!("3")),
            ("a: 0.5", json!({"a": 0.5})),
            ("[\n  1\n]", json!([1])),
        ] {
            assert_eq!(parse_given(text, false).unwrap(), value);
        }
    }

    #[test]
    fn what_could_be_either_is_refused() {
        assert_eq!(parse_given("a: 1\nb: 2", true).unwrap(), json!({"a": 1, "b": 2}));
        let refusal = |text| parse_given(text, false).unwrap_err().to_string();
        assert_eq!(refusal("a: 1\nb: 2"), "its lines could be text or YAML");
        assert!(refusal("{ids: [0123]}").starts_with("ids[0] would not stay"));
    }
}

//! What Pulumi's files, flags and variables inherit from Go.

use serde::{Deserialize, Serialize, Serializer};

use super::{Error, Result};

/// Compact JSON as Go writes it, for text that must equal what Pulumi would have produced.
pub(crate) fn go_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map(go_escape).map_err(Error::other)
}

/// Escapes what Go does beyond what JSON demands.
pub(super) fn go_escape(mut json: String) -> String {
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        if json.contains(special) {
            json = json.replace(special, &format!("\\u{:04x}", u32::from(special)));
        }
    }
    json
}

/// Go writes a whole float without a fraction, and its readers expect the same of integers.
pub(super) fn serialize_number<S: Serializer>(number: &f64, to: S) -> Result<S::Ok, S::Error> {
    const LARGEST_I64: f64 = 9.2e18;
    if number.fract() == 0.0 && number.abs() < LARGEST_I64 {
        to.serialize_i64(*number as i64)
    } else {
        to.serialize_f64(*number)
    }
}

/// Go writes an empty list or map as `null` where it was never allocated.
pub(crate) fn or_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// A flag's or a URL parameter's value, in any spelling that Go takes.
pub(crate) fn go_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}

/// Whether an environment variable with this value switches something on, as Pulumi reads it.
pub(crate) fn is_truthy(text: &str) -> bool {
    text == "1" || text.eq_ignore_ascii_case("true")
}

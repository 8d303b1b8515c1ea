//! What a scalar means. Go's YAML library follows YAML 1.2, except for octal numbers and dates.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Number, Value as Json};

#[derive(Clone, Debug)]
pub struct Scalar {
    /// Without quotes, with escapes and line folding resolved.
    pub text: Arc<str>,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Only a plain scalar can be anything but text.
    Plain,
    /// In quotes, or tagged as a string.
    Quoted,
    /// After `|` or `>`.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Null,
    Bool(bool),
    /// Fits `i64` or `u64`.
    Integer(i128),
    Float(f64),
    Text,
}

impl Scalar {
    pub fn meaning(&self) -> Meaning {
        if self.style == Style::Plain { plain_meaning(&self.text) } else { Meaning::Text }
    }

    /// JSON has no infinity or NaN, so those stay text.
    pub fn to_json(&self) -> Json {
        let number = match self.meaning() {
            Meaning::Null => return Json::Null,
            Meaning::Bool(flag) => return flag.into(),
            Meaning::Integer(integer) => Number::from_i128(integer),
            Meaning::Float(float) => Number::from_f64(float),
            Meaning::Text => None,
        };
        number.map_or_else(|| Json::from(&*self.text), Json::Number)
    }
}

pub(super) fn plain_meaning(text: &str) -> Meaning {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Meaning::Null,
        "true" | "True" | "TRUE" => Meaning::Bool(true),
        "false" | "False" | "FALSE" => Meaning::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Meaning::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Meaning::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Meaning::Float(f64::NEG_INFINITY),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let digits = text.replace('_', "");
            let float = || digits.parse().ok().filter(|float: &f64| float.is_finite());
            integer(&digits)
                .map(Meaning::Integer)
                .or_else(|| float().map(Meaning::Float))
                .unwrap_or(Meaning::Text)
        }
        _ => Meaning::Text,
    }
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(size) } else { size.into() };
    if signed < i64::MIN.into() { None } else { Some(signed) }
}

/// Whether Go, or another reader of YAML 1.1, could take this for a time.
pub(super) fn looks_like_a_date(text: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^\d{4}-\d\d?-\d\d?([Tt ]\d|$)").expect("a valid pattern")
    });
    FORM.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::Meaning::*;
    use super::*;

    #[test]
    fn plain_scalars_mean_what_they_mean_in_go() {
        for (text, meaning) in [
            ("True", Bool(true)),
            ("~", Null),
            ("010", Integer(8)),
            ("-0x1F", Integer(-31)),
            ("1_000", Integer(1000)),
            ("12345678901234567890", Integer(12345678901234567890)),
            ("089", Float(89.0)),
            ("1.10", Float(1.1)),
            ("1e3", Float(1000.0)),
        ] {
            assert_eq!(plain_meaning(text), meaning, "{text}");
        }
        for text in ["yes", "no", "1:30", "1.2.3", "-inf", "+nan", "0x", "0x+1", "-", "1e999"] {
            assert_eq!(plain_meaning(text), Text, "{text}");
        }
    }

    #[test]
    fn dates_are_recognised_in_the_forms_that_go_knows() {
        for text in ["2024-1-02", "2024-01-02T03:04:05.5+02:00", "2024-01-02 03:04:05"] {
            assert!(looks_like_a_date(text), "{text}");
        }
        assert!(!looks_like_a_date("2024-01-02-preview"));
    }
}

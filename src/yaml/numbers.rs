//! Numbers that would not stay as they were written, in YAML and in JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;

use super::{Meaning, Scalar};

/// What to do about a number that [`Scalar::is_ambiguous`].
pub const QUOTE_OR_SIMPLIFY: &str = "put it in quotes to keep it as written, or write a number \
    plainly: 1.1 for 1.10, 420 or 0o644 for 0644";

impl Scalar {
    /// The nearest float, if this is a finite number.
    pub fn number(&self) -> Option<f64> {
        match self.meaning() {
            Meaning::Integer(integer) => Some(integer as f64),
            Meaning::Float(float) if float.is_finite() => Some(float),
            _ => None,
        }
    }

    /// Whether this is a number that reads back as it was written, such as `8080` or `0.5`.
    pub fn is_plain_number(&self) -> bool {
        match self.meaning() {
            Meaning::Integer(integer) => integer.to_string() == *self.text,
            Meaning::Float(float) => self.text.contains('.') && float.to_string() == *self.text,
            _ => false,
        }
    }

    /// Whether a program that parses the text gets the same number, as it does not from `0644`.
    pub fn is_decimal_number(&self) -> bool {
        self.number().is_some() && self.text.parse::<f64>().ok() == self.number()
    }

    /// Whether this is a number that may well be meant as text, and would lose a part of it: an
    /// account `0123`, a phone `+49`, a version `1.10`, a commit `1234e56`, an ID of more than
    /// 64 bits.
    pub fn is_ambiguous(&self) -> bool {
        static LOSSY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^(-?0[\d_][\w.+-]*|\+\d+|\d+\.\d*[1-9]0+|\d{3,}e\d+)$")
                .expect("a valid pattern")
        });
        match self.meaning() {
            Meaning::Integer(_) => LOSSY.is_match(&self.text),
            Meaning::Float(_) => LOSSY.is_match(&self.text) || is_whole(&self.text),
            _ => false,
        }
    }

    /// Like [`Self::to_json`], but an ambiguous number is the text that was written.
    pub fn to_lossless_json(&self) -> Json {
        if self.is_ambiguous() { Json::from(&*self.text) } else { self.to_json() }
    }
}

fn is_whole(text: &str) -> bool {
    text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

/// Parses JSON. A whole number of more than 64 bits, which would be rounded, becomes its digits.
pub fn parse_json(text: &str) -> serde_json::Result<Json> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("a valid pattern")
    });
    // First as it is, so that an error has the right position.
    let parsed = serde_json::from_str(text)?;
    let is_too_long = |token: &str| {
        is_whole(token) && token.parse::<i64>().is_err() && token.parse::<u64>().is_err()
    };
    if !STRING_OR_NUMBER.find_iter(text).any(|token| is_too_long(token.as_str())) {
        return Ok(parsed);
    }
    let quoted = STRING_OR_NUMBER.replace_all(text, |found: &Captures<'_>| {
        let token = &found[0];
        if is_too_long(token) { format!("\"{token}\"") } else { token.to_owned() }
    });
    serde_json::from_str(&quoted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml::Style;

    #[test]
    fn a_number_is_ambiguous_where_it_could_be_a_code_or_a_version() {
        let is_ambiguous =
            |text: &str| Scalar { text: text.into(), style: Style::Plain }.is_ambiguous();
        for text in
            ["012345678901", "0644", "00", "+49", "1.10", "1234e56", "123456789012345678901"]
        {
            assert!(is_ambiguous(text), "{text}");
        }
        for text in ["0", "0.5", "1.0", "-10", "1e3", "0x1F", "0o17", "1_000", "0a", "1.10.0"] {
            assert!(!is_ambiguous(text), "{text}");
        }
    }

    #[test]
    fn json_keeps_every_digit_of_a_whole_number() {
        let long = "123456789012345678901";
        let text = format!(r#"[9007199254740993, -{long}, "\"{long}", 1e21, 0.{long}]"#);
        let fraction: f64 = format!("0.{long}").parse().unwrap();
        assert_eq!(
            parse_json(&text).unwrap(),
            json!([9007199254740993_u64, format!("-{long}"), format!("\"{long}"), 1e21, fraction])
        );
    }
}

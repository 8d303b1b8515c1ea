//! What a scalar means. Go's YAML library follows YAML 1.2, except for octal numbers and dates.

use std::sync::{Arc, LazyLock};

use jiff::ZonedDateTime;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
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

    /// The time that Go reads here when it expects no type in particular.
    pub fn timestamp(&self) -> Option<ZonedDateTime> {
        (self.style == Style::Plain).then(|| plain_timestamp(&self.text))?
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
            (integer(&digits).map(Meaning::Integer))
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
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') { -i128::from(size) } else { size.into() };
    (signed >= i64::MIN.into()).then_some(signed)
}

pub(super) fn plain_timestamp(text: &str) -> Option<ZonedDateTime> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"(?:([Tt ])(\d\d?):(\d\d?):(\d\d?)(?:\.(\d+))?(Z|([+-])(\d\d):(\d\d))?)?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?){time}$")).expect("a valid pattern")
    });
    if text.as_bytes().get(4) != Some(&b'-') || !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let parts = FORM.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let small = |index| part(index).parse::<i8>().unwrap_or(0);
    // A time after `T` needs a zone, and one after a space must have none.
    if matches!(part(4), "T" | "t") == part(9).is_empty() {
        return None;
    }
    let (year, nanos) = (part(1).parse().ok()?, format!("{:0<9.9}", part(8)).parse().ok()?);
    let local =
        DateTime::new(year, small(2), small(3), small(5), small(6), small(7), nanos).ok()?;
    let east = i32::from(small(11)) * 3600 + i32::from(small(12)) * 60;
    let offset = Offset::from_seconds(if part(10) == "-" { -east } else { east }).ok()?;
    local.to_zoned_datetime(TimeZone::fixed(offset)).ok()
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
        let instant = |text| plain_timestamp(text).map(|time| time.timestamp().to_string());
        assert_eq!(instant("2024-1-02").unwrap(), "2024-01-02T00:00:00Z");
        assert_eq!(instant("2024-01-02T03:04:05.5+02:00").unwrap(), "2024-01-02T01:04:05.5Z");
        assert_eq!(instant("2024-01-02 03:04:05").unwrap(), "2024-01-02T03:04:05Z");
        for text in ["2024-13-01", "2024-01-02T03:04:05", "2024-01-02-preview"] {
            assert_eq!(instant(text), None, "{text}");
        }
    }
}

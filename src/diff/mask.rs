//! Which secrets a diff may show, and how it finds those that lost their mark.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::prelude::*;
use regex::{Captures, Regex};

use crate::model::{MASK, PropertyPath, Scrubber, Value};

/// Shorter secrets turn up in ordinary values by chance.
pub(super) const SHORTEST_SECRET: usize = 8;
/// How many layers of base64 are searched and shown.
pub(super) const BASE64_LAYERS: usize = 8;
/// A shorter text is searched about as quickly as it is looked up among those searched before.
const WORTH_NOTING: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Masking {
    /// Knows the secrets to mask where they are not marked. A diff adds those that it meets.
    pub scrubber: Scrubber,
    pub reveal: Reveal,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reveal {
    #[default]
    Nothing,
    /// The value at a [`Row`](super::Row)'s path, even one that `hideDiffs` names.
    Path(PropertyPath),
    Everything,
}

/// Wrapped base64 has long lines; the `\n` may itself be escaped, inside a document.
static BASE64_RUN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?:[A-Za-z0-9+/]{60,76}(?:\r?\n[ ]*|\\n))*[A-Za-z0-9+/]{11,}(?:\r?\n[ ]*[A-Za-z0-9+/]{2,10}=+|={0,2})";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Masks known secrets in `text`, and each run of base64 that holds one.
pub fn conceal<'t>(text: &'t str, scrubber: &Scrubber) -> Cow<'t, str> {
    if !holds_secret(text, scrubber) {
        return text.into();
    }
    if text.len() < SHORTEST_SECRET {
        return MASK.into();
    }
    let masked = |run: &Captures| {
        if encodes_secret(BASE64_LAYERS, &run[0], scrubber) { MASK } else { &run[0] }.to_owned()
    };
    let scrubbed = scrubber.scrub_from(SHORTEST_SECRET, text);
    BASE64_RUN.replace_all(&scrubbed, masked).into_owned().into()
}

/// Whether [`conceal`] would mask anything. It stops at the first secret, and copies no text but
/// the base64 that it decodes.
pub fn holds_secret(text: &str, scrubber: &Scrubber) -> bool {
    if scrubber.is_empty() {
        return false;
    }
    // A run meets one value as an input and an output, in the intent, the outcome and the commit.
    let search = || holds_secret_within(BASE64_LAYERS, text, scrubber);
    if text.len() < WORTH_NOTING { search() } else { scrubber.search_once(text, search) }
}

fn holds_secret_within(layers: usize, text: &str, scrubber: &Scrubber) -> bool {
    if text.len() < SHORTEST_SECRET {
        return scrubber.is_distinctive_secret(text);
    }
    if scrubber.finds_from(SHORTEST_SECRET, text) {
        return true;
    }
    layers > 0
        && BASE64_RUN.find_iter(text).any(|run| encodes_secret(layers, run.as_str(), scrubber))
}

/// `run` is itself the first of the `layers`.
fn encodes_secret(layers: usize, run: &str, scrubber: &Scrubber) -> bool {
    let mut digits = run.replace("\\n", "").into_bytes();
    digits.retain(|byte| !matches!(byte, b'\r' | b'\n' | b' ' | b'='));
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    let Ok(bytes) = BASE64_STANDARD_NO_PAD.decode(digits) else { return false };
    holds_secret_within(layers - 1, &String::from_utf8_lossy(&bytes), scrubber)
}

/// The text that `encoded` stands for, unless it is too short to tell or is not text.
pub fn decode_base64(encoded: &str) -> Option<String> {
    if encoded.len() < 12 && !encoded.ends_with('=') || encoded.len() < 8 {
        return None;
    }
    let bytes = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()?;
    let is_binary = |c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t');
    String::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(is_binary))
}

/// Whether any part of it is marked as a secret, or holds one that is known.
pub fn has_secret(value: &Value, scrubber: &Scrubber) -> bool {
    let is_known = |text: &str| conceal(text, scrubber) != text;
    value.any(&mut |part| match part {
        Value::Secret(_) => true,
        Value::String(text) => is_known(text),
        Value::Object(map) => map.keys().any(|key| is_known(key)),
        _ => false,
    })
}

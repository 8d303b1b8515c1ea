//! Which secrets a diff may show, and how it finds those that lost their mark.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::prelude::*;
use regex::{Captures, Regex};

use crate::model::{MASK, PropertyPath, Scrubber};

/// Shorter secrets turn up in ordinary values by chance.
pub(super) const SHORTEST_SECRET: usize = 8;
/// How many layers of base64 are searched and shown.
pub(super) const BASE64_LAYERS: usize = 8;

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

/// Masks known secrets in `text`, and each run of base64 that holds one.
pub fn conceal<'t>(text: &'t str, scrubber: &Scrubber) -> Cow<'t, str> {
    conceal_within(BASE64_LAYERS, text, scrubber)
}

fn conceal_within<'t>(layers: usize, text: &'t str, scrubber: &Scrubber) -> Cow<'t, str> {
    // Wrapped base64 has long lines; the `\n` may itself be escaped, inside a document.
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?:[A-Za-z0-9+/]{60,76}(?:\r?\n[ ]*|\\n))*[A-Za-z0-9+/]{11,}(?:\r?\n[ ]*[A-Za-z0-9+/]{2,10}=+|={0,2})";
        Regex::new(pattern).expect("the pattern is valid")
    });
    if text.len() < SHORTEST_SECRET {
        return if scrubber.is_distinctive_secret(text) { MASK } else { text }.into();
    }
    let scrubbed = scrub(text, scrubber);
    let Some(deeper) = layers.checked_sub(1) else { return scrubbed };
    let holds_secret = |run: &str| {
        let run = run.replace("\\n", "").replace(['\r', '\n', ' ', '='], "");
        let whole_bytes = &run[..run.len() - usize::from(run.len() % 4 == 1)];
        BASE64_STANDARD_NO_PAD.decode(whole_bytes).is_ok_and(|bytes| {
            let decoded = String::from_utf8_lossy(&bytes);
            conceal_within(deeper, &decoded, scrubber) != decoded
        })
    };
    if !RUN.find_iter(&scrubbed).any(|run| holds_secret(run.as_str())) {
        return scrubbed;
    }
    let masked = |run: &Captures| if holds_secret(&run[0]) { MASK } else { &run[0] }.to_owned();
    RUN.replace_all(&scrubbed, masked).into_owned().into()
}

/// Masks known secrets only where they stand as they are.
pub(super) fn scrub<'t>(text: &'t str, scrubber: &Scrubber) -> Cow<'t, str> {
    scrubber.scrub_from(SHORTEST_SECRET, text)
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

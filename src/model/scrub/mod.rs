//! The secrets that a run has met, so that they are recognised where they have lost their mark.

mod public;
mod search;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use self::search::Search;
use super::{Error, MASK, Resource, Value, go_json};

/// Shorter text matches by chance too often for masking it to hide anything.
const SHORTEST: usize = 3;
/// The same for one line of a longer secret, since output is scrubbed line by line.
const SHORTEST_LINE: usize = 8;
/// The same for a secret that is a whole value, and has both letters and digits.
const SHORTEST_WHOLE: usize = 5;

/// Clones share what they have learnt.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    texts: HashMap<String, Kind>,
    search: Search,
    /// See [`Scrubber::remember`].
    remembered: HashSet<String>,
}

/// A text that is learnt twice is of the later kind in this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// Inside a secret, but public by design, as a certificate beside its key is.
    Public,
    /// One line of a longer secret.
    Line,
    Whole,
}

impl Scrubber {
    /// Learns the strings inside each open secret in `value`.
    pub fn learn(&self, value: &Value) {
        value.any(&mut |outer| {
            let is_marked = matches!(outer, Value::Secret(secret) if !secret.is_inferred());
            if is_marked && !is_state_recipe(outer) {
                outer.any(&mut |inner| {
                    inner.as_str().inspect(|text| self.learn_text(text));
                    false
                });
            }
            false
        });
    }

    pub fn learn_record(&self, record: &Resource) {
        record.values().for_each(|value| self.learn(value));
    }

    pub fn learn_text(&self, text: &str) {
        if text.len() < SHORTEST || matches!(text, "true" | "false") {
            return;
        }
        let mut known = self.0.lock();
        if known.texts.get(text) == Some(&Kind::Whole) && !known.remembered.remove(text) {
            return;
        }
        let is_public = public::is_public(text);
        for line in text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE) {
            let is_shared = is_public || public::is_armour(line);
            known.add(line, if is_shared { Kind::Public } else { Kind::Line });
        }
        let kind = if is_public { Kind::Public } else { Kind::Whole };
        for json in [serde_json::to_string(text).ok(), go_json(&text).ok()].iter().flatten() {
            known.add(&json[1..json.len() - 1], kind);
        }
        known.add(text, kind);
    }

    pub fn learn_from(&self, other: &Self) {
        // Copied first, since the two may be one.
        let texts = other.0.lock().texts.clone();
        let remembered = other.0.lock().remembered.clone();
        for (text, kind) in texts {
            if remembered.contains(&text) {
                self.remember(&text);
            } else {
                self.0.lock().add(&text, kind);
            }
        }
    }

    /// Learns a text that an earlier run found a secret in. Which part that was is no longer known,
    /// so only all of it counts.
    pub fn remember(&self, text: &str) {
        let mut known = self.0.lock();
        if text.len() >= SHORTEST && known.texts.get(text) != Some(&Kind::Whole) {
            known.add(text, Kind::Whole);
            known.remembered.insert(text.to_owned());
        }
    }

    pub fn remembers(&self, text: &str) -> bool {
        self.0.lock().remembered.contains(text)
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().texts.is_empty()
    }

    /// Whether `text` is a secret, and unlike a word or a number would not be the same by chance.
    pub fn is_distinctive_secret(&self, text: &str) -> bool {
        text.len() >= SHORTEST_WHOLE
            && text.contains(char::is_alphabetic)
            && text.contains(char::is_numeric)
            && self.0.lock().texts.get(text) == Some(&Kind::Whole)
    }

    /// For what programs, providers and clouds wrote, which may be any piece of a secret.
    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let found = self.0.lock().search.find(text);
        mask(text, found)
    }

    pub fn scrub_error(&self, error: &Error) -> Error {
        let scrubbed = Error::new(error.kind(), self.scrub(error.message()));
        error.hint().map(|hint| self.scrub(hint)).into_iter().fold(scrubbed, Error::with_hint)
    }

    /// For a property's value. Masks only secrets of at least `shortest` bytes, and leaves public
    /// keys and certificates as they are.
    pub fn scrub_from<'t>(&self, shortest: usize, text: &'t str) -> Cow<'t, str> {
        let mut known = self.0.lock();
        let mut found = known.search.find(text);
        found.retain(|range| range.len() >= shortest);
        let spans = if found.is_empty() { Vec::new() } else { public::spans(text) };
        found.retain(|range| match known.texts.get(&text[range.clone()]) {
            Some(Kind::Public) => false,
            Some(Kind::Line) => !lies_within(range, &spans),
            _ => true,
        });
        mask(text, found)
    }
}

impl Known {
    fn add(&mut self, text: &str, kind: Kind) {
        match self.texts.get_mut(text) {
            Some(known) => *known = kind.max(*known),
            None => {
                self.texts.insert(text.to_owned(), kind);
                self.search.add(text.to_owned());
            }
        }
    }
}

fn lies_within(range: &Range<usize>, spans: &[Range<usize>]) -> bool {
    let next = spans.partition_point(|span| span.end < range.end);
    spans.get(next).is_some_and(|span| span.start <= range.start)
}

fn mask(text: &str, mut found: Vec<Range<usize>>) -> Cow<'_, str> {
    if found.is_empty() {
        return Cow::Borrowed(text);
    }
    found.sort_by_key(|range| range.start);
    let (mut masked, mut done) = (String::new(), 0);
    for range in found {
        if range.start >= done {
            masked.extend([&text[done..range.start], MASK]);
        }
        done = done.max(range.end);
    }
    Cow::Owned(masked + &text[done..])
}

/// Terraform bridges keep notes on their state's layout as secrets, just in case. Masking the words
/// in them, such as `string`, would hide nothing: what is secret there is so in the outputs too.
fn is_state_recipe(secret: &Value) -> bool {
    fn only<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
        value.as_object().filter(|map| map.len() == 1)?.get(key)
    }
    let is = |kind, member| only(secret.reveal(), kind).and_then(|it| only(it, member)).is_some();
    is("replace", "raw") || is("map", "el")
}

impl std::fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Scrubber")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_escaped_and_partial_forms_are_masked() {
        let scrubber = Scrubber::default();
        scrubber
            .learn(&Value::Array(vec![Value::secret("first line\nsecond line"), "open".into()]));
        assert_eq!(scrubber.scrub(r#"{"k":"first line\nsecond line"}"#), r#"{"k":"[secret]"}"#);
        assert_eq!(scrubber.scrub("open: second line"), "open: [secret]");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_behind_however_many_are_known() {
        let scrubber = Scrubber::default();
        ["abcdef", "defghi"].into_iter().for_each(|text| scrubber.learn_text(text));
        assert_eq!(scrubber.scrub("<abcdefghi>"), "<[secret]>");
        (0..50).for_each(|n| scrubber.learn_text(&format!("secret-{n}")));
        assert_eq!(scrubber.scrub("<abcdefghi> secret-49"), "<[secret]> [secret]");
    }

    #[test]
    fn a_trigger_is_learnt_and_a_hint_is_masked() {
        let record = Resource::new(crate::model::Urn::new("dev", "shop", "x:y:Z", "a"));
        let scrubber = Scrubber::default();
        scrubber
            .learn_record(&Resource { replacement_trigger: Value::secret("hunter2"), ..record });
        let error = scrubber.scrub_error(&Error::other("bad hunter2").with_hint("not hunter2"));
        assert_eq!((error.message(), error.hint()), ("bad [secret]", Some("not [secret]")));
    }

    #[test]
    fn secrets_that_are_learnt_between_searches_are_all_found() {
        let scrubber = Scrubber::default();
        for n in 0..200 {
            scrubber.learn_text(&format!("<secret-{n}>"));
            assert_eq!(scrubber.scrub(&format!("<secret-{}>", n / 2)), MASK);
        }
    }

    #[test]
    fn a_line_that_a_private_key_shares_with_its_public_half_is_no_secret_there() {
        use base64::prelude::*;
        let block = |head: &[u8], filler: u8| {
            let first = [head, &[filler; 48][head.len()..]].concat();
            format!("{}\n{}", BASE64_STANDARD.encode(first), BASE64_STANDARD.encode([7; 48]))
        };
        let pem = |label, body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        let (private, bare) = (block(&[0x30, 94, 2, 1, 0], 1), block(&[0x30, 94, 0x30], 2));
        let (key, public) = (pem("PRIVATE KEY", &private), pem("PUBLIC KEY", &bare));
        let ssh = format!("ssh-rsa {}", block(b"\0\0\0\x07ssh-rsa", 3).replace('\n', ""));
        let scrubber = Scrubber::default();
        scrubber.learn(&Value::secret(vec![key.as_str().into(), Value::from(public.as_str())]));

        let escaped = serde_json::to_string(&public).unwrap();
        for text in [&public, &escaped, &bare.replace('\n', ""), &ssh, &pem("PRIVATE KEY", &ssh)] {
            assert_eq!(scrubber.scrub_from(8, text), *text);
        }
        let indented = format!("{public}{}", key.replace('\n', "\n  "));
        assert_eq!(scrubber.scrub_from(8, &indented).matches(MASK).count(), 2);
        assert_eq!(scrubber.scrub_from(8, &private[..64]), MASK);
    }
}

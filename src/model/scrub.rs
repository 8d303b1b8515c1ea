//! Removes known secret values from text that programs, providers and clouds wrote.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use parking_lot::Mutex;

use super::{Error, MASK, Resource, Value, go_json};

/// Shorter text matches by chance too often for masking it to hide anything.
const SHORTEST: usize = 3;
/// The same for one line of a longer secret, since output is scrubbed line by line.
const SHORTEST_LINE: usize = 8;

/// Clones share what they have learnt.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    texts: BTreeSet<String>,
    /// Built on demand, and again only once enough `recent` texts have gathered, so that learning
    /// and searching by turns does not cost a rebuild each time.
    matcher: Option<AhoCorasick>,
    recent: Vec<String>,
}

impl Scrubber {
    /// Learns the strings inside each open secret in `value`.
    pub fn learn(&self, value: &Value) {
        value.any(&mut |outer| {
            if outer.is_secret() && !is_state_recipe(outer) {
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
        if known.texts.contains(text) {
            return;
        }
        let quoted = [serde_json::to_string(text).ok(), go_json(&text).ok()];
        let escaped = quoted.iter().flatten().map(|json| &json[1..json.len() - 1]);
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        for form in escaped.chain(lines).chain([text]) {
            if known.texts.insert(form.to_owned()) {
                known.recent.push(form.to_owned());
            }
        }
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.scrub_from(SHORTEST, text)
    }

    pub fn scrub_error(&self, error: &Error) -> Error {
        let scrubbed = Error::new(error.kind(), self.scrub(error.message()));
        error.hint().map(|hint| self.scrub(hint)).into_iter().fold(scrubbed, Error::with_hint)
    }

    /// Masks only secrets of at least `shortest` bytes.
    pub fn scrub_from<'t>(&self, shortest: usize, text: &'t str) -> Cow<'t, str> {
        let mut found = self.0.lock().find(text);
        found.retain(|range| range.len() >= shortest);
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        found.sort_by_key(|range| range.start);
        let (mut scrubbed, mut done) = (String::new(), 0);
        for range in found {
            if range.start >= done {
                scrubbed.extend([&text[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        Cow::Owned(scrubbed + &text[done..])
    }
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

impl Known {
    fn find(&mut self, text: &str) -> Vec<Range<usize>> {
        if self.recent.len() > 8 + self.texts.len().isqrt()
            && let Ok(matcher) = AhoCorasick::new(&self.texts)
        {
            self.matcher = Some(matcher);
            self.recent.clear();
        }
        let settled = self.matcher.iter().flat_map(|matcher| matcher.find_overlapping_iter(text));
        let recent = self.recent.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        (settled.map(|found| found.range()))
            .chain(recent.map(|(start, secret)| start..start + secret.len()))
            .collect()
    }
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
}

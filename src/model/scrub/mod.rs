//! The secrets that a run has met, so that they are recognised where they have lost their mark.
//!
//! A secret is known as it is, as JSON escapes it with and without Go's extra escapes, and by each
//! of its lines.

mod filter;
mod hash;
mod public;
mod search;
mod stream;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use self::search::{Fingerprint, Search};
use self::stream::LinePrefixes;
pub(crate) use self::stream::StreamScrubber;
use super::go::go_escape;
use super::{Error, MASK, Resource, Value};

/// Shorter text matches by chance too often for masking it to hide anything.
const SHORTEST: usize = 3;
/// The same for one line of a longer secret, which a program may print without the others.
const SHORTEST_LINE: usize = 8;
/// The same for a secret that is a whole value, and has both letters and digits.
const SHORTEST_WHOLE: usize = 5;

/// Clones share what they have learnt.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    search: Search,
    prefixes: LinePrefixes,
    /// The secrets whose every form is in `search`. A run meets each of them many times.
    learnt: BTreeSet<Fingerprint>,
    /// See [`Scrubber::remember`].
    remembered: BTreeSet<Fingerprint>,
    /// The texts in which nothing was found, each with the revision of `search` at the time.
    searched: BTreeMap<Fingerprint, u64>,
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
                    if let Some(text) = inner.as_str() {
                        self.learn_text(text);
                    }
                    false
                });
            }
            false
        });
    }

    pub fn learn_record(&self, record: &Resource) {
        for value in record.values() {
            self.learn(value);
        }
    }

    pub fn learn_text(&self, text: &str) {
        if text.len() < SHORTEST || matches!(text, "true" | "false") {
            return;
        }
        let whole = Fingerprint::of(text);
        let mut known = self.0.lock();
        known.remembered.remove(&whole);
        if !known.learnt.insert(whole) {
            return;
        }
        let is_public = public::is_public(text);
        let mut lines = Vec::new();
        for line in text.lines().map(str::trim) {
            if (SHORTEST_LINE..text.len()).contains(&line.len()) {
                let is_shared = is_public || public::is_armour(line);
                let kind = if is_shared { Kind::Public } else { Kind::Line };
                lines.push((Fingerprint::of(line), kind));
            }
        }
        known.search.add_all(lines);
        known.prefixes.learn(text);
        let kind = if is_public { Kind::Public } else { Kind::Whole };
        known.search.add(whole, kind);
        for escaped in escaped_forms(text) {
            known.search.add(escaped, kind);
        }
    }

    pub fn learn_from(&self, other: &Self) {
        // Copied first, since the two may be one.
        let theirs = other.0.lock();
        let texts: Vec<_> = theirs.search.iter().collect();
        let remembered = theirs.remembered.clone();
        let prefixes = theirs.prefixes.clone();
        drop(theirs);
        let mut known = self.0.lock();
        known.prefixes.learn_from(prefixes);
        for (text, kind) in texts {
            if remembered.contains(&text) {
                known.remember(text);
            } else {
                known.search.add(text, kind);
            }
        }
    }

    /// Learns a text that an earlier run found a secret in. Which part that was is no longer known,
    /// so only all of it counts.
    pub fn remember(&self, text: &str) {
        if text.len() >= SHORTEST {
            self.0.lock().remember(Fingerprint::of(text));
        }
    }

    pub fn remembers(&self, text: &str) -> bool {
        let known = self.0.lock();
        !known.remembered.is_empty() && known.remembered.contains(&Fingerprint::of(text))
    }

    /// Changes whenever it learns something.
    pub fn revision(&self) -> u64 {
        self.0.lock().search.revision()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().search.is_empty()
    }

    /// Whether `text` is a secret, and unlike a word or a number would not be the same by chance.
    pub fn is_distinctive_secret(&self, text: &str) -> bool {
        text.len() >= SHORTEST_WHOLE
            && text.contains(char::is_alphabetic)
            && text.contains(char::is_numeric)
            && self.0.lock().search.kind_of(&Fingerprint::of(text)) == Some(Kind::Whole)
    }

    /// For what programs, providers and clouds wrote, which may be any piece of a secret.
    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        mask(text, self.places(text.as_bytes()))
    }

    /// Where `text` has secrets, from left to right. They may overlap.
    fn places(&self, text: &[u8]) -> Vec<Range<usize>> {
        self.0.lock().search.find(text, SHORTEST, |place, _| !is_in_mask(text, place)).collect()
    }

    /// How many bytes past a place [`Self::cut_before`] needs to see.
    pub fn lookahead(&self) -> usize {
        self.0.lock().search.longest_text().max(size_of::<char>())
    }

    /// The last place up to `most` where `text` can be cut without splitting a secret or a character.
    pub fn cut_before(&self, text: &[u8], most: usize) -> usize {
        if text.len() <= most {
            return text.len();
        }
        let starts_character = |at: &usize| text[*at] & 0xc0 != 0x80;
        let mut cut = (most.saturating_sub(3)..=most).rfind(starts_character).unwrap_or(most);
        for place in self.places(text).iter().rev() {
            if place.contains(&cut) {
                cut = place.start;
            }
        }
        cut
    }

    pub fn scrub_error(&self, error: &Error) -> Error {
        let scrubbed = Error::new(error.kind(), self.scrub(error.message()));
        match error.hint() {
            Some(hint) => scrubbed.with_hint(self.scrub(hint)),
            None => scrubbed,
        }
    }

    /// For a property's value. Masks only secrets of at least `shortest` bytes, and leaves public
    /// keys and certificates as they are.
    pub fn scrub_from<'t>(&self, shortest: usize, text: &'t str) -> Cow<'t, str> {
        mask(text, self.0.lock().search.find(text.as_bytes(), shortest, is_private_in(text)))
    }

    /// Whether [`Self::scrub_from`] would mask anything.
    pub fn finds_from(&self, shortest: usize, text: &str) -> bool {
        self.0.lock().search.find(text.as_bytes(), shortest, is_private_in(text)).next().is_some()
    }

    /// What `finds_secret` says of `text`. It is not asked again about a text in which it found
    /// nothing until more has been learnt, so it must be the same search each time.
    pub fn search_once(&self, text: &str, finds_secret: impl FnOnce() -> bool) -> bool {
        let fingerprint = Fingerprint::of(text);
        let known = self.0.lock();
        let revision = known.search.revision();
        if known.searched.get(&fingerprint) == Some(&revision) {
            return false;
        }
        drop(known);
        let is_found = finds_secret();
        if !is_found {
            self.0.lock().searched.insert(fingerprint, revision);
        }
        is_found
    }
}

impl Known {
    fn remember(&mut self, text: Fingerprint) {
        if self.search.kind_of(&text) != Some(Kind::Whole) {
            self.search.add(text, Kind::Whole);
            self.remembered.insert(text);
        }
    }
}

/// `text` as it stands inside a JSON string, where that differs.
fn escaped_forms(text: &str) -> Vec<Fingerprint> {
    let unquoted = |json: &str| Fingerprint::of(&json[1..json.len() - 1]);
    let mut forms = Vec::new();
    let Ok(json) = serde_json::to_string(text) else { return forms };
    let length = json.len();
    if length > text.len() + 2 {
        forms.push(unquoted(&json));
    }
    let json = go_escape(json);
    if json.len() > length {
        forms.push(unquoted(&json));
    }
    forms
}

/// Tells whether what was found at a place in `text` is no part of a public key or a certificate.
fn is_private_in(text: &str) -> impl Fn(&Range<usize>, Kind) -> bool {
    let spans = LazyCell::new(move || public::spans(text));
    move |place, kind| match kind {
        Kind::Public => false,
        Kind::Line => !lies_within(place, &spans),
        Kind::Whole => true,
    }
}

fn lies_within(range: &Range<usize>, spans: &[Range<usize>]) -> bool {
    let next = spans.partition_point(|span| span.end < range.end);
    spans.get(next).is_some_and(|span| span.start <= range.start)
}

/// Text may be scrubbed twice, and a secret may be a part of the word in the mask.
fn is_in_mask(text: &[u8], place: &Range<usize>) -> bool {
    let first = place.end.saturating_sub(MASK.len());
    (first..=place.start).any(|start| text[start..].starts_with(MASK.as_bytes()))
}

/// Places that overlap become one mask.
fn mask(text: &str, found: impl IntoIterator<Item = Range<usize>>) -> Cow<'_, str> {
    let mut masked = String::new();
    let mut done = 0;
    for place in found {
        // Only a text that has a secret's hash by chance can end inside a character.
        if text.get(place.clone()).is_none() {
            continue;
        }
        if place.start >= done {
            masked.extend([&text[done..place.start], MASK]);
        }
        done = place.end;
    }
    if masked.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(masked + &text[done..]) }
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
mod tests;

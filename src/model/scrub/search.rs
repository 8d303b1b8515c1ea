//! Searches for many texts at once while more keep being added.
//!
//! Only a fingerprint of each is kept, so a text costs the same however long it is. None is ever
//! missed. Another text passes for one only if it has the same start, length and 63-bit hash.

use std::collections::BTreeMap;
use std::ops::Range;

use super::filter::Filter;
use super::hash::{self, Parts};
use super::{Kind, SHORTEST};

/// A text is looked up by this many of its first bytes, or by [`SHORTEST`] if it has fewer.
const HEAD: usize = size_of::<u64>();

/// Those with the same start are next to each other, the shortest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint {
    head: u64,
    length: usize,
    hash: u64,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let head = long_head(bytes).or_else(|| short_head(bytes)).unwrap_or_default();
        Self { head, length: bytes.len(), hash: hash::of(bytes) }
    }
}

fn long_head(bytes: &[u8]) -> Option<u64> {
    match *bytes {
        [a, b, c, d, e, f, g, h, ..] => Some(u64::from_ne_bytes([a, b, c, d, e, f, g, h])),
        _ => None,
    }
}

fn short_head(bytes: &[u8]) -> Option<u64> {
    match *bytes {
        [a, b, c, ..] => Some(u64::from_ne_bytes([a, b, c, 0, 0, 0, 0, 0])),
        _ => None,
    }
}

#[derive(Default)]
pub struct Search {
    texts: BTreeMap<Fingerprint, Kind>,
    heads: Filter,
    has_short_texts: bool,
    revision: u64,
}

impl Search {
    /// The text must have at least [`SHORTEST`] bytes.
    pub fn add(&mut self, text: Fingerprint, kind: Kind) {
        let known = self.texts.entry(text).or_insert(kind);
        *known = kind.max(*known);
        self.revision += 1;
        self.has_short_texts |= text.length < HEAD;
        self.heads.insert(text.head);
        if self.texts.len() > self.heads.room() {
            self.heads = Filter::with_room_for(2 * self.heads.room());
            self.texts.keys().for_each(|text| self.heads.insert(text.head));
        }
    }

    pub fn kind_of(&self, text: &Fingerprint) -> Option<Kind> {
        self.texts.get(text).copied()
    }

    /// Stays the same only as long as each search gives the same answer.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fingerprint, Kind)> {
        self.texts.iter().map(|(text, kind)| (*text, *kind))
    }

    /// Where `text` has one of at least `shortest` bytes that `counts`, from left to right. They
    /// may overlap, but one that lies within another is left out.
    pub fn find<'a, F>(&'a self, text: &'a str, shortest: usize, counts: F) -> Matches<'a, F>
    where
        F: Fn(&Range<usize>, Kind) -> bool,
    {
        let parts = Parts::new(text.as_bytes());
        Matches { search: self, text, parts, shortest, counts, start: 0, covered: 0 }
    }

    /// The greatest of `lengths` that a text with this head has.
    fn longest(&self, head: u64, lengths: &Range<usize>) -> Option<usize> {
        let too_long = Fingerprint { head, length: lengths.end, hash: 0 };
        let (text, _) = self.texts.range(..too_long).next_back()?;
        (text.head == head && text.length >= lengths.start).then_some(text.length)
    }
}

pub struct Matches<'a, F> {
    search: &'a Search,
    text: &'a str,
    parts: Parts<'a>,
    shortest: usize,
    counts: F,
    /// The next place to try.
    start: usize,
    /// Where the last match ended.
    covered: usize,
}

impl<F: Fn(&Range<usize>, Kind) -> bool> Iterator for Matches<'_, F> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let (search, bytes) = (self.search, self.text.as_bytes());
        if search.is_empty() || self.covered == bytes.len() {
            return None;
        }
        let wants_short = search.has_short_texts && self.shortest < HEAD;
        while self.start < bytes.len() {
            let start = self.start;
            let rest = &bytes[start..];
            self.start += 1;
            if let Some(head) = long_head(rest)
                && search.heads.may_contain(head)
                && let Some(found) = self.longest_at(start, head, HEAD..rest.len() + 1)
            {
                return Some(found);
            }
            if wants_short
                && let Some(head) = short_head(rest)
                && search.heads.may_contain(head)
                && let Some(found) =
                    self.longest_at(start, head, SHORTEST..HEAD.min(rest.len() + 1))
            {
                return Some(found);
            }
        }
        None
    }
}

impl<F: Fn(&Range<usize>, Kind) -> bool> Matches<'_, F> {
    /// Takes one try for each length, however many texts have this head.
    fn longest_at(
        &mut self,
        start: usize,
        head: u64,
        mut lengths: Range<usize>,
    ) -> Option<Range<usize>> {
        let beyond_last_match = self.covered.saturating_sub(start) + 1;
        lengths.start = lengths.start.max(self.shortest).max(beyond_last_match);
        while let Some(length) = self.search.longest(head, &lengths) {
            let place = start..start + length;
            let candidate = Fingerprint { head, length, hash: self.parts.hash(place.clone()) };
            if let Some(kind) = self.search.kind_of(&candidate)
                && self.text.is_char_boundary(place.end)
                && (self.counts)(&place, kind)
            {
                self.covered = place.end;
                return Some(place);
            }
            lengths.end = length;
        }
        None
    }
}

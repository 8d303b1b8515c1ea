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
        let head = match long_head(bytes) {
            Some(head) if is_one_byte(head) && run_length(bytes) < bytes.len() => {
                with_run_length(head, run_length(bytes))
            }
            Some(head) => head,
            None => short_head(bytes).unwrap_or_default(),
        };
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

fn is_one_byte(head: u64) -> bool {
    head == head.rotate_left(8)
}

/// How often the first byte stands at the start.
fn run_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| **byte == bytes[0]).count()
}

/// The head of a text that starts with a run of one byte and then goes on. Without the run's
/// length in it, every such text would be tried at every place in a run.
fn with_run_length(head: u64, run: usize) -> u64 {
    head ^ run as u64
}

#[derive(Default)]
pub struct Search {
    texts: BTreeMap<Fingerprint, Kind>,
    heads: Filter,
    has_short_texts: bool,
    longest_text: usize,
    revision: u64,
}

impl Search {
    /// The text must have at least [`SHORTEST`] bytes.
    pub fn add(&mut self, text: Fingerprint, kind: Kind) {
        let known = self.texts.entry(text).or_insert(kind);
        *known = kind.max(*known);
        self.revision += 1;
        self.has_short_texts |= text.length < HEAD;
        self.longest_text = self.longest_text.max(text.length);
        self.heads.insert(text.head);
        self.make_room_for(self.texts.len());
    }

    pub fn add_all(&mut self, mut texts: Vec<(Fingerprint, Kind)>) {
        // In order, each goes where the one before it went, which is still in the cache.
        texts.sort_unstable();
        texts.dedup();
        self.make_room_for(self.texts.len() + texts.len());
        for (text, kind) in texts {
            self.add(text, kind);
        }
    }

    fn make_room_for(&mut self, count: usize) {
        if count > self.heads.room() {
            self.heads = Filter::with_room_for(count.next_power_of_two());
            for text in self.texts.keys() {
                self.heads.insert(text.head);
            }
        }
    }

    pub fn kind_of(&self, text: &Fingerprint) -> Option<Kind> {
        self.texts.get(text).copied()
    }

    /// Stays the same only as long as each search gives the same answer.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// In bytes.
    pub fn longest_text(&self) -> usize {
        self.longest_text
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fingerprint, Kind)> {
        self.texts.iter().map(|(text, kind)| (*text, *kind))
    }

    /// Where `text` has one of at least `shortest` bytes that `counts`, from left to right. They
    /// may overlap, but one that lies within another is left out.
    pub fn find<'a, F>(&'a self, text: &'a [u8], shortest: usize, counts: F) -> Matches<'a, F>
    where
        F: Fn(&Range<usize>, Kind) -> bool,
    {
        let parts = Parts::new(text);
        Matches { search: self, text, parts, shortest, counts, start: 0, covered: 0, run_end: 0 }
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
    text: &'a [u8],
    parts: Parts<'a>,
    shortest: usize,
    counts: F,
    /// The next place to try.
    start: usize,
    /// Where the last match ended.
    covered: usize,
    /// Where the last run of one byte ended.
    run_end: usize,
}

impl<F: Fn(&Range<usize>, Kind) -> bool> Iterator for Matches<'_, F> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let Self { search, text: bytes, .. } = *self;
        if search.is_empty() || self.covered == bytes.len() {
            return None;
        }
        let wants_short = search.has_short_texts && self.shortest < HEAD;
        while self.start < bytes.len() {
            let start = self.start;
            let rest = &bytes[start..];
            self.start += 1;
            if let Some(head) = long_head(rest) {
                let found = if is_one_byte(head) {
                    self.longest_in_run(start, head)
                } else if search.heads.may_contain(head) {
                    self.longest_at(start, head, HEAD..rest.len() + 1)
                } else {
                    None
                };
                if found.is_some() {
                    return found;
                }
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
    fn longest_in_run(&mut self, start: usize, head: u64) -> Option<Range<usize>> {
        let rest = &self.text[start..];
        if self.run_end <= start {
            self.run_end = start + run_length(rest);
        }
        let run = self.run_end - start;
        let going_on = (with_run_length(head, run), run + 1..rest.len() + 1);
        let within = (head, HEAD..run + 1);
        for (head, lengths) in [going_on, within] {
            if self.search.heads.may_contain(head)
                && let Some(found) = self.longest_at(start, head, lengths)
            {
                return Some(found);
            }
        }
        None
    }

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

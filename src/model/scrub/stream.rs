//! Masks secrets in output that arrives in pieces, wherever those are cut.

use std::collections::BTreeSet;
use std::ops::Range;

use super::hash::{self, Parts};
use super::{MASK, SHORTEST_LINE, Scrubber};

/// A line waits for its end until it has this many bytes.
const LONGEST_WAIT: usize = 1 << 20;
/// In a secret with more lines, each line stands for itself.
const MOST_LINES: usize = 1000;

/// Passes each line on once it is complete, unless a secret may go on in the next one.
pub(crate) struct StreamScrubber {
    scrubber: Scrubber,
    pending: Vec<u8>,
    /// How many bytes at the start of `pending` a mask that was passed on stands for.
    masked: usize,
}

impl StreamScrubber {
    pub fn new(scrubber: Scrubber) -> Self {
        Self { scrubber, pending: Vec::new(), masked: 0 }
    }

    /// Returns what no later byte can make part of a secret. It need not be UTF-8.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let before = self.pending.len();
        self.pending.extend_from_slice(bytes);
        let known = self.scrubber.0.lock();
        let mut ready = 0;
        if let Some(newline) = bytes.iter().rposition(|byte| *byte == b'\n') {
            let lines = &self.pending[..=before + newline];
            ready = known.prefixes.start_of_last(lines).unwrap_or(lines.len());
        }
        let longest = known.search.longest_text();
        drop(known);
        if self.pending.len() - ready > LONGEST_WAIT + 2 * longest {
            ready = self.pending.len() - longest;
        }
        self.release(ready)
    }

    /// Returns the rest, at the end of the output.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.pending.len())
    }

    /// Each secret that starts before `end` must lie wholly in `pending`.
    fn release(&mut self, end: usize) -> Vec<u8> {
        if end == 0 {
            return Vec::new();
        }
        let mut released = Vec::with_capacity(end);
        let mut done = self.masked;
        for place in self.scrubber.places(&self.pending) {
            if place.start >= end {
                break;
            }
            if place.start >= done {
                released.extend_from_slice(&self.pending[done..place.start]);
                released.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(end_before_line_break(&self.pending, place));
        }
        released.extend_from_slice(&self.pending[done.min(end)..end]);
        self.masked = done.saturating_sub(end);
        self.pending.drain(..end);
        released
    }
}

/// A secret from a file often ends in a line break, which still has to end the line.
fn end_before_line_break(text: &[u8], place: Range<usize>) -> usize {
    let breaks = text[place.clone()].iter().rev().take_while(|byte| matches!(byte, b'\n' | b'\r'));
    place.end - breaks.count()
}

/// The first line, the first two lines and so on, of each secret that has a line too short to be
/// masked by itself.
#[derive(Clone, Default)]
pub(super) struct LinePrefixes(BTreeSet<Prefix>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Prefix {
    length: usize,
    first_byte: u8,
    hash: u64,
}

impl LinePrefixes {
    pub fn learn(&mut self, secret: &str) {
        let is_short =
            |line: &str| line.trim().len() < SHORTEST_LINE && line.contains(char::is_alphanumeric);
        if !secret.contains('\n')
            || secret.lines().nth(MOST_LINES).is_some()
            || !secret.lines().any(is_short)
        {
            return;
        }
        let mut prefix = Prefix { first_byte: secret.as_bytes()[0], ..Prefix::default() };
        for line in secret.split_inclusive('\n') {
            prefix.length += line.len();
            prefix.hash = hash::extend(prefix.hash, line.as_bytes());
            if prefix.length < secret.len() {
                self.0.insert(prefix);
            }
        }
    }

    pub fn learn_from(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Where the longest of them that `lines` ends in starts.
    fn start_of_last(&self, lines: &[u8]) -> Option<usize> {
        let too_long = Prefix { length: lines.len() + 1, ..Prefix::default() };
        let mut parts = Parts::new(lines);
        self.0.range(..too_long).rev().find_map(|prefix| {
            let start = lines.len() - prefix.length;
            let is_match =
                lines[start] == prefix.first_byte && parts.hash(start..lines.len()) == prefix.hash;
            is_match.then_some(start)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn knowing(secrets: &[&str]) -> StreamScrubber {
        let scrubber = Scrubber::default();
        for secret in secrets {
            scrubber.learn_text(secret);
        }
        StreamScrubber::new(scrubber)
    }

    #[test]
    fn a_line_waits_only_while_a_secret_may_go_on() {
        let mut stream = knowing(&["pin\n1234\nend", "from-a-file\n"]);
        assert_eq!(stream.push(b"a \xff\nb from-a"), b"a \xff\n");
        assert_eq!(stream.push(b"-file\nthe pin\n"), b"b [secret]\nthe ");
        assert_eq!(stream.push(b"1234\n"), b"");
        assert_eq!(stream.push(b"end\npin\n"), b"[secret]\n");
        assert_eq!(stream.push(b"other\nlast"), b"pin\nother\n");
        assert_eq!(stream.finish(), b"last");
    }

    #[test]
    fn a_line_without_end_is_passed_on_and_no_cut_shows_a_secret() {
        let secret = "hush-é-second-half";
        for cut in 0..2 * secret.len() {
            let mut stream = knowing(&[secret]);
            let filler = "x".repeat(LONGEST_WAIT + 2 * secret.len() + 1);
            let text = format!("{filler}{secret}{}", ".".repeat(secret.len()));
            let (first, second) = text.as_bytes().split_at(filler.len() + cut);
            let mut passed = stream.push(first);
            assert!(stream.pending.len() <= secret.len());
            passed.extend(stream.push(second));
            passed.extend(stream.finish());
            assert!(passed == text.replace(secret, MASK).as_bytes(), "cut at {cut}");
        }
    }

    proptest! {
        #[test]
        fn it_masks_the_same_however_the_output_is_cut(
            secrets in prop::collection::vec("[aé\n]{2,5}[aé]", 1..4),
            text in "[aé\n]{0,60}",
            size in 1..20usize,
        ) {
            let mut stream = knowing(&secrets.iter().map(String::as_str).collect::<Vec<_>>());
            let has_short_line = |it: &String| it.lines().any(|line| (1..8).contains(&line.len()));
            prop_assume!(secrets.iter().all(|it| !it.contains('\n') || has_short_line(it)));
            let mut passed = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                passed.extend(stream.push(piece));
            }
            passed.extend(stream.finish());
            prop_assert_eq!(String::from_utf8(passed).unwrap(), stream.scrubber.scrub(&text));
        }
    }
}

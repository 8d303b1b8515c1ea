//! Compares text line by line.

use std::time::Instant;

use super::align::{align, text_likeness};
use super::item::hash_of;
use super::leaf::{self, LONGEST_LINE};
use super::tree::{Body, Label, Node};
use super::{Sign, Span};
use crate::model::MASK;

/// Nobody reads the words of more changed lines than this.
const MOST_COMPARED_BY_WORD: usize = 500;

/// One side of the comparison.
pub(super) struct Text<'t> {
    pub raw: &'t str,
    pub masked: &'t str,
}

impl Text<'_> {
    /// Each masked line, with a hash of the real one where that is known, so that a line whose
    /// secret changed counts as changed.
    fn lines(&self) -> (Vec<&str>, Vec<u64>) {
        let in_step = self.raw.lines().count() == self.masked.lines().count();
        let real = if in_step { self.raw } else { self.masked };
        let mut lines = Vec::new();
        for (line, real) in self.masked.lines().zip(real.lines()) {
            if line.len() <= LONGEST_LINE {
                lines.push((line, hash_of(real)));
            } else {
                lines.extend(pieces(line).map(|piece| (piece, hash_of(piece))));
            }
        }
        lines.into_iter().unzip()
    }
}

/// Where a piece ends depends only on the text nearby, so an insertion moves no later cut.
fn pieces(mut line: &str) -> impl Iterator<Item = &str> {
    const SHORTEST: usize = 40;
    const LONGEST: usize = 200;
    std::iter::from_fn(move || {
        let mut recent = 0u32;
        let cut = line.char_indices().find(|(at, c)| {
            recent = (recent << 4) ^ u32::from(*c).wrapping_mul(0x9e37_79b1) >> 12;
            *at >= LONGEST || *at >= SHORTEST && recent.is_multiple_of(37)
        });
        let (piece, rest) = line.split_at(cut.map_or(line.len(), |(at, _)| at));
        line = rest;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// Within each changed stretch, the removed lines come before the added ones.
pub(super) fn compare(old: &Text, new: &Text, deadline: Instant) -> Vec<Node> {
    let (old, old_hashes) = old.lines();
    let (new, new_hashes) = new.lines();
    let line = |sign, spans: Vec<Span>| Node {
        masked: spans.iter().any(|span| span.text == MASK),
        ..Node::new(Label::Line, sign, Body::One(spans))
    };
    let mut nodes = Vec::new();
    let mut added = Vec::new();
    let mut compared = 0;
    for pair in align(&old_hashes, &new_hashes, deadline, |i, j| text_likeness(old[i], new[j])) {
        match pair {
            (Some(i), Some(j)) if old_hashes[i] == new_hashes[j] => {
                nodes.append(&mut added);
                nodes.push(line(Sign::Same, leaf::spans(new[j])));
            }
            (Some(i), Some(j)) if compared < MOST_COMPARED_BY_WORD => {
                compared += 1;
                let [before, after] = leaf::by_words(old[i], new[j]);
                nodes.push(line(Sign::Remove, before));
                let mut after = line(Sign::Add, after);
                if old[i] == new[j] {
                    after.notes.push("the secret changed".into());
                }
                added.push(after);
            }
            (i, j) => {
                nodes.extend(i.map(|i| line(Sign::Remove, leaf::spans(old[i]))));
                added.extend(j.map(|j| line(Sign::Add, leaf::spans(new[j]))));
            }
        }
    }
    nodes.append(&mut added);
    nodes
}

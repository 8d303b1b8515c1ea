//! Matches up two sequences, so that an insertion does not look like a change to all that follows.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// Shorter sequences are always matched exactly, so that small diffs never depend on the clock.
const ALWAYS_EXACT: usize = 400;
/// The most pairs of elements that are weighed against each other within one changed stretch.
pub(super) const MOST_WEIGHED: usize = 1024;

/// Positions in the old and the new sequence. At least one is set.
pub(super) type Pair = (Option<usize>, Option<usize>);

/// Equal elements pair up first. Between them, so do those that `likeness` rates above zero.
/// Past the deadline the answer is still true, but no longer the shortest.
pub(super) fn align(
    old: &[u64],
    new: &[u64],
    deadline: Instant,
    likeness: impl Fn(usize, usize) -> usize,
) -> Vec<Pair> {
    let deadline = if old.len() + new.len() > ALWAYS_EXACT { Some(deadline) } else { None };
    let mut pairs = Vec::with_capacity(new.len());
    for op in capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let (tag, old, new) = op.as_tag_tuple();
        let weighed = old.len() * new.len();
        if tag == DiffTag::Replace && (2..=MOST_WEIGHED).contains(&weighed) {
            pairs.extend(by_likeness(old, new, &likeness));
        } else {
            pairs.extend(by_position(old, new));
        }
    }
    pairs
}

fn by_position(mut old: Range<usize>, mut new: Range<usize>) -> impl Iterator<Item = Pair> {
    std::iter::from_fn(move || Some((old.next(), new.next())).filter(|pair| *pair != (None, None)))
}

/// The order-keeping pairing with the highest total likeness.
fn by_likeness(
    old: Range<usize>,
    new: Range<usize>,
    likeness: impl Fn(usize, usize) -> usize,
) -> Vec<Pair> {
    let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let paired = best[i + 1][j + 1] + likeness(old.start + i, new.start + j);
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let mut pairs = Vec::new();
    let (mut i, mut j) = (0, 0);
    while i < old.len() || j < new.len() {
        if i < old.len() && best[i][j] == best[i + 1][j] {
            pairs.push((Some(old.start + i), None));
            i += 1;
        } else if j < new.len() && best[i][j] == best[i][j + 1] {
            pairs.push((None, Some(new.start + j)));
            j += 1;
        } else {
            pairs.push((Some(old.start + i), Some(new.start + j)));
            i += 1;
            j += 1;
        }
    }
    pairs
}

/// How many bytes two texts share at their ends, if that is a fair part of the shorter one.
pub(super) fn text_likeness(a: &str, b: &str) -> usize {
    let (a, b) = (a.trim().as_bytes(), b.trim().as_bytes());
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end = a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b);
    let shared = start + end.count();
    if shared * 3 >= a.len().min(b.len()) { shared } else { 0 }
}

//! Karp and Rabin's hash: a text is read as one large number, and its hash is the remainder by a
//! prime. So the hash of any part follows from those of two prefixes, however long the part is.

use std::collections::BTreeMap;
use std::ops::Range;

/// Drawn at random. One near a power of two would give similar texts the same hash.
const PRIME: u128 = 7_261_737_553_744_018_679;
/// [`Parts`] keeps the hash of each prefix whose length is a multiple of this.
const STRIDE: usize = 32;
/// A part up to this long is quicker to hash by itself.
const SHORT: usize = 8 * STRIDE;

pub fn of(text: &[u8]) -> u64 {
    extend(0, text)
}

/// The hash of a text that had `hash` before `more` was appended.
pub fn extend(hash: u64, more: &[u8]) -> u64 {
    const ONE_WORD: u128 = (1 << 64) % PRIME;
    const TWO_WORDS: u128 = ONE_WORD * ONE_WORD % PRIME;
    let (words, rest) = more.as_chunks::<8>();
    let mut sum = u128::from(hash);
    for word in words {
        // Shifts by a word without dividing. The prime has 63 bits, so the sum fits.
        let high = sum >> 64;
        let low = u128::from(sum as u64);
        sum = high * TWO_WORDS + low * ONE_WORD + u64::from_be_bytes(*word) as u128;
    }
    sum %= PRIME;
    for byte in rest {
        sum = (sum << 8) | u128::from(*byte);
    }
    (sum % PRIME) as u64
}

/// What a hash is multiplied by when `bytes` more follow it.
fn shift(bytes: usize) -> u128 {
    if bytes == 0 {
        return 1;
    }
    let half = shift(bytes / 2);
    let even = half * half % PRIME;
    if bytes.is_multiple_of(2) { even } else { (even << 8) % PRIME }
}

/// Hashes parts of one text, each in constant time once the text has been read that far.
pub struct Parts<'t> {
    text: &'t [u8],
    prefixes: Vec<u64>,
    shifts: BTreeMap<usize, u128>,
}

impl<'t> Parts<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, prefixes: Vec::new(), shifts: BTreeMap::new() }
    }

    pub fn hash(&mut self, part: Range<usize>) -> u64 {
        if part.len() <= SHORT {
            return of(&self.text[part]);
        }
        let shift = *self.shifts.entry(part.len()).or_insert_with(|| shift(part.len()));
        let before = u128::from(self.prefix(part.start)) * shift % PRIME;
        ((u128::from(self.prefix(part.end)) + PRIME - before) % PRIME) as u64
    }

    fn prefix(&mut self, length: usize) -> u64 {
        let strides = length / STRIDE;
        for index in self.prefixes.len()..=strides {
            let hash = match self.prefixes.last() {
                Some(last) => extend(*last, &self.text[(index - 1) * STRIDE..index * STRIDE]),
                None => 0,
            };
            self.prefixes.push(hash);
        }
        extend(self.prefixes[strides], &self.text[strides * STRIDE..length])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_part_hashes_to_its_remainder(
            text in prop::collection::vec(prop_oneof![Just(u8::MAX), any::<u8>()], 0..1000),
            cuts in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 1..5),
        ) {
            let mut parts = Parts::new(&text);
            for cut in cuts {
                let [a, b] = cut.map(|at| at.index(text.len() + 1));
                let part = a.min(b)..a.max(b);
                let digits = text[part.clone()].iter().map(|byte| u128::from(*byte));
                let remainder = digits.fold(0, |sum, digit| (sum * 256 + digit) % PRIME) as u64;
                prop_assert_eq!(of(&text[part.clone()]), remainder);
                prop_assert_eq!(parts.hash(part), remainder);
            }
        }
    }
}

//! A Bloom filter of numbers, which rules out nearly every place in a text with one read of memory.

/// With two bits set for each, a few in a thousand other numbers pass.
const NUMBERS_A_WORD: usize = 2;

pub struct Filter {
    /// Their count is a power of two.
    words: Vec<u64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self::with_room_for(0)
    }
}

impl Filter {
    pub fn with_room_for(numbers: usize) -> Self {
        Self { words: vec![0; (numbers / NUMBERS_A_WORD).max(64).next_power_of_two()] }
    }

    pub fn room(&self) -> usize {
        self.words.len() * NUMBERS_A_WORD
    }

    pub fn insert(&mut self, number: u64) {
        let (word, bits) = self.place(number);
        self.words[word] |= bits;
    }

    pub fn may_contain(&self, number: u64) -> bool {
        let (word, bits) = self.place(number);
        self.words[word] & bits == bits
    }

    fn place(&self, number: u64) -> (usize, u64) {
        const GOLDEN_RATIO: u128 = 0x9e37_79b9_7f4a_7c15;
        let product = number as u128 * GOLDEN_RATIO;
        let mixed = (product >> 64) as u64 ^ product as u64;
        let bits = (1 << (mixed >> 58)) | (1 << ((mixed >> 52) & 63));
        (mixed as usize & (self.words.len() - 1), bits)
    }
}

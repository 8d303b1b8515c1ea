//! Seeded randomness, and a count of what it led to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Clones draw from the same sequence.
#[derive(Clone, Default)]
pub struct Random {
    state: Arc<Mutex<u64>>,
    pub counts: Arc<Mutex<BTreeMap<String, u64>>>,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { state: Arc::new(Mutex::new(seed)), counts: Arc::default() }
    }

    /// SplitMix64, which keeps a seed's history the same whatever crate versions are in use.
    pub fn below(&self, limit: usize) -> usize {
        let mut state = self.state.lock().unwrap();
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<'a, T>(&self, choices: &'a [T]) -> Option<&'a T> {
        if choices.is_empty() {
            return None;
        }
        Some(&choices[self.below(choices.len())])
    }

    /// Lets other tasks overtake this one.
    pub async fn yield_randomly(&self) {
        let most = if self.one_in(6) { 40 } else { 4 };
        for _ in 0..self.below(most) {
            tokio::task::yield_now().await;
        }
    }

    pub fn count(&self, what: impl Into<String>) {
        *self.counts.lock().unwrap().entry(what.into()).or_default() += 1;
    }
}

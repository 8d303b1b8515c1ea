//! The texts that a log has in the open.
//!
//! A run logs each value several times, and a search is slow and out of date with each secret that
//! is learnt. So a text is searched when it is first logged, and once more at the end.

use std::collections::HashMap;

use crate::diff::holds_secret;
use crate::model::Scrubber;

/// Each with the scrubber's revision at the time.
#[derive(Default)]
pub(super) struct PlainTexts {
    values: HashMap<String, u64>,
    messages: HashMap<String, u64>,
}

impl PlainTexts {
    /// False for a value that is in the open already.
    pub fn needs_mask(&mut self, value: &str, scrubber: &Scrubber) -> bool {
        if self.values.contains_key(value) {
            return false;
        }
        let revision = scrubber.revision();
        let is_secret = holds_secret(value, scrubber);
        if !is_secret {
            self.values.insert(value.to_owned(), revision);
        }
        is_secret
    }

    pub fn note_message(&mut self, message: &str, revision: u64) {
        self.messages.entry(message.to_owned()).or_insert(revision);
    }

    pub fn have_become_secret(&self, scrubber: &Scrubber) -> bool {
        let revision = scrubber.revision();
        let is_outdated = |(_, then): &(&String, &u64)| **then != revision;
        let mut values = self.values.iter().filter(is_outdated);
        let mut messages = self.messages.iter().filter(is_outdated);
        values.any(|(value, _)| holds_secret(value, scrubber))
            || messages.any(|(message, _)| scrubber.scrub(message) != **message)
    }
}

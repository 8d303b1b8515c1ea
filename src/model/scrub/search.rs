//! Searches for many texts at once while more keep being added.

use std::ops::Range;

use aho_corasick::AhoCorasick;

/// This many texts are searched for one by one.
const FEW: usize = 8;

/// Adding and searching by turns must not rebuild one large matcher each time. So there are several,
/// each larger than the next, and two that are about as large are merged.
#[derive(Default)]
pub struct Search {
    matchers: Vec<(Vec<String>, AhoCorasick)>,
    recent: Vec<String>,
}

impl Search {
    pub fn add(&mut self, text: String) {
        self.recent.push(text);
    }

    /// In no order, and they may overlap.
    pub fn find(&mut self, text: &str) -> Vec<Range<usize>> {
        if self.recent.len() > FEW {
            self.build_matcher();
        }
        let mut found = Vec::new();
        for (_, matcher) in &self.matchers {
            found.extend(matcher.find_overlapping_iter(text).map(|it| it.range()));
        }
        for wanted in &self.recent {
            found.extend(text.match_indices(wanted).map(|(start, _)| start..start + wanted.len()));
        }
        found
    }

    fn build_matcher(&mut self) {
        while let Some((texts, _)) =
            self.matchers.pop_if(|(texts, _)| texts.len() <= 2 * self.recent.len())
        {
            self.recent.extend(texts);
        }
        if let Ok(matcher) = AhoCorasick::new(&self.recent) {
            self.matchers.push((std::mem::take(&mut self.recent), matcher));
        }
    }
}

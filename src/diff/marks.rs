//! What a step says about particular paths, looked up while walking down a value.

use std::collections::HashMap;

use crate::model::{PropertyPath, Segment};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// The provider says that it differs.
    Reported,
    Forces,
    Hidden,
    Ignored,
    /// A set.
    Unordered,
}

#[derive(Default)]
struct MarkSet(Vec<Mark>);

impl MarkSet {
    fn add(&mut self, mark: Mark) {
        if !self.0.contains(&mark) {
            self.0.push(mark);
        }
    }
}

#[derive(Default)]
pub(super) struct Marks {
    here: MarkSet,
    at_or_below: MarkSet,
    below: HashMap<Segment, Marks>,
    below_any: Option<Box<Marks>>,
}

impl Marks {
    pub fn add(&mut self, path: &PropertyPath, mark: Mark) {
        let mut place = self;
        for segment in &path.0 {
            place = if segment.is_wildcard() {
                place.below_any.get_or_insert_default()
            } else {
                place.below.entry(segment.clone()).or_default()
            };
            place.at_or_below.add(mark);
        }
        place.here.add(mark);
    }

    /// For the paths that a resource option lists. The engine has already refused malformed ones.
    pub fn add_listed(&mut self, paths: &[String], mark: Mark) {
        for path in paths.iter().filter_map(|path| path.parse::<PropertyPath>().ok()) {
            self.add(&path, mark);
        }
    }

    pub fn root(&self) -> Marked<'_> {
        Marked(vec![self])
    }
}

/// The marks that apply at one path. Wildcards make that several.
#[derive(Clone, Default)]
pub(super) struct Marked<'m>(Vec<&'m Marks>);

impl Marked<'_> {
    pub fn child(&self, segment: &Segment) -> Self {
        let next = self.0.iter().flat_map(|m| [m.below.get(segment), m.below_any.as_deref()]);
        Self(next.flatten().collect())
    }

    pub fn is(&self, mark: Mark) -> bool {
        self.0.iter().any(|marks| marks.here.0.contains(&mark))
    }

    pub fn leads_to(&self, mark: Mark) -> bool {
        self.0.iter().any(|marks| marks.at_or_below.0.contains(&mark))
    }
}

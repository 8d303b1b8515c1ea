//! The diff tree. What it shows is masked as it is built, so no display can get that wrong.

use super::item::Item;
use super::{Language, Sign, Span};

pub struct Diff {
    pub(super) nodes: Vec<Node>,
    /// Nothing is compared, so nothing is folded away as unchanged.
    pub(super) is_listing: bool,
}

impl Diff {
    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.nodes.iter().all(|node| node.sign == Sign::Same)
    }
}

pub(super) struct Node {
    pub label: Label,
    /// Never [`Sign::Replace`]: see `forces`.
    pub sign: Sign,
    pub body: Body,
    /// The new value, or the old where there is none. A masked container has none to copy.
    pub item: Option<Item>,
    pub notes: Vec<String>,
    pub forces: Forces,
    /// Its changes are all ignored, so it folds away with what is unchanged.
    pub quiet: bool,
    pub masked: bool,
}

#[derive(Clone)]
pub(super) enum Label {
    Key(String),
    Index(usize),
    Line,
    Section(Section),
}

/// A heading of plumb's own. A closed one is folded until someone opens it.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub name: &'static str,
    pub closed: bool,
}

impl Section {
    pub fn open(name: &'static str) -> Self {
        Self { name, closed: false }
    }

    pub fn closed(name: &'static str) -> Self {
        Self { name, closed: true }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forces {
    No,
    Here,
    Below,
}

pub(super) enum Body {
    /// What is shown of an added, removed or unchanged value.
    One(Vec<Span>),
    Both([Vec<Span>; 2]),
    Branch {
        shape: Shape,
        /// Set where a document or script starts.
        language: Option<Language>,
        children: Vec<Node>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Map,
    List,
    Documents,
    Lines,
}

impl Node {
    pub fn new(label: Label, sign: Sign, body: Body) -> Self {
        let notes = Vec::new();
        Self {
            label,
            sign,
            body,
            item: None,
            notes,
            forces: Forces::No,
            quiet: false,
            masked: false,
        }
    }

    pub fn children(&self) -> &[Node] {
        if let Body::Branch { children, .. } = &self.body { children } else { &[] }
    }

    pub fn stands_out(&self) -> bool {
        self.sign != Sign::Same && !self.quiet
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

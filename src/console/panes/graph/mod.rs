//! The resource graph, drawn in layers from left to right, or as a tree of parents.
//!
//! A [`LayoutJob`] cuts the stack down to a [`subgraph`], puts that in [`layers`], [`route`]s the edges
//! and [`compose`]s a [`picture`]. Status is no part of the picture: [`paint`] asks for it on
//! every frame, so a step that starts or fails moves nothing.

mod choose;
mod compose;
mod digraph;
mod layers;
mod paint;
mod picture;
mod route;
mod rows;
mod stack;
mod strokes;
mod subgraph;
mod tree;
mod untangle;
mod vertical;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Style;

pub use picture::Direction;
use picture::{Picture, Point};
use stack::{Entry, Stack};

use crate::model::{Resource, Urn};

/// A resource's status at this moment.
#[derive(Clone, Copy, Debug)]
pub struct Badge {
    /// One column wide.
    pub glyph: &'static str,
    pub style: Style,
    /// A folded component shows the badge of its most urgent member.
    pub urgency: u8,
    pub is_risky: bool,
}

impl Badge {
    pub fn plain(glyph: &'static str, style: Style) -> Self {
        Self { glyph, style, urgency: 0, is_risky: false }
    }
}

/// What the operator asked to see. What they did not say depends on the size of the stack and the pane.
#[derive(Clone, Default)]
struct ViewOptions {
    tree: bool,
    focus: Option<bool>,
    changes_only: Option<bool>,
    folded: HashMap<Urn, bool>,
    selected: Option<Urn>,
}

#[derive(Default)]
pub struct GraphPane {
    entries: IndexMap<Urn, Entry>,
    options: ViewOptions,
    picture: Picture,
    is_stale: bool,
    job_is_running: bool,
    /// The size that the latest job was given.
    laid_out_for: Size,
    area: Cell<Rect>,
    /// The point of the picture that is at the area's top left.
    origin: Cell<Point>,
}

pub struct LayoutJob {
    entries: Vec<Entry>,
    options: ViewOptions,
    size: Size,
}

pub struct Done {
    picture: Picture,
    selected: Option<Urn>,
}

impl LayoutJob {
    pub fn run(self) -> Done {
        let picture = choose::picture(&Stack::new(self.entries), &self.options, self.size);
        Done { picture, selected: self.options.selected }
    }
}

impl GraphPane {
    /// Adds a resource, or replaces what is known of it.
    pub fn insert(&mut self, record: &Arc<Resource>, changes: bool) {
        if record.urn.is_implicit() {
            return;
        }
        let entry = Entry { record: record.clone(), changes };
        let before = self.entries.insert(record.urn.clone(), entry);
        self.is_stale |= before.is_none_or(|before| {
            before.changes != changes || !before.record.needs().eq(record.needs())
        });
    }

    pub fn insert_missing<'r>(&mut self, records: impl Iterator<Item = &'r Arc<Resource>>) {
        for record in records {
            if !self.entries.contains_key(&record.urn) {
                self.insert(record, false);
            }
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Urn) -> bool) {
        let before = self.entries.len();
        self.entries.retain(|urn, _| is_kept(urn));
        self.is_stale |= self.entries.len() < before;
    }

    pub fn remove(&mut self, urn: &Urn) {
        self.is_stale |= self.entries.swap_remove(urn).is_some();
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.is_stale = true;
    }

    pub fn select(&mut self, urn: Option<&Urn>) {
        if self.options.selected.as_ref() != urn {
            self.options.selected = urn.cloned();
            self.follow_selection();
        }
    }

    /// Selects the nearest resource that way, along an edge if there is one.
    pub fn step(&mut self, direction: Direction) -> Option<Urn> {
        let next = self.picture.beside(self.selected(), direction)?;
        let urn = self.picture.nodes[next].urn.clone();
        self.select(Some(&urn));
        Some(urn)
    }

    /// Whether the resource has a node of its own, rather than none or a share in a folded one.
    pub fn shows(&self, urn: &Urn) -> bool {
        self.picture.node_of.get(urn).is_some_and(|node| self.picture.nodes[*node].urn == *urn)
    }

    pub fn hit(&self, at: Position) -> Option<Urn> {
        let area = self.area.get();
        if !area.contains(at) {
            return None;
        }
        let origin = self.origin.get();
        let point = Point {
            x: origin.x + i32::from(at.x - area.x),
            y: origin.y + i32::from(at.y - area.y),
        };
        self.picture.at(point).map(|node| node.urn.clone())
    }

    pub fn toggle_tree(&mut self) {
        self.options_mut().tree = !self.options.tree;
    }

    pub fn toggle_focus(&mut self) {
        self.options_mut().focus = Some(!self.picture.is_focused);
        self.options_mut().tree = false;
    }

    pub fn toggle_changes_only(&mut self) {
        self.options_mut().changes_only = Some(!self.picture.changes_only);
        self.options_mut().focus = Some(false);
    }

    /// Opens the selected node if it is folded, and otherwise folds it or the component it is in.
    pub fn toggle_fold(&mut self) {
        let node = self.selected().map(|node| &self.picture.nodes[node]);
        let folded = match node {
            Some(node) if node.is_folded() => Some((node.urn.clone(), false)),
            Some(node) => node.folds_into.clone().map(|urn| (urn, true)),
            None => self.options.selected.clone().map(|urn| (urn, true)),
        };
        self.options_mut().folded.extend(folded);
    }

    /// What is shown and what is left out, for the pane's title.
    pub fn caption(&self) -> String {
        self.picture.caption.clone()
    }

    /// A new layout, if one is needed. Ask after each update and draw.
    pub fn take_job(&mut self) -> Option<LayoutJob> {
        let size = self.area.get().as_size();
        if self.job_is_running || !self.is_stale && size == self.laid_out_for {
            return None;
        }
        self.job_is_running = true;
        self.is_stale = false;
        self.laid_out_for = size;
        Some(LayoutJob {
            entries: self.entries.values().cloned().collect(),
            options: self.options.clone(),
            size,
        })
    }

    pub fn finish(&mut self, done: Done) {
        // The selection stays where it is on screen, and the rest moves around it.
        let place = |pane: &Self| pane.selected().map(|node| pane.picture.nodes[node].at);
        let before = place(self);
        self.picture = done.picture;
        self.job_is_running = false;
        if done.selected != self.options.selected {
            self.follow_selection();
        }
        if let (Some(before), Some(after)) = (before, place(self)) {
            let origin = self.origin.get_mut();
            origin.x += after.x - before.x;
            origin.y += after.y - before.y;
        }
    }

    fn follow_selection(&mut self) {
        let is_lost = self.picture.is_partial && self.selected().is_none();
        self.is_stale |= self.picture.is_focused || self.options.focus == Some(true) || is_lost;
    }

    fn options_mut(&mut self) -> &mut ViewOptions {
        self.is_stale = true;
        &mut self.options
    }

    /// The node that stands for the selected resource.
    fn selected(&self) -> Option<usize> {
        self.picture.node_of.get(self.options.selected.as_ref()?).copied()
    }
}

#[cfg(test)]
mod tests;

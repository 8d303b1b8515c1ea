//! A cursor, a marked range and a filter over rows that live elsewhere, known by their index.

use std::cell::Cell;
use std::ops::RangeInclusive;

use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{Canvas, Filter};
use crate::console::input::command::Motion;

/// Rows kept in sight beyond the cursor.
const MARGIN: usize = 2;

#[derive(Default)]
pub struct List {
    items: Vec<usize>,
    at: usize,
    /// The other end of the marked range.
    anchor: Option<usize>,
    filter: Filter,
    fresh: bool,
    /// The first row in sight, and where the rows were, as of the last frame.
    top: Cell<usize>,
    area: Cell<Rect>,
}

impl List {
    /// Asks for [`Self::refill`] before the next key or frame.
    pub fn invalidate(&mut self) {
        self.fresh = false;
    }

    pub fn is_stale(&self) -> bool {
        !self.fresh
    }

    /// Keeps the cursor and the range on their items, where those remain.
    pub fn refill(&mut self, items: Vec<usize>) {
        let find = |at: usize| items.iter().position(|item| Some(item) == self.items.get(at));
        self.anchor = self.anchor.and_then(find);
        self.at = find(self.at).unwrap_or(0);
        self.items = items;
        self.fresh = true;
    }

    pub fn extend(&mut self, items: Vec<usize>) {
        self.items.extend(items);
    }

    /// For when the indices mean other rows than before.
    pub fn reset(&mut self) {
        *self = Self { filter: std::mem::take(&mut self.filter), ..Self::default() };
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn set_filter(&mut self, filter: Filter) {
        self.filter = filter;
        self.invalidate();
    }

    pub fn clear_filter(&mut self) {
        self.set_filter(Filter::default());
    }

    pub fn items(&self) -> &[usize] {
        &self.items
    }

    pub fn selected(&self) -> Option<usize> {
        self.items.get(self.at).copied()
    }

    pub fn is_at_start(&self) -> bool {
        self.at == 0
    }

    pub fn is_at_end(&self) -> bool {
        self.at + 1 >= self.items.len()
    }

    /// Returns whether the item is listed.
    pub fn select(&mut self, item: usize) -> bool {
        let Some(at) = self.items.iter().position(|it| *it == item) else { return false };
        self.at = at;
        true
    }

    pub fn go(&mut self, motion: Motion) {
        let last = self.items.len().saturating_sub(1);
        self.at = motion.from(self.at, last, self.area.get().height.into());
    }

    /// Moves to the nearest item that is `wanted`, going round the end.
    pub fn seek(&mut self, forward: bool, wanted: impl Fn(usize) -> bool) -> bool {
        let count = self.items.len();
        for far in 1..=count {
            let at = (self.at + if forward { far } else { count - far }) % count;
            if wanted(self.items[at]) {
                self.at = at;
                return true;
            }
        }
        false
    }

    pub fn click(&mut self, at: Position) {
        let area = self.area.get();
        if area.contains(at) && self.top.get() + usize::from(at.y - area.y) < self.items.len() {
            self.at = self.top.get() + usize::from(at.y - area.y);
        }
    }

    pub fn toggle_range(&mut self) {
        self.anchor = self.anchor.xor(Some(self.at));
    }

    pub fn mark_all(&mut self) {
        self.anchor = self.items.len().checked_sub(1);
        self.at = 0;
    }

    pub fn has_range(&self) -> bool {
        self.anchor.is_some()
    }

    /// Returns whether there was a range.
    pub fn drop_range(&mut self) -> bool {
        self.anchor.take().is_some()
    }

    fn range(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.at);
        anchor.min(self.at)..=anchor.max(self.at)
    }

    /// What a command acts on: the marked range, which this drops, or else the selected item.
    pub fn take_chosen(&mut self) -> Vec<usize> {
        let chosen = self.items.get(self.range()).unwrap_or_default().to_vec();
        self.anchor = None;
        chosen
    }

    /// The width of a column that fits its longest entry, within `limits`.
    pub fn column(&self, limits: (usize, usize), width: impl Fn(usize) -> usize) -> usize {
        let widest = self.items.iter().map(|item| width(*item)).max().unwrap_or(0);
        widest.min(limits.1).max(limits.0)
    }

    /// Draws inside a panel, and writes the filter and the place into its lower border.
    pub fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        focused: bool,
        row: impl Fn(&Canvas, usize) -> Vec<Span<'static>>,
    ) {
        self.rows(canvas, area, focused, row);
        let mut note = Vec::new();
        if !self.filter.is_empty() {
            note.push(canvas.span(format!("/{}  ", self.filter.text()), "accent"));
        }
        if self.anchor.is_some() {
            note.push(canvas.span(format!("{} marked  ", self.range().count()), "marked"));
        }
        if !note.is_empty() || self.items.len() > area.height.into() {
            let count = self.items.len();
            note.push(canvas.span(format!("{} of {count}", count.min(self.at + 1)), "muted"));
        }
        canvas.footnote(area, note);
    }

    pub fn rows(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        focused: bool,
        row: impl Fn(&Canvas, usize) -> Vec<Span<'static>>,
    ) {
        let height = usize::from(area.height);
        let margin = MARGIN.min(height.saturating_sub(1) / 2);
        let top = (self.top.get().min(self.at.saturating_sub(margin)))
            .max((self.at + margin + 1).saturating_sub(height))
            .min(self.items.len().saturating_sub(height));
        self.top.set(top);
        self.area.set(area);
        for (place, (at, item)) in area.rows().zip(self.items.iter().enumerate().skip(top)) {
            let marked = self.anchor.is_some() && self.range().contains(&at);
            let (gutter, ground) = match (at == self.at, marked) {
                (true, _) if focused => ("▌", "selection"),
                (true, _) => ("▌", "selection.inactive"),
                (false, true) => ("•", "selection.inactive"),
                (false, false) => (" ", "text"),
            };
            let mut spans = row(canvas, *item);
            spans.insert(0, canvas.span(gutter, "marked"));
            canvas.line(place, spans);
            if gutter != " " {
                canvas.fill(place, ground);
            }
            for word in self.filter.words() {
                canvas.highlight(place, word);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_and_the_range_stay_on_their_items_as_rows_arrive() {
        let mut list = List::default();
        list.refill(vec![2, 4, 6]);
        list.go(Motion::Rows(1));
        list.toggle_range();
        list.go(Motion::Bottom);
        list.refill(vec![1, 2, 4, 5, 6, 7]);
        assert_eq!(list.take_chosen(), [4, 5, 6]);
        assert_eq!(list.take_chosen(), [6]);
        assert!(list.seek(true, |item| item < 3));
        assert_eq!(list.selected(), Some(1));
        list.refill(Vec::new());
        assert!(list.take_chosen().is_empty() && !list.seek(false, |_| true));
    }
}

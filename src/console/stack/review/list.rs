//! The list of steps and the graph, and the selection that they share.

use std::sync::Arc;

use super::describe;
use super::folds::Folds;
use super::timeline::TimelinePane;
use crate::console::input::command::Motion;
use crate::console::panes::graph::{Direction, GraphPane};
use crate::console::stack::steps::{Row, RowSummary, StepTable, Widths};
use crate::console::widgets::List;
use crate::model::{Resource, Step, StepKey};

#[derive(Default)]
pub struct StepList {
    /// Of the indices of the table's rows.
    pub list: List,
    pub graph: GraphPane,
    /// Takes the graph's place while it is shown.
    pub timeline: TimelinePane,
    pub folds: Folds,
    /// Of the widest of the listed rows.
    pub widths: Widths,
    shows_unchanged: bool,
    /// A row that is listed only because the operator went to it in the graph or by a link.
    visited: Option<usize>,
    /// The step to select again once the next plan is there.
    awaited: Option<StepKey>,
    /// Whether the graph has resources from the state, that no step has told of.
    shows_recorded: bool,
}

impl StepList {
    pub fn selected<'t>(&self, table: &'t StepTable) -> Option<Row<'t>> {
        self.list.selected().map(|index| table.row(index))
    }

    pub fn select(&mut self, table: &StepTable, key: &StepKey) {
        let Some(index) = table.index_of(key) else { return };
        if self.folds.open(table, index) || !self.list.select(index) {
            self.visited = Some(index);
            self.refill(table);
            self.list.select(index);
        }
    }

    pub fn select_first(&mut self, table: &StepTable, is_wanted: fn(&Row) -> bool) {
        if let Some(row) = table.rows().find(is_wanted) {
            self.select(table, &row.step().key);
        }
    }

    /// The cursor never leaves a held step or a range by itself, so an answer goes to what is in
    /// sight.
    pub fn offer_held(&mut self, table: &StepTable, key: &StepKey) {
        if !self.list.has_range() && !self.selected(table).is_some_and(Row::is_held) {
            self.select(table, key);
        }
    }

    /// Moves in the graph or the timeline, and takes the list along.
    pub fn walk(&mut self, table: &StepTable, direction: Direction) {
        if self.timeline.is_shown {
            let rows = if matches!(direction, Direction::Up | Direction::Left) { -1 } else { 1 };
            if let Some(index) = self.timeline.walk(self.list.selected(), rows) {
                self.select(table, &table.row(index).step().key);
            }
        } else if let Some(urn) = self.graph.step(direction) {
            self.select(table, &urn.into());
        }
    }

    /// Returns whether the selected row stood for others.
    pub fn open_fold(&mut self, table: &StepTable) -> bool {
        let folded = self.list.selected().filter(|it| !self.folds.members(*it).is_empty());
        self.list.invalidate();
        folded.is_some_and(|index| self.folds.open(table, index))
    }

    /// Returns whether the selected row is one of many with the same change.
    pub fn toggle_fold(&mut self, table: &StepTable) -> bool {
        if self.open_fold(table) {
            return true;
        }
        let Some(index) = self.list.selected().filter(|it| self.folds.close(table, *it)) else {
            return false;
        };
        self.list.refill(Vec::new());
        self.refill(table);
        self.list.select(self.folds.shown_as(index));
        true
    }

    /// To a held or failed step if there is one, else to one that stands out, else to a change.
    pub fn seek(&mut self, table: &StepTable, forward: bool) {
        let kinds: [fn(Row) -> bool; 3] = [
            |row| row.is_held() || row.has_failed(),
            |row| row.has_alert() || row.risk().is_some() || row.is_new(),
            |row| row.will_run(),
        ];
        for is_of_kind in kinds {
            if self.list.seek(forward, |index| is_of_kind(table.row(index))) {
                return;
            }
        }
    }

    pub fn toggle_unchanged(&mut self) {
        self.shows_unchanged = !self.shows_unchanged;
        self.list.invalidate();
    }

    pub fn add_to_graph(&mut self, step: &Step, was_change: bool) {
        if let (Some(record), None) = (step.record(), &step.key.leftover) {
            self.graph.insert(record, step.action.is_change() || was_change);
        }
    }

    /// Draws the stack as it is recorded, for a preview to fill in.
    pub fn show_recorded(&mut self, records: &[Arc<Resource>]) {
        if !std::mem::replace(&mut self.shows_recorded, true) {
            self.graph.insert_missing(records.iter().filter(|record| !record.delete));
        }
    }

    /// Whether the row has a node of its own.
    pub fn is_in_graph(&self, row: Row) -> bool {
        !self.timeline.is_shown && row.step().key.leftover.is_none() && self.graph.shows(row.urn())
    }

    pub fn refresh(&mut self, table: &StepTable, is_previewing: bool) {
        if self.visited.is_some() && self.visited != self.list.selected() {
            self.visited = None;
            self.list.invalidate();
        }
        if self.list.is_stale() {
            // While rows arrive, a cursor that nobody has moved stays at the top.
            let stays_at_top = is_previewing && self.list.is_at_start();
            self.refill(table);
            if stays_at_top {
                self.list.go(Motion::Top);
            }
        }
        self.graph.select(self.selected(table).map(Row::urn));
    }

    /// For before `table` is dropped. Keeps the place for the plan that follows.
    pub fn clear(&mut self, table: &StepTable) {
        if let Some(row) = self.selected(table) {
            self.awaited = Some(row.step().key.clone());
        }
        self.visited = None;
        self.folds = Folds::default();
        self.list.reset();
        self.graph.clear();
        self.shows_recorded = false;
        self.timeline.clear();
    }

    /// For when `table` has been put in the order of its plan.
    pub fn show_plan(&mut self, table: &StepTable) {
        if std::mem::take(&mut self.shows_recorded) {
            self.graph.retain(|urn| table.row_of(urn).is_some());
        }
        let awaited = self.awaited.take().and_then(|key| table.index_of(&key));
        let place = if self.list.is_at_start() { awaited } else { self.list.selected() };
        self.visited = None;
        self.list.reset();
        self.refill(table);
        if let Some(index) = place {
            self.list.select(self.folds.shown_as(index));
        }
    }

    /// For when `table` takes the place of `former`, with the same steps at other indices.
    pub fn move_to(&mut self, former: &StepTable, table: &StepTable) {
        let selected = self.selected(former);
        self.visited = None;
        self.list.drop_range();
        self.timeline.invalidate();
        self.refill(table);
        if let Some(row) = selected {
            self.select(table, &row.step().key);
        }
    }

    fn refill(&mut self, table: &StepTable) {
        let listed = table.summaries().filter(|(index, row)| self.is_listed(table, *index, row));
        let mut listed: Vec<usize> = listed.map(|(index, _)| index).collect();
        // Until the plan has put it last, the stack's own row is the first.
        if listed.first().is_some_and(|first| table.row(*first).is_stack()) {
            listed.rotate_left(1);
        }
        if table.is_live() || !self.list.filter().is_empty() {
            self.folds.suspend();
        } else {
            listed = self.folds.fold(table, listed, self.list.selected());
        }
        self.list.refill(listed);
        self.measure(table);
    }

    fn measure(&mut self, table: &StepTable) {
        let listed = self.list.items().iter().map(|index| table.summary(*index).widths);
        self.widths = listed.fold(Widths::default(), Widths::max);
        for index in self.folds.folded() {
            let suffix = u8::try_from(self.folds.suffix(index).len()).unwrap_or(u8::MAX);
            let name = table.summary(index).widths.name.saturating_add(suffix);
            self.widths.name = self.widths.name.max(name);
        }
    }

    fn is_listed(&self, table: &StepTable, index: usize, row: &RowSummary) -> bool {
        if self.visited == Some(index) {
            return true;
        }
        if row.is_withdrawn || !(row.is_of_interest || self.shows_unchanged) {
            return false;
        }
        self.list.filter().is_empty() || self.matches_filter(table.row(index))
    }

    fn matches_filter(&self, row: Row) -> bool {
        let alert = if row.has_alert() { "finding" } else { "" };
        let risk = row.risk().map(|risk| format!("risk {}", risk.kind)).unwrap_or_default();
        let new = if row.is_new() { "new" } else { "" };
        let words =
            [row.words(), describe::verb(row), describe::state_word(row), alert, &risk, new];
        self.list.filter().matches(&words, row.step().record().map(AsRef::as_ref))
    }
}

//! A run's steps as Review and Drift list them.

mod layout;
mod row;
mod summary;
mod tally;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::layout::PlanLayout;
pub use self::row::Row;
use self::row::RowDisplay;
pub use self::summary::{RowSummary, Widths};
pub use self::tally::Tally;
use super::describe;
use crate::model::{
    Approval, Event, LogRecord, NotApplied, Resource, RunState, Severity, StepKey, Urn, subject,
};

/// A [`RunState`], and beside it what only the display needs: an order, marks and cached text.
#[derive(Default)]
pub struct StepTable {
    state: RunState,
    /// Empty until a preview has ended.
    layout: Arc<PlanLayout>,
    /// One for each of the state's steps, at the same index.
    displays: Vec<RowDisplay>,
    /// Likewise. Whatever changes a row has to summarize it again.
    summaries: Vec<RowSummary>,
    /// The indices, from the top of the list.
    order: Vec<usize>,
    /// The index of the stack's own step, which stands for the run as a whole.
    stack_row: Option<usize>,
    /// The state's findings and violations in words, under `None` for the run as a whole.
    findings: HashMap<Option<Urn>, Vec<(Severity, String)>>,
    tally: Tally,
    is_tally_stale: bool,
}

impl StepTable {
    /// The table of the run that applies this one's plan. It lists the same steps in the same order
    /// from the start, although the run's log has yet to say what was approved.
    pub fn applying(&self, approval: Arc<Approval>, now: Timestamp) -> Self {
        let mut table = Self { findings: self.findings.clone(), ..Self::default() };
        table.state.apply(&LogRecord::new(0, now, Event::Approved(approval)));
        while let Some(step) = table.state.step_at(table.displays.len()) {
            let reviewed = self.state.index_of(&step.step.key).map(|index| &self.displays[index]);
            let display =
                reviewed.map_or_else(|| RowDisplay::new(&step.step), RowDisplay::approved);
            table.add_row(display);
        }
        table.adopt(self.layout.clone());
        table
    }

    /// Returns the index of the row whose step the record tells of, if it does.
    pub fn apply(&mut self, record: &LogRecord) -> Option<usize> {
        self.state.apply(record);
        self.is_tally_stale = true;
        self.add_new_rows();
        match &record.event {
            Event::Planned(step)
            | Event::Revised(step)
            | Event::Held { step, .. }
            | Event::Started { step, .. }
            | Event::Finished { step, .. }
            | Event::Failed { step, .. } => {
                let index = self.index_of(&step.key)?;
                self.update(index);
                return Some(index);
            }
            Event::Decided { step, .. } => {
                let index = self.index_of(step)?;
                self.displays[index].marked_out = None;
                self.summarize(index);
            }
            Event::NotApplied { step, .. } | Event::OldCopyKept { step, .. } => {
                self.summarize(self.index_of(&step.key)?);
            }
            Event::Withdrawn(key) => self.summarize(self.index_of(key)?),
            Event::Outputs { urn, .. } => self.update(self.index_about(Some(urn))?),
            Event::Diagnostic(said) if said.severity == Severity::Error => {
                self.update_alert(self.index_about(said.urn.as_ref())?);
            }
            Event::Finding(_) | Event::Violation(_) => {
                let (urn, severity, text) = describe::finding(&record.event)?;
                self.add_finding(subject(urn).cloned(), (severity, text));
                self.update_alert(self.index_about(urn)?);
            }
            Event::Proposed(_) | Event::Approved(_) | Event::Ended(_) => self.update_all(),
            _ => {}
        }
        None
    }

    /// Puts the rows in the order of a finished plan.
    pub fn adopt(&mut self, layout: Arc<PlanLayout>) {
        for (place, step) in layout.plan.steps().enumerate() {
            if let Some(index) = self.index_of(&step.key) {
                self.displays[index].place = Some(place);
            }
        }
        self.order.sort_by_key(|index| self.displays[*index].place.map(|it| layout.ranks[it]));
        self.layout = layout;
        for index in 0..self.displays.len() {
            self.summarize(index);
        }
    }

    /// Shows what the marks leave out, by place in the plan, and the steps that this makes milder.
    pub fn leave_out(&mut self, mut left_out: Vec<Option<NotApplied>>) {
        let PlanLayout { plan, followers, .. } = &*self.layout;
        let mut softened = plan.softened(followers, |place| left_out[place].is_some());
        for index in 0..self.displays.len() {
            let display = &mut self.displays[index];
            let Some(place) = display.place else { continue };
            let is_marked_anew = display.marked_out != left_out[place];
            if is_marked_anew {
                display.marked_out = left_out[place].take();
            }
            let milder = softened.remove(&place);
            if milder.is_some() || display.softened.is_some() {
                (display.softened, display.softened_by) = milder.unzip();
                self.update(index);
            } else if is_marked_anew {
                self.summarize(index);
            }
        }
    }

    /// For held steps, which need not be in the plan.
    pub fn mark_skipped(&mut self, indices: &[usize], is_skipped: bool) {
        for index in indices {
            self.displays[*index].marked_out =
                if is_skipped { Some(NotApplied::Skipped) } else { None };
            self.summarize(*index);
        }
    }

    /// To the engine, an object that is just as it was meant to be created is no change.
    pub fn note_adopted(&mut self, urn: &Urn) {
        if let Some(index) = self.index_of(&urn.clone().into()) {
            self.displays[index].is_adopted = true;
            self.displays[index].is_notable = true;
            self.summarize(index);
        }
    }

    pub fn note_new(&mut self, key: &StepKey) {
        if let Some(index) = self.index_of(key) {
            self.displays[index].is_new = true;
            self.summarize(index);
        }
    }

    /// A hold takes no second answer while the first is on its way to the run.
    pub fn note_answered(&mut self, index: usize, hold: u64) {
        self.displays[index].answered = Some(hold);
        self.summarize(index);
    }

    pub fn note_holds_drawn(&mut self, frame: u64) {
        for (display, step) in self.displays.iter_mut().zip(self.state.steps()) {
            let Some(hold) = step.hold() else { continue };
            if display.hold_drawn.is_none_or(|(number, _)| number != hold.number) {
                display.hold_drawn = Some((hold.number, frame));
            }
        }
    }

    pub fn forget_holds_drawn(&mut self) {
        for display in &mut self.displays {
            display.hold_drawn = None;
        }
    }

    /// Brings the tally up to date. Returns whether anything had changed.
    pub fn recount(&mut self) -> bool {
        let was_stale = std::mem::take(&mut self.is_tally_stale);
        if was_stale {
            let severities = self.findings.values().flatten().map(|(severity, _)| *severity);
            self.tally = Tally::of(self.summaries().map(|(_, summary)| summary), severities);
            debug_assert!(
                self.rows().all(|row| self.summary(row.index) == RowSummary::of(row, &self.layout))
            );
        }
        was_stale
    }

    /// As of the last [`Self::recount`].
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    pub fn layout(&self) -> &PlanLayout {
        &self.layout
    }

    /// Whether steps really run. A preview's log has the same events.
    pub fn is_live(&self) -> bool {
        self.state.approval.is_some() || (self.state.has_begun() && !self.state.is_preview)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        self.order.iter().map(|index| self.row(*index))
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let state = self.state.step_at(index).expect("each row has a step");
        Row::new(index, state, &self.displays[index])
    }

    /// With their rows' indices, from the top of the list.
    pub fn summaries(&self) -> impl Iterator<Item = (usize, RowSummary)> {
        self.order.iter().map(|index| (*index, self.summaries[*index]))
    }

    pub fn summary(&self, index: usize) -> RowSummary {
        self.summaries[index]
    }

    pub fn index_of(&self, key: &StepKey) -> Option<usize> {
        self.state.index_of(key)
    }

    /// The row of the live resource, rather than of an old copy.
    pub fn row_of(&self, urn: &Urn) -> Option<Row<'_>> {
        Some(self.row(self.index_of(&urn.clone().into())?))
    }

    pub fn records(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.rows().filter(|row| !row.is_withdrawn()).filter_map(|row| row.step().record())
    }

    /// The built-in ones, and what policies say. A mandatory violation is an error.
    pub fn findings(&self, urn: &Urn) -> &[(Severity, String)] {
        self.findings.get(&subject(Some(urn)).cloned()).map_or(&[], Vec::as_slice)
    }

    pub fn all_findings(&self) -> impl Iterator<Item = (Option<&Urn>, &[(Severity, String)])> {
        self.findings.iter().map(|(urn, findings)| (urn.as_ref(), findings.as_slice()))
    }

    /// What the run is busy with, other than steps. The latest wait is often why others go on.
    pub fn activity(&self) -> Option<String> {
        if let Some(wait) = self.state.waits.last() {
            return Some(wait.clone());
        }
        let download = self.state.download.as_ref()?;
        Some(match download.total.and_then(|total| (download.received * 100).checked_div(total)) {
            Some(share) => format!("{} {share}%", download.label),
            None => download.label.clone(),
        })
    }

    /// A run finds again what its preview found.
    fn add_finding(&mut self, urn: Option<Urn>, finding: (Severity, String)) {
        let known = self.findings.entry(urn).or_default();
        if !known.contains(&finding) {
            known.push(finding);
        }
    }

    fn add_new_rows(&mut self) {
        while let Some(step) = self.state.step_at(self.displays.len()) {
            let index = self.add_row(RowDisplay::new(&step.step));
            // A policy speaks before the step is planned.
            self.update_alert(index);
        }
    }

    /// For the first of the state's steps that has no row yet.
    fn add_row(&mut self, display: RowDisplay) -> usize {
        let index = self.displays.len();
        self.displays.push(display);
        self.summaries.push(RowSummary::of(self.row(index), &self.layout));
        self.order.push(index);
        self.update(index);
        index
    }

    fn index_about(&self, urn: Option<&Urn>) -> Option<usize> {
        match subject(urn) {
            Some(urn) => self.index_of(&urn.clone().into()),
            None => self.stack_row,
        }
    }

    fn update_all(&mut self) {
        for index in 0..self.displays.len() {
            self.update(index);
        }
    }

    fn update(&mut self, index: usize) {
        if let Some(step) = self.state.step_at(index) {
            self.displays[index].update(step);
        }
        if self.row(index).is_stack() {
            self.stack_row = Some(index);
        }
        self.summarize(index);
    }

    fn update_alert(&mut self, index: usize) {
        let key = &self.row(index).step().key;
        if key.leftover.is_none() {
            let alert = self.state.messages.alert(Some(&key.urn));
            self.displays[index].alert = self.displays[index].alert.max(alert);
            self.summarize(index);
        }
    }

    fn summarize(&mut self, index: usize) {
        self.summaries[index] = RowSummary::of(self.row(index), &self.layout);
        self.is_tally_stale = true;
    }
}

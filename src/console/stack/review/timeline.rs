//! When each step ran, as bars in the graph's place, with the critical path picked out.

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;

use crate::console::stack::steps::StepTable;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, Prose, words};
use crate::diff;
use crate::model::{Action, Interval, Timeline};

const TIME_WIDTH: usize = 8;
/// While a run is under way, the bars are worked out no more often than this.
const REFRESH: SignedDuration = SignedDuration::from_millis(250);

#[derive(Default)]
pub struct TimelinePane {
    pub is_shown: bool,
    timeline: Timeline,
    /// The moment that it was worked out for.
    as_of: Option<Timestamp>,
    /// The row that the keys last moved to. A replace has two.
    cursor: usize,
}

impl TimelinePane {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn refresh(&mut self, table: &StepTable, now: Timestamp) {
        let run = table.state();
        let end = run.span.filter(|_| run.summary.is_some()).map(|(_, last)| last);
        let is_fresh = match (self.as_of, end) {
            (Some(as_of), None) => now.duration_since(as_of).abs() < REFRESH,
            (as_of, end) => as_of.is_some() && as_of == end,
        };
        if self.is_shown && !is_fresh {
            let as_of = *self.as_of.insert(end.unwrap_or(now));
            self.timeline = Timeline::of(run, as_of);
        }
    }

    /// Forgets the bars of a table that has been replaced.
    pub fn invalidate(&mut self) {
        self.timeline = Timeline::default();
        self.as_of = None;
    }

    /// Returns the index of the step that is `rows` further on.
    pub fn walk(&mut self, selected: Option<usize>, rows: isize) -> Option<usize> {
        let last = self.timeline.intervals.len().checked_sub(1)?;
        self.cursor =
            self.row_of(selected).map_or(0, |row| row.saturating_add_signed(rows).min(last));
        Some(self.timeline.intervals[self.cursor].0.step)
    }

    fn row_of(&self, selected: Option<usize>) -> Option<usize> {
        let is_selected = |(interval, _): &(Interval, bool)| Some(interval.step) == selected;
        if self.timeline.intervals.get(self.cursor).is_some_and(is_selected) {
            return Some(self.cursor);
        }
        self.timeline.intervals.iter().position(is_selected)
    }

    pub fn draw(
        &self,
        table: &StepTable,
        selected: Option<usize>,
        canvas: &mut Canvas,
        area: Rect,
        is_focused: bool,
    ) {
        let intervals = &self.timeline.intervals;
        let inside = canvas.panel(area, canvas.title("Timeline", &self.caption()), is_focused);
        let Some(as_of) = self.as_of.filter(|_| !intervals.is_empty()) else {
            return canvas.placeholder(inside, &Prose::of("No provider has been called.", "muted"));
        };
        let height = usize::from(inside.height);
        let selected = self.row_of(selected);
        let first = selected
            .unwrap_or(0)
            .saturating_sub(height / 2)
            .min(intervals.len().saturating_sub(height));
        let shown = intervals.iter().enumerate().skip(first).take(height);
        let widest = shown.clone().map(|(_, (it, _))| table.row(it.step).name_width()).max();
        let names = widest.unwrap_or(0).min(usize::from(inside.width) / 3);
        let bars = usize::from(inside.width).saturating_sub(names + TIME_WIDTH + 6);
        for ((place, (interval, is_critical)), line) in shown.zip(inside.rows()) {
            let row = table.row(interval.step);
            let cells = self.timeline.cells(interval, bars);
            let (glyph, role) = match (row.has_failed(), is_critical) {
                (true, _) => ("█", "error"),
                (false, true) => ("█", "accent"),
                (false, false) => ("░", "muted"),
            };
            let bar = " ".repeat(cells.start) + &glyph.repeat(cells.len());
            let is_selected = selected == Some(place);
            let action = if interval.deletes() { Action::Delete } else { row.action() };
            let spans = vec![
                canvas.span(if is_selected { "▌" } else { " " }, "accent"),
                canvas.span(format!("{} ", diff::symbol(action)), action),
                canvas.cell(
                    &words::name(row.step()),
                    names,
                    if is_selected { "title" } else { "text" },
                ),
                canvas
                    .span(format!(" {:>TIME_WIDTH$} ", seconds(interval.duration(as_of))), "muted"),
                canvas.span(text::pad(&bar, bars), role),
            ];
            canvas.line(line, spans);
        }
    }

    fn caption(&self) -> String {
        let Some((start, end)) = self.timeline.span else { return String::new() };
        let critical = self.timeline.intervals.iter().filter(|(_, is_critical)| *is_critical);
        let path = words::count(critical.count(), "operation");
        format!(
            "{}; the solid bars are the critical path, of {path}",
            seconds(end.duration_since(start))
        )
    }
}

fn seconds(time: SignedDuration) -> String {
    match time.as_secs() {
        ..1 => format!("{} ms", time.as_millis().max(0)),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        whole => format!("{}m{:02}s", whole / 60, whole % 60),
    }
}

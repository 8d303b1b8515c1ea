//! When each step of a run ran, as a table with bars.

use jiff::Timestamp;

use super::Listing;
use crate::cli::output;
use crate::model::{Result, RunState, Timeline};

const BAR_WIDTH: usize = 30;

pub(super) fn print(run: &RunState, listing: &Listing) -> Result<()> {
    let now = run.span.map_or_else(Timestamp::now, |(_, last)| last);
    let timeline = Timeline::of(run, now);
    let Some((start, _)) = timeline.span else { return output::line("No provider was called.") };
    let mut rows = Vec::new();
    for (interval, is_critical) in &timeline.intervals {
        let Some(step) = run.step_at(interval.step) else { continue };
        let cells = timeline.cells(interval, BAR_WIDTH);
        let bar = if *is_critical { "#" } else { "-" }.repeat(cells.len());
        rows.push([
            listing.name(step.step.urn()),
            interval.op.to_string(),
            format!("{:.1}s", interval.started.duration_since(start).as_secs_f64()),
            format!("{:.1}s", interval.duration(now).as_secs_f64()),
            format!("|{}{bar}", " ".repeat(cells.start)),
        ]);
    }
    output::table(["RESOURCE", "OPERATION", "START", "TOOK", "# IS THE CRITICAL PATH"], &rows)
}

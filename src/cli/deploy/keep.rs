//! Drift beside the code, and the patch that keeps it.

use crate::automation::{DriftReport, Outcome, Patch, Stack};
use crate::blocking;
use crate::cli::output;
use crate::model::{Error, ErrorKind, Result};

/// The diff above the table has each value whole.
const WIDEST: usize = 36;

pub(super) fn print_three_ways(report: &DriftReport) -> Result<()> {
    let mut rows = Vec::new();
    for resource in &report.resources {
        for property in &resource.properties {
            let [code, state, cloud] = property.texts().map(shortened);
            let next = if property.is_undone { "undoes it" } else { "leaves it" };
            let name = resource.urn.name().to_owned();
            rows.push([name, property.path.to_string(), code, state, cloud, next.to_owned()]);
        }
    }
    if !rows.is_empty() {
        output::table(["RESOURCE", "PROPERTY", "CODE", "STATE", "CLOUD", "NEXT UPDATE"], &rows)?;
        output::line("")?;
    }
    let undone = report.resources.iter().filter(|resource| resource.is_undone);
    for resource in undone.clone() {
        output::line(format_args!("{}: {}", resource.urn.name(), resource.outlook()))?;
    }
    if undone.into_iter().any(|resource| !resource.is_gone) {
        output::advise(
            "`plumb drift --patch` prints a diff that makes the code keep the live values.",
        )?;
    }
    Ok(())
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(WIDEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Only the diff goes to stdout.
pub(super) async fn print_patch(stack: &Stack, report: &DriftReport) -> Result<Patch> {
    let patch = report.patch(stack, None).await?;
    if !patch.is_empty() {
        output::value(patch.diff().trim_end_matches('\n'))?;
    }
    for advice in &patch.by_hand {
        output::warn(advice);
    }
    if patch.lacks_context() {
        output::note("A secret is near a change, so git needs --unidiff-zero to apply this.");
    }
    if patch.is_empty() && patch.by_hand.is_empty() && !report.resources.is_empty() {
        output::note("The code needs no change: the next update leaves this drift as it is.");
    }
    Ok(patch)
}

pub(super) async fn write_and_prove(stack: &Stack, patch: Patch, refresh: &Outcome) -> Result<()> {
    blocking::run(move || patch.apply()).await?;
    let report = stack.explain_drift(refresh).await?;
    let undone = report.resources.iter().filter(|resource| resource.is_undone);
    let names: Vec<_> = undone.map(|resource| resource.urn.name()).collect();
    if names.is_empty() {
        output::note("The code now keeps the live values. `plumb refresh` puts them in the state.");
        return Ok(());
    }
    let message = format!("the next update would still undo the drift of {}", names.join(", "));
    Err(Error::new(ErrorKind::UnexpectedChanges, message))
}

//! What the process reports once the console has closed.

use std::time::Duration;

use jiff::SignedDuration;

use crate::automation::attach_command;
use crate::console::estate::Controller;
use crate::console::stack::StackScreen;
use crate::console::widgets::Prose;
use crate::model::{Error, ErrorKind, Result, Summary};

/// The error that closed the console or that the active stack shows, or else the summary of the last
/// run that was applied. Among several stacks, each whose last run failed is named before those.
pub fn of(
    active: &StackScreen,
    others: &[&StackScreen],
    cause: Option<Error>,
) -> Result<Option<Summary>> {
    let all = others.iter().copied().chain([active]);
    let shown = active.review().error();
    let mut failures: Vec<_> = all.clone().filter_map(failed_run).collect();
    if others.is_empty() || failures.is_empty() {
        let shown = shown.map(|error| active.info().advice.apply_to_error(error));
        if let Some(error) = cause.or(shown) {
            return Err(error);
        }
        let applied = all.filter_map(|screen| screen.review().last_applied());
        return Ok(applied.max_by_key(|applied| applied.at).map(|last| last.summary.clone()));
    }
    if let Some(error) = shown
        && failed_run(active).is_none()
    {
        failures.push(named(active, "preview", error));
    }
    failures.extend(cause);
    Err(joined(&failures))
}

/// As [`of`], with the runs of all members added up.
pub fn of_estate(
    estate: &Controller,
    active: &StackScreen,
    others: &[&StackScreen],
    cause: Option<Error>,
) -> Result<Option<Summary>> {
    if cause.is_none() {
        estate.outcome()?;
    }
    of(active, others, cause)?;
    let applied =
        others.iter().copied().chain([active]).filter_map(|it| it.review().last_applied());
    Ok(applied.map(|last| last.summary.clone()).reduce(Summary::plus))
}

/// Names each run that goes on, and the command that opens it again.
pub fn farewell<'s>(
    screens: impl Iterator<Item = &'s StackScreen>,
    hold_timeout: Duration,
) -> String {
    let mut lines = Vec::new();
    for screen in screens.filter(|screen| screen.review().is_applying()) {
        let command = match (&screen.review().table().state().id, &screen.info().identity) {
            (Some(id), Some(stack)) => attach_command(id, stack),
            _ => screen.info().advice.apply("`plumb attach`"),
        };
        lines.push(format!(
            "The run on {} goes on. To open it again: {command}",
            screen.info().label()
        ));
    }
    let time = SignedDuration::try_from(hold_timeout).unwrap_or(SignedDuration::MAX);
    lines.push(format!("A held step waits {time:#} for that, and is then not applied."));
    lines.join("\n")
}

/// The errors and the outputs of its last run, and the errors of a preview that has failed since.
pub fn report(screen: &StackScreen, suppress_outputs: bool) -> Option<String> {
    let mut body = Prose::default();
    if let Some(applied) = screen.review().last_applied() {
        body.append(applied.errors.clone());
        if !suppress_outputs {
            body.append_apart(applied.outputs.clone());
        }
    }
    body.append_apart(screen.review().errors_of_preview());
    let stack = screen.info().title().filter(|_| !body.is_empty())?;
    Some(format!("{stack}\n\n{}", body.to_text()))
}

fn failed_run(screen: &StackScreen) -> Option<Error> {
    let applied = screen.review().last_applied()?;
    Some(named(screen, applied.noun, applied.error.as_ref()?))
}

/// The same error, as one among those of several stacks.
fn named(screen: &StackScreen, noun: &str, error: &Error) -> Error {
    let error = screen.info().advice.apply_to_error(error);
    let run = format!("the {noun} of {}", screen.info().label());
    let named = match error.kind() {
        ErrorKind::Cancelled => Error::new(ErrorKind::Cancelled, format!("{run} was cancelled")),
        ErrorKind::NotApproved => Error::new(ErrorKind::Cancelled, format!("{run}: {error}")),
        ErrorKind::Reported => Error::other(format!("{run} failed")),
        ErrorKind::Applied => Error::other(format!("{}: {error}", screen.info().label())),
        _ => Error::other(format!("{run} failed: {error}")),
    };
    match error.hint() {
        Some(hint) => named.with_hint(format!("for {}: {hint}", screen.info().label())),
        None => named,
    }
}

fn joined(failures: &[Error]) -> Error {
    let are_cancelled = failures.iter().all(|error| error.kind() == ErrorKind::Cancelled);
    let kind = if are_cancelled { ErrorKind::Cancelled } else { ErrorKind::Other };
    let messages: Vec<_> = failures.iter().map(Error::message).collect();
    let hints: Vec<_> = failures.iter().filter_map(Error::hint).collect();
    let error = Error::new(kind, messages.join("; "));
    if hints.is_empty() { error } else { error.with_hint(hints.join("; ")) }
}

//! How a run ended, with the failures first.

use std::collections::BTreeMap;

use super::deployment::{Deployment, Ended, Phase};
use super::{answers, describe, existing};
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::stack::Tab;
use crate::console::stack::steps::{Row, StepTable};
use crate::console::stack::stored::excerpt;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{
    Action, Decision, Error, ErrorKind, Operation, RunStatus, Severity, Status, Urn, Value, subject,
};

/// Of what a program printed before it died, this many messages are shown beside its errors.
const LAST_OUTPUT: usize = 200;
/// In bytes. The Outputs view has a longer one whole.
const LONGEST_OUTPUT: usize = 500;

pub fn show(deployment: &Deployment, cx: &mut Context) {
    let table = &deployment.table;
    let mut prose = failures(deployment, cx.stack);
    if let Phase::Ended(ended) = &deployment.phase {
        prose.gap().append(results(deployment, ended));
        prose.append_apart(outputs(deployment, cx.stack));
        let pending = table.state().summary.as_ref().map_or(0, |summary| summary.pending);
        if pending > 0 {
            let calls = words::count(pending, "provider call");
            let key = cx.key(Command::Show(Tab::Recovery));
            let advice = format!("{calls} went unanswered. Press {key} to settle that.");
            prose.gap().say(advice, "warning");
        }
    }
    if table.tally().violations > 0 {
        let advice = "No approval overrides a mandatory policy. Change the program, and retry.";
        prose.gap().say(advice, "muted");
    }
    for answer in deployment.attached.iter().flat_map(|attached| &attached.answers) {
        prose.gap().say(answers::in_words(answer), "muted");
    }
    let mut reader = Reader::new(verdict(deployment).0, prose);
    reader.is_summary = true;
    let existing = table.rows().find(|row| existing::has_failed_since_it_exists(*row));
    if let Some(row) = existing.filter(|_| deployment.attached.is_none()) {
        let intent = Intent::AskForId(row.urn().clone());
        reader = reader.offering(Command::AdoptExisting, "import what exists", intent);
    }
    let reader = match &deployment.attached {
        Some(attached) if attached.info.status == RunStatus::Lost => {
            reader.offering(Command::Show(Tab::Recovery), "Recovery", Intent::Show(Tab::Recovery))
        }
        Some(_) => reader,
        None if deployment.error().is_some() => {
            reader.offering(Command::Retry, "retry", Intent::Retry)
        }
        None => reader.offering(Command::Retry, "preview again", Intent::Retry),
    };
    cx.open(reader.offering(Command::Quit, "quit", Intent::Command(Command::Quit)));
}

/// The end of the latest run in a sentence, and its role.
pub fn verdict(deployment: &Deployment) -> (String, &'static str) {
    let noun = deployment.noun();
    let what = if matches!(deployment.phase, Phase::Ended(_)) { noun } else { "preview" };
    let status = deployment.attached.as_ref().map(|attached| attached.info.status);
    match (&deployment.phase, deployment.error().map(Error::kind)) {
        _ if status == Some(RunStatus::Lost) => (format!("✗ The {noun} is lost"), "error"),
        _ if status == Some(RunStatus::Rejected) => {
            (format!("⊘ The {noun} was rejected"), "warning")
        }
        (_, Some(ErrorKind::NotApproved)) => (format!("⊘ The {noun} timed out"), "warning"),
        (_, Some(ErrorKind::Cancelled)) => (format!("⊘ The {what} was cancelled"), "warning"),
        (_, Some(ErrorKind::Applied)) => {
            (format!("⚠ The {what} was applied, but the stack is still locked"), "warning")
        }
        (_, Some(_)) if deployment.table.tally().violations > 0 => {
            (format!("✗ Policy blocks the {noun}"), "error")
        }
        (_, Some(_)) => (format!("✗ The {what} failed"), "error"),
        (Phase::Ended(Ended { span: (since, until), .. }), None) => {
            (format!("✓ The {what} succeeded in {}", words::elapsed(*since, *until)), "success")
        }
        (Phase::Ready { .. }, None) => (format!("✓ The {noun} is ready for review"), "success"),
        (Phase::Opening(_), None) => ("Opening the saved plan…".into(), "muted"),
        (_, None) => ("There is no plan yet".into(), "muted"),
    }
}

/// What stays on the screen once the summary is closed.
pub fn result(deployment: &Deployment, stack: &Shared) -> Prose {
    let mut prose = failures(deployment, stack);
    prose.append_apart(outputs(deployment, stack));
    prose
}

/// Those that an update has left, with secrets masked.
pub fn outputs(deployment: &Deployment, stack: &Shared) -> Prose {
    let mut prose = Prose::default();
    let has_succeeded = matches!(deployment.phase, Phase::Ended(Ended { error: None, .. }));
    let outputs = deployment.table.state().latest_stack_outputs();
    let outputs =
        outputs.filter(|it| !it.is_empty() && deployment.request.operation != Operation::Destroy);
    let Some(outputs) = outputs.filter(|_| has_succeeded) else { return prose };
    prose.say("Outputs", "title");
    let scrubber = &stack.info.scrubber;
    for (name, value) in outputs {
        let is_nested = matches!(value, Value::Array(_) | Value::Object(_));
        let text = match value {
            Value::String(text) if text.len() <= LONGEST_OUTPUT => stack.masked(text),
            Value::String(_) => excerpt(value, scrubber) + "…",
            _ if is_nested && !diff::has_secret(value, scrubber) => {
                Some(value.to_masked_json().to_string())
                    .filter(|json| json.len() <= LONGEST_OUTPUT)
                    .unwrap_or_else(|| excerpt(value, scrubber))
            }
            _ => excerpt(value, scrubber),
        };
        prose.item((format!("  {}: ", stack.masked(name)), "muted"), text, "text");
    }
    prose
}

/// Every error in the run's log, by resource.
pub fn errors(table: &StepTable) -> Prose {
    let mut prose = Prose::default();
    let mut by_resource = complaints(table);
    let of_the_run = by_resource.remove(&None);
    for (urn, texts) in by_resource {
        let Some(urn) = urn else { continue };
        prose.gap().item(
            ("✗ ", "error"),
            format!("{}  ({})", urn.name(), urn.type_token()),
            "title",
        );
        for text in texts {
            prose.item(("  ", "text"), text, "text");
        }
        if let Some(row) = table.row_of(urn)
            && let Status::Failed(kind, _) = row.status()
        {
            prose.item(("  ", "text"), describe::aftermath(row, *kind), "muted");
        }
    }
    if let Some(texts) = of_the_run {
        prose.gap();
        for text in texts {
            prose.say(text, "text");
        }
    }
    prose
}

/// Those, and then the run's own unless it only repeats them.
pub fn failures(deployment: &Deployment, stack: &Shared) -> Prose {
    let mut prose = errors(&deployment.table);
    let Some(error) = deployment.error() else { return prose };
    let state = deployment.table.state();
    let is_listed = state.messages.errors().any(|said| said.is_cause);
    if !is_listed && !matches!(error.kind(), ErrorKind::Reported | ErrorKind::Cancelled) {
        prose.gap().append(stack.explain(error));
    } else if let Some(hint) = error.hint()
        // Only the engine sends an error's hint along with it.
        && !(is_listed && state.has_begun())
    {
        prose.gap().say(stack.info.advice.apply(hint), "text");
    }
    prose
}

/// The errors and mandatory violations of each resource, and under `None` of the run as a whole.
fn complaints(table: &StepTable) -> BTreeMap<Option<&Urn>, Vec<&str>> {
    let mut complaints: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for error in table.state().messages.errors() {
        complaints.entry(subject(error.urn.as_ref())).or_default().push(&error.message);
    }
    if let Some(of_the_run) = complaints.get_mut(&None)
        && table.tally().failed == 0
    {
        *of_the_run = last_words(table);
    }
    for (urn, findings) in table.all_findings() {
        for (_, violation) in findings.iter().filter(|(severity, _)| *severity == Severity::Error) {
            complaints.entry(urn).or_default().push(violation);
        }
    }
    complaints
}

/// A program that dies writes why as ordinary output, so the end of that goes with the errors.
fn last_words(table: &StepTable) -> Vec<&str> {
    let said = describe::messages(table, None);
    let first = said.len().saturating_sub(LAST_OUTPUT);
    let earlier_errors = said[..first].iter().filter(|it| it.severity == Severity::Error);
    earlier_errors.chain(&said[first..]).map(|it| it.message.as_str()).collect()
}

/// What became of each change of the run that was applied.
fn results(deployment: &Deployment, ended: &Ended) -> Prose {
    let table = &deployment.table;
    let mut prose = Prose::default();
    let changes = table.rows().filter(|row| row.is_change());
    let with = |status: Status| {
        changes.clone().filter(move |row| row.will_run() && *row.status() == status)
    };
    for (action, _) in table.tally().changes() {
        let done = with(Status::Done).filter(|row| row.action().op() == action.op());
        let label = format!("{} {}", diff::symbol(action), words::verb(action));
        count(&mut prose, (&label, action), done);
    }
    let has_succeeded = ended.error.is_none();
    if has_succeeded {
        count(
            &mut prose,
            ("= import", Action::Import),
            table.rows().filter(|row| row.is_adopted()),
        );
    }
    let left_out = changes.clone().filter(|row| row.left_out().is_some());
    count(&mut prose, ("⊘ left out", "op.skipped"), left_out);
    count(&mut prose, ("◐ half done", "warning"), with(Status::Halfway));
    count(&mut prose, ("· not run", "warning"), with(Status::Waiting));
    for (label, decision) in [("‖ held, run", Decision::Run), ("‖ held, not", Decision::Skip)] {
        let decided = table.rows().filter(|row| row.state.decision == Some(decision));
        count(&mut prose, (label, "status.held"), decided);
    }
    if has_succeeded && !table.rows().any(|row| row.is_change() || row.is_adopted()) {
        prose.say("No resource changed.", "text");
    }

    let stayed: Vec<_> = changes.filter(|row| row.state.old_copy_kept.is_some()).collect();
    if !stayed.is_empty() {
        let warning = format!(
            "Replaced, but the old copy stays: {}. A later update deletes it once nothing uses it.",
            describe::names(&stayed)
        );
        prose.gap().item(("⚠ ", "warning"), warning, "warning");
    }
    if ended.spent_targets {
        prose.gap().say("The targets are done, so the next preview has none.", "muted");
    }
    if !deployment.marks.skipped.is_empty() {
        prose.gap().say("What you skipped is still skipped in the next preview.", "muted");
    }
    prose
}

fn count<'t>(
    prose: &mut Prose,
    (label, ink): (&str, impl Into<Ink>),
    rows: impl Iterator<Item = Row<'t>>,
) {
    let names: Vec<_> = rows.map(|row| words::name(row.step())).collect();
    if !names.is_empty() {
        let label = format!("{label:<11} {:>4}  ", names.len());
        prose.item((label, ink), words::some_of(names.iter().map(AsRef::as_ref)), "text");
    }
}

//! The dialog that asks to approve a plan with its marks.

use indexmap::IndexMap;

use super::deployment::Deployment;
use super::losses::{Fates, Losses};
use super::{banner, describe, freshness};
use crate::console::dialogs::Question;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::stack::Tab;
use crate::console::stack::steps::{Row, StepTable};
use crate::console::stack::view::Context;
use crate::console::theme::text;
use crate::console::widgets::{Prose, words};
use crate::diff;
use crate::model::{Action, Confirm, NotApplied, Op, Operation};

pub fn propose(deployment: &Deployment, cx: &mut Context) {
    if !deployment.has_plan(cx) {
        return;
    }
    match deployment.saved() {
        saved if saved.is_some_and(|it| it.is_outdated) || deployment.freshness.has_state_moved => {
            let again = cx.key(Command::Reload);
            cx.refuse(format!("The state has changed since; {again} previews afresh"));
        }
        Some(saved) if !saved.is_open => deployment.open_saved_plan(cx),
        _ => {
            let pace = Prose::of(pace(deployment.confirm, cx), "muted");
            let apply = Intent::Apply(deployment.table.layout().plan.clone());
            cx.ask(question(deployment, pace, apply, cx));
        }
    }
}

/// `closing` goes below what the plan does.
pub fn question(deployment: &Deployment, closing: Prose, intent: Intent, cx: &Context) -> Question {
    let stranded = deployment.approval().stranded();
    let (mut body, is_grave) = account(deployment, stranded.describe(), cx);
    body.gap().append(closing);

    let name = cx.stack.info.name();
    let title = format!("Approve this {} of {name}?", deployment.noun());
    let question = Question::new(title, body, "approve", intent);
    if is_grave { question.confirmed_by_typing(name) } else { question }
}

/// What the plan does with its marks, and whether approving that takes more than one key.
/// `stranding` says which other stacks it leaves without what they read.
pub fn account(deployment: &Deployment, stranding: Option<String>, cx: &Context) -> (Prose, bool) {
    let table = &deployment.table;
    let losses = Losses::of(table);
    let mut body = overview(deployment, losses.kept_deletes());
    let vanished = table.layout().plan.vanished.map(|warning| warning.to_string());
    let alarms: Vec<_> = vanished.into_iter().chain(stranding).collect();
    for alarm in &alarms {
        body.gap().item(("⚠ ", "error"), alarm, "error");
    }
    if let Some(why) = freshness::why_stale(deployment) {
        let warning = format!("The plan is stale: {why}. A step that is different now is held.");
        body.item(("⚠ ", "warning"), warning, "warning");
    }
    warn(&mut body, table, cx);
    list_risks(&mut body, table);
    list(&mut body, ("Destroys", "error"), "resource", losses.destroyed);
    list(&mut body, ("Cannot yet delete", "warning"), "old object", losses.kept);
    list(&mut body, ("Only drops from the state", "title"), "resource", losses.dropped);
    list_the_rest(&mut body, table, cx);
    if let Some(warnings) = banner::warnings(deployment, &alarms) {
        body.gap().append(warnings);
    }
    let is_destructive = table.rows().any(|row| row.will_run() && row.action().is_destructive());
    let is_risky = cx.stack.is_production && table.tally().risks > 0;
    (body, is_destructive || is_risky || !alarms.is_empty())
}

/// The table has the gravest first. Steps with the same risk share a line.
fn list_risks(body: &mut Prose, table: &StepTable) {
    let mut risks: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in table.rows() {
        if let Some(risk) = row.risk() {
            risks.entry((risk.kind, &risk.reason)).or_default().push(words::name(row.step()));
        }
    }
    if !risks.is_empty() {
        body.gap();
    }
    for ((kind, reason), names) in risks {
        let line = format!("{}: {reason}", names.join(", "));
        body.item((format!("▲ {kind:<12}  "), "error"), line, "text");
    }
}

fn overview(deployment: &Deployment, kept_deletes: usize) -> Prose {
    let tally = deployment.table.tally();
    let mut counts = Vec::new();
    for (action, planned) in tally.changes() {
        let count = if action.op() == Op::Delete { planned - kept_deletes } else { planned };
        if count > 0 {
            counts.push(format!("{} {count} {}", diff::symbol(action), words::verb(action)));
        }
    }
    let left_out = tally.left_out + kept_deletes;
    if left_out > 0 {
        counts.push(format!("⊘ {left_out} left out"));
    }

    let mut prose = Prose::default();
    if tally.changing() > 0 {
        prose.say(counts.join("   "), "title");
    } else if !deployment.table.rows().any(Row::is_adopted) {
        prose.say("No step changes anything.", "text");
    }
    if deployment.request.operation == Operation::Refresh {
        prose.say("This writes to the state only. Nothing in the cloud changes.", "muted");
    }
    prose
}

fn warn(body: &mut Prose, table: &StepTable, cx: &Context) {
    let tally = table.tally();
    if tally.findings > 0 {
        let flagged: Vec<_> = table.rows().filter(|row| row.has_alert()).collect();
        let findings = words::count(tally.findings, "finding");
        let warning = format!("{findings}, in {}", describe::names(&flagged));
        body.item(("⚠ ", "warning"), warning, "warning");
    }
    let is_pending = |row: &Row| matches!(row.left_out(), Some(NotApplied::PendingCreate(_)));
    let pending: Vec<_> = table.rows().filter(is_pending).collect();
    if !pending.is_empty() {
        let refusal = format!(
            "A pending create leaves out {}, so the run will end as failed. To settle that first, \
             go back and press {}.",
            describe::names(&pending),
            cx.key(Command::Show(Tab::Recovery)),
        );
        body.item(("⚠ ", "warning"), refusal, "warning");
    }
    let is_skipped_create =
        |row: Row| row.action() == Action::Create && !row.will_run() && row.step().is_change();
    let deletes = tally.changes().any(|(action, _)| action.op() == Op::Delete);
    if deletes && table.rows().any(is_skipped_create) {
        let held = "A create is left out, so each delete will be held for your word";
        body.item(("‖ ", "status.held"), held, "status.held");
    }
}

/// What loses no object, but is easily overlooked.
fn list_the_rest(body: &mut Prose, table: &StepTable, cx: &Context) {
    let [mut amended, mut adopted, mut left_out, mut softened] = [const { Fates::new() }; 4];
    for row in table.rows() {
        if row.will_run() {
            let amendments = diff::amendments(row.step());
            if !amendments.is_empty() {
                amended.push((row, cx.stack.masked(&amendments.join(", "))));
            }
        }
        if let Some(record) = row.step().record()
            && row.is_adopted()
        {
            adopted.push((row, cx.stack.masked(&record.id)));
        }
        if let Some(why) = row.left_out()
            && row.is_change()
            && *why != NotApplied::Untargeted
        {
            left_out.push((row, why.to_string()));
        }
        if let Some(cause) = row.softened_by() {
            let now = describe::what_is_left(row);
            softened.push((row, format!("{now} without {}", cause.name())));
        }
    }
    list(body, ("Amends", "title"), "record", amended);
    list(body, ("Adopts", "title"), "resource", adopted);
    list(body, ("Leaves out", "title"), "resource", left_out);
    list(body, ("That spares", "title"), "resource", softened);
}

fn pace(confirm: Confirm, cx: &Context) -> String {
    match confirm {
        Confirm::Every => "Step mode is on: each step waits for you.".to_owned(),
        Confirm::Destructive => "Each delete and replace waits for you.".to_owned(),
        Confirm::None => format!(
            "A step that differs from this plan is held. To hold others too, go back and press {} \
             (all) or {} (destructive).",
            cx.key(Command::StepMode),
            cx.key(Command::HoldDestructive),
        ),
    }
}

fn list(body: &mut Prose, (heading, role): (&str, &'static str), noun: &str, rows: Fates) {
    if rows.is_empty() {
        return;
    }
    body.gap().say(format!("{heading} {}", words::count(rows.len(), noun)), role);
    let names = rows.iter().map(|(row, _)| row.name_width()).max().unwrap_or(0).min(28);
    let fates = rows.iter().map(|(_, fate)| text::width(fate)).max().unwrap_or(0).min(36);
    // Nothing is cut: a long name pushes its line along.
    let column = |content: &str, width: usize| text::pad(content, width.max(text::width(content)));
    for (row, fate) in rows {
        let (glyph, ink) = describe::marker(row);
        let name = column(&words::name(row.step()), names);
        let line = format!("{name}  {}  {}", column(&fate, fates), row.urn().type_token());
        body.item((format!("  {glyph} "), ink), line, "text");
    }
}

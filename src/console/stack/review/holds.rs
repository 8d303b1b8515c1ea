//! Answering held steps.

use super::deployment::Deployment;
use super::describe;
use crate::console::dialogs::Question;
use crate::console::input::TOO_SOON;
use crate::console::intent::Intent;
use crate::console::stack::steps::Row;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::{Prose, words};
use crate::diff;
use crate::model::{Decision, HoldReason, StepKey};

/// Answers the held steps among `chosen`, if they were on the screen, and selected, by the time of
/// the key. Returns whether the cursor is to go on to the next held step.
pub fn answer(
    deployment: &mut Deployment,
    chosen: &[usize],
    selected_since: Option<u64>,
    decision: Decision,
    cx: &mut Context,
) -> bool {
    let rows = chosen.iter().map(|index| deployment.table.row(*index));
    let held: Vec<_> = rows.filter(|row| row.is_held()).collect();
    if held.is_empty() {
        cx.refuse("That step is not held; this one is");
        return true;
    }
    let pressed = cx.env.pressed;
    let were_in_sight = pressed.is_after(selected_since)
        && held.iter().all(|row| pressed.responds_to(row.held_since()));
    if !were_in_sight {
        cx.refuse(TOO_SOON);
        return false;
    }

    let holds: Vec<_> = held.iter().filter_map(hold_of).collect();
    if decision == Decision::Run && held.iter().any(needs_second_look) {
        let title = format!("Run {}?", words::count(holds.len(), "held step"));
        let question =
            Question::new(title, reasons(&held, cx.stack), "run", Intent::RunHeld(holds));
        if cx.stack.is_production && held.iter().any(|row| row.step().is_dangerous()) {
            cx.ask(question.confirmed_by_typing(cx.stack.info.name()));
        } else {
            cx.ask(question);
        }
        return false;
    }
    deployment.decide(&holds, decision, cx);
    true
}

fn hold_of(row: &Row) -> Option<(StepKey, u64)> {
    Some((row.step().key.clone(), row.hold()?.number))
}

fn needs_second_look(row: &Row) -> bool {
    let was_asked_for = row.hold().is_some_and(|hold| hold.why == HoldReason::Requested);
    !was_asked_for || row.step().is_dangerous()
}

pub fn reasons(held: &[Row], stack: &Shared) -> Prose {
    let mut prose = Prose::default();
    for row in held {
        let action = row.action();
        let label = format!("{} {:<8} ", diff::symbol(action), words::verb(action));
        let name = words::name(row.step());
        match describe::hold_reason(*row, stack) {
            Some(why) => prose.item((label, action), format!("{name}: {why}"), "text"),
            None => prose.item((label, action), name, "text"),
        };
        if let Some(risk) = row.risk() {
            prose.item(("  ▲ ", "error"), risk.to_string(), "error");
        }
    }
    prose
}

//! The dialog that turns a plan and its marks into an approval.

use std::sync::Arc;

use super::losses::{Fates, Losses};
use super::{Phase, Row, describe};
use crate::automation::{Confirm, Review as Gate};
use crate::console::dialogs::Question;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::console::theme::text;
use crate::console::widgets::{Prose, words};
use crate::diff;
use crate::model::{Action, Approval, NotApplied, Op, Operation, Plan};

impl Console {
    pub fn propose(&mut self) {
        if !self.has_plan() {
            return;
        }
        match &self.review.saved {
            Some(saved) if saved.is_outdated => {
                let again = self.settings.keymap.label(Command::Reload);
                return self
                    .refuse(format!("The state has changed since; {again} previews afresh"));
            }
            Some(saved) if !saved.is_open => return self.open_plan(),
            _ => {}
        }
        self.open(self.approval_question());
    }

    fn approval_question(&self) -> Question {
        let review = &self.review;
        let losses = Losses::of(&review.board);
        let mut body = self.overview(losses.kept_deletes());
        let vanished = review.proposal.plan.vanished;
        if let Some(warning) = vanished {
            body.gap().item(("⚠ ", "error"), warning.to_string(), "error");
        }
        self.warn_before_approval(&mut body);

        let rows = review.board.rows();
        let adopted = rows.clone().filter(|row| row.is_adopted);
        let adopted = adopted.filter_map(|row| Some((row, self.masked(&row.step.record()?.id))));
        let left_out = rows.clone().filter(|row| row.is_change()).filter_map(|row| {
            let why = row.left_out.as_ref().filter(|why| **why != NotApplied::Untargeted)?;
            Some((row, why.to_string()))
        });
        let Losses { destroyed, kept, dropped } = losses;
        list(&mut body, ("Destroys", "error"), "resource", destroyed);
        list(&mut body, ("Cannot yet delete", "warning"), "old object", kept);
        list(&mut body, ("Only drops from the state", "title"), "resource", dropped);
        let amended = rows.clone().filter(|row| row.will_run()).filter_map(|row| {
            let amendments = diff::amendments(&row.step);
            (!amendments.is_empty()).then(|| (row, self.masked(&amendments.join(", "))))
        });
        list(&mut body, ("Amends", "title"), "record", amended.collect());
        list(&mut body, ("Adopts", "title"), "resource", adopted.collect());
        list(&mut body, ("Leaves out", "title"), "resource", left_out.collect());
        let softened = rows.clone().filter_map(|row| {
            let now = describe::what_is_left(row);
            Some((row, format!("{now} without {}", row.softened_by.as_ref()?.name())))
        });
        list(&mut body, ("That spares", "title"), "resource", softened.collect());
        if let Some(warnings) = review.warnings() {
            body.gap().append(warnings);
        }
        body.gap().say(self.pace(), "muted");

        let destructive = rows.clone().any(|row| row.will_run() && row.action().is_destructive());
        let title = format!("Approve this {} of {}?", review.noun(), self.stack_name());
        Question::new(title, body, "approve", Intent::Apply(review.proposal.plan.clone()))
            .proved_by((destructive || vanished.is_some()).then(|| self.stack_name()))
    }

    fn overview(&self, kept_deletes: usize) -> Prose {
        let (review, tally) = (&self.review, &self.review.tally);
        let counts = tally.changes.values().filter_map(|&(action, count)| {
            let count = if action.op() == Op::Delete { count - kept_deletes } else { count };
            (count > 0).then(|| format!("{} {count} {}", diff::symbol(action), words::verb(action)))
        });
        let left_out = tally.left_out + kept_deletes;
        let left_out = (left_out > 0).then(|| format!("⊘ {left_out} left out"));
        let mut prose = Prose::default();
        if tally.changing() > 0 {
            prose.say(counts.chain(left_out).collect::<Vec<_>>().join("   "), "title");
        } else if !review.board.rows().any(|row| row.is_adopted) {
            prose.say("No step changes anything.", "text");
        }
        if review.request.operation == Operation::Refresh {
            prose.say("This writes to the state only. Nothing in the cloud changes.", "muted");
        }
        prose
    }

    fn warn_before_approval(&self, body: &mut Prose) {
        let (board, tally) = (&self.review.board, &self.review.tally);
        if tally.findings > 0 {
            let rows: Vec<_> = board.rows().filter(|row| row.alert.is_some()).collect();
            let names = words::some_of(rows.iter().map(|row| row.step.urn().name()));
            let findings = words::count(tally.findings, "finding");
            body.item(("⚠ ", "warning"), format!("{findings}, in {names}"), "warning");
        }
        let is_pending = |row: &Row| matches!(row.left_out, Some(NotApplied::PendingCreate(_)));
        let pending: Vec<_> = board.rows().filter(|row| is_pending(row)).collect();
        if !pending.is_empty() {
            let names = words::some_of(pending.iter().map(|row| row.step.urn().name()));
            let key = self.settings.keymap.label(Command::ShowRecovery);
            let refusal = format!(
                "A pending create leaves out {names}, so the run will end as failed. To settle \
                 that first, go back and press {key}."
            );
            body.item(("⚠ ", "warning"), refusal, "warning");
        }
        let skips_create = board
            .rows()
            .any(|row| row.action() == Action::Create && !row.will_run() && row.step.is_change());
        if skips_create && tally.changes.contains_key(&(true, Op::Delete)) {
            let held = "A create is left out, so each delete will be held for your word";
            body.item(("‖ ", "status.held"), held, "status.held");
        }
    }

    fn pace(&self) -> String {
        let keymap = &self.settings.keymap;
        match self.review.confirm {
            Confirm::Every => "Step mode is on: each step waits for you.".to_owned(),
            Confirm::Destructive => "Each delete and replace waits for you.".to_owned(),
            _ => format!(
                "A step that differs from this plan is held. To hold others too, go back and \
                 press {} (all) or {} (destructive).",
                keymap.label(Command::StepMode),
                keymap.label(Command::HoldDestructive),
            ),
        }
    }

    pub fn apply(&mut self, shown: &Arc<Plan>) {
        let is_current = Arc::ptr_eq(shown, &self.review.proposal.plan);
        if !is_current || !matches!(self.review.phase, Phase::Ready) {
            return self.refuse("The plan changed while the dialog was open; review it again");
        }
        let run = self.next_run();
        let review = &mut self.review;
        let approval = Approval::new(shown.clone(), &review.marks.withheld(&review.proposal));
        let mut request = Box::new(review.request.reviewed(Gate::Hold(approval)));
        // The dialog has warned of it, and has had the stack's name typed.
        request.options.expect_gone |= shown.vanished.is_some();
        let live = review.board.going_live();
        review.reviewed = Some(std::mem::replace(&mut review.board, live));
        (review.phase, review.run, review.span) =
            (Phase::Applying, Some(run), (self.now, self.now));
        review.list.invalidate();
        let (steps, confirm) = (words::count(review.tally.changing(), "step"), review.confirm);
        self.log.add(self.now, "accent", "", &format!("approved {steps}"));
        self.ask(Effect::Start { run, request, locked: true, confirm });
    }
}

fn list(body: &mut Prose, (heading, role): (&str, &'static str), noun: &str, rows: Fates) {
    if rows.is_empty() {
        return;
    }
    body.gap().say(format!("{heading} {}", words::count(rows.len(), noun)), role);
    let names = rows.iter().map(|(row, _)| row.name_width).max().unwrap_or(0).min(28);
    let fates = rows.iter().map(|(_, fate)| text::width(fate)).max().unwrap_or(0).min(36);
    // Nothing is cut: a long name pushes its line along.
    let column = |content: &str, width: usize| text::pad(content, width.max(text::width(content)));
    for (row, fate) in rows {
        let (glyph, ink) = describe::marker(row);
        let (name, fate) = (column(&words::name(&row.step), names), column(&fate, fates));
        let line = format!("{name}  {fate}  {}", row.step.urn().type_token());
        body.item((format!("  {glyph} "), ink), line, "text");
    }
}

//! The dialog that turns a plan and its marks into an approval.

use std::sync::Arc;

use super::{Phase, Row, describe};
use crate::automation::{Confirm, Review as Gate};
use crate::console::command::Command;
use crate::console::intent::Intent;
use crate::console::layers::Question;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::console::theme::text;
use crate::console::views::drift;
use crate::console::widgets::{Prose, words};
use crate::diff;
use crate::model::{
    Action, Approval, Drift, NotApplied, Op, Operation, Plan, ReplaceOrder, Resource,
};

impl Console {
    pub fn propose(&mut self) {
        if !self.has_plan() {
            return;
        }
        let review = &self.review;
        match &review.saved {
            Some(saved) if saved.is_outdated => {
                let again = self.settings.keymap.label(Command::Reload);
                return self
                    .refuse(format!("The state has changed since; {again} previews afresh"));
            }
            Some(saved) if !saved.is_open => return self.open_plan(),
            _ => {}
        }
        let tally = &review.tally;
        let counts = tally.changes.values().map(|(action, count)| {
            format!("{} {count} {}", diff::symbol(*action), words::verb(*action))
        });
        let left_out = (tally.left_out > 0).then(|| format!("⊘ {} left out", tally.left_out));
        let mut body = Prose::of(counts.chain(left_out).collect::<Vec<_>>().join("   "), "title");
        if tally.changing() == 0 {
            body = Prose::of("No resource changes. Outputs and options are saved.", "text");
        }
        let vanished = drift::vanished(&review.board);
        if review.request.operation == Operation::Refresh {
            body.say("This writes to the state only. Nothing in the cloud changes.", "muted");
        }
        if let Some(warning) = &vanished {
            body.gap().item(("⚠ ", "error"), warning, "error");
        }
        if tally.findings > 0 {
            let rows: Vec<_> = review.board.rows().filter(|row| row.alert.is_some()).collect();
            let names = words::some_of(rows.iter().map(|row| row.step.urn().name()));
            let findings = words::count(tally.findings, "finding");
            body.item(("⚠ ", "warning"), format!("{findings}, in {names}"), "warning");
        }
        let skips_create = review
            .board
            .rows()
            .any(|row| row.action() == Action::Create && !row.will_run() && row.step.is_change());
        if skips_create && tally.changes.contains_key(&(true, Op::Delete)) {
            let held = "A create is left out, so each delete will be held for your word";
            body.item(("‖ ", "status.held"), held, "status.held");
        }

        let running = review.board.rows().filter(|row| row.will_run());
        let destructive = running.clone().any(|row| row.step.action.is_destructive());
        let (destroyed, dropped) = running
            .filter(|row| {
                row.step.action.is_destructive() || row.step.action == Action::Refresh(Drift::Gone)
            })
            .partition(|row| destroys(row));
        list(&mut body, "Destroys", "error", destroyed, |row| match row.step.action {
            Action::Replace(ReplaceOrder::DeleteFirst) => "replace, deleting first".into(),
            Action::Replace(_) => "replace".into(),
            _ => "delete".into(),
        });
        list(&mut body, "Only drops from the state", "title", dropped, |row| {
            match row.step.old.as_ref() {
                _ if row.step.action == Action::Refresh(Drift::Gone) => "gone",
                Some(old) if old.retain_on_delete => "retained in the cloud",
                _ => "not a cloud object",
            }
            .into()
        });
        let left_out = review.board.rows().filter(|row| {
            row.is_change()
                && row.left_out.as_ref().is_some_and(|why| *why != NotApplied::Untargeted)
        });
        list(&mut body, "Leaves out", "title", left_out.collect(), |row| {
            row.left_out.as_ref().map(ToString::to_string).unwrap_or_default()
        });

        let keymap = &self.settings.keymap;
        let pace = match review.confirm {
            Confirm::Every => "Step mode is on: each step waits for you.".to_owned(),
            Confirm::Destructive => "Each delete and replace waits for you.".to_owned(),
            _ => format!(
                "A step that differs from this plan is held. To hold others too, go back and \
                 press {} (all) or {} (destructive).",
                keymap.label(Command::StepMode),
                keymap.label(Command::HoldDestructive),
            ),
        };
        body.gap().say(pace, "muted");
        let title = format!("Approve this {} of {}?", review.noun(), self.stack_name());
        let question =
            Question::new(title, body, "approve", Intent::Apply(review.proposal.plan.clone()))
                .proved_by((destructive || vanished.is_some()).then(|| self.stack_name()));
        self.open(question);
    }

    pub fn apply(&mut self, shown: &Arc<Plan>) {
        let is_current = Arc::ptr_eq(shown, &self.review.proposal.plan);
        if !is_current || !matches!(self.review.phase, Phase::Ready) {
            return self.refuse("The plan changed while the dialog was open; review it again");
        }
        let run = self.next_run();
        let review = &mut self.review;
        let approval = Approval::new(shown.clone(), &review.marks.withheld(&review.proposal));
        let request = review.saved.as_ref().map_or(&review.request, |it| &it.file.request);
        let request = Box::new(request.reviewed(Gate::Hold(approval)));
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

/// Whether a provider is asked to delete something.
fn destroys(row: &Row) -> bool {
    let owned = |old: &Arc<Resource>| {
        old.custom && !old.retain_on_delete && !old.external && !old.is_provider()
    };
    row.step.action.is_destructive() && row.step.old.as_ref().is_some_and(owned)
}

fn list(
    body: &mut Prose,
    heading: &str,
    role: &'static str,
    rows: Vec<&Row>,
    fate: impl Fn(&Row) -> String,
) {
    if rows.is_empty() {
        return;
    }
    body.gap().say(format!("{heading} {}", words::count(rows.len(), "resource")), role);
    let names = rows.iter().map(|row| row.name_width).max().unwrap_or(0).min(28);
    let fates = rows.iter().map(|row| text::width(&fate(row))).max().unwrap_or(0).min(28);
    // Nothing is cut: a long name pushes its line along.
    let column = |content: &str, width: usize| text::pad(content, width.max(text::width(content)));
    for row in rows {
        let (glyph, ink) = describe::marker(row);
        let urn = row.step.urn();
        let line = format!(
            "{}  {}  {}",
            column(&words::name(&row.step), names),
            column(&fate(row), fates),
            urn.type_token()
        );
        body.item((format!("  {glyph} "), ink), line, "text");
    }
}

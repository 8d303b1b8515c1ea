//! How a run ended, with the failures first.

use super::board::Notes;
use super::{Phase, Review, Row, Status, describe};
use crate::console::dialogs::Reader;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::state::Console;
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{Action, Diagnostic, Error, ErrorKind, Severity, Urn, advice};

impl Review {
    /// The end of the latest run in a sentence, and its role.
    pub(super) fn verdict(&self) -> (String, &'static str) {
        let what = if matches!(self.phase, Phase::Ended(..)) { self.noun() } else { "preview" };
        let took = words::elapsed(self.span.0, self.span.1);
        match (&self.phase, self.error().map(Error::kind)) {
            (Phase::Unplanned(None), _) if self.saved.is_some() => {
                ("Opening the saved plan…".into(), "muted")
            }
            (Phase::Unplanned(None), _) => ("There is no plan yet".into(), "muted"),
            (_, None) => (format!("✓ The {what} succeeded in {took}"), "success"),
            (_, Some(ErrorKind::Cancelled)) => (format!("⊘ The {what} was cancelled"), "warning"),
            (_, Some(ErrorKind::Applied)) => {
                (format!("⚠ The {what} was applied, but the stack is still locked"), "warning")
            }
            _ if self.tally.violations > 0 => {
                (format!("✗ Policy blocks the {}", self.noun()), "error")
            }
            _ => (format!("✗ The {what} failed"), "error"),
        }
    }

    pub(super) fn error(&self) -> Option<&Error> {
        match &self.phase {
            Phase::Unplanned(error) | Phase::Ended(_, error) => error.as_ref(),
            _ => None,
        }
    }

    /// Every error of the run, by resource, then the run's own unless it only repeats them.
    pub(super) fn failures(&self) -> Prose {
        let mut prose = Prose::default();
        let mut notes: Vec<_> = self.board.all_notes().collect();
        notes.sort_by_key(|(urn, _)| (urn.is_none(), *urn));
        let mut said = false;
        let mut hint = self.error().and_then(Error::hint).map(advice::scoped);
        for (urn, notes) in notes {
            let texts = self.complaints(urn, notes);
            if !texts.is_empty() {
                prose.gap();
            }
            if let Some(urn) = urn.filter(|_| !texts.is_empty()) {
                let heading = format!("{}  ({})", urn.name(), urn.type_token());
                prose.item(("✗ ", "error"), heading, "title");
            }
            for text in texts {
                prose.item((if urn.is_some() { "  " } else { "" }, "text"), text, "text");
                said |= self.error().is_some_and(|error| text.contains(error.message()));
                hint.take_if(|hint| text.contains(hint.as_str()));
            }
            if let Some(row) = urn.and_then(|urn| self.board.of(urn))
                && let Status::Failed(kind, _) = row.status
            {
                prose.item(("  ", "text"), describe::aftermath(row, kind), "muted");
            }
        }
        let unsaid = |error: &&Error| {
            !said && !matches!(error.kind(), ErrorKind::Reported | ErrorKind::Cancelled)
        };
        if let Some(error) = self.error().filter(unsaid) {
            prose.gap().append(Prose::of_error(error));
        } else if let Some(hint) = hint {
            // An error from before the first step is sent as a diagnostic without its hint.
            prose.gap().say(hint, "text");
        }
        prose
    }

    /// The errors and mandatory violations of one resource, or of the run as a whole.
    fn complaints<'n>(&self, urn: Option<&Urn>, notes: &'n Notes) -> Vec<&'n str> {
        let is_error = |message: &Diagnostic| message.severity == Severity::Error;
        // A program that dies writes its last words as ordinary output.
        let died = urn.is_none() && self.tally.failed == 0 && notes.messages.iter().any(is_error);
        let messages = notes.messages.iter().filter(|it| died || is_error(it));
        let violations = notes.findings.iter().filter(|(severity, _)| *severity == Severity::Error);
        messages
            .map(|it| it.message.as_str())
            .chain(violations.map(|(_, it)| it.as_str()))
            .collect()
    }

    /// What became of each change of the run that was applied.
    fn results(&self) -> Prose {
        let mut prose = Prose::default();
        let changes = self.board.rows().filter(|row| row.is_change());
        let with = |status: Status| {
            changes.clone().filter(move |row| row.will_run() && row.status == status)
        };
        for (action, _) in self.tally.changes.values() {
            let rows = with(Status::Done).filter(|row| row.action().op() == action.op());
            let label = format!("{} {}", diff::symbol(*action), words::verb(*action));
            names(&mut prose, (&label, *action), rows);
        }
        let adopted = self.board.rows().filter(|row| row.is_adopted && self.error().is_none());
        names(&mut prose, ("= import", Action::Import), adopted.clone());
        let left_out = changes.clone().filter(|row| row.left_out.is_some());
        names(&mut prose, ("⊘ left out", "op.skipped"), left_out);
        names(&mut prose, ("◐ half done", "warning"), with(Status::Halfway));
        names(&mut prose, ("· not run", "warning"), with(Status::Waiting));
        if changes.clone().chain(adopted).next().is_none() && self.error().is_none() {
            prose.say("No resource changed.", "text");
        }
        let stayed: Vec<_> = changes.filter(|row| row.old_copy_stays.is_some()).collect();
        if !stayed.is_empty() {
            let names = words::some_of(stayed.iter().map(|row| row.step.urn().name()));
            let warning = format!(
                "Replaced, but the old copy stays: {names}. A later update deletes it once nothing \
                 uses it."
            );
            prose.gap().item(("⚠ ", "warning"), warning, "warning");
        }
        if self.spent_targets {
            prose.gap().say("The targets are done, so the next preview has none.", "muted");
        }
        if !self.marks.skipped.is_empty() {
            prose.gap().say("What you skipped is still skipped in the next preview.", "muted");
        }
        prose
    }
}

impl Console {
    pub fn show_summary(&mut self) {
        self.review.refresh();
        let review = &self.review;
        let mut prose = review.failures();
        if let Phase::Ended(summary, _) = &review.phase {
            prose.gap().append(review.results());
            if let Some(pending) = summary.as_ref().map(|it| it.pending).filter(|it| *it > 0) {
                let key = self.settings.keymap.label(Command::ShowRecovery);
                let calls = words::count(pending, "provider call");
                let advice = format!("{calls} went unanswered. Press {key} to settle that.");
                prose.gap().say(advice, "warning");
            }
        }
        if review.tally.violations > 0 {
            let advice = "No approval overrides a mandatory policy. Change the program, and retry.";
            prose.gap().say(advice, "muted");
        }
        let again = if review.error().is_some() { "retry" } else { "preview again" };
        let reader = Reader::new(review.verdict().0, prose)
            .offering(Command::Retry, again, Intent::Command(Command::Retry))
            .offering(Command::Quit, "quit", Intent::Command(Command::Quit));
        self.open(reader);
    }
}

fn names<'r>(
    prose: &mut Prose,
    (label, ink): (&str, impl Into<Ink>),
    rows: impl Iterator<Item = &'r Row>,
) {
    let names: Vec<_> = rows.map(|row| words::name(&row.step)).collect();
    if !names.is_empty() {
        let label = format!("{label:<11} {:>4}  ", names.len());
        prose.item((label, ink), words::some_of(names.iter().map(AsRef::as_ref)), "text");
    }
}

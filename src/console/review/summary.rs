//! How a run ended, with the failures first.

use super::{Phase, Review, Row, Status, describe};
use crate::console::command::Command;
use crate::console::intent::Intent;
use crate::console::layers::Reader;
use crate::console::state::Console;
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{Error, ErrorKind, Severity};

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
        for (urn, notes) in notes {
            let errors = notes.messages.iter().filter(|it| it.severity == Severity::Error);
            let violations =
                notes.findings.iter().filter(|(severity, _)| *severity == Severity::Error);
            // A program that dies writes its last words as ordinary output.
            let output = notes.messages.iter().filter(|_| urn.is_none() && self.tally.failed == 0);
            let errors: Vec<_> = match errors.clone().next() {
                Some(_) if urn.is_none() && self.tally.failed == 0 => output.collect(),
                _ => errors.collect(),
            };
            let texts = errors.iter().map(|it| &it.message).chain(violations.map(|(_, it)| it));
            for (index, text) in texts.enumerate() {
                if index == 0 {
                    prose.gap();
                    if let Some(urn) = urn {
                        prose.item(
                            ("✗ ", "error"),
                            format!("{}  ({})", urn.name(), urn.type_token()),
                            "title",
                        );
                    }
                }
                prose.item((if urn.is_some() { "  " } else { "" }, "text"), text, "text");
                said |= self.error().is_some_and(|error| text.contains(error.message()));
            }
            if let Some(Status::Failed(kind, _)) =
                urn.and_then(|it| self.board.of(it)).map(|it| &it.status)
            {
                prose.item(("  ", "text"), describe::aftermath(*kind), "muted");
            }
        }
        let unsaid = |error: &&Error| {
            !said && !matches!(error.kind(), ErrorKind::Reported | ErrorKind::Cancelled)
        };
        if let Some(error) = self.error().filter(unsaid) {
            prose.gap().append(Prose::of_error(error));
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
            prose.gap();
            for (action, _) in review.tally.changes.values() {
                let rows =
                    review.board.rows().filter(|row| row.will_run() && row.status == Status::Done);
                let rows = rows.filter(|row| row.step.action.op() == action.op());
                let label = format!("{} {}", diff::symbol(*action), words::verb(*action));
                names(&mut prose, (label, *action), rows);
            }
            let changes = review.board.rows().filter(|row| row.is_change());
            let left_out = changes.clone().filter(|row| row.left_out.is_some());
            names(&mut prose, ("⊘ left out".into(), "op.skipped"), left_out);
            for (label, status) in
                [("◐ half done", Status::Halfway), ("· not run", Status::Waiting)]
            {
                let rows = changes.clone().filter(|row| row.will_run() && row.status == status);
                names(&mut prose, (label.into(), "warning"), rows);
            }
            if changes.count() == 0 {
                prose.say("No resource changed.", "text");
            }
            if let Some(pending) = summary.as_ref().map(|it| it.pending).filter(|it| *it > 0) {
                let key = self.settings.keymap.label(Command::ShowRecovery);
                let calls = words::count(pending, "provider call");
                prose.gap().say(
                    format!("{calls} went unanswered. Press {key} to settle that."),
                    "warning",
                );
            }
        }
        if review.tally.violations > 0 {
            let advice = "No approval overrides a mandatory policy. Change the program, and retry.";
            prose.gap().say(advice, "muted");
        }
        let again = if review.error().is_some() { "retry" } else { "preview again" };
        let reader = Reader::new(review.verdict().0, prose)
            .offering(Command::Retry, again, Intent::Command(Command::Retry))
            .offering(Command::Quit, "quit", Intent::Quit);
        self.open(reader);
    }
}

fn names<'r>(
    prose: &mut Prose,
    (label, ink): (String, impl Into<Ink>),
    rows: impl Iterator<Item = &'r Row>,
) {
    let names: Vec<_> = rows.map(|row| words::name(&row.step)).collect();
    if !names.is_empty() {
        let label = format!("{label:<11} {:>4}  ", names.len());
        prose.item((label, ink), words::some_of(names.iter().map(AsRef::as_ref)), "text");
    }
}

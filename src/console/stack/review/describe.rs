//! A step in a glyph, in a few words, and in full.

use super::{Board, Phase, Row, Status};
use crate::console::dialogs::Reader;
use crate::console::state::Console;
use crate::console::theme::text;
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{
    Action, Diagnostic, FailureKind, HoldReason, NotApplied, Op, Operation, Severity, Step,
};

/// The plan's glyph for a row.
pub fn marker(row: &Row) -> (&'static str, Ink) {
    match &row.left_out {
        Some(_) if row.is_change() => ("⊘", "op.skipped".into()),
        _ if row.is_adopted => (diff::symbol(Action::Import), Action::Import.into()),
        _ if row.outputs.is_some() && !row.is_change() => ("~", Action::Update.into()),
        _ => (diff::symbol(row.action()), row.action().into()),
    }
}

pub fn verb(row: &Row) -> &'static str {
    match row.outputs {
        _ if row.is_adopted => words::verb(Action::Import),
        Some(_) if !row.is_change() => "outputs",
        _ => words::verb(row.action()),
    }
}

/// The word that a filter finds a row's state by.
pub fn state_word(row: &Row) -> &'static str {
    match row.status {
        Status::Held { .. } => "held",
        Status::Failed(..) => "failed",
        _ if row.is_blocked() => "blocked failed",
        _ if row.left_out.is_some() => "skipped",
        Status::Running(_) => "running",
        Status::Done => "done",
        _ => "",
    }
}

/// What a step comes to once the one that it follows from is left out.
pub fn what_is_left(row: &Row) -> &'static str {
    match row.action() {
        Action::Update => "only an update",
        Action::Amend => "only the record",
        _ => "no change",
    }
}

fn doing(op: Op) -> &'static str {
    match op {
        Op::Create | Op::CreateReplacement => "creating",
        Op::Delete | Op::DeleteReplaced => "deleting",
        Op::Update => "updating",
        Op::Replace => "replacing",
        Op::Import | Op::ImportReplacement => "importing",
        Op::Read | Op::ReadReplacement | Op::Refresh => "reading",
        _ => "saving",
    }
}

fn waits_for(board: &Board, row: &Row) -> String {
    let needs = row.step.new.iter().flat_map(|new| new.needs());
    let mut names: Vec<_> = needs
        .filter(|urn| board.of(urn).is_some_and(Row::is_unfinished))
        .map(|it| it.name())
        .collect();
    names.sort_unstable();
    names.dedup();
    match names.is_empty() {
        false => format!("waits for {}", words::some_of(names.into_iter())),
        true if row.step.action == Action::Delete => "waits until nothing uses it".into(),
        true => "waiting".into(),
    }
}

fn label(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Error => ("✗ ", "error"),
        Severity::Warning => ("⚠ ", "warning"),
        _ => ("› ", "text"),
    }
}

pub fn say_message(
    prose: &mut Prose,
    Diagnostic { severity, message, .. }: &Diagnostic,
    limit: usize,
) {
    let (label, role) = label(*severity);
    prose.item((label, role), &message[..message.floor_char_boundary(limit)], role);
}

impl Console {
    /// `None` if the operator asked for the hold.
    pub(super) fn hold_reason(&self, row: &Row) -> Option<String> {
        let Status::Held { why, .. } = &row.status else { return None };
        Some(self.masked(match why {
            HoldReason::NotReviewed => "it was not in the approved plan",
            HoldReason::Differs(how) => how,
            HoldReason::MayBeUnregistered => {
                "a create was skipped, so the program may not have got to declare it"
            }
            HoldReason::MayBeShared(other) => {
                let other = other.name();
                return Some(self.masked(&format!("running it may delete the object of {other}")));
            }
            HoldReason::Requested => return None,
        }))
    }

    pub fn changed_properties(&self, step: &Step) -> String {
        if matches!(step.action, Action::Create | Action::Delete | Action::Same) {
            return String::new();
        }
        let paths: Vec<_> = diff::changed_paths(step).iter().map(ToString::to_string).collect();
        let paths = words::some_of(paths.iter().map(String::as_str));
        let mut parts = diff::amendments(step);
        if !paths.is_empty() {
            parts.insert(0, paths);
        }
        self.masked(&parts.join(", "))
    }

    /// How far a run has got with the row, as a glyph.
    pub(super) fn progress(&self, row: &Row) -> Option<(&'static str, &'static str)> {
        match row.status {
            Status::Held { .. } => Some(("‖", "status.held")),
            _ if row.has_failed() => Some(("✗", "status.failed")),
            _ if !row.notable || row.left_out.is_some() => None,
            Status::Running(_) => Some((words::spinner(self.now), "status.running")),
            Status::Halfway => Some(("◐", "status.running")),
            Status::Done => Some(("✓", "status.done")),
            _ => None,
        }
    }

    /// What there is to say about a row at this point of the run, if anything.
    pub(super) fn standing(&self, row: &Row) -> Option<(String, &'static str)> {
        let board = &self.review.board;
        Some(match (&row.status, &row.left_out) {
            (Status::Held { .. }, _) => (
                self.hold_reason(row).map_or("held for you".into(), |why| format!("held: {why}")),
                "status.held",
            ),
            (Status::Failed(_, message), _) => {
                (text::prefix(message.trim(), 200).to_owned(), "status.failed")
            }
            _ if row.is_blocked() => ("blocked".into(), "status.failed"),
            _ if let Some(why) = &row.old_copy_stays => {
                (format!("the old copy stays: {why}"), "warning")
            }
            (_, Some(why @ (NotApplied::Skipped | NotApplied::Untargeted))) => {
                (why.to_string(), "muted")
            }
            (_, Some(why)) => (format!("left out: {why}"), "warning"),
            _ if let (Some(cause), false) = (&row.softened_by, board.is_live()) => {
                (format!("{} while {} is left out", what_is_left(row), cause.name()), "muted")
            }
            _ if !board.is_live() || !row.notable || row.is_adopted => return None,
            _ if !row.is_change() && row.outputs.is_none() => {
                ("no change was needed".into(), "muted")
            }
            _ if !row.is_change() => return None,
            (Status::Running(op), _) => {
                let took = row.span.map(|(since, _)| words::elapsed(since, self.now));
                let said =
                    board.notes(Some(row.step.urn())).and_then(|notes| notes.status.as_deref());
                let text =
                    format!("{} {}  {}", doing(*op), took.unwrap_or_default(), said.unwrap_or(""));
                (text, "status.running")
            }
            (Status::Done, _) => {
                let span =
                    row.span.filter(|(since, until)| until.duration_since(*since).as_secs() > 0);
                let took = span.map(|(since, until)| words::elapsed(since, until));
                (took.map_or("done".into(), |took| format!("done in {took}")), "muted")
            }
            (Status::Halfway, _) if row.has_new_copy() => {
                ("created; the old copy is still there".into(), "text")
            }
            (Status::Halfway, _) => ("deleted; the new one is not there yet".into(), "warning"),
            _ if matches!(self.review.phase, Phase::Applying) => {
                (waits_for(board, row), "status.waiting")
            }
            _ => ("did not run".into(), "muted"),
        })
    }

    /// The lines above a step's diff. In `full`, nothing is cut short.
    pub(super) fn about(&self, row: &Row, full: bool) -> Prose {
        let (step, review) = (&row.step, &self.review);
        let mut prose = match &row.outputs {
            _ if row.is_adopted => {
                Prose::of("Import: record the object that was found", Action::Import)
            }
            Some(_) if !row.is_change() => Prose::of("Its outputs change", Action::Update),
            _ => Prose::of(diff::headline(step), step.action),
        };
        match (&row.status, self.standing(row)) {
            (Status::Failed(kind, _), _) => {
                _ = prose.item(("✗ ", "error"), aftermath(row, *kind), "error")
            }
            _ if row.is_blocked() => {}
            (_, Some((standing, role))) => {
                let glyph = self
                    .progress(row)
                    .map_or(if row.left_out.is_some() { "⊘" } else { "·" }, |it| it.0);
                prose.item((format!("{glyph} "), role), standing, role);
            }
            _ => {}
        }
        if let Status::Held { approved: Some(approved), why: HoldReason::Differs(_) } = &row.status
        {
            let (then, now) = (words::verb(approved.action), words::verb(step.action));
            let below = match approved.action {
                Action::Same => format!("Below: as it was reviewed → the {now} as it is now"),
                _ => format!("Below: the approved {then} → the {now} as it is now"),
            };
            prose.say(below, "muted");
        } else if let Some(why) = review.proposal.causes.why(&step.key)
            && step.action != Action::Amend
            && row.softened_by.is_none()
            // A destroy deletes whatever the program says.
            && review.request.operation != Operation::Destroy
        {
            if full {
                prose.gap();
            }
            let why = if full { why.lines().join("\n") } else { why.to_string() };
            prose.item(("Why  ", "key"), self.masked(&why), "text");
        }
        let amendments = diff::amendments(step);
        if !amendments.is_empty() && !row.is_stack() {
            prose.item(("≈ ", Action::Amend), self.masked(&amendments.join(", ")), "text");
        }
        if !step.condemns.is_empty() {
            let names: Vec<_> = step.condemns.iter().map(|urn| urn.name()).collect();
            let names = if full { names.join(", ") } else { words::some_of(names.into_iter()) };
            prose.item(("± ", step.action), format!("Deletes {names} first"), "text");
        }
        let Some(notes) = review.board.notes(Some(step.urn())) else { return prose };
        if full {
            prose.gap();
        }
        for (severity, finding) in notes.findings.iter().filter(|_| step.key.leftover.is_none()) {
            let (label, role) = label(*severity);
            prose.item((label, role), finding, role);
        }
        let (earlier, limit) =
            if full { (0, usize::MAX) } else { (notes.messages.len().saturating_sub(3), 600) };
        notes.messages[earlier..].iter().for_each(|it| say_message(&mut prose, it, limit));
        prose
    }

    pub fn explain_step(&mut self) {
        let Some(row) = self.review.selected() else { return };
        let mut prose = self.about(row, true);
        prose.gap().field("urn", row.step.urn().as_str());
        if let Some(record) = row.step.record() {
            prose.append(self.facts(record));
        }
        let title = format!("{} {}", marker(row).0, row.step.urn().name());
        self.open(Reader::new(title, prose));
    }
}

/// An error from a provider does not say how far it got, so this speaks only of the state.
pub fn aftermath(row: &Row, kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Clean if row.has_lost_old_copy() => "Failed after the old one was deleted",
        FailureKind::Clean if row.has_new_copy() => "Failed after the new one was created",
        // An import records the object before it updates it.
        FailureKind::Clean if row.action() == Action::Import => "Failed",
        FailureKind::Clean => "Failed, and its state is unchanged",
        FailureKind::Partial => {
            "Failed part-way: it exists and is recorded, but is not as it should be"
        }
        FailureKind::OutcomeUnknown => "The provider never answered: it is pending, in Recovery",
    }
}

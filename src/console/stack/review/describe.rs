//! A step in a glyph, in a few words, and in full.

use jiff::Timestamp;

use super::deployment::{Deployment, Phase};
use crate::console::dialogs::Reader;
use crate::console::stack::describe::{changed_properties, facts};
use crate::console::stack::steps::{Row, StepTable};
use crate::console::stack::view::Shared;
use crate::console::theme::text;
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{
    Action, Diagnostic, Event, FailureKind, Hold, HoldReason, NotApplied, Op, Operation, Severity,
    Status, Urn,
};

/// Where there is little room, a message is cut after this many bytes.
pub const BRIEF_MESSAGE: usize = 600;

/// The plan's glyph for a row.
pub fn marker(row: Row) -> (&'static str, Ink) {
    if row.left_out().is_some() && row.is_change() {
        ("⊘", "op.skipped".into())
    } else if row.is_adopted() {
        (diff::symbol(Action::Import), Action::Import.into())
    } else if row.changes_only_outputs() {
        ("~", Action::Update.into())
    } else {
        (diff::symbol(row.action()), row.action().into())
    }
}

pub fn verb(row: Row) -> &'static str {
    if row.is_adopted() {
        words::verb(Action::Import)
    } else if row.changes_only_outputs() {
        "outputs"
    } else {
        words::verb(row.action())
    }
}

/// The word that a filter finds a row's state by.
pub fn state_word(row: Row) -> &'static str {
    match row.status() {
        Status::Held(_) => "held",
        Status::Failed(..) => "failed",
        _ if row.is_blocked() => "blocked failed",
        _ if row.left_out().is_some() => "skipped",
        Status::Running(_) => "running",
        Status::Done => "done",
        _ => "",
    }
}

/// What a step comes to once the one that it follows from is left out.
pub fn what_is_left(row: Row) -> &'static str {
    match row.action() {
        Action::Update => "only an update",
        Action::Amend => "only the record",
        _ => "no change",
    }
}

pub fn names(rows: &[Row]) -> String {
    words::some_of(rows.iter().map(|row| row.urn().name()))
}

/// An error from a provider does not say how far it got, so this speaks only of the state.
pub fn aftermath(row: Row, kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Clean if row.state.has_lost_old_copy => "Failed after the old one was deleted",
        FailureKind::Clean if row.state.has_new_copy => "Failed after the new one was created",
        // An import records the object before it updates it.
        FailureKind::Clean if row.action() == Action::Import => "Failed",
        FailureKind::Clean => "Failed, and its state is unchanged",
        FailureKind::Partial => {
            "Failed part-way: it exists and is recorded, but is not as it should be"
        }
        FailureKind::OutcomeUnknown => "The provider never answered: it is pending, in Recovery",
    }
}

/// `None` if the operator asked for the hold.
pub fn hold_reason(row: Row, stack: &Shared) -> Option<String> {
    let reason = match &row.hold()?.why {
        HoldReason::NotReviewed => "it was not in the approved plan",
        HoldReason::Differs(how) => how,
        HoldReason::MayBeUnregistered => {
            "a create was skipped, so the program may not have got to declare it"
        }
        HoldReason::MayBeShared(other) => {
            &format!("running it may delete the object of {}", other.name())
        }
        HoldReason::Requested => return None,
    };
    Some(stack.masked(reason))
}

/// What was said about a resource, or under `None` about the run as a whole.
pub fn messages<'t>(table: &'t StepTable, urn: Option<&Urn>) -> Vec<&'t Diagnostic> {
    let records = table.state().messages.about(urn).into_iter();
    let said = records.filter_map(|record| match &record.event {
        Event::Diagnostic(said) if said.severity > Severity::Debug => Some(said),
        _ => None,
    });
    said.collect()
}

pub fn say_message(prose: &mut Prose, said: &Diagnostic, longest: usize) {
    let (label, role) = label(said.severity);
    prose.item((label, role), &said.message[..said.message.floor_char_boundary(longest)], role);
}

fn label(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Error => ("✗ ", "error"),
        Severity::Warning => ("⚠ ", "warning"),
        _ => ("› ", "text"),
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Brief,
    /// Nothing is cut short.
    Full,
}

/// Says how a row stands at this point of a run.
pub struct Describer<'d> {
    deployment: &'d Deployment,
    table: &'d StepTable,
    stack: &'d Shared,
    now: Timestamp,
}

impl<'d> Describer<'d> {
    pub fn new(deployment: &'d Deployment, stack: &'d Shared, now: Timestamp) -> Self {
        Self { deployment, table: &deployment.table, stack, now }
    }

    /// How far a run has got with the row, as a glyph and its role.
    pub fn progress(&self, row: Row) -> Option<(&'static str, &'static str)> {
        match row.status() {
            Status::Held(_) => Some(("‖", "status.held")),
            _ if row.has_failed() => Some(("✗", "status.failed")),
            _ if !row.is_notable() || row.left_out().is_some() => None,
            Status::Running(_) => Some((words::spinner(self.now), "status.running")),
            Status::Halfway => Some(("◐", "status.running")),
            Status::Done => Some(("✓", "status.done")),
            _ => None,
        }
    }

    /// What a row says after its name.
    pub fn remark(&self, row: Row) -> (String, &'static str) {
        let first_finding = |wanted: Severity| {
            let mut findings = self.table.findings(row.urn()).iter();
            findings.find(|(severity, _)| *severity == wanted).map(|(_, text)| text.clone())
        };
        if row.is_blocked()
            && let Some(violation) = first_finding(Severity::Error)
        {
            (violation, "error")
        } else if let Some(standing) = self.standing(row) {
            standing
        } else if row.is_change() {
            let risk = row.risk().map(|risk| risk.kind.to_string());
            let role = if risk.is_some() { "error" } else { "muted" };
            let what =
                self.rename(row).unwrap_or_else(|| changed_properties(row.step(), self.stack));
            let parts: Vec<_> =
                risk.into_iter().chain([what]).filter(|it| !it.is_empty()).collect();
            (parts.join(" · "), role)
        } else {
            (first_finding(Severity::Warning).unwrap_or_default(), "warning")
        }
    }

    /// The lines above a step's diff.
    pub fn about(&self, row: Row, length: Length) -> Prose {
        let step = row.step();
        let mut prose = if row.is_adopted() {
            Prose::of("Import: record the object that was found", Action::Import)
        } else if row.changes_only_outputs() {
            Prose::of("Its outputs change", Action::Update)
        } else {
            Prose::of(diff::headline(step), step.action)
        };
        self.say_standing(&mut prose, row);
        if let Some(risk) = row.risk() {
            prose.item(("▲ ", "error"), risk.to_string(), "error");
        }
        if let Some(rename) =
            self.table.layout().rename(row.urn()).filter(|it| it.from == *row.urn())
        {
            let text = format!("The program probably declares it as {} now", rename.to.name());
            prose.item(("⚠ ", "warning"), text, "warning");
        }
        self.say_cause(&mut prose, row, length);
        let amendments = diff::amendments(step);
        if !amendments.is_empty() && !row.is_stack() {
            prose.item(("≈ ", Action::Amend), self.stack.masked(&amendments.join(", ")), "text");
        }
        if !step.condemns.is_empty() {
            let names = step.condemns.iter().map(|urn| urn.name());
            let names = match length {
                Length::Brief => words::some_of(names),
                Length::Full => names.collect::<Vec<_>>().join(", "),
            };
            prose.item(("± ", step.action), format!("Deletes {names} first"), "text");
        }
        self.say_messages(&mut prose, row, length);
        prose
    }

    pub fn explain(&self, row: Row) -> Reader {
        let mut prose = self.about(row, Length::Full);
        prose.gap().field("urn", row.urn().as_str());
        if let Some(record) = row.step().record() {
            prose.append(facts(record, self.stack));
        }
        Reader::new(format!("{} {}", marker(row).0, row.urn().name()), prose)
    }

    /// The other side of a likely rename.
    fn rename(&self, row: Row) -> Option<String> {
        let rename = self.table.layout().rename(row.urn())?;
        Some(match (rename.from.name(), rename.to.name()) {
            (from, to) if from == to => "moved?".to_owned(),
            (_, to) if rename.from == *row.urn() => format!("now {to}?"),
            (from, _) => format!("was {from}?"),
        })
    }

    /// What there is to say about the row, if anything, and its role.
    fn standing(&self, row: Row) -> Option<(String, &'static str)> {
        Some(match (row.status(), row.left_out()) {
            (Status::Held(_), _) => match hold_reason(row, self.stack) {
                Some(why) => (format!("held: {why}"), "status.held"),
                None => ("held for you".into(), "status.held"),
            },
            (Status::Failed(_, message), _) => {
                (text::prefix(message.trim(), 200).to_owned(), "status.failed")
            }
            _ if row.is_blocked() => ("blocked".into(), "status.failed"),
            _ if let Some(why) = &row.state.old_copy_kept => {
                (format!("the old copy stays: {why}"), "warning")
            }
            (_, Some(why @ (NotApplied::Skipped | NotApplied::Untargeted))) => {
                (why.to_string(), "muted")
            }
            (_, Some(why)) => (format!("left out: {why}"), "warning"),
            _ if let (Some(cause), false) = (row.softened_by(), self.table.is_live()) => {
                (format!("{} while {} is left out", what_is_left(row), cause.name()), "muted")
            }
            _ if row.step().is_possible && !self.table.is_live() => {
                ("only if another stack's output turns out new".into(), "warning")
            }
            _ if !self.table.is_live() || !row.is_notable() => return None,
            _ if row.is_adopted() || row.changes_only_outputs() => return None,
            _ if !row.is_change() => ("no change was needed".into(), "muted"),
            _ => self.standing_in_run(row),
        })
    }

    /// For a change that is to be made.
    fn standing_in_run(&self, row: Row) -> (String, &'static str) {
        match (row.status(), row.state.span) {
            (Status::Running(op), span) => {
                let took = span.map(|(since, _)| words::elapsed(since, self.now));
                let said = self.table.state().messages.status(Some(row.urn())).unwrap_or("");
                (format!("{} {}  {said}", doing(*op), took.unwrap_or_default()), "status.running")
            }
            (Status::Done, Some((since, until))) if until.duration_since(since).as_secs() > 0 => {
                (format!("done in {}", words::elapsed(since, until)), "muted")
            }
            (Status::Done, _) => ("done".into(), "muted"),
            (Status::Halfway, _) if row.state.has_new_copy => {
                ("created; the old copy is still there".into(), "text")
            }
            (Status::Halfway, _) => ("deleted; the new one is not there yet".into(), "warning"),
            _ if matches!(self.deployment.phase, Phase::Applying(_)) => {
                (self.waits_for(row), "status.waiting")
            }
            _ => ("did not run".into(), "muted"),
        }
    }

    fn waits_for(&self, row: Row) -> String {
        let needs = row.step().new.iter().flat_map(|new| new.needs());
        let awaited = needs.filter(|urn| self.table.row_of(urn).is_some_and(Row::is_unfinished));
        let mut names: Vec<_> = awaited.map(Urn::name).collect();
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            format!("waits for {}", words::some_of(names.into_iter()))
        } else if row.action() == Action::Delete {
            "waits until nothing uses it".into()
        } else {
            "waiting".into()
        }
    }

    fn say_standing(&self, prose: &mut Prose, row: Row) {
        if let Status::Failed(kind, _) = row.status() {
            prose.item(("✗ ", "error"), aftermath(row, *kind), "error");
        } else if !row.is_blocked()
            && let Some((standing, role)) = self.standing(row)
        {
            let glyph = match self.progress(row) {
                Some((glyph, _)) => glyph,
                None if row.left_out().is_some() => "⊘",
                None => "·",
            };
            prose.item((format!("{glyph} "), role), standing, role);
        }
    }

    fn say_cause(&self, prose: &mut Prose, row: Row, length: Length) {
        if let Some(Hold { approved: Some(approved), why: HoldReason::Differs(_), .. }) = row.hold()
        {
            let before = match approved.action {
                Action::Same => "as it was reviewed".to_owned(),
                action => format!("the approved {}", words::verb(action)),
            };
            let now = words::verb(row.action());
            prose.say(format!("Below: {before} → the {now} as it is now"), "muted");
        } else if let Some(why) = self.table.layout().causes.why(&row.step().key)
            && row.action() != Action::Amend
            && row.softened_by().is_none()
            // A destroy deletes whatever the program says.
            && self.deployment.request.operation != Operation::Destroy
        {
            let why = match length {
                Length::Brief => why.to_string(),
                Length::Full => {
                    prose.gap();
                    why.lines().join("\n")
                }
            };
            prose.item(("Why  ", "key"), self.stack.masked(&why), "text");
        }
    }

    fn say_messages(&self, prose: &mut Prose, row: Row, length: Length) {
        let is_old_copy = row.step().key.leftover.is_some();
        let findings = if is_old_copy { &[] } else { self.table.findings(row.urn()) };
        let messages = messages(self.table, Some(row.urn()));
        if length == Length::Full && !(findings.is_empty() && messages.is_empty()) {
            prose.gap();
        }
        for (severity, finding) in findings {
            let (label, role) = label(*severity);
            prose.item((label, role), finding, role);
        }
        let (first, longest) = match length {
            Length::Brief => (messages.len().saturating_sub(3), BRIEF_MESSAGE),
            Length::Full => (0, usize::MAX),
        };
        for said in &messages[first..] {
            say_message(prose, said, longest);
        }
    }
}

//! The Drift view: a refresh that writes nothing, and what to do about each thing it finds.

use crate::automation::{Cancel, Confirm};
use crate::console::input::command::{Command, Motion};
use crate::console::intent::Intent;
use crate::console::message::{Effect, Ending, RunId, Steer};
use crate::console::panes::diff::Subject;
use crate::console::stack::review::{Board, Row, Status};
use crate::console::state::{Console, Pane};
use crate::console::update::needs_passphrase;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{
    Action, Drift, Error, Event, Operation, PropertyPath, Step, StepKey, Vanished, same_properties,
};

#[derive(Default)]
pub struct DriftView {
    pub run: Option<RunId>,
    pub list: List,
    board: Board,
    /// By row.
    findings: Vec<Finding>,
    /// When the last check ended, and why if it failed.
    checked: Option<(jiff::Timestamp, Option<Error>)>,
    vanished: Option<Vanished>,
    show_folded: bool,
}

/// In the order that they are listed. The last three are folded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Gone,
    Changed,
    Unreadable,
    Ignored,
    OutputsOnly,
    None,
}

impl Finding {
    fn of(row: &Row) -> Self {
        let step = &*row.step;
        match (step.action, &step.old, &step.new) {
            _ if matches!(row.status, Status::Failed(..)) => Self::Unreadable,
            (Action::Refresh(Drift::Gone), ..) => Self::Gone,
            (Action::Refresh(Drift::Changed), ..) if all_ignored(step) => Self::Ignored,
            (Action::Refresh(Drift::Changed), ..) => Self::Changed,
            (_, Some(old), Some(new)) if !same_properties(&old.outputs, &new.outputs) => {
                Self::OutputsOnly
            }
            _ => Self::None,
        }
    }

    /// Its glyph, word, role and explanation.
    fn look(self) -> [&'static str; 4] {
        match self {
            Self::Gone => {
                ["-", "gone", "op.delete", "It is on record, but the provider cannot find it."]
            }
            Self::Changed => {
                ["~", "changed", "op.update", "Changed outside this stack: recorded → live."]
            }
            Self::Unreadable => ["✗", "unread", "error", "The provider could not read it."],
            Self::Ignored => {
                ["·", "ignored", "muted", "Only properties under ignoreChanges differ."]
            }
            Self::OutputsOnly => ["·", "outputs", "muted", "Only outputs differ: recorded → live."],
            Self::None => [" ", "same", "muted", "It is as recorded."],
        }
    }
}

fn all_ignored(step: &Step) -> bool {
    let ignored = step.old.iter().flat_map(|old| &old.ignore_changes);
    let ignored: Vec<PropertyPath> = ignored.filter_map(|path| path.parse().ok()).collect();
    !step.changes.is_empty()
        && step.changes.iter().all(|change| ignored.iter().any(|path| path.contains(&change.path)))
}

impl DriftView {
    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_unchecked(&self) -> bool {
        self.run.is_none() && self.checked.is_none()
    }

    pub fn selected(&self) -> Option<&Row> {
        self.list.selected().map(|index| self.board.row(index))
    }

    pub fn toggle_folded(&mut self) {
        self.show_folded = !self.show_folded;
        self.list.invalidate();
    }

    fn count(&self, finding: Finding) -> usize {
        self.findings.iter().filter(|it| **it == finding).count()
    }

    fn classify(&mut self, key: &StepKey) {
        if let Some(index) = self.board.index_of(key) {
            self.findings.resize(self.findings.len().max(index + 1), Finding::None);
            self.findings[index] = Finding::of(self.board.row(index));
            self.list.invalidate();
        }
    }

    pub fn refresh(&mut self) -> Subject {
        if self.list.is_stale() {
            let rows = self.board.rows().zip(&self.findings).enumerate();
            let mut listed: Vec<_> = rows
                .filter(|(_, (_, finding))| self.show_folded || **finding < Finding::Ignored)
                .filter(|(_, (row, finding))| {
                    let record = row.step.record().map(AsRef::as_ref);
                    self.list.filter().matches(&[&row.words, finding.look()[1]], record)
                })
                .map(|(index, _)| index)
                .collect();
            listed.sort_by_key(|index| (self.findings[*index], &self.board.row(*index).words));
            self.list.refill(listed);
        }
        self.selected().map_or(Subject::Nothing, |row| Subject::Step(row.step.clone()))
    }
}

impl Console {
    pub fn check_drift(&mut self) {
        if self.must_wait() {
            return;
        }
        self.forget_drift();
        let run = self.next_run();
        let mut request = self.review.bare_request(Operation::Refresh).previewed();
        request.options.continue_on_error = true;
        // The view has its own warning.
        request.options.expect_gone = true;
        self.drift.run = Some(run);
        self.ask(Effect::Start {
            run,
            request: request.into(),
            locked: false,
            confirm: Confirm::None,
        });
    }

    pub fn cancel_drift(&mut self) {
        if let Some(run) = self.drift.run {
            self.ask(Effect::Steer(run, Steer::Cancel(Cancel::Abandoning)));
        }
    }

    pub fn forget_drift(&mut self) {
        self.cancel_drift();
        let mut list = std::mem::take(&mut self.drift.list);
        list.reset();
        self.drift =
            DriftView { list, show_folded: self.drift.show_folded, ..DriftView::default() };
    }

    pub fn follow_drift(&mut self, event: Event) {
        self.log.follow(self.now, &event, false);
        let key = match &event {
            Event::Planned(step) | Event::Failed { step, .. } => Some(step.key.clone()),
            _ => None,
        };
        self.drift.board.follow(event, self.now);
        key.iter().for_each(|key| self.drift.classify(key));
    }

    pub fn conclude_drift(&mut self, Ending { error, proposal, .. }: Ending) {
        self.drift.vanished = proposal.plan.vanished;
        if let Some(error) = error.as_ref().filter(|error| needs_passphrase(error)) {
            self.report(error, Some(Intent::CheckDrift));
        }
        (self.drift.run, self.drift.checked) = (None, Some((self.now, error)));
        self.drift.refresh();
        self.drift.list.go(Motion::Top);
    }

    /// Either way it is a run like any other, reviewed and approved in Review.
    pub fn settle_drift(&mut self, adopt: bool) {
        let chosen = self.drift.list.take_chosen();
        let drifted =
            chosen.into_iter().filter(|index| self.drift.findings[*index] != Finding::None);
        let targets: Vec<_> =
            drifted.map(|it| self.drift.board.row(it).step.urn().to_pattern()).collect();
        if targets.is_empty() {
            return self.refuse("There is no drift here");
        }
        let mut request =
            self.review.bare_request(if adopt { Operation::Refresh } else { Operation::Update });
        (request.options.targets, request.options.refresh) = (targets, !adopt);
        self.preview(request);
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let (drift, key) = (&console.drift, |command| console.settings.keymap.label(command));
    banner(console, canvas, panes);
    let focused = console.focus == Pane::List;
    let folded = drift.count(Finding::Ignored) + drift.count(Finding::OutputsOnly);
    let folded = match folded {
        1.. if !drift.show_folded => {
            format!("{folded} ignored or output-only; {} lists them", key(Command::ShowUnchanged))
        }
        _ => String::new(),
    };
    let inside = canvas.panel(panes.list, canvas.title("Drift", &folded), focused);
    let widest = usize::from(inside.width) * 2 / 5;
    let names = drift.list.column((4, widest), |index| drift.board.row(index).name_width);
    drift.list.draw(canvas, inside, focused, |canvas, index| {
        let (step, [glyph, word, role, _]) =
            (&drift.board.row(index).step, drift.findings[index].look());
        let changed = drift.findings[index] != Finding::Gone;
        vec![
            canvas.span(format!(" {glyph} "), role),
            canvas.cell(&words::name(step), names, "text"),
            canvas.span(format!("  {word:<7}  "), role),
            canvas.span(
                if changed { console.changed_properties(step) } else { String::new() },
                "muted",
            ),
        ]
    });
    if drift.list.items().is_empty() {
        let again = format!(
            "{} reads every resource from the cloud, and writes nothing.",
            key(Command::Reload)
        );
        let mut prose = match &drift.checked {
            _ if drift.is_running() => Prose::of("No drift so far.", "muted"),
            Some((_, Some(error))) => Prose::of_error(error),
            _ if !drift.list.filter().is_empty() => {
                Prose::of("No drift matches the filter.", "muted")
            }
            Some(_) if drift.findings.iter().any(|finding| *finding != Finding::None) => {
                Prose::of("✓ Only ignored properties and outputs differ.", "success")
            }
            Some(_) => Prose::of("✓ The cloud is as the state records it.", "success"),
            None => Prose::default(),
        };
        if !drift.is_running() {
            prose.gap().say(again, "muted");
        }
        canvas.placeholder(inside, &prose);
    }
    draw_detail(console, canvas, panes);
}

fn banner(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let drift = &console.drift;
    if let Some(warning) = drift.vanished {
        return canvas.line(panes.banner, canvas.span(format!("⚠ {warning}"), "error"));
    }
    let counts = [Finding::Gone, Finding::Changed, Finding::Unreadable]
        .map(|it| (drift.count(it), it.look()));
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = counts.map(|(count, [glyph, word, role, _])| {
        canvas.span(format!("  {glyph}{count} {word}"), *role)
    });
    let room = canvas.line_right(panes.banner, counts.collect::<Vec<_>>());
    let read = words::count(drift.findings.len(), "resource");
    let (text, role) = match &drift.checked {
        _ if drift.is_running() => {
            let spinner = words::spinner(console.now);
            let activity = drift.board.activity().unwrap_or(read);
            (format!("{spinner} Reading the cloud  {activity}"), "status.running")
        }
        Some((_, Some(error))) => (format!("✗ The check is incomplete: {error}"), "error"),
        Some((at, None)) => (format!("Checked {read} {}", words::ago(*at, console.now)), "title"),
        None => ("Not checked since the state last changed".into(), "muted"),
    };
    canvas.line(room, canvas.span(text, role));
}

fn draw_detail(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let drift = &console.drift;
    let (title, about) = drift.list.selected().map_or_else(Default::default, |index| {
        let (row, [.., role, explanation]) = (drift.board.row(index), drift.findings[index].look());
        let mut about = Prose::of(explanation, role);
        if let Status::Failed(_, message) = &row.status {
            about.say(message, "text");
        }
        if console.review.board.of(row.step.urn()).is_some_and(|planned| {
            planned.will_run()
                && !console.review.board.is_live()
                && !matches!(planned.step.action, Action::Refresh(_))
        }) {
            about.say("The plan in Review changes it too; that is not shown here.", "muted");
        }
        (canvas.title(row.step.urn().name(), row.step.urn().type_token()), about)
    });
    view::detail(console, canvas, panes.detail, title, &about);
}

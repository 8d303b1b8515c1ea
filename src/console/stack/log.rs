//! The Log view: what was said and done since the stack was opened.

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::describe;
use super::review::answer_in_words;
use super::view::{Context, Handled, Pane, Panes, Scene, View};
use crate::console::dialogs::Reader;
use crate::console::input::command::{Command, Motion};
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::panes::diff::Subject;
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{Action, BySeverity, Decision, Event, LogRecord, Op, Severity, Urn, subject};

/// For each of errors, warnings and all else, so that a flood of one kind takes nothing from the
/// others. At either limit, the older half of that kind is dropped.
const MOST_LINES: usize = 100_000;
const MOST_BYTES: usize = 16_000_000;
const LONGEST_LINE: usize = 100_000;

/// Something for the log, which may have several lines.
pub struct LogLine {
    at: Timestamp,
    role: &'static str,
    /// The name of the resource that it is about.
    source: String,
    text: String,
}

impl LogLine {
    pub fn new(at: Timestamp, role: &'static str, text: String) -> Self {
        Self { at, role, source: String::new(), text }
    }

    fn severity(&self) -> Severity {
        match self.role {
            "error" => Severity::Error,
            "warning" => Severity::Warning,
            _ => Severity::Info,
        }
    }
}

/// Logs what a preview has to say, which is nothing about its steps.
pub fn follow_preview(record: &LogRecord, cx: &mut Context) {
    if let Some(said) = message(&record.event) {
        post(said, record.at, cx);
    }
}

pub fn follow_run(record: &LogRecord, cx: &mut Context) {
    if let Some(said) = message(&record.event).or_else(|| progress(&record.event)) {
        post(said, record.at, cx);
    }
}

fn post((role, urn, text): Said, at: Timestamp, cx: &mut Context) {
    let source = subject(urn).map_or("", Urn::name).to_owned();
    cx.post(ViewMessage::Logged(LogLine { at, role, source, text }));
}

/// A role in the theme, a resource and a text.
type Said<'e> = (&'static str, Option<&'e Urn>, String);

fn message(event: &Event) -> Option<Said<'_>> {
    let role = |severity| match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info | Severity::Debug => "text",
    };
    match event {
        Event::Began { operation, preview, .. } => {
            let kind = if *preview { "preview of the " } else { "" };
            Some(("accent", None, format!("{kind}{operation:?} began").to_lowercase()))
        }
        Event::Ended(summary) => {
            Some(("accent", None, format!("{:?}", summary.result).to_lowercase()))
        }
        Event::Asked(_) => Some(("status.held", None, "waiting for approval".into())),
        Event::Answered(counted) => Some(("accent", None, answer_in_words(counted))),
        Event::AnswerIgnored { why, .. } => {
            Some(("warning", None, format!("an answer is ignored: {why}")))
        }
        Event::Diagnostic(said) if !said.ephemeral && said.severity > Severity::Debug => {
            Some((role(said.severity), said.urn.as_ref(), said.message.clone()))
        }
        _ => describe::finding(event).map(|(urn, severity, text)| (role(severity), urn, text)),
    }
}

fn progress(event: &Event) -> Option<Said<'_>> {
    let (role, step, text) = match event {
        Event::Held { step, .. } => ("status.held", step, "held".into()),
        Event::Decided { step, decision } => {
            let text =
                if *decision == Decision::Run { "decided: run it" } else { "decided: skip it" };
            return Some(("accent", Some(&step.urn), text.into()));
        }
        Event::NotApplied { step, why } if step.action.is_change() => {
            ("muted", step, format!("left out: {why}"))
        }
        Event::Finished { step, .. } if step.action == Action::Amend => {
            ("success", step, "amended".into())
        }
        Event::Started { op: Op::Same | Op::Replace, .. }
        | Event::Finished { op: Op::Same | Op::Replace, .. } => return None,
        Event::Started { step, op } => ("muted", step, format!("{op} started")),
        Event::Finished { step, op, .. } => ("success", step, format!("{op} finished")),
        _ => return None,
    };
    Some((role, Some(step.urn()), text))
}

#[derive(Default)]
pub struct LogView {
    entries: Vec<Entry>,
    sizes: BySeverity<Size>,
    dropped: usize,
    list: List,
    /// How many of the entries the list has been offered.
    offered: usize,
}

/// One line.
struct Entry {
    line: LogLine,
    /// What a filter looks in.
    words: String,
}

#[derive(Clone, Copy, Default)]
struct Size {
    lines: usize,
    bytes: usize,
}

impl LogView {
    fn add(&mut self, said: &LogLine) {
        let severity = said.severity();
        let level = if severity > Severity::Info { said.role } else { "" };
        for text in said.text.lines().filter(|text| !text.trim().is_empty()) {
            let mut text = text[..text.floor_char_boundary(LONGEST_LINE + 4)].to_owned();
            if text.len() > LONGEST_LINE {
                text.truncate(text.floor_char_boundary(LONGEST_LINE));
                text.push('…');
            }
            let size = self.sizes.of(severity);
            size.lines += 1;
            size.bytes += text.len();
            let is_full = size.lines >= MOST_LINES || size.bytes >= MOST_BYTES;
            let words = format!("{level} {} {text}", said.source).to_lowercase();
            let line = LogLine { source: said.source.clone(), text, ..*said };
            self.entries.push(Entry { line, words });
            if is_full {
                self.drop_older_half(severity);
            }
        }
    }

    /// A cursor that is not following the end stays on its line, or goes to the next that is kept.
    fn drop_older_half(&mut self, severity: Severity) {
        let selected = if self.list.is_at_end() { None } else { self.list.selected() };
        let size = self.sizes.of(severity);
        let half = Size { lines: size.lines / 2, bytes: size.bytes / 2 };
        let count = self.entries.len();
        let mut index = 0;
        let mut kept_above = 0;
        self.entries.retain(|Entry { line, .. }| {
            let is_kept =
                line.severity() != severity || size.lines <= half.lines || size.bytes <= half.bytes;
            if !is_kept {
                size.lines -= 1;
                size.bytes -= line.text.len();
            } else if Some(index) < selected {
                kept_above += 1;
            }
            index += 1;
            is_kept
        });
        self.dropped += count - self.entries.len();
        self.list.reset();
        if selected.is_some() {
            self.relist();
            self.list.select(kept_above);
        }
    }

    /// A cursor on the last line stays on the last line.
    fn relist(&mut self) {
        let is_following = self.list.is_at_end();
        let first = if self.list.is_stale() { 0 } else { self.offered };
        self.offered = self.entries.len();
        let matches =
            |index: &usize| self.list.filter().matches(&[&self.entries[*index].words], None);
        let listed = (first..self.entries.len()).filter(matches).collect();
        if self.list.is_stale() {
            self.list.refill(listed);
        } else {
            self.list.extend(listed);
        }
        if is_following {
            self.list.go(Motion::Bottom);
        }
    }

    /// Shows the marked lines, or the selected one, uncut.
    fn open_chosen(&mut self, cx: &mut Context) {
        let chosen = self.list.take_chosen();
        let lines: Vec<_> = chosen.iter().map(|it| self.entries[*it].line.text.as_str()).collect();
        if !lines.is_empty() {
            let text = lines.join("\n");
            let reader = Reader::new("Log", Prose::of(&text, "text"));
            cx.open(reader.offering(Command::Copy, "copy", Intent::Copy(text)));
        }
    }
}

impl View for LogView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, _: &mut Context) -> Subject {
        self.relist();
        Subject::Nothing
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        let mut count = words::count(self.entries.len(), "line");
        if self.dropped > 0 {
            count += &format!(", {} older ones dropped", self.dropped);
        }
        let help = format!(
            "  times in UTC; {} finds the next warning, {} shows a line in full",
            scene.key(Command::NextChange),
            scene.key(Command::Open)
        );
        canvas.line(panes.banner, vec![canvas.span(count, "title"), canvas.span(help, "muted")]);

        let inside = canvas.panel(panes.list, canvas.title("Log", ""), true);
        let sources = (usize::from(inside.width) / 6).min(28);
        self.list.draw(canvas, inside, true, |canvas, index| {
            let line = &self.entries[index].line;
            let glyph = match line.severity() {
                Severity::Error => "✗",
                Severity::Warning => "⚠",
                Severity::Info | Severity::Debug => " ",
            };
            vec![
                canvas.span(line.at.strftime("%H:%M:%S ").to_string(), "muted"),
                canvas.cell(&line.source, sources, "text"),
                canvas.span(format!(" {glyph} "), line.role),
                canvas.span(&line.text, line.role),
            ]
        });
        if self.entries.is_empty() {
            let text = "What the program, its providers and the engine say will be listed here.";
            canvas.placeholder(inside, &Prose::of(text, "muted"));
        } else if self.list.items().is_empty() {
            canvas.placeholder(inside, &Prose::of("No line matches the filter.", "muted"));
        }
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        match command {
            Command::Open => self.open_chosen(cx),
            Command::NextChange | Command::PreviousChange => {
                let is_trouble =
                    |index: usize| self.entries[index].line.severity() > Severity::Info;
                self.list.seek(command == Command::NextChange, is_trouble);
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn receive(&mut self, message: &ViewMessage, _: &mut Context) {
        if let ViewMessage::Logged(line) = message {
            self.add(line);
        }
    }

    fn panes(&self) -> &'static [Pane] {
        &[Pane::List]
    }

    fn arrange(&self, body: Rect, _: Pane) -> Panes {
        Panes::only(Pane::List, body)
    }
}

//! The Log view: everything that was said and done since the console opened.

use jiff::Timestamp;

use crate::console::dialogs::Reader;
use crate::console::input::command::{Command, Motion};
use crate::console::intent::Intent;
use crate::console::stack::review::describe_violation;
use crate::console::state::Console;
use crate::console::view::Panes;
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{Action, Event, Finding, NotApplied, Op, Severity, Urn};

/// Past this many lines, the older half is dropped.
const KEPT: usize = 100_000;

#[derive(Default)]
pub struct Log {
    lines: Vec<Entry>,
    pub list: List,
    /// How many of the lines the list has been offered.
    offered: usize,
}

struct Entry {
    at: Timestamp,
    role: &'static str,
    source: String,
    text: String,
    /// What a filter looks in.
    words: String,
}

fn role(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        _ => "text",
    }
}

impl Log {
    pub fn add(&mut self, at: Timestamp, role: &'static str, source: &str, text: &str) {
        if self.lines.len() >= KEPT {
            self.lines.drain(..KEPT / 2);
            self.list.reset();
        }
        let level = if matches!(role, "error" | "warning") { role } else { "" };
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let words = format!("{level} {source} {line}").to_lowercase();
            self.lines.push(Entry {
                at,
                role,
                source: source.to_owned(),
                text: line.to_owned(),
                words,
            });
        }
    }

    /// Steps are logged only when they are `live`, rather than previewed.
    pub fn follow(&mut self, at: Timestamp, event: &Event, live: bool) {
        let (role, urn, text): (_, Option<&Urn>, String) = match event {
            Event::Began { operation, preview, .. } => {
                let kind = if *preview { "preview of the " } else { "" };
                ("accent", None, format!("{kind}{operation:?} began").to_lowercase())
            }
            Event::Ended(summary) => {
                ("accent", None, format!("{:?}", summary.result).to_lowercase())
            }
            Event::Diagnostic(said) if !said.ephemeral && said.severity > Severity::Debug => {
                (role(said.severity), said.urn.as_ref(), said.message.clone())
            }
            Event::Finding(Finding { urn, path, message, .. }) => {
                ("warning", Some(urn), format!("{path}: {message}"))
            }
            Event::Violation(violation) => {
                let (severity, text) = describe_violation(violation);
                (role(severity), violation.urn.as_ref(), text)
            }
            _ if !live => return,
            Event::Held { step, .. } => ("status.held", Some(step.urn()), "held".into()),
            // Only its old copy stays, as a warning has said.
            Event::NotApplied { step, why: NotApplied::InUse(_) } if step.new.is_some() => return,
            Event::NotApplied { step, why } if step.action.is_change() => {
                ("muted", Some(step.urn()), format!("left out: {why}"))
            }
            Event::Finished { step, .. } if step.action == Action::Amend => {
                ("success", Some(step.urn()), "amended".into())
            }
            Event::Started { op: Op::Same | Op::Replace, .. }
            | Event::Finished { op: Op::Same | Op::Replace, .. } => return,
            Event::Started { step, op } => ("muted", Some(step.urn()), format!("{op} started")),
            Event::Finished { step, op, .. } => {
                ("success", Some(step.urn()), format!("{op} finished"))
            }
            _ => return,
        };
        self.add(at, role, urn.filter(|urn| !urn.is_root_stack()).map_or("", Urn::name), &text);
    }

    /// A cursor on the last line stays on the last line.
    pub fn refresh(&mut self) {
        let (is_stale, following) = (self.list.is_stale(), self.list.is_at_end());
        let first = std::mem::replace(&mut self.offered, self.lines.len());
        let listed = (if is_stale { 0 } else { first }..self.lines.len())
            .filter(|index| self.list.filter().matches(&[&self.lines[*index].words], None));
        let listed: Vec<_> = listed.collect();
        if is_stale {
            self.list.refill(listed)
        } else {
            self.list.extend(listed)
        }
        if following {
            self.list.go(Motion::Bottom);
        }
    }

    pub fn seek(&mut self, forward: bool) {
        self.list.seek(forward, |index| matches!(self.lines[index].role, "error" | "warning"));
    }
}

impl Console {
    /// Shows the marked lines, or the selected one, uncut.
    pub fn open_log_entry(&mut self) {
        let chosen = self.log.list.take_chosen();
        let lines: Vec<_> =
            chosen.iter().map(|index| self.log.lines[*index].text.as_str()).collect();
        if !lines.is_empty() {
            let text = lines.join("\n");
            let reader = Reader::new("Log", Prose::of(&text, "text"));
            self.open(reader.offering(Command::Copy, "copy", Intent::Copy(text)));
        }
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let log = &console.log;
    let key = |command| console.settings.keymap.label(command);
    let help = format!(
        "  times in UTC; {} finds the next warning, {} shows a line in full",
        key(Command::NextChange),
        key(Command::Open)
    );
    let count = canvas.span(words::count(log.lines.len(), "line"), "title");
    canvas.line(panes.banner, vec![count, canvas.span(help, "muted")]);
    let inside = canvas.panel(panes.list, canvas.title("Log", ""), true);
    let sources = (usize::from(inside.width) / 6).min(28);
    log.list.draw(canvas, inside, true, |canvas, index| {
        let entry = &log.lines[index];
        let glyph = match entry.role {
            "error" => "✗",
            "warning" => "⚠",
            _ => " ",
        };
        vec![
            canvas.span(entry.at.strftime("%H:%M:%S ").to_string(), "muted"),
            canvas.cell(&entry.source, sources, "text"),
            canvas.span(format!(" {glyph} "), entry.role),
            canvas.span(&entry.text, entry.role),
        ]
    });
    if log.list.items().is_empty() {
        let text = match log.lines.is_empty() {
            true => "What the program, its providers and the engine say will be listed here.",
            false => "No line matches the filter.",
        };
        canvas.placeholder(inside, &Prose::of(text, "muted"));
    }
}

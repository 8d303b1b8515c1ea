//! Draws the History view.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{HistoryView, Paging};
use crate::automation::Update;
use crate::console::input::command::Command;
use crate::console::message::Comparison;
use crate::console::stack::view::{Pane, Panes, Scene, Shared};
use crate::console::theme::text;
use crate::console::widgets::{Canvas, Prose, words};
use crate::diff;
use crate::model::Step;

pub fn panes(history: &HistoryView, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
    banner(history, scene, canvas, panes.banner);
    versions(history, scene, canvas, panes.upper);
    changes(history, scene, canvas, panes.list);
    let about = match scene.focus {
        Pane::Upper => about(history, scene.stack),
        _ => Prose::default(),
    };
    let urn = history.selected_change().map(Step::urn);
    let title = urn.map(|urn| canvas.title(urn.name(), urn.type_token())).unwrap_or_default();
    scene.draw_detail(canvas, panes.detail, title, &about);
}

fn banner(history: &HistoryView, scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let title = match history.wanted() {
        Some(Comparison { from: 0, to }) => format!("Version {to}, from nothing"),
        Some(Comparison { from, to }) => format!("Version {from} → {to}"),
        None => "History".into(),
    };
    let back = scene.key(Command::Back);
    let note = match (&history.timeline, history.base) {
        (Some(timeline), _) => {
            format!("  the timeline of {}; {back} shows all", timeline.urn.name())
        }
        (None, Some(base)) => format!("  comparing with {base}; {back} stops"),
        (None, None) => String::new(),
    };
    canvas.line(area, vec![canvas.span(title, "title"), canvas.span(note, "accent")]);
}

/// All that is on record of the selected version.
pub fn about(history: &HistoryView, stack: &Shared) -> Prose {
    let mut about = Prose::default();
    let from_selected = history.versions.selected().map(|index| &history.updates[index..]);
    let Some([update, earlier @ ..]) = from_selected else { return about };
    let by = update.author().map(|author| format!(" by {author}")).unwrap_or_default();
    about.field("run", format!("{}{by}, {}", kind(update), words::moment(update.started)));
    let took = update.ended.map(|end| format!(" in {}", words::elapsed(update.started, end)));
    about.field("result", format!("{}{}", update.result, took.unwrap_or_default()));
    for (word, fact) in update.facts(earlier) {
        about.field(word, stack.masked(&fact));
    }
    about
}

pub fn kind(update: &Update) -> &str {
    match update.kind.as_str() {
        "import" => "edit",
        "resource-import" => "import",
        other => other,
    }
}

fn versions(history: &HistoryView, scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let focused = scene.focus == Pane::Upper;
    let inside = canvas.panel(area, canvas.title("Versions", ""), focused);
    let digits = history.updates.first().map_or(1, |newest| newest.version.to_string().len());
    history.versions.draw(canvas, inside, focused, |canvas, index| {
        let update = &history.updates[index];
        let base = if history.base == Some(update.version) { "◎" } else { " " };
        let mut spans = vec![
            canvas.span(base, "marked"),
            canvas.span(format!("{:>digits$} ", update.version), "title"),
        ];
        spans.extend(version(update, scene, canvas, inside.width));
        spans
    });
    if history.versions.items().is_empty() {
        let text = match &history.paging {
            _ if history.is_searching() => "Reading each version…",
            Paging::Failed(error) => {
                return canvas.placeholder(inside, &scene.stack.explain(error));
            }
            Paging::Complete if history.updates.is_empty() => {
                "Nothing has been run on this stack. Each update will be listed here."
            }
            Paging::Complete => "No version matches.",
            _ => "Reading the history…",
        };
        canvas.placeholder(inside, &Prose::of(text, "muted"));
    }
}

fn version(update: &Update, scene: &Scene, canvas: &Canvas, width: u16) -> Vec<Span<'static>> {
    let (glyph, role) = match update.result.as_str() {
        "succeeded" => ("✓", "success"),
        "failed" => ("✗", "error"),
        _ => ("…", "warning"),
    };
    let mut spans = vec![
        canvas.span(glyph, role),
        canvas.span(format!(" {:<7} ", kind(update)), "text"),
        canvas.cell(&words::ago(update.started, scene.now), 9, "muted"),
    ];
    if width >= 72 {
        let commit = text::prefix(update.commit().unwrap_or(""), 7);
        spans.push(canvas.cell(update.author().unwrap_or_default(), 12, "muted"));
        spans.push(canvas.span(format!(" {commit:<7} "), "muted"));
    }
    if update.is_dirty() {
        spans.push(canvas.span("dirty ", "warning"));
    }
    let ops = [
        ("create", "+", "op.create"),
        ("update", "~", "op.update"),
        ("replace", "±", "op.replace"),
        ("delete", "-", "op.delete"),
    ];
    for (op, glyph, role) in ops {
        if let Some(count @ 1..) = update.changes.get(op) {
            spans.push(canvas.span(format!("{glyph}{count} "), role));
        }
    }
    if update.amended() > 0 {
        spans.push(canvas.span(format!("≈{} ", update.amended()), "op.update"));
    }
    let subject = update.message.lines().next().unwrap_or("");
    spans.push(canvas.span(scene.stack.masked(subject), "text"));
    spans
}

fn changes(history: &HistoryView, scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let list = &history.changes;
    let focused = scene.focus == Pane::List;
    let inside = canvas.panel(area, canvas.title("Changes", ""), focused);
    let steps = match history.outcome() {
        Some(Ok(steps)) if !list.items().is_empty() => steps,
        Some(Ok(_)) => {
            return canvas.placeholder(inside, &Prose::of("No resource differs.", "muted"));
        }
        Some(Err(error)) => return canvas.placeholder(inside, &scene.stack.explain(error)),
        None if history.wanted().is_none() => return,
        None => return canvas.placeholder(inside, &Prose::of("Comparing…", "muted")),
    };
    let width = usize::from(inside.width);
    let limits = (4, width.saturating_sub(4).min(40));
    let names = list.column(limits, |index| text::width(&words::name_or_rename(&steps[index])));
    list.draw(canvas, inside, focused, |canvas, index| {
        let step = &steps[index];
        let kind = if width >= names + 24 { step.urn().type_token() } else { "" };
        vec![
            canvas.span(format!(" {} ", diff::symbol(step.action)), step.action),
            canvas.cell(&words::name_or_rename(step), names, "text"),
            canvas.span(format!("  {kind}").trim_end(), "muted"),
        ]
    });
}

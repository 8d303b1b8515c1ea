//! Draws the Review view.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Phase, Row, Status, describe};
use crate::automation::{Cancel, Confirm};
use crate::console::input::command::Command;
use crate::console::panes::graph::Badge;
use crate::console::state::{Console, Pane};
use crate::console::theme::text;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, Prose, words};
use crate::diff;
use crate::model::{Severity, Urn};

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    banner(console, canvas, panes.banner);
    if !panes.upper.is_empty() {
        graph(console, canvas, panes.upper);
    }
    if !panes.list.is_empty() {
        steps(console, canvas, panes.list);
    }
    let (title, about) = match console.review.selected() {
        Some(row) => {
            let ((glyph, ink), urn) = (describe::marker(row), row.step.urn());
            let mut title = canvas.title(urn.name(), urn.type_token());
            title.insert(0, canvas.span(format!("{glyph} ").trim_start(), ink));
            (title, console.about(row, false))
        }
        None if console.review.is_running() => {
            (canvas.title("Program", ""), last_words(console, panes.detail.height))
        }
        None => (Vec::new(), console.review.failures()),
    };
    view::detail(console, canvas, panes.detail, title, &about);
    console.note_selection_drawn();
}

/// What the program has printed, while there is no step to show.
fn last_words(console: &Console, rows: u16) -> Prose {
    let said = console.review.board.notes(None).map_or(&[][..], |notes| &notes.messages);
    let mut prose = if said.is_empty() {
        Prose::of("It has printed nothing.", "muted")
    } else {
        Prose::default()
    };
    let latest = &said[said.len().saturating_sub(rows.saturating_sub(2).into())..];
    latest.iter().for_each(|message| describe::say_message(&mut prose, message, 600));
    prose
}

/// How the run stands, for someone who is looking at another view.
pub fn from_elsewhere(console: &Console, canvas: &Canvas) -> Option<Span<'static>> {
    let (review, tally) = (&console.review, &console.review.tally);
    let key = console.settings.keymap.label(Command::ShowReview);
    let (text, role) = match review.phase {
        Phase::Applying if tally.held > 0 => {
            (format!("‖ {} held: press {key}", tally.held), "status.held")
        }
        Phase::Applying if review.paused => (format!("‖ Paused: press {key}"), "status.held"),
        Phase::Applying => {
            let spinner = words::spinner(console.now);
            (format!("{spinner} {} of {}", tally.done, tally.changing()), "status.running")
        }
        _ => return None,
    };
    Some(canvas.span(format!(" {text}  "), role))
}

fn banner(console: &Console, canvas: &mut Canvas, area: Rect) {
    let (review, tally) = (&console.review, &console.review.tally);
    let changes = tally.changes.values().map(|(action, count)| {
        let verb =
            if area.width >= 140 { format!(" {}", words::verb(*action)) } else { String::new() };
        canvas.span(format!("  {}{count}{verb}", diff::symbol(*action)), *action)
    });
    let others = [
        ("⊘", tally.left_out, "op.skipped"),
        ("⚠", tally.findings, "warning"),
        ("✗", tally.failed + tally.blocked, "error"),
    ];
    let others = others.into_iter().filter(|(_, count, _)| *count > 0);
    let others = others.map(|(glyph, count, role)| canvas.span(format!("  {glyph}{count}"), role));
    let counts: Vec<_> = changes.chain(others).collect();
    let area = canvas.line_right(area, counts);

    let spinner = match review.is_waiting() {
        true => canvas.span("‖ ", "status.held"),
        false => canvas.span(format!("{} ", words::spinner(console.now)), "status.running"),
    };
    let elapsed = words::elapsed(review.span.0, console.now);
    let mut spans = match review.phase {
        Phase::Previewing => {
            let seen = || words::count(tally.total, "resource");
            let activity = review.board.activity().unwrap_or_else(seen);
            let title = canvas.span(format!("Previewing the {}", review.noun()), "title");
            vec![spinner, title, canvas.span(format!("  {elapsed}  {activity}"), "muted")]
        }
        Phase::Ready => {
            let source = if review.saved.is_some() { "saved " } else { "" };
            let mut spans =
                vec![canvas.span(format!("Review the {source}{}", review.noun()), "title")];
            spans.push(canvas.span(narrowing(console), "accent"));
            if review.saved.as_ref().is_some_and(|saved| saved.is_outdated) {
                spans.push(canvas.span("  ✗ the state has changed since", "error"));
            }
            if review.is_aside() {
                let back = console.settings.keymap.label(Command::Back);
                spans.push(canvas.span(format!("  {back} drops it"), "muted"));
            }
            spans
        }
        Phase::Applying => {
            let mut spans = vec![spinner];
            spans.extend(progress(console, canvas, if area.width >= 100 { 30 } else { 8 }));
            spans.push(canvas.span(format!("  {elapsed}"), "muted"));
            spans.extend(steering(console, canvas));
            spans
        }
        Phase::Unplanned(_) | Phase::Ended(..) => {
            let (verdict, role) = review.verdict();
            vec![canvas.span(verdict, role)]
        }
    };
    if !matches!(review.phase, Phase::Unplanned(_) | Phase::Ended(..)) {
        match review.confirm {
            Confirm::Every => spans.push(canvas.span("  step mode", "status.held")),
            Confirm::Destructive => spans.push(canvas.span("  holding deletes", "status.held")),
            _ => {}
        }
    }
    canvas.line(area, spans);
}

/// What keeps this plan from being the whole stack's.
fn narrowing(console: &Console) -> String {
    let (options, marks) = (&console.review.request.options, &console.review.marks);
    let counts = [
        (options.targets.len() + marks.targets.len(), "target"),
        (options.excludes.len(), "exclusion"),
        (options.replace.len(), "forced replace"),
        (options.pending_creates.import.len(), "import"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, noun)| format!("  {}", words::count(*count, noun))).collect()
}

fn progress(console: &Console, canvas: &Canvas, cells: usize) -> [Span<'static>; 3] {
    let tally = &console.review.tally;
    let filled =
        (tally.done * cells + tally.halfway * cells / 2).checked_div(tally.changing()).unwrap_or(0);
    [
        canvas.span("█".repeat(filled), "accent"),
        canvas.span("░".repeat(cells - filled), "border"),
        canvas.span(format!(" {} of {}", tally.done, tally.changing()), "title"),
    ]
}

fn steering(console: &Console, canvas: &Canvas) -> Option<Span<'static>> {
    let (review, keymap) = (&console.review, &console.settings.keymap);
    let again = keymap.label(Command::Cancel);
    let (text, role) = match review.cancel {
        Cancel::Finishing => {
            (format!("Stopping; {again} interrupts {} running", review.tally.running), "warning")
        }
        Cancel::Interrupting => (format!("Interrupting; {again} abandons the calls"), "error"),
        Cancel::Abandoning => ("Abandoning the running calls".into(), "error"),
        Cancel::No if review.paused => {
            (format!("Paused; {} carries on", keymap.label(Command::Pause)), "status.held")
        }
        Cancel::No if review.tally.held > 0 => {
            (format!("{} held", review.tally.held), "status.held")
        }
        Cancel::No => (review.board.activity()?, "muted"),
    };
    Some(canvas.span(format!("  {text}"), role))
}

fn graph(console: &Console, canvas: &mut Canvas, area: Rect) {
    let (review, theme) = (&console.review, canvas.theme);
    let title = canvas.title("Graph", &review.graph.caption());
    let inside = canvas.panel(area, title, console.focus == Pane::Upper);
    let badge = |urn: &Urn| {
        let row = review.board.of(urn);
        let progress = row.and_then(|row| console.progress(row));
        let (glyph, ink) = match (progress, row) {
            (Some((glyph, role)), _) => (glyph, role.into()),
            (None, Some(row)) => describe::marker(row),
            (None, None) => (" ", "op.same".into()),
        };
        Badge { glyph, style: ink.in_theme(theme), urgency: row.map_or(0, urgency) }
    };
    review.graph.render(inside, canvas.buffer, theme, &badge);
}

fn urgency(row: &Row) -> u8 {
    match row.status {
        _ if row.has_failed() => 7,
        Status::Held { .. } => 6,
        _ if !row.is_change() => 0,
        _ if row.left_out.is_some() => 1,
        Status::Done => 2,
        Status::Running(_) | Status::Halfway => 5,
        _ => 3 + u8::from(row.step.action.is_destructive()),
    }
}

fn steps(console: &Console, canvas: &mut Canvas, area: Rect) {
    let (review, focused) = (&console.review, console.focus == Pane::List);
    let count = match review.tally.total {
        0 => String::new(),
        total => format!("{} of {total} change", review.tally.changing()),
    };
    let inside = canvas.panel(area, canvas.title("Steps", &count), focused);
    let widest = (usize::from(inside.width) * 2 / 5).min(40);
    let names = review.list.column((4, widest), |it| review.board.row(it).name_width);
    let types = review.list.column((4, 30), |it| review.board.row(it).type_width);
    review.list.draw(canvas, inside, focused, |canvas, index| {
        step(console, canvas, review.board.row(index), (names, types), inside.width)
    });
    if review.list.items().is_empty() {
        canvas.placeholder(inside, &nothing_listed(console));
    }
}

fn step(
    console: &Console,
    canvas: &Canvas,
    row: &Row,
    (names, types): (usize, usize),
    width: u16,
) -> Vec<Span<'static>> {
    let (step, (glyph, ink)) = (&row.step, describe::marker(row));
    let (flag, flag_role) = match console.progress(row) {
        Some(progress) => progress,
        None if console.is_targeted(&step.key) => ("◎", "marked"),
        None if row.alert.is_some() => ("⚠", "warning"),
        None => (" ", "text"),
    };
    let (note, note_role) = remark(console, row);
    let mut spans = vec![
        canvas.span(flag, flag_role),
        canvas.span(format!(" {glyph} "), ink),
        canvas.cell(
            &words::name(step),
            names,
            if row.notable && row.left_out.is_none() { "text" } else { "muted" },
        ),
    ];
    // Where there is no room for both, the glyph already says what the verb would.
    if width >= 56 || note.is_empty() {
        spans.push(canvas.span(format!("  {:<7}", describe::verb(row)), ink));
    }
    if width >= 96 {
        let kind = text::truncate_start(step.urn().type_token(), types);
        spans.extend(["  ".into(), canvas.cell(&kind, types, "muted")]);
    }
    spans.push(canvas.span(format!("  {note}").trim_end(), note_role));
    spans
}

/// What a row says after its name.
fn remark(console: &Console, row: &Row) -> (String, &'static str) {
    let first_finding = |severity: Severity| {
        let findings = &console.review.board.notes(Some(row.step.urn()))?.findings;
        findings.iter().find(|(it, _)| *it == severity).map(|(_, text)| text.clone())
    };
    if let Some(violation) = row.is_blocked().then(|| first_finding(Severity::Error)).flatten() {
        return (violation, "error");
    }
    console.standing(row).unwrap_or_else(|| match row.is_change() {
        true => (console.changed_properties(&row.step), "muted"),
        false => (first_finding(Severity::Warning).unwrap_or_default(), "warning"),
    })
}

fn nothing_listed(console: &Console) -> Prose {
    let (review, key) = (&console.review, |command| console.settings.keymap.label(command));
    let text = match review.phase {
        _ if !review.list.filter().is_empty() => {
            format!("No step matches the filter. {} clears it.", key(Command::Back))
        }
        _ if console.place.stack.is_none() => {
            format!("No stack is open. {} picks one.", key(Command::Stacks))
        }
        Phase::Unplanned(None) if review.saved.is_some() => String::new(),
        Phase::Previewing if review.tally.total == 0 => "Starting the program…".into(),
        Phase::Previewing | Phase::Applying => "No changes so far.".into(),
        Phase::Unplanned(_) => format!("There is no plan. {} previews again.", key(Command::Retry)),
        Phase::Ended(_, Some(_)) => {
            format!("The run did not finish. {} says why.", key(Command::Summary))
        }
        Phase::Ready | Phase::Ended(..) => format!(
            "✓ Nothing changes.\n\n{} lists every resource.\n{} looks for drift.\n{} previews again.",
            key(Command::ShowUnchanged),
            key(Command::ShowDrift),
            key(Command::Reload),
        ),
    };
    Prose::of(text, "muted")
}

//! What stands above Review's panes: a line on the phase, and the warnings that have no row.

use std::collections::HashSet;

use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::attached::Attached;
use super::deployment::{Applying, Deployment, Phase};
use super::{freshness, summary};
use crate::console::input::command::Command;
use crate::console::stack::Tab;
use crate::console::stack::steps::Tally;
use crate::console::stack::view::{Scene, rows};
use crate::console::theme::text;
use crate::console::widgets::{Canvas, Prose, words};
use crate::diff;
use crate::model::{ApprovalRequest, Cancel, Confirm, subject};

type Spans = Vec<Span<'static>>;

/// Those about the run as a whole, less those that are `said` already. `None` if there are none, or
/// no plan is up for approval.
pub fn warnings(deployment: &Deployment, said: &[String]) -> Option<Prose> {
    if !matches!(deployment.phase, Phase::Ready { .. }) {
        return None;
    }
    let mut prose = Prose::default();
    let mut shown = HashSet::new();
    for (urn, message) in &deployment.table.layout().plan.warnings {
        if subject(urn.as_ref()).is_none() && !said.contains(message) && shown.insert(message) {
            prose.item(("⚠ ", "warning"), message.trim_end(), "warning");
        }
    }
    if shown.is_empty() { None } else { Some(prose) }
}

/// The warnings get up to a third of what is under the first line.
pub fn height(deployment: &Deployment, area: Rect) -> u16 {
    let most = area.height.saturating_sub(1) / 3;
    lines(deployment)
        + warnings(deployment, &[])
            .map_or(0, |prose| prose.height(area.width.saturating_sub(2), most))
}

/// A run that is another process's has a second line, which says whose.
fn lines(deployment: &Deployment) -> u16 {
    if deployment.attached.is_some() { 2 } else { 1 }
}

fn origin(attached: &Attached, scene: &Scene, canvas: &Canvas) -> Spans {
    let info = &attached.info;
    let mode = match info.status {
        status if !status.is_under_way() && !attached.is_live => "Replay",
        status if !status.is_under_way() => "Over",
        _ if attached.can_steer => "Attached",
        _ => "Watching",
    };
    let mut facts =
        format!("  {}  by {}, {}", info.id, info.who(), words::ago(info.started, scene.now));
    if let Some(commit) = info.details.get("git.head") {
        facts += &format!("  {}", text::prefix(commit, 7));
    }
    let subject = info.message.lines().next().unwrap_or_default();
    vec![
        canvas.span(mode, "accent"),
        canvas.span(facts, "muted"),
        canvas.span(format!("  {subject}"), "text"),
    ]
}

/// How far the open request is from being met.
fn standing(deployment: &Deployment, request: &ApprovalRequest, scene: &Scene) -> String {
    let answers: Vec<_> = deployment.table.state().present_answers().collect();
    let most = answers.iter().map(|answer| answer.count).max().unwrap_or(0);
    let what = if request.signers.is_some() { "signatures" } else { "approvals" };
    let mut text = format!("{most} of {} {what}", request.needed);
    if !answers.is_empty() {
        text += &format!(" ({})", words::some_of(answers.iter().map(|answer| answer.by.as_str())));
    }
    text + ", " + &words::elapsed(scene.now, request.until) + " left"
}

pub fn draw(deployment: &Deployment, scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let [heading, below] = rows(area, Length(lines(deployment)));
    let [line, second] = rows(heading, Length(1));
    if let Some(attached) = &deployment.attached {
        canvas.line(second, origin(attached, scene, canvas));
    }
    let room = canvas.line_right(line, counts(deployment.table.tally(), canvas, line.width));
    let mut spans = phase(deployment, scene, canvas, room.width);
    if deployment.run().is_some() || matches!(deployment.phase, Phase::Ready { .. }) {
        match deployment.confirm {
            Confirm::Every => spans.push(canvas.span("  step mode", "status.held")),
            Confirm::Destructive => spans.push(canvas.span("  holding deletes", "status.held")),
            Confirm::None => {}
        }
    }
    canvas.line(room, spans);

    let Some(warnings) = warnings(deployment, &[]) else { return };
    if warnings.height(below.width, below.height + 1) <= below.height {
        warnings.draw(canvas, below, 0);
    } else {
        let [fitting, last] = rows(below, Length(below.height.saturating_sub(1)));
        warnings.draw(canvas, fitting, 0);
        let more = format!("  … {} has the rest", scene.key(Command::Show(Tab::Log)));
        Prose::of(more, "muted").draw(canvas, last, 0);
    }
}

fn counts(tally: &Tally, canvas: &Canvas, width: u16) -> Spans {
    let mut spans = Vec::new();
    for (action, count) in tally.changes() {
        let mut text = format!("  {}{count}", diff::symbol(action));
        if width >= 140 {
            text += &format!(" {}", words::verb(action));
        }
        spans.push(canvas.span(text, action));
    }
    let others = [
        ("▲", tally.risks, "error"),
        ("⊘", tally.left_out, "op.skipped"),
        ("⚠", tally.findings, "warning"),
        ("✗", tally.failed + tally.blocked, "error"),
    ];
    for (glyph, count, role) in others {
        if count > 0 {
            spans.push(canvas.span(format!("  {glyph}{count}"), role));
        }
    }
    spans
}

fn phase(deployment: &Deployment, scene: &Scene, canvas: &Canvas, width: u16) -> Spans {
    let table = &deployment.table;
    let spinner = if deployment.is_waiting() {
        canvas.span("‖ ", "status.held")
    } else {
        canvas.span(format!("{} ", words::spinner(scene.now)), "status.running")
    };
    match &deployment.phase {
        Phase::Previewing { .. } if deployment.attached.as_ref().is_some_and(|it| !it.is_live) => {
            vec![spinner, canvas.span("Reading the log", "title")]
        }
        Phase::Ready { .. } if let Some(request) = deployment.open_request() => vec![
            canvas.span(format!("‖ The {} waits for approval", deployment.noun()), "status.held"),
            canvas.span(format!("  {}", standing(deployment, request, scene)), "muted"),
        ],
        Phase::Ready { .. } if deployment.attached.is_some() => {
            vec![canvas.span(format!("The {} is planned", deployment.noun()), "title")]
        }
        Phase::Previewing { since, .. } => {
            let elapsed = words::elapsed(*since, scene.now);
            let seen = || words::count(table.tally().total, "resource");
            let activity = table.activity().unwrap_or_else(seen);
            vec![
                spinner,
                canvas.span(format!("Previewing the {}", deployment.noun()), "title"),
                canvas.span(format!("  {elapsed}  {activity}"), "muted"),
            ]
        }
        Phase::Ready { saved } => {
            let source = if saved.is_some() { "saved " } else { "" };
            let mut spans = vec![
                canvas.span(format!("Review the {source}{}", deployment.noun()), "title"),
                canvas.span(narrowing(deployment), "accent"),
            ];
            if let Some(why) = freshness::why_stale(deployment) {
                spans.push(canvas.span(format!("  ✗ stale: {why}"), "error"));
            } else if table.tally().new > 0 {
                spans.push(canvas.span(format!("  {} new", table.tally().new), "accent"));
            }
            if deployment.is_aside(scene.stack) {
                let back = scene.key(Command::Back);
                spans.push(canvas.span(format!("  {back} drops it"), "muted"));
            }
            spans
        }
        Phase::Applying(applying) => {
            let elapsed = words::elapsed(applying.since, scene.now);
            let mut spans = vec![spinner];
            spans.extend(progress(table.tally(), canvas, if width >= 100 { 30 } else { 8 }));
            spans.push(canvas.span(format!("  {elapsed}"), "muted"));
            let is_moving =
                !applying.is_paused && applying.cancel == Cancel::No && table.tally().held == 0;
            if let Some(end) =
                table.state().expected_end.filter(|end| is_moving && *end > scene.now)
            {
                let left = words::elapsed(scene.now, end);
                spans.push(canvas.span(format!(", about {left} left"), "muted"));
            }
            if let Some((text, role)) = steering(deployment, applying, scene) {
                spans.push(canvas.span(format!("  {text}"), role));
            }
            spans
        }
        Phase::Idle | Phase::Opening(_) | Phase::PreviewFailed(_) | Phase::Ended(_) => {
            let (verdict, role) = summary::verdict(deployment);
            vec![canvas.span(verdict, role)]
        }
    }
}

/// What keeps this plan from being the whole stack's.
fn narrowing(deployment: &Deployment) -> String {
    let options = &deployment.request.options;
    let version = deployment.request.rolls_back_to().map(|it| format!(" to version {it}"));
    let counts = [
        (options.targets.len() + deployment.marks.targets.len(), "target"),
        (options.excludes.len(), "exclusion"),
        (options.replace.len(), "forced replace"),
        (options.pending_creates.import.len() + options.adopt.len(), "import"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = counts.map(|(count, noun)| format!("  {}", words::count(*count, noun)));
    version.into_iter().chain(counts).collect()
}

fn progress(tally: &Tally, canvas: &Canvas, cells: usize) -> [Span<'static>; 3] {
    let work = tally.done * cells + tally.halfway * cells / 2;
    let filled = work.checked_div(tally.changing()).unwrap_or(0);
    [
        canvas.span("█".repeat(filled), "accent"),
        canvas.span("░".repeat(cells - filled), "border"),
        canvas.span(format!(" {} of {}", tally.done, tally.changing()), "title"),
    ]
}

fn steering(
    deployment: &Deployment,
    applying: &Applying,
    scene: &Scene,
) -> Option<(String, &'static str)> {
    let tally = deployment.table.tally();
    let again = scene.key(Command::Cancel);
    Some(match applying.cancel {
        Cancel::Finishing => {
            (format!("Stopping; {again} interrupts {} running", tally.running), "warning")
        }
        Cancel::Interrupting => (format!("Interrupting; {again} abandons the calls"), "error"),
        Cancel::Abandoning => ("Abandoning the running calls".into(), "error"),
        Cancel::No if applying.is_paused => {
            (format!("Paused; {} carries on", scene.key(Command::Pause)), "status.held")
        }
        Cancel::No if let Some(request) = deployment.open_request() => (
            format!("{} held: {}", tally.held, standing(deployment, request, scene)),
            "status.held",
        ),
        Cancel::No if tally.held > 0 => (format!("{} held", tally.held), "status.held"),
        Cancel::No => (deployment.table.activity()?, "muted"),
    })
}

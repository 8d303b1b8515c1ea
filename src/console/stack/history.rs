//! The History view: the stack's versions, and what changed between any two.

use std::collections::BTreeSet;

use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::automation::{Edit, Update};
use crate::console::input::command::Command;
use crate::console::message::{Comparison, Effect};
use crate::console::panes::diff::Subject;
use crate::console::state::{Console, Pane, Tab};
use crate::console::theme::text;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::diff;
use crate::model::{Error, Result, Step, Urn};

/// Updates that are asked for at a time.
pub const PAGE: usize = 100;

#[derive(Default)]
pub struct HistoryView {
    /// Newest first.
    updates: Vec<Update>,
    paging: Paging,
    pub versions: List,
    /// The version that the selected one is compared with, in the place of the one before it.
    base: Option<u64>,
    /// One resource, and once they are known the versions that changed it.
    timeline: Option<(Urn, Option<BTreeSet<u64>>)>,
    /// One comparison is out at a time, so that scrolling does not queue a load for each row.
    comparing: bool,
    compared: Option<(Comparison, Result<Vec<Step>>)>,
    pub changes: List,
}

#[derive(Default, PartialEq)]
enum Paging {
    #[default]
    More,
    Asked,
    /// The answer that is on its way is from before the history changed.
    Outdated,
    Complete,
    Failed(Error),
}

impl HistoryView {
    pub fn invalidate(&mut self) {
        let waiting = matches!(self.paging, Paging::Asked | Paging::Outdated);
        self.paging = if waiting { Paging::Outdated } else { Paging::More };
        self.updates.clear();
        self.versions.reset();
        self.timeline = None;
        self.compare_again();
    }

    pub fn compare_again(&mut self) {
        self.compared = None;
        self.changes.reset();
    }

    pub fn page_loaded(&mut self, page: Result<Vec<Update>>) {
        self.versions.invalidate();
        self.paging = match page {
            _ if self.paging == Paging::Outdated => Paging::More,
            Err(error) => Paging::Failed(error),
            Ok(page) => {
                let last = page.len() < PAGE;
                self.updates.extend(page);
                if last { Paging::Complete } else { Paging::More }
            }
        };
    }

    pub fn compared(&mut self, versions: Comparison, steps: Result<Vec<Step>>) {
        (self.comparing, self.compared) = (false, Some((versions, steps)));
        self.changes.reset();
    }

    fn selected(&self) -> Option<&Update> {
        self.updates.get(self.versions.selected()?)
    }

    fn wanted(&self) -> Option<Comparison> {
        let version = self.selected()?.version;
        let other = self.base.filter(|base| *base != version).unwrap_or(version.saturating_sub(1));
        Some(Comparison { from: version.min(other), to: version.max(other) })
    }

    /// The outcome of the wanted comparison, once it is in.
    fn outcome(&self) -> Option<&Result<Vec<Step>>> {
        self.compared.as_ref().filter(|(of, _)| Some(*of) == self.wanted()).map(|(_, steps)| steps)
    }

    pub fn selected_change(&self) -> Option<&Step> {
        self.outcome()?.as_ref().ok()?.get(self.changes.selected()?)
    }

    pub fn toggle_base(&mut self) {
        let version = self.selected().map(|update| update.version);
        self.base = version.filter(|_| version != self.base);
    }

    pub fn drop_marks(&mut self) {
        if self.base.take().is_none() {
            self.timeline = None;
            self.versions.invalidate();
            self.changes.invalidate();
        }
    }

    fn relist(&mut self) {
        if self.versions.is_stale() {
            let listed = self.updates.iter().enumerate().filter(|(_, update)| {
                let (author, commit) =
                    (update.author().unwrap_or(""), update.commit().unwrap_or(""));
                let dirty = if update.is_dirty() { "dirty" } else { "" };
                let words = [&update.kind, &update.result, &update.message, author, commit, dirty]
                    .join(" ");
                let in_timeline = |(_, versions): &(Urn, Option<BTreeSet<u64>>)| {
                    versions.as_ref().is_some_and(|it| it.contains(&update.version))
                };
                self.timeline.as_ref().is_none_or(in_timeline)
                    && self.versions.filter().matches(&[&words.to_lowercase()], None)
            });
            self.versions.refill(listed.map(|(index, _)| index).collect());
        }
        if let (true, Some((_, Ok(steps)))) = (self.changes.is_stale(), &self.compared) {
            let listed = steps.iter().enumerate().filter(|(_, step)| {
                let rename = diff::rename_of(step).unwrap_or_default().to_lowercase();
                let words = [&words::searchable(step.urn()), words::verb(step.action), &rename];
                self.timeline.as_ref().is_none_or(|(urn, _)| urn == step.urn())
                    && self.changes.filter().matches(&words, step.record().map(AsRef::as_ref))
            });
            self.changes.refill(listed.map(|(index, _)| index).collect());
        }
    }
}

impl Console {
    pub fn refresh_history(&mut self) -> Subject {
        let history = &mut self.history;
        history.relist();
        let mut effects = Vec::new();
        let searching = matches!(history.timeline, Some((_, None)));
        if history.paging == Paging::More && history.versions.is_at_end() && !searching {
            history.paging = Paging::Asked;
            effects.push(Effect::LoadHistory { skip: history.updates.len() });
        }
        if let (Some(wanted), None, false) =
            (history.wanted(), history.outcome(), history.comparing)
        {
            history.comparing = true;
            effects.push(Effect::Compare(wanted));
        }
        effects.into_iter().for_each(|effect| self.ask(effect));
        let records =
            |step: &Step| Subject::Records { old: step.old.clone(), new: step.new.clone() };
        self.history.selected_change().map_or(Subject::Nothing, records)
    }

    pub fn show_timeline(&mut self) {
        let Some(urn) = self.selected_resource().map(|record| record.urn.clone()) else { return };
        (self.history.timeline, self.history.base) = (Some((urn.clone(), None)), None);
        self.history.versions.clear_filter();
        self.history.changes.invalidate();
        self.ask(Effect::Timeline(urn));
        self.show(Tab::History);
    }

    pub fn timeline_loaded(&mut self, urn: &Urn, versions: Result<BTreeSet<u64>>) {
        let Some((_, known)) = self.history.timeline.as_mut().filter(|(of, _)| of == urn) else {
            return;
        };
        self.history.versions.invalidate();
        match versions {
            Ok(versions) => *known = Some(versions),
            Err(error) => {
                self.history.timeline = None;
                self.report(&error, None);
            }
        }
    }

    pub fn restore(&mut self) {
        if let Some(version) = self.history.selected().map(|update| update.version) {
            self.ask(Effect::PreviewEdit(Edit::Restore { version }));
        }
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let history = &console.history;
    let back = console.settings.keymap.label(Command::Back);
    let mut banner = match history.wanted() {
        Some(Comparison { from: 0, to }) => {
            vec![canvas.span(format!("Version {to}, from nothing"), "title")]
        }
        Some(Comparison { from, to }) => {
            vec![canvas.span(format!("Version {from} → {to}"), "title")]
        }
        None => vec![canvas.span("History", "title")],
    };
    if let Some((urn, _)) = &history.timeline {
        banner.push(
            canvas.span(format!("  the timeline of {}; {back} shows all", urn.name()), "accent"),
        );
    } else if let Some(base) = history.base {
        banner.push(canvas.span(format!("  comparing with {base}; {back} stops"), "accent"));
    }
    canvas.line(panes.banner, banner);
    versions(console, canvas, panes.upper);
    changes(console, canvas, panes.list);

    let mut about = Prose::default();
    if let Some(update) = history.selected().filter(|_| console.focus == Pane::Upper) {
        let took = update.ended.map(|end| format!(" in {}", words::elapsed(update.started, end)));
        let by = update.author().map(|author| format!(" by {author}")).unwrap_or_default();
        let when = words::moment(update.started);
        about.field("run", format!("{}{by}, {when}", kind(update)));
        about.field("result", format!("{}{}", update.result, took.unwrap_or_default()));
        let message = console.masked(&update.message);
        for (name, value) in
            [("message", message.as_str()), ("commit", update.commit().unwrap_or(""))]
        {
            if !value.is_empty() {
                about.field(name, value);
            }
        }
        if update.is_dirty() {
            about.field("tree", "dirty: it had uncommitted changes");
        }
    }
    let urn = history.selected_change().map(Step::urn);
    let title = urn.map(|urn| canvas.title(urn.name(), urn.type_token())).unwrap_or_default();
    view::detail(console, canvas, panes.detail, title, &about);
}

fn kind(update: &Update) -> &str {
    match update.kind.as_str() {
        "import" => "edit",
        "resource-import" => "import",
        other => other,
    }
}

fn versions(console: &Console, canvas: &mut Canvas, area: Rect) {
    let (history, focused) = (&console.history, console.focus == Pane::Upper);
    let inside = canvas.panel(area, canvas.title("Versions", ""), focused);
    let digits = history.updates.first().map_or(1, |newest| newest.version.to_string().len());
    history.versions.draw(canvas, inside, focused, |canvas, index| {
        version(console, canvas, &history.updates[index], digits, inside.width)
    });
    if history.versions.items().is_empty() {
        let prose = match (&history.paging, &history.timeline) {
            (_, Some((_, None))) => Prose::of("Reading each version…", "muted"),
            (Paging::Failed(error), _) => Prose::of_error(error),
            (Paging::Complete, _) if history.updates.is_empty() => Prose::of(
                "Nothing has been run on this stack. Each update will be listed here.",
                "muted",
            ),
            (Paging::Complete, _) => Prose::of("No version matches.", "muted"),
            _ => Prose::of("Reading the history…", "muted"),
        };
        canvas.placeholder(inside, &prose);
    }
}

fn version(
    console: &Console,
    canvas: &Canvas,
    update: &Update,
    digits: usize,
    width: u16,
) -> Vec<Span<'static>> {
    let (glyph, role) = match update.result.as_str() {
        "succeeded" => ("✓", "success"),
        "failed" => ("✗", "error"),
        _ => ("…", "warning"),
    };
    let base = if console.history.base == Some(update.version) { "◎" } else { " " };
    let mut spans = vec![
        canvas.span(base, "marked"),
        canvas.span(format!("{:>digits$} ", update.version), "title"),
        canvas.span(glyph, role),
        canvas.span(format!(" {:<7} ", kind(update)), "text"),
        canvas.cell(&words::ago(update.started, console.now), 9, "muted"),
    ];
    if width >= 72 {
        spans.push(canvas.cell(update.author().unwrap_or_default(), 12, "muted"));
        spans.push(
            canvas
                .span(format!(" {:<7} ", text::prefix(update.commit().unwrap_or(""), 7)), "muted"),
        );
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
    spans.extend(ops.iter().filter_map(|(op, glyph, role)| {
        let count = update.changes.get(*op).filter(|count| **count > 0)?;
        Some(canvas.span(format!("{glyph}{count} "), *role))
    }));
    if update.amended() > 0 {
        spans.push(canvas.span(format!("≈{} ", update.amended()), "op.update"));
    }
    spans.push(canvas.span(console.masked(update.message.lines().next().unwrap_or("")), "text"));
    spans
}

fn changes(console: &Console, canvas: &mut Canvas, area: Rect) {
    let (history, focused) = (&console.history, console.focus == Pane::List);
    let inside = canvas.panel(area, canvas.title("Changes", ""), focused);
    let prose = match history.outcome() {
        Some(Ok(steps)) if !history.changes.items().is_empty() => {
            let widest = usize::from(inside.width).saturating_sub(4).min(40);
            let names = history
                .changes
                .column((4, widest), |it| text::width(&words::name_or_rename(&steps[it])));
            return history.changes.draw(canvas, inside, focused, |canvas, index| {
                let step = &steps[index];
                let kind = if usize::from(inside.width) >= names + 24 {
                    step.urn().type_token()
                } else {
                    ""
                };
                vec![
                    canvas.span(format!(" {} ", diff::symbol(step.action)), step.action),
                    canvas.cell(&words::name_or_rename(step), names, "text"),
                    canvas.span(format!("  {kind}").trim_end(), "muted"),
                ]
            });
        }
        Some(Ok(_)) => Prose::of("No resource differs.", "muted"),
        Some(Err(error)) => Prose::of_error(error),
        None if history.wanted().is_some() => Prose::of("Comparing…", "muted"),
        None => return,
    };
    canvas.placeholder(inside, &prose);
}

//! Draws the Drift view.

use ratatui::layout::Rect;

use super::{Check, DriftView, Verdict};
use crate::console::input::command::Command;
use crate::console::stack::describe;
use crate::console::stack::steps::Row;
use crate::console::stack::view::{Pane, Scene, Shared};
use crate::console::widgets::{Canvas, Prose, words};
use crate::model::{Action, Status};

impl DriftView {
    pub(super) fn draw_banner(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        if let Some(warning) = self.table.state().plan.vanished {
            return canvas.line(area, canvas.span(format!("⚠ {warning}"), "error"));
        }
        let mut counts = Vec::new();
        for verdict in [Verdict::Gone, Verdict::Changed, Verdict::Unreadable] {
            let count = self.count(verdict);
            if count > 0 {
                let [glyph, word, role] = verdict.look();
                counts.push(canvas.span(format!("  {glyph}{count} {word}"), role));
            }
        }
        let room = canvas.line_right(area, counts);
        let read = words::count(self.verdicts.len(), "resource");
        let (text, role) = match &self.check {
            Check::Running(_) => {
                let spinner = words::spinner(scene.now);
                let activity = self.table.activity().unwrap_or(read);
                (format!("{spinner} Reading the cloud  {activity}"), "status.running")
            }
            Check::Failed(error) => (format!("✗ The check is incomplete: {error}"), "error"),
            Check::Done(_) if self.code.is_busy() => {
                (format!("{} Previewing the code", words::spinner(scene.now)), "status.running")
            }
            Check::Done(at) => (format!("Checked {read} {}", words::ago(*at, scene.now)), "title"),
            Check::NotMade => ("Not checked since the state last changed".into(), "muted"),
        };
        canvas.line(room, canvas.span(text, role));
    }

    pub(super) fn draw_list(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let focused = scene.focus == Pane::List;
        let folded = self.count(Verdict::Ignored) + self.count(Verdict::OutputsOnly);
        let mut note = String::new();
        if folded > 0 && !self.shows_folded {
            let key = scene.key(Command::ShowUnchanged);
            note = format!("{folded} ignored or output-only; {key} lists them");
        }
        let inside = canvas.panel(area, canvas.title("Drift", &note), focused);
        let widest = usize::from(inside.width) * 2 / 5;
        let names = self.list.column((4, widest), |index| self.table.row(index).name_width());
        self.list.draw(canvas, inside, focused, |canvas, index| {
            let step = self.table.row(index).step();
            let [glyph, word, role] = self.verdicts[index].look();
            let changes = match self.verdicts[index] {
                Verdict::Gone => String::new(),
                _ => describe::changed_properties(step, scene.stack),
            };
            let outlook = match self.code.of_resource(step.urn()) {
                Some(it) if it.is_undone => canvas.span("code differs  ", "warning"),
                Some(_) => canvas.span("code agrees   ", "success"),
                None => Default::default(),
            };
            vec![
                canvas.span(format!(" {glyph} "), role),
                canvas.cell(&words::name(step), names, "text"),
                canvas.span(format!("  {word:<7}  "), role),
                outlook,
                canvas.span(changes, "muted"),
            ]
        });
        if self.list.items().is_empty() {
            canvas.placeholder(inside, &self.instead_of_rows(scene));
        }
    }

    fn instead_of_rows(&self, scene: &Scene) -> Prose {
        let mut prose = match &self.check {
            Check::Running(_) => return Prose::of("No drift so far.", "muted"),
            Check::Failed(error) => Prose::of_error(error),
            _ if !self.list.filter().is_empty() => {
                Prose::of("No drift matches the filter.", "muted")
            }
            Check::Done(_) if self.count(Verdict::Same) < self.verdicts.len() => {
                Prose::of("✓ Only ignored properties and outputs differ.", "success")
            }
            Check::Done(_) => Prose::of("✓ The cloud is as the state records it.", "success"),
            Check::NotMade => Prose::default(),
        };
        let key = scene.key(Command::Reload);
        let again = format!("{key} reads every resource from the cloud, and writes nothing.");
        prose.gap().say(again, "muted");
        prose
    }

    pub(super) fn explain(&self, row: Row, stack: &Shared) -> Prose {
        let verdict = self.verdicts[row.index];
        let [.., role] = verdict.look();
        let mut about = Prose::of(verdict.explanation(), role);
        if let Status::Failed(_, message) = row.status() {
            about.say(message, "text");
        }
        about.append(self.code.about(row.urn(), stack));
        about
    }

    pub(super) fn about(&self, row: Row, scene: &Scene) -> Prose {
        let mut about = self.explain(row, scene.stack);
        let changes = |row: Row| row.will_run() && !matches!(row.action(), Action::Refresh(_));
        let is_planned = !scene.plan.is_live() && scene.plan.row_of(row.urn()).is_some_and(changes);
        if is_planned && self.code.of_resource(row.urn()).is_none() {
            about.say("The plan in Review changes it too; that is not shown here.", "muted");
        }
        about
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.verdicts.iter().filter(|it| **it == verdict).count()
    }
}

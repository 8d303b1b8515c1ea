//! What a view can read while it draws.

use jiff::Timestamp;
use ratatui::layout::Constraint::Length;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::{Pane, Shared, rows};
use crate::console::input::command::{Command, Scope};
use crate::console::input::keymap::Keymap;
use crate::console::panes::diff::DiffPane;
use crate::console::stack::steps::StepTable;
use crate::console::stack::stored::Load;
use crate::console::widgets::{Canvas, List, Prose};

pub struct Scene<'s> {
    pub stack: &'s Shared,
    /// The steps that Review has.
    pub plan: &'s StepTable,
    pub focus: Pane,
    pub now: Timestamp,
    pub keymap: &'s Keymap,
    pub scopes: &'s [Scope],
    pub values: &'s DiffPane,
}

impl Scene<'_> {
    /// How to ask for a command, for use in a sentence.
    pub fn key(&self, command: Command) -> String {
        self.keymap.label(command)
    }

    /// The pane that describes the selection: a few lines about it, and under them its values.
    pub fn draw_detail(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        title: Vec<Span<'static>>,
        about: &Prose,
    ) {
        if area.is_empty() {
            return;
        }
        let focused = self.focus == Pane::Detail;
        let inside = canvas.panel(area, title, focused);
        let column = inside.inner(Margin::new(1, 0));
        let for_values = self.values.height().min(usize::from(inside.height) * 3 / 5) as u16;
        let needed = about.height(column.width, inside.height + 1);
        let height = needed.min(inside.height - for_values);
        about.draw(canvas, Rect { height, ..column }, 0);

        let can_explain = self.keymap.within(self.scopes).any(|it| it.command == Command::Why);
        if needed > height && can_explain {
            let key = canvas.span(self.key(Command::Why), "key");
            canvas.footnote(inside, vec![key, canvas.span(" for more", "muted")]);
        }
        let has_gap = height > 0 && inside.height > height + for_values;
        let [_, values] = rows(inside, Length(if has_gap { height + 1 } else { height }));
        self.values.render(values, canvas.buffer, canvas.theme, focused);
    }

    /// What a list of stored things says when it has no rows.
    pub fn instead_of_rows(&self, list: &List, if_empty: &str) -> Prose {
        match &self.stack.stored {
            Load::Loading => Prose::of("Reading the state…", "muted"),
            Load::Failed(error) => {
                let mut prose = self.stack.explain(error);
                prose.gap().say(format!("{} tries again.", self.key(Command::Reload)), "muted");
                prose
            }
            Load::Ready(_) if list.filter().is_empty() => Prose::of(if_empty, "muted"),
            Load::Ready(_) => {
                let back = self.key(Command::Back);
                Prose::of(format!("Nothing matches the filter. {back} clears it."), "muted")
            }
        }
    }
}

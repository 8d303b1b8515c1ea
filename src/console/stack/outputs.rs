//! The Outputs view: the stack's outputs and its config, with secrets masked.

use ratatui::layout::Rect;

use super::config;
use super::stored::{Entry, Load};
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, View};
use crate::console::input::command::{Command, Scope};
use crate::console::message::{StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, List, Prose, words};

#[derive(Default)]
pub struct OutputsView {
    list: List,
}

impl OutputsView {
    fn selected<'s>(&self, stored: &'s Load) -> Option<&'s Entry> {
        stored.entries().get(self.list.selected()?)
    }

    fn relist(&mut self, stored: &Load) {
        if !self.list.is_stale() {
            return;
        }
        let listed = stored.entries().iter().enumerate().filter(|(_, entry)| {
            let secret = if entry.has_secret { "secret" } else { "" };
            let name = entry.name.to_lowercase();
            let excerpt = entry.excerpt.to_lowercase();
            let source = entry.source.as_deref().unwrap_or_default().to_lowercase();
            self.list.filter().matches(&[entry.kind, &name, &excerpt, secret, &source], None)
        });
        self.list.refill(listed.map(|(index, _)| index).collect());
    }

    fn draw_list(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let list = &self.list;
        let entries = scene.stack.stored.entries();
        let focused = scene.focus == Pane::List;
        let inside = canvas.panel(area, canvas.title("Outputs and config", ""), focused);
        let width = usize::from(inside.width);
        let source = |index: usize| entries[index].source.as_deref().unwrap_or_default();
        let names = list.column((4, width * 2 / 5), |index| text::width(&entries[index].name));
        let sources = list.column((0, width / 4), |index| text::width(source(index)));
        let room = width.saturating_sub(names + sources + 14);
        let excerpts = list.column((0, room), |index| text::width(&entries[index].excerpt));
        list.draw(canvas, inside, focused, |canvas, index| {
            let entry = &entries[index];
            let kind_role = if entry.kind == "output" { "info" } else { "muted" };
            let value_role = if entry.has_secret { "secret" } else { "text" };
            vec![
                canvas.span(format!(" {}  ", entry.kind), kind_role),
                canvas.cell(&entry.name, names, "text"),
                "  ".into(),
                canvas.cell(&entry.excerpt, excerpts, value_role),
                canvas.span(format!("  {}", source(index)).trim_end(), "muted"),
            ]
        });
        if list.items().is_empty() {
            let add = scene.key(Command::AddConfig);
            let empty = format!("No outputs and no config. {add} sets a config key.");
            canvas.placeholder(inside, &scene.instead_of_rows(list, &empty));
        }
    }
}

impl View for OutputsView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        self.relist(&cx.stack.stored);
        match self.selected(&cx.stack.stored) {
            Some(entry) => Subject::Values(entry.values.clone()),
            None => Subject::Nothing,
        }
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        draw_banner(scene, canvas, panes.banner);
        self.draw_list(scene, canvas, panes.list);
        let mut title = Vec::new();
        let mut about = Prose::default();
        if let Some(entry) = self.selected(&scene.stack.stored) {
            title = canvas.title(&entry.name, entry.kind);
            if let Some(source) = &entry.source {
                about.field("from", source);
            }
        }
        scene.draw_detail(canvas, panes.detail, title, &about);
    }

    /// Each row is a value, so the keys for values work in the list too.
    fn scopes(&self, _: &Shared, _: Focus) -> Vec<Scope> {
        vec![Scope::Detail, Scope::Config]
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        let selected = self.selected(&cx.stack.stored).filter(|entry| entry.kind == "config");
        match (command, selected) {
            (Command::Reload, _) => cx.emit(StackEffect::OpenEnvironments),
            (Command::AddConfig | Command::AddSecret, _) => {
                config::add(command == Command::AddSecret, cx);
            }
            (Command::EditConfig, Some(entry)) => config::edit(entry, cx),
            (Command::RemoveConfig, Some(entry)) => config::remove(entry, cx),
            (Command::EditConfig | Command::RemoveConfig, None) => {
                cx.refuse("Put the cursor on a config value for that");
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        if let ViewMessage::Reloaded { .. } = message {
            let selected = self.list.selected();
            self.list.reset();
            self.relist(&cx.stack.stored);
            if let Some(index) = selected {
                self.list.select(index);
            }
        }
    }
}

fn draw_banner(scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let entries = scene.stack.stored.entries();
    let outputs = entries.iter().filter(|entry| entry.kind == "output").count();
    let counts =
        [words::count(outputs, "output"), words::count(entries.len() - outputs, "config value")];
    let mut banner = vec![canvas.span(counts.join(", "), "title")];
    if let Some(stored) = scene.stack.stored.ready() {
        if let Some(error) = &stored.config_error {
            let error = scene.stack.info.advice.apply(error.message());
            banner.push(canvas.span(format!("  ⚠ {error}"), "warning"));
        }
        if stored.has_unopened_environments {
            let key = scene.key(Command::Reload);
            banner.push(canvas.span(format!("  {key} opens the environments"), "muted"));
        }
    }
    canvas.line(area, banner);
}

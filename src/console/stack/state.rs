//! The State view: every resource on record, and the edits that can be made to them.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::stored::Load;
use super::stored::inventory::flags;
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, Source, View};
use super::{Tab, describe};
use crate::automation::Edit;
use crate::console::dialogs::{Prompt, Reader};
use crate::console::input::command::{Command, Scope};
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::panes::diff::Subject;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{Resource, Urn};

#[derive(Default)]
pub struct StateView {
    list: List,
}

impl StateView {
    fn selected<'s>(&self, stored: &'s Load) -> Option<&'s Arc<Resource>> {
        stored.resources().get(self.list.selected()?)
    }

    fn relist(&mut self, stored: &Load) {
        if let Some(stored) = stored.ready()
            && self.list.is_stale()
        {
            let matching = (0..stored.resources.len()).filter(|index| {
                let words = &stored.listed[*index].words;
                self.list.filter().matches(&[words], Some(&stored.resources[*index]))
            });
            self.list.refill(matching.collect());
        }
    }

    /// Returns whether it is listed.
    fn select(&mut self, urn: &Urn, stored: &Load) -> bool {
        self.relist(stored);
        let index = stored.resources().iter().position(|it| it.urn == *urn && !it.delete);
        index.is_some_and(|index| self.list.select(index))
    }

    fn show_resource(&mut self, urn: &Urn, cx: &mut Context) {
        cx.request(Intent::Show(Tab::State));
        if !self.select(urn, &cx.stack.stored) {
            self.list.clear_filter();
            if !self.select(urn, &cx.stack.stored) {
                cx.refuse(format!("{} is not in the state", urn.name()));
            }
        }
    }

    /// The selected resource's facts, with what uses it.
    fn facts<'s>(&self, stack: &'s Shared) -> Option<(&'s Resource, Prose)> {
        let stored = stack.stored.ready()?;
        let index = self.list.selected()?;
        let record = &stored.resources[index];
        let mut facts = describe::facts(record, stack);
        let users = &stored.listed[index].users;
        if !users.is_empty() {
            let names = users.iter().map(|user| stored.resources[*user].urn.name());
            facts.field("used by", words::some_of(names));
        }
        Some((record, facts))
    }

    fn explain(&self, cx: &mut Context) {
        let Some((record, facts)) = self.facts(cx.stack) else { return };
        let mut prose = Prose::default();
        prose.field("urn", record.urn.as_str()).field("type", &record.type_token).append(facts);
        cx.open(Reader::new(record.urn.name(), prose));
    }

    fn edit(&mut self, command: Command, cx: &mut Context) {
        let chosen = self.list.take_chosen();
        let records: Vec<_> =
            chosen.iter().filter_map(|index| cx.stack.stored.resources().get(*index)).collect();
        if records.iter().any(|record| record.delete) {
            return cx.refuse("An old copy that awaits deletion goes with the next update");
        }
        let urns: Vec<_> = records.iter().map(|record| record.urn.clone()).collect();
        let edit = match (command, urns.as_slice()) {
            (_, []) => return,
            (Command::Rename, [urn]) => return cx.open(new_name(urn.clone())),
            (Command::Rename, _) => return cx.refuse("Rename one resource at a time"),
            (Command::Protect, _) => {
                Edit::Protect { urns, protect: !records.iter().all(|it| it.protect) }
            }
            (Command::Taint, _) => Edit::Taint { urns, taint: !records.iter().all(|it| it.taint) },
            _ => Edit::Delete { urns, dependents: true, force: false },
        };
        cx.request(Intent::PreviewEdit(edit));
    }

    fn draw_list(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let list = &self.list;
        let records = scene.stack.stored.resources();
        let listed = scene.stack.stored.ready().map_or(&[][..], |stored| &stored.listed);
        let focused = scene.focus == Pane::List;
        let inside = canvas.panel(area, canvas.title("Resources", ""), focused);
        // A filter's matches have no parents to stand under.
        let is_tree = list.filter().is_empty();
        let indent = |index: usize| if is_tree { 2 * listed[index].depth.min(6) } else { 0 };
        let width = usize::from(inside.width);
        let limits = (4, width * 2 / 5);
        let names = list.column(limits, |index| indent(index) + listed[index].name_width);
        let kinds = list.column(limits, |index| records[index].type_token.len());
        list.draw(canvas, inside, focused, |canvas, index| {
            let record = &records[index];
            let indent = indent(index).min(names / 2);
            let flags = flags(record);
            let (last, role) = if flags.is_empty() && width >= names + kinds + 24 {
                (scene.stack.masked(&record.id), "muted")
            } else {
                (flags, "warning")
            };
            vec![
                " ".repeat(1 + indent).into(),
                canvas.cell(record.urn.name(), names - indent, "text"),
                "  ".into(),
                canvas.cell(&text::truncate_start(&record.type_token, kinds), kinds, "muted"),
                canvas.span(format!("  {last}").trim_end(), role),
            ]
        });
        if list.items().is_empty() {
            let review = scene.key(Command::Show(Tab::Review));
            let empty = format!("The stack has no resources. {review} reviews its first update.");
            canvas.placeholder(inside, &scene.instead_of_rows(list, &empty));
        }
    }
}

impl View for StateView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        self.relist(&cx.stack.stored);
        self.selected(&cx.stack.stored).cloned().map_or(Subject::Nothing, Subject::Record)
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        let stored = &scene.stack.stored;
        let count = words::count(stored.resources().len(), "resource");
        let mut banner = vec![canvas.span(count, "title")];
        if stored.ready().is_some_and(|stored| !stored.is_decrypted) {
            banner.push(canvas.span("  secrets are still encrypted", "muted"));
        }
        canvas.line(panes.banner, banner);
        self.draw_list(scene, canvas, panes.list);
        let (title, about) = match self.facts(scene.stack) {
            Some((record, facts)) => (canvas.title(record.urn.name(), &record.type_token), facts),
            None => Default::default(),
        };
        scene.draw_detail(canvas, panes.detail, title, &about);
    }

    fn scopes(&self, _: &Shared, _: Focus) -> Vec<Scope> {
        vec![Scope::State]
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        let stored = &cx.stack.stored;
        match (command, self.selected(stored)) {
            (Command::Reload, _) => cx.request(Intent::LoadState),
            (Command::Why, _) => self.explain(cx),
            (Command::Links, Some(record)) => {
                cx.open(describe::links(record, Source::State(stored)))
            }
            (Command::Timeline, Some(record)) => {
                cx.request(Intent::ShowTimeline(record.urn.clone()))
            }
            (Command::Protect | Command::Taint | Command::Rename | Command::Remove, _) => {
                self.edit(command, cx);
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn carry_out(&mut self, intent: &Intent, cx: &mut Context) {
        if let Intent::ShowResource(urn) = intent {
            self.show_resource(urn, cx);
        }
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        if let ViewMessage::Reloaded { before } = message {
            let selected = self.selected(before);
            self.list.reset();
            if let Some(record) = selected {
                self.select(&record.urn, &cx.stack.stored);
            }
        }
    }

    fn selected_urn<'v>(&'v self, stack: &'v Shared) -> Option<&'v Urn> {
        self.selected(&stack.stored).map(|record| &record.urn)
    }
}

fn new_name(urn: Urn) -> Prompt {
    let body = "The new name in the state. Give it the same name in the program, or the next \
                update will replace it.";
    let old_name = urn.name().to_owned();
    let rename = move |name| Intent::PreviewEdit(Edit::Rename { urn: urn.clone(), name });
    Prompt::new(format!("Rename {old_name}"), body, rename).starting_with(&old_name)
}

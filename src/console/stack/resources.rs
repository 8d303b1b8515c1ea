//! The State view: every resource on record, and the links between them.

use std::sync::Arc;

use indexmap::IndexMap;

use super::inventory::flags;
use crate::console::dialogs::{Choice, Picker, Reader};
use crate::console::input::command::Command;
use crate::console::panes::diff::Subject;
use crate::console::state::{Console, Pane, Tab};
use crate::console::theme::text;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{PropertyMap, Resource, Urn};

#[derive(Default)]
pub struct StateView {
    pub list: List,
    /// The selected record, and its values as the pane takes them.
    shown: Option<(Arc<Resource>, Arc<PropertyMap>)>,
}

impl Console {
    pub fn selected_resource(&self) -> Option<&Arc<Resource>> {
        self.stored.resources().get(self.resources.list.selected()?)
    }

    pub fn refresh_resources(&mut self) -> Subject {
        let list = &mut self.resources.list;
        if let Some(stored) = self.stored.ready().filter(|_| list.is_stale()) {
            let matching = (0..stored.resources.len()).filter(|index| {
                list.filter()
                    .matches(&[&stored.listed[*index].words], Some(&stored.resources[*index]))
            });
            list.refill(matching.collect());
        }
        let Some(record) = self.selected_resource().cloned() else { return Subject::Nothing };
        self.resources.shown.take_if(|(shown, ..)| !Arc::ptr_eq(shown, &record));
        let (_, values) = self.resources.shown.get_or_insert_with(|| {
            let sides = [("inputs", &record.inputs), ("outputs", &record.outputs)];
            let sides = sides.into_iter().filter(|(_, values)| !values.is_empty());
            let values = sides.map(|(side, values)| (side.to_owned(), values.clone().into()));
            (record.clone(), Arc::new(values.collect()))
        });
        Subject::Values(values.clone())
    }

    /// Returns whether it is listed.
    pub fn select_resource(&mut self, urn: &Urn) -> bool {
        self.refresh_resources();
        let records = self.stored.resources();
        let index = records.iter().position(|record| record.urn == *urn && !record.delete);
        index.is_some_and(|index| self.resources.list.select(index))
    }

    pub fn show_resource(&mut self, urn: &Urn) {
        self.show(Tab::State);
        if !self.select_resource(urn) {
            self.resources.list.clear_filter();
            if !self.select_resource(urn) {
                self.refuse(format!("{} is not in the state", urn.name()));
            }
        }
    }

    /// Offers every true dependency and dependent, including those that the graph leaves out.
    pub fn pick_link(&mut self) {
        let (record, all): (_, Vec<_>) = match self.tab {
            Tab::Review => {
                let record = self.review.selected().and_then(|row| row.step.record());
                (record, self.review.board.records().collect())
            }
            _ => (self.selected_resource(), self.stored.resources().iter().collect()),
        };
        let Some(record) = record else { return };
        let mut links = IndexMap::new();
        for urn in record.needs() {
            links.entry(urn).or_insert_with(|| format!("← {}", relation(record, urn)[0]));
        }
        for user in all.iter().filter(|other| other.needs().any(|urn| *urn == record.urn)) {
            links.insert(&user.urn, format!("→ {}", relation(user, &record.urn)[1]));
        }
        let choices = links.into_iter().map(|(urn, how)| {
            let detail = format!("{}  {}", text::pad(&how, 30), urn.type_token());
            Choice::new(urn.name(), detail, self.jump_to(urn.clone()))
        });
        let picker = Picker::new(format!("Linked to {}", record.urn.name()), choices.collect());
        self.open(picker);
    }

    /// The selected resource's facts, with what uses it.
    fn selected_facts(&self) -> Option<(&Resource, Prose)> {
        let (stored, index) = (self.stored.ready()?, self.resources.list.selected()?);
        let (record, users) = (&stored.resources[index], &stored.listed[index].users);
        let mut facts = self.facts(record);
        if !users.is_empty() {
            let names = users.iter().map(|user| stored.resources[*user].urn.name());
            facts.field("used by", words::some_of(names));
        }
        Some((record, facts))
    }

    pub fn explain_resource(&mut self) {
        let Some((record, facts)) = self.selected_facts() else { return };
        let mut prose = Prose::default();
        prose.field("urn", record.urn.as_str()).field("type", &record.type_token).append(facts);
        self.open(Reader::new(record.urn.name(), prose));
    }

    /// A record's identity and options.
    pub fn facts(&self, record: &Resource) -> Prose {
        let mut prose = Prose::default();
        let names = |urns: &[Urn]| words::some_of(urns.iter().map(Urn::name));
        let position = record.source_position.as_deref().unwrap_or_default();
        let fields = [
            ("id", self.masked(&record.id)),
            ("flags", flags(record)),
            ("source", position.trim_start_matches("project:///").replace(['#', ','], ":")),
            ("modified", record.modified.map(words::moment).unwrap_or_default()),
            (
                "parent",
                record.parent.iter().filter(|it| !it.is_root_stack()).map(Urn::name).collect(),
            ),
            (
                "provider",
                record
                    .provider
                    .iter()
                    .map(|it| &it.urn)
                    .filter(|it| !it.is_default_provider())
                    .map(Urn::name)
                    .collect(),
            ),
            ("needs", names(&record.dependencies)),
        ];
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
            prose.field(name, value);
        }
        let timeouts = &record.custom_timeouts;
        let timeouts =
            [("create", timeouts.create), ("update", timeouts.update), ("delete", timeouts.delete)];
        let timeouts = timeouts.iter().filter(|(_, seconds)| *seconds > 0.0);
        let timeouts: Vec<_> = timeouts.map(|(op, seconds)| format!("{op} {seconds}s")).collect();
        let options = [
            ("ignoreChanges", record.ignore_changes.join(", ")),
            ("replaceOnChanges", record.replace_on_changes.join(", ")),
            ("additionalSecretOutputs", record.additional_secret_outputs.join(", ")),
            ("hideDiffs", record.hide_diff.join(", ")),
            ("deletedWith", names(record.deleted_with.as_slice())),
            ("replaceWith", names(&record.replace_with)),
            ("aliases", names(&record.aliases)),
            ("import", self.masked(record.import_id.as_deref().unwrap_or_default())),
            ("customTimeouts", timeouts.join(", ")),
        ];
        for (name, value) in options.iter().filter(|(_, value)| !value.is_empty()) {
            prose.field("option", format!("{name}: {value}"));
        }
        for error in &record.init_errors {
            prose.item(("✗ ", "error"), self.masked(error), "error");
        }
        prose
    }
}

/// How `user` refers to `used`: seen from the user, and from the used.
fn relation(user: &Resource, used: &Urn) -> [String; 2] {
    let properties = user.property_dependencies.iter().filter(|(_, urns)| urns.contains(used));
    let properties: Vec<_> = properties.map(|(name, _)| name.as_str()).collect();
    if !properties.is_empty() {
        let properties = words::some_of(properties.into_iter());
        [format!("feeds {properties}"), format!("uses it for {properties}")]
    } else if user.parent.as_ref() == Some(used) {
        ["parent", "child"].map(String::from)
    } else if user.provider.as_ref().is_some_and(|provider| provider.urn == *used) {
        ["provider", "is managed by it"].map(String::from)
    } else {
        ["dependency", "depends on it"].map(String::from)
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let (list, records) = (&console.resources.list, console.stored.resources());
    let mut banner = vec![canvas.span(words::count(records.len(), "resource"), "title")];
    if console.stored.ready().is_some_and(|stored| !stored.open) {
        banner.push(canvas.span("  secrets are still encrypted", "muted"));
    }
    canvas.line(panes.banner, banner);

    let focused = console.focus == Pane::List;
    let inside = canvas.panel(panes.list, canvas.title("Resources", ""), focused);
    let listed = console.stored.ready().map_or(&[][..], |stored| &stored.listed);
    // A filter's matches have no parents to stand under.
    let indent =
        |index: usize| if list.filter().is_empty() { 2 * listed[index].depth.min(6) } else { 0 };
    let width = usize::from(inside.width);
    let names = list.column((4, width * 2 / 5), |index| indent(index) + listed[index].name_width);
    let kinds = list.column((4, width * 2 / 5), |index| records[index].type_token.len());
    list.draw(canvas, inside, focused, |canvas, index| {
        let (record, flags, indent) =
            (&records[index], flags(&records[index]), indent(index).min(names / 2));
        let (last, role) = match flags.is_empty() {
            true if width >= names + kinds + 24 => (console.masked(&record.id), "muted"),
            _ => (flags, "warning"),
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
        let review = console.settings.keymap.label(Command::ShowReview);
        let empty = format!("The stack has no resources. {review} reviews its first update.");
        canvas.placeholder(inside, &console.instead_of_rows(!list.filter().is_empty(), &empty));
    }

    let (title, about) =
        console.selected_facts().map_or_else(Default::default, |(record, facts)| {
            (canvas.title(record.urn.name(), &record.type_token), facts)
        });
    view::detail(console, canvas, panes.detail, title, &about);
}

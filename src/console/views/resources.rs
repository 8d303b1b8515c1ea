//! The State view: every resource on record, and the links between them.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::console::command::Command;
use crate::console::diff_pane::Subject;
use crate::console::layers::{Choice, Picker};
use crate::console::state::{Console, Pane, Tab};
use crate::console::theme::text;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, List, Prose, words};
use crate::model::{PropertyMap, Resource, Urn};

#[derive(Default)]
pub struct StateView {
    pub list: List,
    /// The selected record, its values as the pane takes them, and how many resources use it.
    shown: Option<(Arc<Resource>, Arc<PropertyMap>, usize)>,
}

/// What sets a record apart, in words that a filter finds.
pub fn flags(record: &Resource) -> String {
    let flags = [
        (record.protect, "protected"),
        (record.taint, "tainted"),
        (record.delete, "awaiting deletion"),
        (record.pending_replacement, "awaiting replacement"),
        (!record.init_errors.is_empty(), "unhealthy"),
        (record.external, "external"),
        (record.retain_on_delete, "retained"),
    ];
    flags.iter().filter(|(set, _)| *set).map(|(_, word)| *word).collect::<Vec<_>>().join(", ")
}

impl Console {
    pub fn selected_resource(&self) -> Option<&Arc<Resource>> {
        self.stored.resources().get(self.resources.list.selected()?)
    }

    pub fn refresh_resources(&mut self) -> Subject {
        let list = &mut self.resources.list;
        if let Some(stored) = self.stored.ready().filter(|_| list.is_stale()) {
            let matching = (0..stored.resources.len()).filter(|index| {
                list.filter().matches(&[&stored.index[*index].0], Some(&stored.resources[*index]))
            });
            list.refill(matching.collect());
        }
        let Some(record) = self.selected_resource().cloned() else { return Subject::Nothing };
        self.resources.shown.take_if(|(shown, ..)| !Arc::ptr_eq(shown, &record));
        let (_, values, _) = self.resources.shown.get_or_insert_with(|| {
            let sides = [("inputs", &record.inputs), ("outputs", &record.outputs)];
            let sides = sides.into_iter().filter(|(_, values)| !values.is_empty());
            let values = sides.map(|(side, values)| (side.to_owned(), values.clone().into()));
            let all = self.stored.resources().iter();
            let users = all.filter(|other| other.needs().any(|urn| *urn == record.urn)).count();
            (record.clone(), Arc::new(values.collect()), users)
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
            self.resources.list.set_filter("");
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
    let width = |index: usize| console.stored.ready().map_or(0, |stored| stored.index[index].1);
    let names = list.column((4, usize::from(inside.width) * 2 / 5), width);
    list.draw(canvas, inside, focused, |canvas, index| {
        let (record, flags) = (&records[index], flags(&records[index]));
        let room = usize::from(inside.width).saturating_sub(names + flags.len() + 6);
        vec![
            " ".into(),
            canvas.cell(record.urn.name(), names, "text"),
            "  ".into(),
            canvas.cell(&text::truncate_start(&record.type_token, room), room, "muted"),
            canvas.span(format!(" {flags}"), "warning"),
        ]
    });
    if list.items().is_empty() {
        let review = console.settings.keymap.label(Command::ShowReview);
        let empty = format!("The stack has no resources. {review} reviews its first update.");
        canvas.placeholder(inside, &console.instead_of_rows(!list.filter().is_empty(), &empty));
    }

    let (title, about) = match (console.selected_resource(), &console.resources.shown) {
        (Some(record), Some((.., users))) => {
            let mut facts = console.facts(record);
            if *users > 0 {
                facts.field("used by", words::count(*users, "resource"));
            }
            (canvas.title(record.urn.name(), &record.type_token), facts)
        }
        _ => Default::default(),
    };
    view::detail(console, canvas, panes.detail, title, &about);
}

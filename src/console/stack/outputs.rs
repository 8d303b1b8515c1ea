//! The Outputs view: the stack's outputs and its config, with secrets masked.

use std::collections::HashMap;
use std::sync::Arc;

use crate::automation::{Origin, StackConfig};
use crate::console::input::command::Command;
use crate::console::panes::diff::Subject;
use crate::console::state::{Console, Pane};
use crate::console::theme::text;
use crate::console::view::{self, Panes};
use crate::console::widgets::{Canvas, Prose, words};
use crate::diff;
use crate::model::{Config, MASK, PropertyMap, Scrubber, Value, advice};

pub struct Entry {
    /// `output` or `config`.
    kind: &'static str,
    name: String,
    /// The start of the value, masked.
    glimpse: String,
    /// Where a config value was set.
    source: Option<String>,
    has_secret: bool,
    /// Just this entry.
    values: Arc<PropertyMap>,
}

impl Entry {
    pub fn all(
        outputs: Option<&PropertyMap>,
        config: Option<&Config>,
        scrubber: &Scrubber,
    ) -> Vec<Self> {
        let outputs = outputs.into_iter().flatten().map(|(name, value)| ("output", name, value));
        let config = config.into_iter().flatten().map(|(name, value)| ("config", name, &value.0));
        let entry = |(kind, name, value): (_, &String, &Value)| Self {
            kind,
            source: None,
            name: name.clone(),
            glimpse: match value {
                Value::Secret(_) => MASK.to_owned(),
                Value::Array(items) => format!("[{}]", words::count(items.len(), "item")),
                Value::Object(map) => format!("{{{}}}", words::count(map.len(), "key")),
                Value::String(content) => {
                    text::prefix(&diff::conceal(content, scrubber), 200).to_owned()
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {
                    value.to_masked_json().to_string()
                }
                _ => String::new(),
            },
            has_secret: value.contains_secret(),
            values: Arc::new([(name.clone(), value.clone())].into()),
        };
        outputs.chain(config).map(entry).collect()
    }

    /// The config as it is listed. An environment marks a secret map at its leaves only.
    pub fn config_of(config: &StackConfig) -> Config {
        let mut values = Config::new();
        for entry in &config.entries {
            let mut value = entry.value();
            if entry.origins.iter().any(|origin| matches!(origin, Origin::Environment(_))) {
                value.0 = with_whole_secrets(&value.0);
            }
            values.insert(entry.key.clone(), value);
        }
        values
    }

    pub fn add_sources(entries: &mut [Self], config: &StackConfig) {
        let sources: HashMap<_, _> =
            config.entries.iter().map(|it| (&it.key, it.source())).collect();
        for entry in entries.iter_mut().filter(|entry| entry.kind == "config") {
            entry.source = sources.get(&entry.name).cloned();
        }
    }
}

/// Makes one secret of each map that holds nothing but secrets, so that its keys are masked too.
fn with_whole_secrets(value: &Value) -> Value {
    fn is_all_secret(value: &Value) -> bool {
        match value {
            Value::Object(map) => map.values().all(is_all_secret),
            Value::Array(items) => items.iter().all(is_all_secret),
            _ => value.is_secret(),
        }
    }
    match value {
        Value::Object(_) if value.contains_secret() && is_all_secret(value) => {
            Value::secret(value.reveal_deeply())
        }
        Value::Object(_) | Value::Array(_) => value.map_children(&mut with_whole_secrets),
        _ => value.clone(),
    }
}

impl Console {
    fn selected_entry(&self) -> Option<&Entry> {
        self.stored.entries().get(self.outputs.selected()?)
    }

    pub fn refresh_outputs(&mut self) -> Subject {
        if self.outputs.is_stale() {
            let listed = self.stored.entries().iter().enumerate().filter(|(_, entry)| {
                let secret = if entry.has_secret { "secret" } else { "" };
                let (name, glimpse) = (entry.name.to_lowercase(), entry.glimpse.to_lowercase());
                let source = entry.source.as_deref().unwrap_or_default().to_lowercase();
                self.outputs.filter().matches(&[entry.kind, &name, &glimpse, secret, &source], None)
            });
            self.outputs.refill(listed.map(|(index, _)| index).collect());
        }
        self.selected_entry()
            .map_or(Subject::Nothing, |entry| Subject::Values(entry.values.clone()))
    }
}

pub fn draw(console: &Console, canvas: &mut Canvas, panes: Panes) {
    let (list, entries) = (&console.outputs, console.stored.entries());
    let outputs = entries.iter().filter(|entry| entry.kind == "output").count();
    let counts =
        [words::count(outputs, "output"), words::count(entries.len() - outputs, "config value")];
    let mut banner = vec![canvas.span(counts.join(", "), "title")];
    if let Some(error) = console.stored.ready().and_then(|stored| stored.config_error.as_ref()) {
        banner.push(canvas.span(format!("  ⚠ {error}"), "warning"));
    }
    if console.stored.ready().is_some_and(|stored| stored.has_unopened_environments) {
        let key = console.settings.keymap.label(Command::Reload);
        banner.push(canvas.span(format!("  {key} opens the environments"), "muted"));
    }
    canvas.line(panes.banner, banner);

    let focused = console.focus == Pane::List;
    let inside = canvas.panel(panes.list, canvas.title("Outputs and config", ""), focused);
    let names =
        list.column((4, usize::from(inside.width) * 2 / 5), |it| text::width(&entries[it].name));
    let sources = |it: usize| entries[it].source.as_deref().map_or(0, text::width);
    let sources = list.column((0, usize::from(inside.width) / 4), sources);
    let room = usize::from(inside.width).saturating_sub(names + sources + 14);
    let glimpses = list.column((0, room), |it| text::width(&entries[it].glimpse));
    list.draw(canvas, inside, focused, |canvas, index| {
        let entry = &entries[index];
        let kind = if entry.kind == "output" { "info" } else { "muted" };
        vec![
            canvas.span(format!(" {}  ", entry.kind), kind),
            canvas.cell(&entry.name, names, "text"),
            "  ".into(),
            canvas.cell(&entry.glimpse, glimpses, if entry.has_secret { "secret" } else { "text" }),
            canvas
                .span(entry.source.as_ref().map_or(String::new(), |it| format!("  {it}")), "muted"),
        ]
    });
    if list.items().is_empty() {
        let empty =
            advice::scoped("No outputs and no config. `plumb config set KEY VALUE` adds config.");
        canvas.placeholder(inside, &console.instead_of_rows(!list.filter().is_empty(), &empty));
    }
    let (title, about) = console.selected_entry().map_or_else(Default::default, |entry| {
        let mut about = Prose::default();
        entry.source.iter().for_each(|source| _ = about.field("from", source));
        (canvas.title(&entry.name, entry.kind), about)
    });
    view::detail(console, canvas, panes.detail, title, &about);
}

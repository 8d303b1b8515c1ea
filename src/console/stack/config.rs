//! Changes to the stack's config.

use super::stored::Entry;
use super::view::Context;
use crate::automation::{ConfigKey, NewValue, looks_like_a_secret};
use crate::console::dialogs::{Prompt, Question};
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::widgets::Prose;
use crate::diff;
use crate::model::{Operation, Value};

/// A key whose value is being asked for.
#[derive(Clone)]
pub struct ConfigField {
    key: String,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Secret,
    Json,
}

#[derive(Clone)]
pub struct ConfigChange {
    pub key: ConfigKey,
    /// `None` removes the key.
    pub value: Option<NewValue>,
}

impl ConfigChange {
    pub fn in_words(&self) -> String {
        let (ConfigKey::Name(key) | ConfigKey::Path(key)) = &self.key;
        format!("{key} is {}", if self.value.is_some() { "set" } else { "removed" })
    }
}

pub fn add(is_secret: bool, cx: &mut Context) {
    let (title, form) =
        if is_secret { ("New secret", Form::Secret) } else { ("New config value", Form::Text) };
    let body = "A key such as size or aws:region, or a place in a map or list that is set already, \
                such as tags.team.";
    cx.open(Prompt::new(title, body, move |key| Intent::AskForValue(ConfigField { key, form })));
}

pub fn edit(entry: &Entry, cx: &mut Context) {
    let Some(value) = entry.values.get(&entry.name) else { return };
    let has_secret = diff::has_secret(value, &cx.stack.info.scrubber);
    let (form, text) = match value {
        Value::Object(_) | Value::Array(_) if has_secret => {
            let (plain, secret) = (cx.key(Command::AddConfig), cx.key(Command::AddSecret));
            return cx
                .refuse(format!("It holds secrets; {plain} or {secret} sets one place in it"));
        }
        _ if has_secret => (Form::Secret, String::new()),
        Value::String(text) if !text.contains('\n') => (Form::Text, text.clone()),
        _ => (Form::Json, value.to_masked_json().to_string()),
    };
    let prompt = value_prompt(ConfigField { key: entry.name.clone(), form });
    cx.prompt(if text.is_empty() { prompt } else { prompt.starting_with(&text) });
}

pub fn value_prompt(field: ConfigField) -> Prompt {
    let (title, form) = (format!("Set {}", field.key), field.form);
    let answer = move |text| Intent::SetValue(field.clone(), text);
    match form {
        Form::Text => Prompt::new(title, "The new value. A preview follows.", answer),
        Form::Json => Prompt::new(title, "The new value, in JSON. A preview follows.", answer),
        Form::Secret => {
            Prompt::secret(title, "The new value, which is encrypted. A preview follows.", answer)
        }
    }
}

pub fn set(field: ConfigField, text: String, cx: &mut Context) {
    let is_doubtful = field.form == Form::Text && looks_like_a_secret(&field.key, &text);
    let value = match field.form {
        Form::Text => NewValue::Text(text),
        Form::Secret => NewValue::Secret(text),
        Form::Json => match serde_json::from_str(&text) {
            Ok(data) => NewValue::Data(data),
            Err(error) => {
                cx.refuse(format!("That is not JSON: {error}"));
                return cx.prompt(value_prompt(field).starting_with(&text));
            }
        },
    };
    let change =
        Intent::ChangeConfig(ConfigChange { key: key_of(field.key, cx), value: Some(value) });
    if !is_doubtful {
        return cx.request(change);
    }
    let key = cx.key(Command::AddSecret);
    let body = format!("The value looks like a secret. To encrypt it, go back and press {key}.");
    cx.ask(Question::new("Store it unencrypted?", Prose::of(body, "warning"), "store it", change));
}

/// A dot is part of a name, unless what comes before it is a map or a list.
fn key_of(key: String, cx: &Context) -> ConfigKey {
    let project = cx.stack.info.identity.as_ref().map_or("", |identity| &identity.project);
    let root = key.split(['.', '[']).next().unwrap_or_default();
    let is_root = |entry: &&Entry| {
        entry.kind == "config" && (entry.name == root || entry.name == format!("{project}:{root}"))
    };
    let entry = cx.stack.stored.entries().iter().find(is_root).filter(|_| root != key);
    let value = entry.and_then(|entry| entry.values.get(&entry.name));
    match value {
        Some(Value::Object(_) | Value::Array(_) | Value::Secret(_)) => ConfigKey::Path(key),
        _ => ConfigKey::Name(key),
    }
}

pub fn remove(entry: &Entry, cx: &mut Context) {
    if entry.is_default {
        return cx.refuse("That is the project's default, which the stack does not set");
    }
    let loss = if entry.has_secret { "Its value may be kept nowhere else. " } else { "" };
    let body = format!("{loss}A value from an environment stays. A preview follows.");
    let change = ConfigChange { key: ConfigKey::Name(entry.name.clone()), value: None };
    let title = format!("Remove {}?", entry.name);
    cx.ask(Question::new(title, Prose::of(body, "text"), "remove", Intent::ChangeConfig(change)));
}

pub fn changed(done: &str, cx: &mut Context) {
    cx.log("accent", format!("config: {done}"));
    cx.tell(format!("✓ {done}"));
    cx.request(Intent::LoadState);
    cx.request(Intent::Preview(cx.stack.request_for(Operation::Update).into()));
}

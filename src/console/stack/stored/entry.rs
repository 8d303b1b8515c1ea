//! The stack's outputs and its config values, as the Outputs view lists them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::automation::{Origin, StackConfig};
use crate::console::theme::text;
use crate::console::widgets::words;
use crate::diff;
use crate::model::{Config, MASK, PropertyMap, Scrubber, Value};

pub struct Entry {
    /// `output` or `config`.
    pub kind: &'static str,
    pub name: String,
    /// The start of the value, masked.
    pub excerpt: String,
    /// Where a config value was set.
    pub source: Option<String>,
    /// Whether it is only a default of the project's.
    pub is_default: bool,
    pub has_secret: bool,
    /// Just this entry.
    pub values: Arc<PropertyMap>,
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
            is_default: false,
            name: name.clone(),
            excerpt: excerpt(value, scrubber),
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
        let by_key: HashMap<_, _> = config.entries.iter().map(|it| (&it.key, it)).collect();
        for entry in entries.iter_mut().filter(|entry| entry.kind == "config") {
            let Some(set) = by_key.get(&entry.name) else { continue };
            entry.source = Some(set.source());
            entry.is_default = set.origins == [Origin::Project];
        }
    }
}

pub fn excerpt(value: &Value, scrubber: &Scrubber) -> String {
    match value {
        Value::Secret(_) => MASK.to_owned(),
        Value::Array(items) => format!("[{}]", words::count(items.len(), "item")),
        Value::Object(map) => format!("{{{}}}", words::count(map.len(), "key")),
        Value::String(content) => text::prefix(&diff::conceal(content, scrubber), 200).to_owned(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_masked_json().to_string(),
        _ => String::new(),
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

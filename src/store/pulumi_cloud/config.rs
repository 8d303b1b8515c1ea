//! Config between the shape of a stack file and the service's flat entries.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::cloud::ConfigEntry;
use crate::store::StoredConfig;

fn ciphertext(value: &Json) -> Option<&str> {
    value.as_object().filter(|map| map.len() == 1)?.get("secure")?.as_str()
}

fn holds_secret(value: &Json) -> bool {
    match value {
        Json::Object(map) => ciphertext(value).is_some() || map.values().any(holds_secret),
        Json::Array(items) => items.iter().any(holds_secret),
        _ => false,
    }
}

pub fn to_entries(config: &StoredConfig) -> BTreeMap<String, ConfigEntry> {
    let entry = |value: &Json| match ciphertext(value).or(value.as_str()) {
        Some(text) => ConfigEntry { string: text.into(), secret: value.is_object(), object: false },
        None => ConfigEntry {
            string: value.to_string(),
            secret: holds_secret(value),
            object: value.is_object() || value.is_array(),
        },
    };
    config.iter().map(|(key, value)| (key.clone(), entry(value))).collect()
}

pub fn from_entries(entries: StoredConfig) -> StoredConfig {
    let value = |entry| match serde_json::from_value(entry).unwrap_or_default() {
        ConfigEntry { string, object: true, .. } => {
            serde_json::from_str(&string).unwrap_or_default()
        }
        ConfigEntry { string, secret: true, .. } => json!({"secure": string}),
        ConfigEntry { string, .. } => string.into(),
    };
    entries.into_iter().map(|(key, entry)| (key, value(entry))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_at_any_depth_marks_its_entry_and_comes_back() {
        let config = json!({"a:deep": [{"secure": "x"}], "a:plain": "1", "a:top": {"secure": "y"}});
        let entries = json!(to_entries(config.as_object().unwrap()));
        assert_eq!(
            entries,
            json!({
                "a:deep": {"string": r#"[{"secure":"x"}]"#, "secret": true, "object": true},
                "a:plain": {"string": "1", "secret": false, "object": false},
                "a:top": {"string": "y", "secret": true, "object": false},
            })
        );
        assert_eq!(json!(from_entries(entries.as_object().unwrap().clone())), config);
    }
}

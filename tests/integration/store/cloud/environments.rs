//! The stand-in's environments: fixed values, of which a definition imports whole sections.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, NOT_FOUND};

#[derive(Default)]
pub struct Environments {
    /// By `<project>/<name>`. A secret is written `{"fn::secret": ...}`.
    pub values: BTreeMap<String, Value>,
    /// The ID of each is its position.
    pub opened: Vec<Value>,
}

impl Environments {
    pub(super) fn answer(&mut self, method: &str, path: &[&str], definition: &str) -> Answer {
        match (method, path) {
            ("POST", ["check"]) => self.evaluate(definition, false),
            ("POST", ["open"]) => {
                self.opened.push(self.evaluate(definition, true)?);
                Ok(json!({"id": (self.opened.len() - 1).to_string()}))
            }
            ("GET", ["open", id]) => Ok(self.opened[id.parse::<usize>().unwrap()].clone()),
            _ => Err(NOT_FOUND),
        }
    }

    /// In YAML as in JSON, the words of a definition that have a slash are its imports.
    fn evaluate(&self, definition: &str, reveal: bool) -> Answer {
        let mut properties = json!({});
        let words = definition.split(|c: char| !c.is_alphanumeric() && c != '/');
        for name in words.filter(|word| word.contains('/')) {
            let values = self.values.get(name).ok_or(UNKNOWN_IMPORT)?;
            for (section, value) in values.as_object().unwrap() {
                properties[section] = traced(value, name, reveal);
            }
        }
        Ok(json!({"properties": properties}))
    }
}

/// Sent as a diagnostic too.
pub(super) const UNKNOWN_IMPORT: (u16, &str) = (400, "an imported environment was not found");

fn traced(value: &Value, origin: &str, reveal: bool) -> Value {
    let mut traced = match (value.get("fn::secret"), value.as_object()) {
        (Some(secret), _) if reveal => json!({"value": secret, "secret": true}),
        (Some(_), _) => json!({"unknown": true, "secret": true}),
        (None, Some(map)) => {
            let entries = map.iter().map(|(key, item)| (key, traced(item, origin, reveal)));
            json!({"value": entries.collect::<Value>()})
        }
        (None, None) => json!({"value": value}),
    };
    traced["trace"] = json!({"def": {"environment": origin}});
    traced
}

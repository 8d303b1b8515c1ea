//! The stand-in's environments: fixed values, of which a definition imports whole sections.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Call, NOT_FOUND};

#[derive(Default)]
pub struct Environments {
    /// By `<project>/<name>`, or that and `@<version>`. A secret is written `{"fn::secret": ...}`.
    pub values: BTreeMap<String, Value>,
    /// The YAML of those that are edited. It is stored, and has no bearing on `values`.
    pub definitions: BTreeMap<String, String>,
    /// The ID of each is its position.
    pub opened: Vec<Value>,
    /// What credentials were issued to: an environment's name, or `<yaml>`.
    pub subjects: Vec<String>,
    /// Counts the edits of all of them, and serves as their ETag.
    pub revision: usize,
    /// Has someone else edit an environment right after it is read.
    pub is_contended: bool,
}

impl Environments {
    pub(super) fn answer(&mut self, method: &str, path: &[&str], call: &Call) -> Answer {
        match (method, path) {
            ("POST", ["yaml", "check"]) => {
                let reveal = call.query.get("showSecrets").is_some_and(|it| it == "true");
                self.evaluate(&call.text, reveal)
            }
            ("POST", ["yaml", "open"]) => self.open("<yaml>", &call.text),
            ("POST", [project, name, "open"]) => {
                let name = format!("{project}/{name}");
                self.open(&name, &name)
            }
            ("POST", [project, name, "versions", version, "open"]) => {
                self.open(&format!("{project}/{name}"), &format!("{project}/{name}@{version}"))
            }
            ("GET", ["yaml", "open", id] | [_, _, "open", id]) => {
                Ok(self.opened[id.parse::<usize>().unwrap()].clone())
            }
            ("GET", [project, name]) => {
                let yaml = self.definitions.get(&format!("{project}/{name}")).ok_or(NOT_FOUND)?;
                Ok(yaml.as_str().into())
            }
            ("PATCH", [project, name]) => {
                self.revision += usize::from(self.is_contended);
                if call.etag != self.revision.to_string() {
                    return Err((409, "Conflict: the environment has been modified"));
                }
                self.definitions.insert(format!("{project}/{name}"), call.text.clone());
                self.revision += 1;
                Ok(json!({}))
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn open(&mut self, subject: &str, definition: &str) -> Answer {
        self.opened.push(self.evaluate(definition, true)?);
        self.subjects.push(subject.to_owned());
        Ok(json!({"id": (self.opened.len() - 1).to_string()}))
    }

    /// In YAML as in JSON, the words of a definition that have a slash are its imports.
    fn evaluate(&self, definition: &str, reveal: bool) -> Answer {
        let mut properties = json!({});
        let words = definition.split(|c: char| !c.is_alphanumeric() && !"/@".contains(c));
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

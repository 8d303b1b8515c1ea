//! The findings that depend on a resource's type, read from `assets/findings.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Findings;
use crate::diff::holds_secret;
use crate::model::{PropertyMap, PropertyPath, Resource, Scrubber, Segment, Value};
use crate::policy::pattern::Pattern;

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/findings.toml")).expect("a test loads the rules")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    exposed: Vec<Exposed>,
    limit: Vec<Limit>,
}

/// Places where the cloud shows a value in plain text.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exposed {
    types: Vec<String>,
    paths: Vec<Pattern>,
    message: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    types: Vec<String>,
    parts: Vec<Part>,
    bytes: usize,
    message: String,
}

#[derive(Deserialize)]
struct Part {
    path: Pattern,
    measure: Measure,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Json,
    Text,
    Base64,
}

pub(super) fn check(record: &Resource, scrubber: &Scrubber, findings: &mut Findings<'_>) {
    for rule in RULES.exposed.iter().filter(|rule| rule.types.contains(&record.type_token)) {
        for pattern in &rule.paths {
            pattern.find(&record.inputs, &mut |path, value| {
                if let Some(path) = secret_within(path, value, scrubber) {
                    findings.add("exposed-secret", &path, &rule.message);
                }
            });
        }
    }
    for rule in RULES.limit.iter().filter(|rule| rule.types.contains(&record.type_token)) {
        let mut size = 0;
        let mut first = None;
        for part in &rule.parts {
            part.path.find(&record.inputs, &mut |path, value| {
                size += part.measure.of(value);
                first.get_or_insert_with(|| path.clone());
            });
        }
        if let Some(path) = first
            && size > rule.bytes
        {
            findings.add(
                "too-large",
                &path,
                &format!("{}; this one has {size} bytes", rule.message),
            );
        }
    }
}

/// The first entry of `value` that holds a secret. Being inside a larger secret does not count,
/// since one secret makes the whole of a JSON text secret: there it takes a known value.
fn secret_within(path: &PropertyPath, value: &Value, scrubber: &Scrubber) -> Option<PropertyPath> {
    let mut is_secret = |leaf: &Value| {
        leaf.is_secret() || leaf.as_str().is_some_and(|text| holds_secret(text, scrubber))
    };
    match value {
        Value::Object(map) => (map.iter().find(|(_, entry)| entry.any(&mut is_secret)))
            .map(|(key, _)| path.child(Segment::Key(key.clone()))),
        _ if value.any(&mut is_secret) => Some(path.clone()),
        _ => None,
    }
}

impl Measure {
    fn of(self, value: &Value) -> usize {
        let entries = value.reveal().as_object().into_iter().flat_map(PropertyMap::values);
        let texts = entries.filter_map(|entry| entry.reveal().as_str());
        match self {
            Self::Json => value.reveal_deeply().to_masked_json().to_string().len(),
            Self::Text => texts.map(str::len).sum(),
            Self::Base64 => texts.map(|text| text.trim_end_matches('=').len() * 3 / 4).sum(),
        }
    }
}

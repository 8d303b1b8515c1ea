//! The list by which a version 4 state warns off a reader that would misunderstand it.

use crate::model::{Error, ErrorKind, Resource, Result, Snapshot, Value};

const SNIPPETS: &str = "snippets-prototype";

type Trigger = fn(&Resource) -> bool;

/// In the order of their names, which is how Pulumi lists them.
const FEATURES: [(&str, Trigger); 8] = [
    ("byteString", holds_bytes),
    ("extensionParameterization", |resource| is_set(resource.other.get("extensionRef"))),
    ("hooks", |resource| !resource.resource_hooks.is_empty()),
    ("refreshBeforeUpdate", |resource| resource.refresh_before_update),
    ("replaceWith", |resource| !resource.replace_with.is_empty()),
    (SNIPPETS, |resource| is_set(resource.other.get("snippetID"))),
    ("taint", |resource| resource.taint),
    ("views", |resource| resource.view_of.is_some()),
];

pub fn used_by(snapshot: &Snapshot) -> Vec<&'static str> {
    let mut used = Vec::new();
    for (name, is_used_by) in FEATURES {
        let is_in_header = name == SNIPPETS && is_set(snapshot.other.get("snippets"));
        if is_in_header || snapshot.records().any(|resource| is_used_by(resource)) {
            used.push(name);
        }
    }
    used
}

pub fn check(features: &[String]) -> Result<()> {
    match features.iter().find(|feature| FEATURES.iter().all(|(name, _)| name != feature)) {
        Some(unknown) => Err(too_new(format!("it uses the feature {unknown:?}"))),
        None => Ok(()),
    }
}

pub fn too_new(finding: String) -> Error {
    Error::new(ErrorKind::NewerFormat, format!("{finding}, which this plumb does not know"))
        .with_hint("a newer Pulumi wrote it; upgrade plumb")
}

pub fn holds_bytes(resource: &Resource) -> bool {
    resource.values().any(|value| value.any(&mut |part| matches!(part, Value::Bytes(_))))
}

fn is_set(field: Option<&serde_json::Value>) -> bool {
    match field {
        Some(serde_json::Value::String(text)) => !text.is_empty(),
        Some(serde_json::Value::Array(items)) => !items.is_empty(),
        _ => false,
    }
}

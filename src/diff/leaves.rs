//! The smallest places in which two sets of properties differ.

use super::records::same;
use crate::model::{PropertyMap, PropertyPath, Segment, Value};

/// A side is `None` where it has nothing. A secret is one leaf, and so is a list that grows or shrinks.
pub struct Leaf<'v> {
    pub path: PropertyPath,
    pub old: Option<&'v Value>,
    pub new: Option<&'v Value>,
}

/// Without what SDKs and providers keep for themselves.
pub fn leaves<'v>(old: &'v PropertyMap, new: &'v PropertyMap) -> Vec<Leaf<'v>> {
    let mut found = Vec::new();
    entries(old, new, &PropertyPath::default(), &mut found);
    found
}

fn entries<'v>(
    old: &'v PropertyMap,
    new: &'v PropertyMap,
    path: &PropertyPath,
    found: &mut Vec<Leaf<'v>>,
) {
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(key)));
    let is_internal =
        |key: &&String| *key == "__defaults" || (path.0.is_empty() && key.starts_with("__"));
    for key in keys.filter(|key| !is_internal(key) && !same(old.get(key), new.get(key))) {
        descend(old.get(key), new.get(key), path.child(Segment::Key(key.clone())), found);
    }
}

fn descend<'v>(
    old: Option<&'v Value>,
    new: Option<&'v Value>,
    path: PropertyPath,
    found: &mut Vec<Leaf<'v>>,
) {
    static EMPTY: PropertyMap = PropertyMap::new();
    let [old, new] = [old, new].map(|side| side.filter(|value| !value.is_null()));
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => entries(old, new, &path, found),
        (Some(Value::Object(old)), None) => entries(old, &EMPTY, &path, found),
        (None, Some(Value::Object(new))) => entries(&EMPTY, new, &path, found),
        (Some(Value::Array(items)), None) | (None, Some(Value::Array(items)))
            if items.is_empty() => {}
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                descend(Some(old), Some(new), path.child(Segment::Index(index)), found);
            }
        }
        _ if same(old, new) => {}
        _ => found.push(Leaf { path, old, new }),
    }
}

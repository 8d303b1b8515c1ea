//! The places in a resource's inputs that a rule looks at.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};

use crate::model::{PropertyMap, PropertyPath, Segment, Value};

/// A path that may hold wildcards, and may lead into secrets and JSON text.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(PropertyPath);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl Pattern {
    pub fn find(&self, inputs: &PropertyMap, visit: &mut dyn FnMut(&PropertyPath, &Value)) {
        if let Some(root) = self.0.root_key()
            && let Some(value) = inputs.get(root)
        {
            descend(value, &self.0.0[1..], PropertyPath::key(root), visit);
        }
    }
}

fn descend(
    value: &Value,
    rest: &[Segment],
    path: PropertyPath,
    visit: &mut dyn FnMut(&PropertyPath, &Value),
) {
    let Some((next, rest)) = rest.split_first() else { return visit(&path, value) };
    let container = match value.reveal() {
        Value::String(text) => match serde_json::from_str::<serde_json::Value>(text) {
            Ok(json) => Cow::Owned(json.into()),
            Err(_) => return,
        },
        other => Cow::Borrowed(other),
    };
    // Where the secret is the structure itself, all that is in it is secret.
    let is_marked = value.is_secret() && matches!(container, Cow::Borrowed(_));
    let entries = container.as_object().into_iter().flatten();
    let items = container.as_array().into_iter().flatten().enumerate();
    let children = (entries.map(|(key, child)| (Segment::Key(key.clone()), child)))
        .chain(items.map(|(index, child)| (Segment::Index(index), child)));
    for (segment, child) in children.filter(|(at, _)| next.is_wildcard() || next == at) {
        if is_marked {
            descend(&Value::secret(child.clone()), rest, path.child(segment), visit);
        } else {
            descend(child, rest, path.child(segment), visit);
        }
    }
}

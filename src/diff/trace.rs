//! Finds every place in a state that holds a secret.

use std::fmt;

use super::holds_secret;
use super::mask::SHORTEST_SECRET;
use crate::model::{
    ArchiveSource, AssetSource, PropertyMap, PropertyPath, Resource, Scrubber, Segment, Urn, Value,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Occurrence {
    pub urn: Urn,
    pub side: Side,
    pub path: PropertyPath,
    /// Whether it is encrypted there. If not, the state holds it in plain text.
    pub marked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Id,
    Input,
    Output,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Id => "id",
            Self::Input => "input",
            Self::Output => "output",
        })
    }
}

/// Looks for the strings in `secret`: whole, inside longer text, and inside base64. One shorter
/// than 8 bytes counts only as the whole of a marked value. Secrets must be open to be searched.
pub fn trace<'r>(
    secret: &Value,
    records: impl IntoIterator<Item = &'r Resource>,
) -> Vec<Occurrence> {
    let scrubber = Scrubber::default();
    let mut short = Vec::new();
    scrubber.learn(&Value::secret(secret.reveal().clone()));
    secret.any(&mut |leaf| {
        if let Some(text) = leaf.as_str()
            && text.len() < SHORTEST_SECRET
        {
            short.push(text.to_owned());
        }
        false
    });
    let holds = |text: &str, marked| {
        marked && short.iter().any(|short| short == text) || holds_secret(text, &scrubber)
    };
    let mut found: Vec<Occurrence> = Vec::new();
    for record in records {
        let mut add = |side, path: &PropertyPath, marked| {
            let place = Occurrence { urn: record.urn.clone(), side, path: path.clone(), marked };
            if found.last() != Some(&place) {
                found.push(place);
            }
        };
        if holds(&record.id, false) {
            add(Side::Id, &PropertyPath::default(), false);
        }
        for (side, properties) in [(Side::Input, &record.inputs), (Side::Output, &record.outputs)] {
            visit_text(properties, &mut |path, text, marked| {
                if holds(text, marked) {
                    add(side, path, marked);
                }
            });
        }
    }
    found
}

/// Calls `visit` with each string, its path, and whether it is inside a secret. Since a secret's
/// keys are secret too, the path of such a string ends at the secret.
pub fn visit_text(properties: &PropertyMap, visit: &mut impl FnMut(&PropertyPath, &str, bool)) {
    TextWalk { path: PropertyPath::default(), is_secret: false, visit }.entries(properties);
}

struct TextWalk<'v, F> {
    path: PropertyPath,
    is_secret: bool,
    visit: &'v mut F,
}

impl<F: FnMut(&PropertyPath, &str, bool)> TextWalk<'_, F> {
    fn entries(&mut self, map: &PropertyMap) {
        for (key, value) in map {
            self.child(Segment::Key(key.clone()), value);
        }
    }

    fn child(&mut self, segment: Segment, value: &Value) {
        if self.is_secret {
            return self.value(value);
        }
        self.path.0.push(segment);
        self.value(value);
        self.path.0.pop();
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => (self.visit)(&self.path, text, self.is_secret),
            Value::Object(map) => self.entries(map),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.child(Segment::Index(index), item);
                }
            }
            Value::Asset(asset) if let Some(AssetSource::Text(text)) = &asset.source => {
                (self.visit)(&self.path, text, self.is_secret)
            }
            Value::Archive(archive)
                if let Some(ArchiveSource::Members(members)) = &archive.source =>
            {
                self.entries(members)
            }
            Value::Secret(secret) if let Some(inner) = secret.reveal() => {
                let outer = std::mem::replace(&mut self.is_secret, true);
                self.value(inner);
                self.is_secret = outer;
            }
            Value::Output(output) => self.value(&output.value),
            _ => {}
        }
    }
}

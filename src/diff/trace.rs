//! Finds every place where a secret has come to rest.

use std::fmt;

use super::holds_secret;
use super::mask::SHORTEST_SECRET;
use crate::model::{
    ArchiveSource, AssetSource, PropertyMap, PropertyPath, Resource, Scrubber, Segment, Urn, Value,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Resting {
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
pub fn trace<'r>(secret: &Value, records: impl IntoIterator<Item = &'r Resource>) -> Vec<Resting> {
    let (scrubber, mut short) = (Scrubber::default(), Vec::new());
    scrubber.learn(&Value::secret(secret.reveal().clone()));
    secret.any(&mut |leaf| {
        short.extend(leaf.as_str().filter(|text| text.len() < SHORTEST_SECRET).map(str::to_owned));
        false
    });
    let holds = |text: &str, marked| {
        marked && short.iter().any(|short| short == text) || holds_secret(text, &scrubber)
    };
    let mut found: Vec<Resting> = Vec::new();
    for record in records {
        let mut rest = |side, path: &PropertyPath, marked| {
            let place = Resting { urn: record.urn.clone(), side, path: path.clone(), marked };
            found.extend((found.last() != Some(&place)).then_some(place));
        };
        if holds(&record.id, false) {
            rest(Side::Id, &PropertyPath::default(), false);
        }
        for (side, properties) in [(Side::Input, &record.inputs), (Side::Output, &record.outputs)] {
            visit_text(properties, &mut |path, text, marked| {
                if holds(text, marked) {
                    rest(side, path, marked);
                }
            });
        }
    }
    found
}

/// Calls `visit` with each string, its path, and whether it is inside a secret. Since a secret's
/// keys are secret too, the path of such a string ends at the secret.
pub fn visit_text(properties: &PropertyMap, visit: &mut impl FnMut(&PropertyPath, &str, bool)) {
    fn walk(
        value: &Value,
        segment: Option<Segment>,
        path: &mut PropertyPath,
        marked: bool,
        visit: &mut impl FnMut(&PropertyPath, &str, bool),
    ) {
        let depth = path.0.len();
        path.0.extend(segment.filter(|_| !marked));
        let members = match value {
            Value::Archive(archive) => match &archive.source {
                Some(ArchiveSource::Members(members)) => Some(members),
                _ => None,
            },
            _ => value.as_object(),
        };
        for (key, member) in members.into_iter().flatten() {
            walk(member, Some(Segment::Key(key.clone())), path, marked, visit);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            walk(item, Some(Segment::Index(index)), path, marked, visit);
        }
        match value {
            Value::String(text) => visit(path, text, marked),
            Value::Asset(asset) => {
                if let Some(AssetSource::Text(text)) = &asset.source {
                    visit(path, text, marked);
                }
            }
            Value::Secret(secret) => {
                secret.reveal().into_iter().for_each(|inner| walk(inner, None, path, true, visit));
            }
            Value::Output(output) => walk(&output.value, None, path, marked, visit),
            _ => {}
        }
        path.0.truncate(depth);
    }
    let mut path = PropertyPath::default();
    for (key, value) in properties {
        walk(value, Some(Segment::Key(key.clone())), &mut path, false, visit);
    }
}

//! Variables can be built from each other, so without limits on a value a few lines could fill the
//! memory or the call stack.

use crate::input::Limit;
use crate::model::{ArchiveSource, AssetSource, PropertyMap, Value};

const DEEPEST: usize = 100;
pub const LARGEST: usize = Limit::VALUE.bytes();

/// Adds up the parts of a value while it is being made.
#[derive(Default)]
pub struct Scales {
    bytes: usize,
}

impl Scales {
    /// Whether the value is still within the limits.
    pub fn can_take(&mut self, part: &Value) -> bool {
        self.bytes = self.bytes.saturating_add(weigh(part, DEEPEST).unwrap_or(usize::MAX));
        self.bytes <= LARGEST
    }
}

/// Continues a sentence that starts with what is too large.
pub fn beyond_limits() -> String {
    format!("is beyond the limits of a value: {DEEPEST} levels and {} MiB", LARGEST >> 20)
}

/// Roughly the bytes that a value takes, or `None` if it is deeper than `levels`.
fn weigh(value: &Value, levels: usize) -> Option<usize> {
    let below = |item: &Value| weigh(item, levels.checked_sub(1)?);
    let entries = |map: &PropertyMap| -> Option<usize> {
        map.iter().map(|(key, item)| Some(key.len() + below(item)?)).sum()
    };
    let content = match value {
        Value::Output(output) => return weigh(&output.value, levels),
        Value::Secret(secret) => return weigh(secret.reveal().unwrap_or(&Value::Null), levels),
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) => items.iter().map(below).sum::<Option<usize>>()?,
        Value::Object(map) => entries(map)?,
        Value::Asset(asset) => match &asset.source {
            Some(AssetSource::Text(it) | AssetSource::Path(it) | AssetSource::Uri(it)) => it.len(),
            None => 0,
        },
        Value::Archive(archive) => match &archive.source {
            Some(ArchiveSource::Members(members)) => entries(members)?,
            Some(ArchiveSource::Path(it) | ArchiveSource::Uri(it)) => it.len(),
            None => 0,
        },
        _ => 0,
    };
    Some(content + size_of::<Value>())
}

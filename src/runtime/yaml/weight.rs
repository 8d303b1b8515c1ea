//! Variables can be built from each other, so without limits on each value and on their sum a few
//! lines could fill the memory or the call stack.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::scope::Scope;
use crate::input::Limit;
use crate::model::{ArchiveSource, AssetSource, Error, PropertyMap, Result, Urn, Value};
use crate::yaml::Position;

const DEEPEST: usize = 100;
pub const LARGEST: usize = Limit::VALUE.bytes();
/// For all values that are in memory at once.
const LARGEST_SUM: usize = 512 << 20;
/// What is handed to the engine counts this many times, since the engine keeps copies of it.
const COPIES_WHEN_SENT: usize = 4;

/// A map takes its memory in nodes, however few entries it has.
const MAP_NODE: usize = 640;
const ENTRIES_PER_NODE: usize = 8;
/// The box of an asset, an archive, a reference, a secret or an output.
const BOX: usize = 96;

/// Adds up the parts of one value. They count towards the program's sum until this is dropped.
pub struct Scales<'s> {
    scope: &'s Scope<'s>,
    bytes: usize,
    copies: usize,
}

impl Scope<'_> {
    pub fn scales(&self) -> Scales<'_> {
        Scales { scope: self, bytes: 0, copies: 1 }
    }

    /// For what is handed to the engine.
    pub fn scales_for_sending(&self) -> Scales<'_> {
        Scales { scope: self, bytes: 0, copies: COPIES_WHEN_SENT }
    }
}

impl Scales<'_> {
    pub fn add(&mut self, part: &Value, at: Position) -> Result<()> {
        self.add_bytes(weigh(part, DEEPEST).unwrap_or(usize::MAX), at)
    }

    pub fn add_bytes(&mut self, bytes: usize, at: Position) -> Result<()> {
        if bytes > LARGEST - self.bytes {
            let limits = format!("{DEEPEST} levels and {} MiB", LARGEST >> 20);
            let message = format!("what is made here is beyond the limits of a value: {limits}");
            return Err(self.refuse(self.scope.fault(at, message)));
        }
        self.bytes += bytes;
        let added = bytes * self.copies;
        if self.sum().fetch_add(added, Ordering::Relaxed) + added > LARGEST_SUM {
            let limit = LARGEST_SUM >> 20;
            let message = format!("the program's values together pass their limit of {limit} MiB");
            let error = self.scope.fault(at, message);
            return Err(self.refuse(error.with_hint("pass large content as `fn::fileAsset`")));
        }
        Ok(())
    }

    /// The value stays in memory until the program ends.
    pub fn keep(mut self) {
        self.bytes = 0;
    }

    fn sum(&self) -> &AtomicUsize {
        &self.scope.known.weight
    }

    fn refuse(&self, error: Error) -> Error {
        self.scope.known.excess.get_or_init(|| error).clone()
    }
}

impl Drop for Scales<'_> {
    fn drop(&mut self) {
        self.sum().fetch_sub(self.bytes * self.copies, Ordering::Relaxed);
    }
}

/// The memory that a string of this length takes as a value.
pub fn weigh_text(length: usize) -> usize {
    allocation(length).saturating_add(size_of::<Value>())
}

fn allocation(length: usize) -> usize {
    length.div_ceil(16).saturating_mul(16)
}

/// Roughly the memory that a value takes, or `None` if it is deeper than `levels`.
fn weigh(value: &Value, levels: usize) -> Option<usize> {
    let below = |item: &Value| weigh(item, levels.checked_sub(1)?);
    let entries = |map: &PropertyMap| -> Option<usize> {
        let each = map.iter().map(|(key, item)| Some(allocation(key.len()) + below(item)?));
        Some(each.sum::<Option<usize>>()? + map.len().div_ceil(ENTRIES_PER_NODE) * MAP_NODE)
    };
    let content = match value {
        Value::Output(output) => {
            BOX + output.dependencies.len() * size_of::<Urn>() + weigh(&output.value, levels)?
        }
        Value::Secret(secret) => BOX + weigh(secret.reveal().unwrap_or(&Value::Null), levels)?,
        Value::String(text) => allocation(text.len()),
        Value::Bytes(bytes) => allocation(bytes.len()),
        Value::Array(items) => items.iter().map(below).sum::<Option<usize>>()?,
        Value::Object(map) => entries(map)?,
        Value::Asset(asset) => match &asset.source {
            Some(AssetSource::Text(it) | AssetSource::Path(it) | AssetSource::Uri(it)) => {
                BOX + allocation(it.len())
            }
            None => BOX,
        },
        Value::Archive(archive) => match &archive.source {
            Some(ArchiveSource::Members(members)) => BOX + entries(members)?,
            Some(ArchiveSource::Path(it) | ArchiveSource::Uri(it)) => BOX + allocation(it.len()),
            None => BOX,
        },
        Value::Reference(resource) => BOX + resource.id.as_ref().map_or(0, String::len),
        _ => 0,
    };
    Some(content + size_of::<Value>())
}

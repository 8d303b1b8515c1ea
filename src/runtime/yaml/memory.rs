//! Variables can be built from each other, so without limits on each value and on their sum a few
//! lines could fill the memory or the call stack.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::input::Limit;
use crate::model::{ArchiveSource, AssetSource, Error, PropertyMap, Result, Urn, Value};
use crate::yaml::{Document, Position};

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

pub struct MemoryBudget<'a> {
    document: &'a Document,
    /// The bytes of all values that are in memory.
    used: AtomicUsize,
    /// The first breach of a limit, which ends the program at once.
    breach: OnceLock<Error>,
}

impl<'a> MemoryBudget<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, used: AtomicUsize::new(0), breach: OnceLock::new() }
    }

    pub fn reserve(&self) -> Reservation<'_> {
        Reservation { budget: self, bytes: 0, copies: 1 }
    }

    /// For what is handed to the engine.
    pub fn reserve_for_sending(&self) -> Reservation<'_> {
        Reservation { budget: self, bytes: 0, copies: COPIES_WHEN_SENT }
    }

    pub fn is_exceeded(&self) -> bool {
        self.breach.get().is_some()
    }

    fn refuse(&self, error: Error) -> Error {
        self.breach.get_or_init(|| error).clone()
    }
}

/// Adds up the parts of one value. They count towards the program's sum until this is dropped.
pub struct Reservation<'b> {
    budget: &'b MemoryBudget<'b>,
    bytes: usize,
    copies: usize,
}

impl Reservation<'_> {
    pub fn add(&mut self, part: &Value, at: Position) -> Result<()> {
        self.add_bytes(value_size(part, DEEPEST).unwrap_or(usize::MAX), at)
    }

    pub fn add_bytes(&mut self, bytes: usize, at: Position) -> Result<()> {
        if bytes > LARGEST - self.bytes {
            let limits = format!("{DEEPEST} levels and {} MiB", LARGEST >> 20);
            let message = format!("what is made here is beyond the limits of a value: {limits}");
            return Err(self.budget.refuse(self.budget.document.error(at, message)));
        }
        self.bytes += bytes;
        let added = bytes * self.copies;
        if self.budget.used.fetch_add(added, Ordering::Relaxed) + added > LARGEST_SUM {
            let limit = LARGEST_SUM >> 20;
            let message = format!("the program's values together pass their limit of {limit} MiB");
            let error = self.budget.document.error(at, message);
            return Err(self
                .budget
                .refuse(error.with_hint("pass large content as `fn::fileAsset`")));
        }
        Ok(())
    }

    /// For a value that stays in memory until the program ends.
    pub fn keep(mut self, value: &Value, at: Position) -> Result<()> {
        self.add(value, at)?;
        self.bytes = 0;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes * self.copies, Ordering::Relaxed);
    }
}

/// The memory that a string of this length takes as a value.
pub fn text_size(length: usize) -> usize {
    allocation(length).saturating_add(size_of::<Value>())
}

fn allocation(length: usize) -> usize {
    length.div_ceil(16).saturating_mul(16)
}

/// Roughly the memory that a value takes, or `None` if it is deeper than `levels`.
fn value_size(value: &Value, levels: usize) -> Option<usize> {
    let below = |item: &Value| value_size(item, levels.checked_sub(1)?);
    let entries = |map: &PropertyMap| -> Option<usize> {
        let each = map.iter().map(|(key, item)| Some(allocation(key.len()) + below(item)?));
        Some(each.sum::<Option<usize>>()? + map.len().div_ceil(ENTRIES_PER_NODE) * MAP_NODE)
    };
    let content = match value {
        Value::Output(output) => {
            BOX + output.dependencies.len() * size_of::<Urn>() + value_size(&output.value, levels)?
        }
        Value::Secret(secret) => BOX + value_size(secret.reveal().unwrap_or(&Value::Null), levels)?,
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

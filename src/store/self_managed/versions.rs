//! Numbers the records of a history for good.
//!
//! Pulumi names a record after its writer's clock, and numbers records by the order of their names.
//! A slow clock, or the removal of old records, would so renumber the rest. An index keeps the order
//! in which they were first seen.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::blob::Blobs;

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Index {
    version: u32,
    #[serde(default)]
    records: Vec<String>,
}

/// `indexed`, and then the records that it lacks. One that is gone keeps its place, unless all
/// after it are gone too: that is how a history looks which Pulumi has removed.
pub fn in_order(mut indexed: Vec<String>, present: &BTreeSet<&str>) -> Vec<String> {
    while indexed.last().is_some_and(|last| !present.contains(last.as_str())) {
        indexed.pop();
    }
    let known: HashSet<_> = indexed.iter().map(String::as_str).collect();
    let unknown = present.iter().filter(|time| !known.contains(*time));
    let new: Vec<_> = unknown.map(|time| (*time).to_owned()).collect();
    indexed.extend(new);
    indexed
}

/// The times in the names of the records, with version 1 first. Some may be gone, and others missing.
pub async fn read(blobs: &dyn Blobs, key: &str) -> Result<Vec<String>> {
    let index: Index = match blobs.get(key).await? {
        // A damaged index must not hide the history, and the next update writes it anew.
        Some(blob) => serde_json::from_slice(&blob.bytes).unwrap_or_default(),
        None => Index::default(),
    };
    if index.version > VERSION {
        let message = format!("a newer plumb wrote {}", blobs.locate(key));
        return Err(Error::new(ErrorKind::NewerFormat, message).with_hint("upgrade plumb"));
    }
    Ok(index.records)
}

pub async fn write(blobs: &dyn Blobs, key: &str, records: Vec<String>) -> Result<()> {
    let index = Index { version: VERSION, records };
    let json = serde_json::to_vec(&index).context("cannot encode the history's index")?;
    blobs.put(key, json.into()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(indexed: &str, present: &str) -> String {
        let indexed = indexed.split_whitespace().map(String::from).collect();
        in_order(indexed, &present.split_whitespace().collect()).join(" ")
    }

    #[test]
    fn a_record_keeps_its_place() {
        assert_eq!(order("", "30 10 20"), "10 20 30");
        assert_eq!(order("20 30", "10 20 30 40"), "20 30 10 40");
        assert_eq!(order("10 20 30", "30 40"), "10 20 30 40");
    }

    #[test]
    fn the_index_of_a_removed_history_counts_for_nothing() {
        assert_eq!(order("10 20", "30"), "30");
    }
}

//! What a run knew when it could not save it: an export, with a header that says where it belongs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blob::Blobs;
use super::format::{self, Export, sha256};
use super::{Transaction, offload};
use crate::model::{
    Change, Context, Error, PendingKind, Resource, Result, Snapshot, StackIdentity, Urn, printable,
};

pub const SUFFIX: &str = ".rescue.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RescueHeader {
    /// The hashes of the checkpoints that this state may replace: those that the run read or wrote.
    pub extends: BTreeSet<String>,
    /// The number of the last journal record whose work it includes.
    pub record: u64,
    /// What the run set out to create.
    pub creates: BTreeSet<Urn>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    header: T,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rescue {
    pub header: RescueHeader,
    pub snapshot: Snapshot,
}

impl Rescue {
    pub async fn read(blobs: &dyn Blobs, key: &str) -> Result<Option<Self>> {
        let Some(blob) = blobs.get(key).await? else { return Ok(None) };
        let decoded = offload(move || Self::decode(&blob.bytes)).await;
        decoded.map(Some).with_context(|| format!("cannot read {}", blobs.locate(key)))
    }

    fn decode(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            plumb: Versioned<serde_json::Value>,
        }
        let File { plumb } = serde_json::from_slice(json).map_err(Error::other)?;
        if plumb.version != VERSION {
            return Err(Error::other("it is in a format that this plumb does not know")
                .with_hint("use the version of plumb that wrote it, or a newer one"));
        }
        Ok(Self {
            header: serde_json::from_value(plumb.header).map_err(Error::other)?,
            snapshot: Export::decode(json)?.ok_or_else(|| Error::other("it holds no state"))?,
        })
    }

    pub async fn encode(self) -> Result<Bytes> {
        #[derive(Serialize)]
        struct File<'a> {
            plumb: Versioned<RescueHeader>,
            #[serde(flatten)]
            export: Export<'a>,
        }
        let encoding = offload(move || {
            let plumb = Versioned { version: VERSION, header: self.header };
            crate::json::encode(&File { plumb, export: Export::of(&self.snapshot) })
        });
        encoding.await.map(Bytes::from).context("cannot encode the state")
    }

    pub fn created(&self) -> Vec<Arc<Resource>> {
        let records = self.snapshot.resources.iter();
        records.filter(|record| self.header.creates.contains(&record.urn)).cloned().collect()
    }

    /// For a stack that has lost its older objects too.
    pub fn count_all_as_created(&mut self) {
        self.header.creates.extend(self.snapshot.resources.iter().map(|it| it.urn.clone()));
    }

    /// The same run as one of the stack `to`, whose state it may not replace.
    pub fn renamed(self, from: &StackIdentity, to: &StackIdentity) -> Self {
        let mut snapshot = self.snapshot.clone();
        format::rename(&mut snapshot, from, to);
        let mut header = RescueHeader { record: self.header.record, ..RescueHeader::default() };
        for (old, new) in self.snapshot.resources.iter().zip(&snapshot.resources) {
            if self.header.creates.contains(&old.urn) {
                header.creates.insert(new.urn.clone());
            }
        }
        Self { header, snapshot }
    }
}

/// The states in the rescues at `keys`, the last first. One that cannot be read is passed over.
pub async fn readable_states(blobs: &dyn Blobs, keys: &[String]) -> Vec<Snapshot> {
    let mut states = Vec::new();
    for key in keys.iter().rev() {
        if let Ok(Some(rescue)) = Rescue::read(blobs, key).await {
            states.push(rescue.snapshot);
        }
    }
    states
}

pub fn intended_creates(transactions: &[Transaction]) -> impl Iterator<Item = Urn> {
    transactions.iter().flatten().filter_map(|change| match change {
        Change::Begin(_, intent) if intent.kind == PendingKind::Creating => {
            Some(intent.resource.urn.clone())
        }
        _ => None,
    })
}

/// For the error message, as the last resort when nothing at all can be written.
pub fn list_created(snapshot: &Snapshot, creates: &BTreeSet<Urn>) -> String {
    let mut list = String::new();
    for record in &snapshot.resources {
        if creates.contains(&record.urn) && !record.id.is_empty() {
            list += &format!("\n  {}  {}", record.urn, record.id);
        }
    }
    if list.is_empty() {
        return list;
    }
    format!("\nKeep this list of what the run created:{}", printable(&list))
}

/// A name for a run's files that sorts by time, and has no dot in it.
pub fn new_run_name() -> String {
    let unique = uuid::Uuid::new_v4().as_fields().0;
    format!("{}-{unique:08x}", Timestamp::now().as_nanosecond())
}

/// The folder for a stack's rescues on this machine. `place` identifies the backend.
pub fn local_folder(place: &str, stack: &StackIdentity) -> String {
    format!("{}/{stack}", &sha256(place.as_bytes())[..16])
}

/// Those of `records` that stand for a cloud object which `state` does not have.
pub fn absent_from(state: &Snapshot, mut records: Vec<Arc<Resource>>) -> Vec<Arc<Resource>> {
    let known: HashSet<_> = state.resources.iter().map(|r| (&r.type_token, &r.id)).collect();
    records.retain(|record| {
        let is_object = !record.id.is_empty() && !record.is_provider() && !record.external;
        is_object
            && !record.pending_replacement
            && !known.contains(&(&record.type_token, &record.id))
    });
    records
}

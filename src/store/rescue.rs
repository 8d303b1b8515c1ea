//! What a run knew when it could not save it: an export, with a note on where it belongs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Transaction;
use super::format::{self, Export, sha256};
use crate::model::{
    Change, Context, Error, PendingKind, Resource, Result, Snapshot, StackIdentity, Urn, printable,
};

pub const SUFFIX: &str = ".rescue.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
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
    note: T,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rescue {
    pub note: Note,
    pub snapshot: Snapshot,
}

impl Note {
    pub fn learn(&mut self, transactions: &[Transaction]) {
        for change in transactions.iter().flatten() {
            if let Change::Begin(_, intent) = change
                && intent.kind == PendingKind::Creating
            {
                self.creates.insert(intent.resource.urn.clone());
            }
        }
    }

    pub fn created<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Arc<Resource>> {
        snapshot.resources.iter().filter(|resource| self.creates.contains(&resource.urn))
    }

    pub fn attach_to(&self, snapshot: &Snapshot) -> Result<Bytes> {
        #[derive(Serialize)]
        struct File<'a> {
            plumb: Versioned<&'a Note>,
            #[serde(flatten)]
            export: Export<'a>,
        }
        let plumb = Versioned { version: VERSION, note: self };
        let json = crate::json::encode(&File { plumb, export: Export::of(snapshot) });
        json.map(Bytes::from).context("cannot encode the state")
    }

    /// The last resort, when nothing at all can be written.
    pub fn recite(&self, snapshot: &Snapshot) -> String {
        let lines = self.created(snapshot).filter(|resource| !resource.id.is_empty());
        let list: String = lines.map(|r| format!("\n  {}  {}", r.urn, r.id)).collect();
        if list.is_empty() {
            return list;
        }
        format!("\nKeep this list of what the run created:{}", printable(&list))
    }
}

impl Rescue {
    pub fn encode(&self) -> Result<Bytes> {
        self.note.attach_to(&self.snapshot)
    }

    /// For a stack that has lost its older objects too.
    pub fn count_all_as_created(&mut self) {
        self.note.creates.extend(self.snapshot.resources.iter().map(|it| it.urn.clone()));
    }

    /// The same run as one of the stack `to`, whose state it may not replace.
    pub fn renamed(self, from: &StackIdentity, to: &StackIdentity) -> Self {
        let Self { note, mut snapshot } = self;
        let was_created: Vec<_> =
            snapshot.resources.iter().map(|record| note.creates.contains(&record.urn)).collect();
        format::rename(&mut snapshot, from, to);
        let created = snapshot.resources.iter().zip(was_created).filter(|(_, created)| *created);
        let creates = created.map(|(record, _)| record.urn.clone()).collect();
        Self { note: Note { extends: BTreeSet::new(), record: note.record, creates }, snapshot }
    }

    pub fn decode(json: &[u8]) -> Result<Self> {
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
            note: serde_json::from_value(plumb.note).map_err(Error::other)?,
            snapshot: Export::decode(json)?.ok_or_else(|| Error::other("it holds no state"))?,
        })
    }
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

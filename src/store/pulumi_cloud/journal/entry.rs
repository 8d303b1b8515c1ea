//! An entry of Pulumi's journal, in version 1.

use std::sync::Arc;

use serde::Serialize;

use super::Place;
use crate::model::{PendingOperation, Resource, Snapshot};
use crate::store::format::holds_bytes;

#[derive(Serialize)]
pub struct Entries {
    pub(super) entries: Vec<Arc<Entry>>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// An operation is pending from here on.
    Begin = 0,
    /// Appends a record, removes one, or both.
    Success = 1,
    /// An operation is no longer pending.
    Failure = 2,
    /// Changes a record where it is.
    Outputs = 4,
    /// Takes the place of the base state.
    Write = 5,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub version: u8,
    pub kind: u8,
    #[serde(rename = "sequenceID")]
    pub sequence_id: u64,
    #[serde(rename = "operationID")]
    pub operation_id: u64,
    pub remove_old: Option<usize>,
    pub remove_new: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Arc<Resource>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<PendingOperation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_snapshot: Option<Snapshot>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requires_byte_string: bool,
}

impl Entry {
    pub fn of(kind: Kind) -> Self {
        Self { version: 1, kind: kind as u8, ..Self::default() }
    }

    /// About the record at this place.
    pub fn at(kind: Kind, place: Option<Place>) -> Self {
        match place {
            Some(Place::Base(position)) => Self { remove_old: Some(position), ..Self::of(kind) },
            Some(Place::Appended(by)) => Self { remove_new: Some(by), ..Self::of(kind) },
            None => Self::of(kind),
        }
    }

    /// Completes it.
    pub fn number(&mut self, number: u64) {
        self.sequence_id = number;
        if self.operation_id == 0 {
            self.operation_id = number;
        }
        let pending = self.operation.iter().map(|operation| &operation.resource);
        let base = self.new_snapshot.iter().flat_map(|base| &base.resources);
        self.requires_byte_string =
            self.state.iter().chain(pending).chain(base).any(|it| holds_bytes(it));
    }
}

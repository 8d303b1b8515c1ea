//! The pending create by which a checkpoint tells Pulumi's users that a journal extends it.
//!
//! Pulumi cannot see the journal, but it prints the URN of each pending operation as a warning.

use std::sync::Arc;

use crate::model::{PendingKind, PendingOperation, Resource, Snapshot, StackIdentity};

const TYPE: &str = "plumb:journal:Unsaved";
const NAME: &str = "this state lacks the work of a plumb run: run `plumb cancel` first";

pub fn add(snapshot: &mut Snapshot, stack: &StackIdentity) {
    let resource = Arc::new(Resource::new(stack.urn(None, TYPE, NAME)));
    snapshot.pending_operations.push(PendingOperation { resource, kind: PendingKind::Creating });
}

/// Returns whether it was there.
pub fn remove(snapshot: &mut Snapshot) -> bool {
    let before = snapshot.pending_operations.len();
    snapshot.pending_operations.retain(|operation| operation.resource.type_token != TYPE);
    snapshot.pending_operations.len() < before
}

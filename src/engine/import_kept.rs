//! Imports a resource from the record that its run had, which a recovery could not save.

use super::properties::{keep_secrecy, mark_secret_outputs};
use super::providers::Session;
use super::run::Run;
use crate::model::{OperationId, Resource, Result, Urn};

impl Run {
    /// `kept`, in the place that the import asks for, and without edges to what the state lacks.
    pub fn place_kept(&self, kept: &Resource, wanted: Resource) -> Resource {
        self.reporter.scrubber.learn_record(kept);
        let mut record = kept.clone();
        let books = self.books();
        record.rewrite_edges(|urn| books.ledger.live(urn).map(|_| urn.clone()));
        Resource {
            urn: wanted.urn,
            parent: wanted.parent,
            protect: wanted.protect,
            provider: None,
            delete: false,
            ..record
        }
    }

    pub fn own_pending_create(&self, urn: &Urn) -> Option<OperationId> {
        self.pending_create_of(urn)?;
        let books = self.books();
        let mut pending = books.ledger.graph().pending();
        pending.find(|(_, operation)| operation.resource.urn == *urn).map(|(id, _)| id)
    }

    /// Reads the object as a refresh does, which also works for a type that has no import.
    pub async fn read_kept(&self, session: &Session, kept: &Resource) -> Result<Resource> {
        let mut found = kept.clone();
        let (inputs, outputs) = (Some(&kept.inputs), Some(&kept.outputs));
        let live = self.look_up(session, &mut found, &kept.id, inputs, outputs).await?;
        found.id = live.id;
        found.outputs = live.outputs;
        if let Some(inputs) = live.inputs {
            found.inputs = inputs;
        }
        // A read does not show that a create which failed halfway has come right.
        if found.init_errors.is_empty() {
            found.init_errors.clone_from(&kept.init_errors);
        }
        keep_secrecy(&mut found.inputs, &kept.inputs);
        keep_secrecy(&mut found.outputs, &kept.outputs);
        mark_secret_outputs(&mut found);
        self.reporter.scrubber.learn_record(&found);
        Ok(found)
    }
}

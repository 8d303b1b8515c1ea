//! Imports a resource from the record that its run had, which a recovery could not save.

use super::import::Importer;
use crate::engine::plan::look_up;
use crate::engine::properties::{keep_secrecy, mark_secret_outputs};
use crate::engine::providers::ConfiguredProvider;
use crate::engine::stop::Stop;
use crate::model::{OperationId, Resource, Result, Urn};

impl Importer<'_> {
    /// `kept`, in the place that the import asks for, and without edges to what the state lacks.
    pub(super) fn place_kept(&self, kept: &Resource, wanted: Resource) -> Resource {
        self.run.reporter.scrubber.learn_record(kept);
        let mut record = kept.clone();
        let tables = self.state.read();
        record.rewrite_edges(|urn| tables.ledger.live(urn).map(|_| urn.clone()));
        Resource {
            urn: wanted.urn,
            parent: wanted.parent,
            protect: wanted.protect,
            provider: None,
            delete: false,
            ..record
        }
    }

    pub(super) fn own_pending_create(&self, urn: &Urn) -> Option<OperationId> {
        if !self.state.has_pending_create(urn) {
            return None;
        }
        self.state.read().ledger.pending_operation(urn).map(|(id, _)| id)
    }

    /// Reads the object as a refresh does, which also works for a type that has no import.
    pub(super) async fn read_kept(
        &self,
        configured: &ConfiguredProvider,
        kept: &Resource,
    ) -> Result<Resource, Stop> {
        let mut found = kept.clone();
        let inputs = Some(&kept.inputs);
        let outputs = Some(&kept.outputs);
        let live = look_up(self.run, configured, &mut found, &kept.id, inputs, outputs).await?;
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
        self.run.reporter.scrubber.learn_record(&found);
        Ok(found)
    }
}

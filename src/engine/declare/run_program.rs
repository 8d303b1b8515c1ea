//! `--run-program`: a refresh or a destroy runs the program for its providers, options and hooks.
//! Nothing in the cloud is created or changed on its account.

use super::Declarer;
use crate::engine::plan::obstacles;
use crate::engine::program::Goal;
use crate::engine::state::{DeclarationStatus, Old};
use crate::engine::stop::Stop;
use crate::model::{Operation, Result};

impl Declarer<'_> {
    pub(super) async fn decide_without_changes(
        &self,
        goal: Goal,
        old: Option<Old>,
        included: bool,
    ) -> Result<DeclarationStatus, Stop> {
        let wanted = &goal.record;
        let has_object = wanted.is_cloud_object()
            || old.as_ref().is_some_and(|old| old.record.is_cloud_object());
        if !has_object && included && obstacles::missing_need(self.state, wanted).is_none() {
            return self.decide(goal, old, included).await;
        }
        let Some(old) = old else { return Ok(DeclarationStatus::NotCreated { untargeted: false }) };
        if self.run.operation == Operation::Destroy && included {
            // A record whose delete is left out keeps its protection too.
            let key = wanted.urn.clone().into();
            if self.gatekeeper.gate.left_out(&key, Some(&old.record)).is_some() {
                return Ok(DeclarationStatus::Kept);
            }
            self.state.update(|tables| {
                tables.ledger.edit(old.id, |record| {
                    record.protect = wanted.protect;
                    record.retain_on_delete = wanted.retain_on_delete;
                    record.custom_timeouts = wanted.custom_timeouts;
                    record.resource_hooks = wanted.resource_hooks.clone();
                });
            });
        } else if included && !self.refresher.refresh_declared(old.id).await? {
            return Ok(DeclarationStatus::NotCreated { untargeted: false });
        }
        Ok(DeclarationStatus::Kept)
    }
}

//! `--run-program`: a refresh or a destroy runs the program for its providers, options and hooks.
//! Nothing in the cloud is created or changed on its account.

use super::goal::Goal;
use super::roster::{Old, Standing};
use super::run::Run;
use crate::model::{Operation, Result};

impl Run {
    pub async fn survey(&self, goal: Goal, old: Option<Old>, included: bool) -> Result<Standing> {
        let wanted = &goal.record;
        let has_object = wanted.is_cloud_object()
            || old.as_ref().is_some_and(|old| old.record.is_cloud_object());
        if !has_object && included && self.missing_need(wanted).is_none() {
            return self.decide(goal, old, included).await;
        }
        let Some(old) = old else { return Ok(Standing::NotCreated { untargeted: false }) };
        if self.operation == Operation::Destroy && included {
            // A record whose delete is left out keeps its protection too.
            if self.gate.left_out(&wanted.urn.clone().into(), Some(&old.record)).is_some() {
                return Ok(Standing::Kept);
            }
            self.note(|books| {
                books.ledger.edit(old.id, |record| {
                    record.protect = wanted.protect;
                    record.retain_on_delete = wanted.retain_on_delete;
                    record.custom_timeouts = wanted.custom_timeouts;
                    record.resource_hooks = wanted.resource_hooks.clone();
                });
            });
        } else if included && !self.refresh_declared(old.id).await? {
            return Ok(Standing::NotCreated { untargeted: false });
        }
        Ok(Standing::Kept)
    }
}

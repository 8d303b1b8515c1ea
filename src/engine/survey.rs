//! `--run-program`: a refresh or a destroy runs the program for its providers, options and hooks.
//! Nothing in the cloud is created or changed on its account.

use std::sync::Arc;

use super::goal::Goal;
use super::ledger::Links;
use super::providers::settings;
use super::roster::{Old, Standing};
use super::run::{Run, is_cloud_object};
use crate::model::{Action, Operation, Resource, Result};

impl Run {
    pub async fn survey(
        &self,
        mut goal: Goal,
        old: Option<Old>,
        included: bool,
    ) -> Result<Standing> {
        if goal.record.is_provider() && self.missing_need(&goal.record).is_none() {
            let links = self.link(&mut goal.record);
            self.survey_provider(&goal, old.as_ref(), &links).await?;
            return Ok(Standing::Kept);
        }
        let wanted = &goal.record;
        let Some(old) = old else {
            return Ok(if wanted.custom {
                Standing::NotCreated { untargeted: false }
            } else {
                Standing::Kept
            });
        };
        if self.operation == Operation::Destroy && included {
            self.note(|books| {
                books.ledger.edit(old.id, |record| {
                    record.protect = wanted.protect;
                    record.retain_on_delete = wanted.retain_on_delete;
                    record.custom_timeouts = wanted.custom_timeouts;
                    record.resource_hooks = wanted.resource_hooks.clone();
                });
            });
        } else if included && is_cloud_object(&old.record) && !self.refresh_one(old.id).await? {
            return Ok(Standing::NotCreated { untargeted: false });
        }
        Ok(Standing::Kept)
    }

    /// A provider's current settings serve the run, unless they would replace it: the old objects
    /// can only be reached with the old ones.
    async fn survey_provider(&self, goal: &Goal, old: Option<&Old>, links: &Links) -> Result<()> {
        let planned = self.plan(goal, old, links).await?;
        let (Some(process), Some(new)) = (planned.handler.process(), planned.step.new.clone())
        else {
            return Ok(());
        };
        let Some(old) = old else {
            let id = self.books().ledger.new_id();
            self.books().roster.bind(&new.urn, id);
            self.providers.install(id, new, process);
            return Ok(());
        };
        if planned.step.action == Action::Update {
            let settings = settings::without_internal(&new.inputs);
            let record = Resource {
                inputs: new.inputs.clone(),
                outputs: settings,
                ..Resource::clone(&old.record)
            };
            self.note(|books| {
                books.ledger.edit(old.id, |stored| {
                    (stored.inputs, stored.outputs) =
                        (record.inputs.clone(), record.outputs.clone());
                });
            });
            self.providers.install(old.id, Arc::new(record), process);
        }
        Ok(())
    }
}

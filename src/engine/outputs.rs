//! The outputs that components, and the stack itself, register after they are declared.

use std::sync::{Arc, OnceLock};

use super::goal::plain_inputs;
use super::hooks::Moment;
use super::roster::Standing;
use super::run::Run;
use crate::asset;
use crate::model::{Action, Error, Event, Operation, PropertyMap, Resource, Result, Urn};
use crate::runtime::HookSubject;

/// Held back until the run ends, since they describe all of it.
#[derive(Default)]
pub struct StackOutputs(OnceLock<(Urn, PropertyMap)>);

impl StackOutputs {
    pub fn were_registered(&self) -> bool {
        self.0.get().is_some()
    }
}

impl Run {
    pub fn await_outputs(&self, urn: &Urn, done: Action) {
        if let Some(declaration) = self.books().roster.get_mut(urn) {
            declaration.awaits_outputs = Some(done);
        }
    }

    pub async fn register_outputs(&self, urn: &Urn, outputs: PropertyMap) -> Result<()> {
        let mut outputs = plain_inputs(&outputs, &mut Default::default());
        self.reporter.learn_secrets(&outputs);
        asset::hash_all(&mut outputs, &self.program_directory).await?;
        if !urn.is_root_stack() {
            return self.apply_outputs(urn, outputs, false).await;
        }
        self.stack_outputs.0.set((urn.clone(), outputs)).map_err(|_| registered_twice())
    }

    /// After a failure the program may not have got to all of them, so the old ones stay too.
    pub async fn apply_stack_outputs(&self) {
        let Some((urn, outputs)) = self.stack_outputs.0.get() else { return };
        let incomplete = self.reporter.has_failed() || self.scheduler.is_halted();
        if let Err(error) = self.apply_outputs(urn, outputs.clone(), incomplete).await {
            self.abort(Some(urn), &error);
        }
    }

    async fn apply_outputs(
        &self,
        urn: &Urn,
        mut outputs: PropertyMap,
        keep_old: bool,
    ) -> Result<()> {
        if self.operation == Operation::Destroy {
            return Ok(());
        }
        let applied = self.note(|books| {
            let unknown = || Error::other("outputs were registered for a resource that was not");
            let declaration = books.roster.get_mut(urn).ok_or_else(unknown)?;
            let action = match (declaration.awaits_outputs.take(), declaration.standing) {
                (Some(action), _) => action,
                (None, Standing::Applied | Standing::Replaced) => return Err(registered_twice()),
                (None, _) => return Ok(None),
            };
            let id = declaration.instance.ok_or_else(unknown)?;
            let old = books.ledger.record(id).ok_or_else(unknown)?.clone();
            // What follows from a step that failed or was left out is unknown, and stays as it was.
            for (key, output) in outputs.iter_mut().filter(|_| !self.info.preview) {
                if let Some(recorded) = old.outputs.get(key).filter(|_| output.contains_unknown()) {
                    output.clone_from(recorded);
                }
            }
            if keep_old {
                outputs = old.outputs.clone().into_iter().chain(outputs).collect();
            }
            books.ledger.edit(id, |record| record.outputs = outputs);
            Ok(books.ledger.record(id).cloned().map(|new| (action, old, new)))
        })?;
        let Some((action, old, new)) = applied else { return Ok(()) };
        let (old_outputs, new_outputs) = (old.outputs.clone(), new.outputs.clone());
        self.reporter.send(Event::Outputs { urn: urn.clone(), old: old_outputs, new: new_outputs });
        self.reporter
            .findings(&Resource { outputs: new.outputs.clone(), ..Resource::new(urn.clone()) });
        if !new.custom {
            self.component_hooks(action, &new).await;
        }
        Ok(())
    }

    async fn component_hooks(&self, action: Action, new: &Arc<Resource>) {
        let moment = match action {
            Action::Create | Action::Replace(_) => Moment::Create,
            Action::Update => Moment::Update,
            _ => return,
        };
        let step = self.reporter.tally().plan.get(&new.urn.clone().into()).cloned();
        let old =
            step.as_ref().and_then(|step| step.old.as_deref()).filter(|_| action == Action::Update);
        self.after_hooks(moment, new, &HookSubject { urn: &new.urn, id: "", old, new: Some(new) })
            .await;
    }
}

fn registered_twice() -> Error {
    Error::other("its outputs were registered twice")
}

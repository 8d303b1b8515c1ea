//! The outputs that components register after they are declared.

use std::sync::Arc;

use super::goal::plain_inputs;
use super::hooks::Moment;
use super::roster::{Old, Standing};
use super::run::Run;
use super::storable::{self, DEEPEST_INPUT};
use crate::asset;
use crate::model::{Action, Error, Event, Operation, PropertyMap, Resource, Result, Urn};
use crate::runtime::HookSubject;

impl Run {
    pub fn await_outputs(&self, urn: &Urn, done: Action) {
        if let Some(declaration) = self.books().roster.get_mut(urn) {
            declaration.awaits_outputs = Some(done);
        }
    }

    pub async fn register_outputs(&self, urn: &Urn, outputs: PropertyMap) -> Result<()> {
        storable::check_all(&outputs, DEEPEST_INPUT)?;
        let mut outputs = plain_inputs(&outputs, &mut Default::default());
        if self.operation != Operation::Destroy {
            self.providers.undecrypted.check(&outputs)?;
        }
        self.reporter.learn_secrets(&outputs);
        asset::hash_all(&mut outputs, &self.program_directory).await?;
        let outputs = self.claim_room_for_outputs(urn, outputs)?;
        if urn.is_root_stack() {
            return self.stack_outputs.register(urn, outputs);
        }
        let Some((done, old)) = self.take_awaiting_outputs(urn)? else { return Ok(()) };
        let outputs = self.without_unknowns(outputs, &old.record.outputs);
        self.save_outputs(urn, done, &old, outputs).await;
        Ok(())
    }

    /// What was done to the resource, and its record. `None` if its outputs are not wanted.
    pub fn take_awaiting_outputs(&self, urn: &Urn) -> Result<Option<(Action, Old)>> {
        if self.operation == Operation::Destroy {
            return Ok(None);
        }
        let books = &mut *self.books();
        let unknown = || Error::other("outputs were registered for a resource that was not");
        let declaration = books.roster.get_mut(urn).ok_or_else(unknown)?;
        let done = match (declaration.awaits_outputs.take(), declaration.standing) {
            (Some(done), _) => done,
            (None, Standing::Applied | Standing::Replaced) => return Err(registered_twice()),
            (None, _) => return Ok(None),
        };
        let id = declaration.instance.ok_or_else(unknown)?;
        let record = books.ledger.record(id).ok_or_else(unknown)?.clone();
        Ok(Some((done, Old { id, record })))
    }

    /// What follows from a step that failed or was left out is unknown. It stays as it was
    /// recorded or, if it is new, is not saved.
    pub fn without_unknowns(&self, outputs: PropertyMap, recorded: &PropertyMap) -> PropertyMap {
        if self.info.preview {
            return outputs;
        }
        let known = outputs.into_iter().filter_map(|(key, output)| {
            let kept = if output.contains_unknown() { recorded.get(&key)?.clone() } else { output };
            Some((key, kept))
        });
        known.collect()
    }

    pub async fn save_outputs(&self, urn: &Urn, done: Action, old: &Old, outputs: PropertyMap) {
        let new = self.note(|books| {
            books.ledger.edit(old.id, |record| record.outputs = outputs);
            books.ledger.record(old.id).cloned()
        });
        let Some(new) = new else { return };
        self.reporter.send(Event::Outputs {
            urn: urn.clone(),
            old: old.record.outputs.clone(),
            new: new.outputs.clone(),
        });
        self.reporter
            .findings(&Resource { outputs: new.outputs.clone(), ..Resource::new(urn.clone()) });
        if !new.custom {
            self.component_hooks(done, &new).await;
        }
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

pub fn registered_twice() -> Error {
    Error::other("its outputs were registered twice")
}

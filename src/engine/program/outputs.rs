//! The outputs that components register after they are declared.

use std::sync::{Arc, OnceLock};

use super::goal::plain_inputs;
use crate::asset;
use crate::engine::apply::{HookKind, Hooks};
use crate::engine::context::RunContext;
use crate::engine::providers::Providers;
use crate::engine::state::{DEEPEST_INPUT, Old, SharedState, registered_twice, storable};
use crate::model::{Action, Event, Operation, PropertyMap, Resource, Result, Urn};
use crate::runtime::HookSubject;

/// The stack's outputs are held back until the run ends, since they describe all of it.
pub type HeldOutputs = OnceLock<(Urn, PropertyMap)>;

pub struct Outputs<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub hooks: Hooks<'a>,
    pub of_stack: &'a HeldOutputs,
}

impl Outputs<'_> {
    pub async fn register(&self, urn: &Urn, outputs: PropertyMap) -> Result<()> {
        storable::check_all(&outputs, DEEPEST_INPUT)?;
        let mut outputs = plain_inputs(&outputs, &mut Default::default());
        if self.run.operation != Operation::Destroy {
            self.providers.undecrypted.check(&outputs)?;
        }
        self.run.reporter.learn_secrets(&outputs);
        asset::hash_all(&mut outputs, &self.run.program_directory).await?;
        let outputs = self.state.claim_size_of_outputs(urn, outputs)?;
        if urn.is_root_stack() {
            return self.of_stack.set((urn.clone(), outputs)).map_err(|_| registered_twice());
        }
        let Some((done, old)) = self.take_awaiting(urn)? else { return Ok(()) };
        let outputs = self.without_unknowns(outputs, &old.record.outputs);
        self.save(urn, done, &old, outputs).await;
        Ok(())
    }

    /// What was done to the resource, and its record. `None` if its outputs are not wanted.
    pub fn take_awaiting(&self, urn: &Urn) -> Result<Option<(Action, Old)>> {
        if self.run.operation == Operation::Destroy {
            return Ok(None);
        }
        self.state.take_awaiting_outputs(urn)
    }

    /// What follows from a step that failed or was left out is unknown. It stays as it was
    /// recorded or, if it is new, is not saved.
    pub fn without_unknowns(&self, outputs: PropertyMap, recorded: &PropertyMap) -> PropertyMap {
        if self.run.info.preview {
            return outputs;
        }
        let known = outputs.into_iter().filter_map(|(key, output)| {
            let kept = if output.contains_unknown() { recorded.get(&key)?.clone() } else { output };
            Some((key, kept))
        });
        known.collect()
    }

    pub async fn save(&self, urn: &Urn, done: Action, old: &Old, outputs: PropertyMap) {
        let new = self.state.update(|tables| {
            tables.ledger.edit(old.id, |record| record.outputs = outputs);
            tables.ledger.record(old.id).cloned()
        });
        let Some(new) = new else { return };
        self.run.reporter.send(Event::Outputs {
            urn: urn.clone(),
            old: old.record.outputs.clone(),
            new: new.outputs.clone(),
        });
        let only_outputs = Resource { outputs: new.outputs.clone(), ..Resource::new(urn.clone()) };
        self.run.reporter.findings(&only_outputs);
        if !new.custom {
            self.component_hooks(done, &new).await;
        }
    }

    async fn component_hooks(&self, action: Action, new: &Arc<Resource>) {
        let kind = match action {
            Action::Create | Action::Replace(_) => HookKind::Create,
            Action::Update => HookKind::Update,
            _ => return,
        };
        let step = self.run.reporter.tally().plan.get(&new.urn.clone().into()).cloned();
        let old = match &step {
            Some(step) if action == Action::Update => step.old.as_deref(),
            _ => None,
        };
        let subject = HookSubject { urn: &new.urn, id: "", old, new: Some(new) };
        self.hooks.after(kind, new, &subject).await;
    }
}

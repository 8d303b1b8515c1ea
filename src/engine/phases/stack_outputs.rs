//! The stack's outputs: the last step of a run, reviewed and admitted like any other.

use std::collections::HashSet;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::readers::ReaderCheck;
use crate::diff::{holds_secret, visit_text};
use crate::engine::context::RunContext;
use crate::engine::gate::{Admission, Gatekeeper};
use crate::engine::program::Outputs;
use crate::engine::stop::Stop;
use crate::model::{
    Action, Context, NotApplied, PropertyMap, Resource, Result, Step, Value, changed_keys,
    same_properties,
};

pub struct StackOutputs<'a> {
    pub run: &'a RunContext,
    pub gatekeeper: Gatekeeper<'a>,
    pub outputs: Outputs<'a>,
    pub readers: ReaderCheck<'a>,
}

impl StackOutputs<'_> {
    pub async fn apply(&self) -> Result<(), Stop> {
        let Some((urn, registered)) = self.outputs.of_stack.get() else { return Ok(()) };
        let Some((done, old)) = self.outputs.take_awaiting(urn)? else { return Ok(()) };
        let recorded = &old.record.outputs;
        let mut outputs = self.outputs.without_unknowns(registered.clone(), recorded);
        // After a failure the program may not have got to all of them, so the old ones stay too.
        if self.run.reporter.has_failed() || self.run.scheduler.is_halted() {
            outputs = recorded.clone().into_iter().chain(outputs).collect();
        }
        if !same_properties(recorded, &outputs) {
            outputs = self.admitted_outputs(&old.record, outputs, done).await?;
        }
        self.outputs.save(urn, done, &old, outputs).await;
        Ok(())
    }

    /// Makes a step of a change to the outputs, and returns what is to be saved.
    async fn admitted_outputs(
        &self,
        old: &Arc<Resource>,
        wanted: PropertyMap,
        done: Action,
    ) -> Result<PropertyMap, Stop> {
        let mut outputs = self.within_targets(old, &wanted, done)?;
        let is_untargeted = same_properties(&old.outputs, &outputs);
        if is_untargeted {
            outputs = wanted;
        } else if self.gatekeeper.gate.left_out_by_key(&old.urn.clone().into()).is_none()
            && let Err(refusal) = self.readers.before_outputs(&old.outputs, &outputs).await
        {
            self.run.reporter.error(None, &refusal);
            outputs = old.outputs.clone().into_iter().chain(outputs).collect();
        }
        let new = Arc::new(Resource { outputs, ..Resource::clone(old) });
        let step = self.run.reporter.planned(outputs_step(old, &new, done));
        let admission = if is_untargeted {
            Admission::LeftOut(NotApplied::Untargeted)
        } else {
            let exposing = self.exposing_outputs(&old.outputs, &new.outputs);
            let deviation = self.gatekeeper.gate.outputs_deviation(old, &new, &exposing);
            self.gatekeeper.admit_outputs(&step, deviation).await?
        };
        if let Admission::LeftOut(why) = admission {
            self.run.reporter.not_applied(&step, why);
            return Ok(old.outputs.clone());
        }
        if step.action == Action::Amend {
            self.run.reporter.tally().amended += 1;
        }
        Ok(new.outputs.clone())
    }

    /// The outputs that change, and hold a known secret in plain text.
    fn exposing_outputs<'m>(&self, old: &PropertyMap, new: &'m PropertyMap) -> Vec<&'m str> {
        let mut exposing = HashSet::new();
        visit_text(new, &mut |path, text, is_marked| {
            if !is_marked && holds_secret(text, &self.run.reporter.scrubber) {
                exposing.extend(path.root_key().map(str::to_owned));
            }
        });
        let changed = changed_keys(old, new);
        let keys = new.keys().filter(|key| exposing.contains(*key) && changed.contains(key));
        keys.map(String::as_str).collect()
    }

    /// Under `--target`, only the outputs that follow from the targets' changes are taken.
    fn within_targets(
        &self,
        old: &Resource,
        wanted: &PropertyMap,
        done: Action,
    ) -> Result<PropertyMap> {
        let is_named = self.run.selection.marks(&old.urn, || false);
        if self.run.selection.includes(is_named) || done == Action::Create {
            return Ok(wanted.clone());
        }
        if is_named {
            return Ok(old.outputs.clone());
        }
        let changed = ChangedValues::of(self.run.reporter.tally().plan.steps())?;
        let reviewed =
            self.gatekeeper.gate.reviewed(&old.urn.clone().into()).and_then(|it| it.new.as_ref());
        let mut taken = old.outputs.clone();
        let mut left = Vec::new();
        for key in changed_keys(&old.outputs, wanted) {
            let at_review = reviewed.and_then(|record| record.outputs.get(key));
            let was_unknown =
                wanted.get(key).into_iter().chain(at_review).any(Value::contains_unknown);
            let mut sides = old.outputs.get(key).into_iter().chain(wanted.get(key));
            if !was_unknown && !sides.any(|value| changed.is_in(value)) {
                left.push(key.as_str());
            } else if let Some(value) = wanted.get(key) {
                taken.insert(key.clone(), value.clone());
            } else {
                taken.remove(key);
            }
        }
        if !left.is_empty() {
            let message = format!(
                "stack outputs that do not come from a target stay as they are: {}\n\
                 hint: to save them, also pass --target {}",
                left.join(", "),
                crate::model::shell_word(old.urn.to_pattern())
            );
            self.run.reporter.warn(None, message);
        }
        Ok(taken)
    }
}

/// On a first update the outputs are part of the stack's create.
fn outputs_step(old: &Arc<Resource>, new: &Arc<Resource>, done: Action) -> Step {
    let step = match done {
        Action::Create => Step::new(old.urn.clone(), Action::Create),
        _ => Step { old: Some(old.clone()), ..Step::new(old.urn.clone(), Action::Amend) },
    };
    Step { new: Some(new.clone()), ..step }
}

/// The IDs and outputs that a run's steps brought or took away. An SDK does not say what a stack
/// output was computed from, so an output that holds one of these is taken to follow from it.
struct ChangedValues {
    whole: HashSet<String>,
    /// Those long enough to be recognised inside other text.
    parts: AhoCorasick,
}

impl ChangedValues {
    const SHORTEST_PART: usize = 4;

    fn of<'p>(steps: impl Iterator<Item = &'p Arc<Step>>) -> Result<Self> {
        let mut whole = HashSet::new();
        for step in steps.filter(|step| step.is_change()) {
            let [old, new] = [&step.old, &step.new].map(|record| {
                let mut texts = HashSet::new();
                if let Some(record) = record {
                    texts.insert(record.id.clone());
                    texts.extend(record.outputs.values().flat_map(Value::scalar_texts));
                }
                texts
            });
            whole.extend(old.symmetric_difference(&new).filter(|text| !text.is_empty()).cloned());
        }
        let parts = whole.iter().filter(|text| text.len() >= Self::SHORTEST_PART);
        let parts = AhoCorasick::new(parts).context("cannot compare the stack's outputs")?;
        Ok(Self { whole, parts })
    }

    fn is_in(&self, output: &Value) -> bool {
        output
            .scalar_texts()
            .iter()
            .any(|text| self.whole.contains(text) || self.parts.is_match(text))
    }
}

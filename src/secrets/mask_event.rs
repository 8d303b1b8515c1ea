//! Takes the secrets out of an event, so that it can be stored or sent without a key.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::known::{HoldsValues, mark, without_secret_unknowns};
use super::plain_texts::PlainTexts;
use crate::diff::{conceal, holds_secret};
use crate::model::{
    Answer, Event, HoldReason, HoldsSecrets, Plan, Resource, Scrubber, Secret, Step, Urn, Value,
};

/// Gives each secret a number in its place. Within one resource, equal values get equal numbers, so
/// a reader can tell whether a secret changes, and nothing else about it.
pub struct Masker {
    scrubber: Scrubber,
    /// Keyed at random, and never stored.
    hasher: RandomState,
    numbers: HashMap<u64, usize>,
    plain: Option<RefCell<PlainTexts>>,
}

impl Masker {
    pub fn new(scrubber: Scrubber) -> Self {
        Self { scrubber, hasher: RandomState::new(), numbers: HashMap::new(), plain: None }
    }

    /// Leaves a value in the open if it has before, until [`Self::has_missed_a_secret`].
    pub fn for_one_log(scrubber: Scrubber) -> Self {
        Self { plain: Some(RefCell::default()), ..Self::new(scrubber) }
    }

    /// Whether something that it left in the open is a secret by now. From here on it masks that.
    pub fn has_missed_a_secret(&mut self) -> bool {
        self.plain.take().is_some_and(|plain| plain.borrow().have_become_secret(&self.scrubber))
    }

    /// Text was scrubbed when the event was sent, and is again: more secrets may be known by now.
    pub fn event(&mut self, event: &mut Event) {
        match event {
            Event::Approved(approval) => self.plan(Arc::make_mut(approval).plan_mut()),
            Event::Proposed(plan) => self.plan(Arc::make_mut(plan)),
            Event::Planned(step)
            | Event::Revised(step)
            | Event::Started { step, .. }
            | Event::NotApplied { step, .. }
            | Event::OldCopyKept { step, .. } => self.step(Arc::make_mut(step)),
            Event::Held { step, approved, why } => {
                self.step(Arc::make_mut(step));
                if let Some(approved) = approved {
                    self.step(Arc::make_mut(approved));
                }
                self.hold_reason(why);
            }
            Event::Finished { step, state, .. } => {
                self.step(Arc::make_mut(step));
                if let Some(record) = state {
                    self.record(record, step.urn());
                }
            }
            Event::Failed { step, message, .. } => {
                self.step(Arc::make_mut(step));
                self.text(message);
            }
            Event::Outputs { urn, old, new } => {
                self.values(old, Some(urn));
                self.values(new, Some(urn));
            }
            Event::Began { config, .. } => {
                for value in config.values_mut() {
                    self.value_text(value);
                }
            }
            Event::Diagnostic(diagnostic) => self.text(&mut diagnostic.message),
            Event::Finding(finding) => {
                self.text(&mut finding.message);
                finding.path.cut_before(&|key| self.is_secret(key));
            }
            Event::Violation(violation) => self.text(&mut violation.message),
            Event::Progress(progress) => self.text(&mut progress.label),
            Event::Debugging(target) => self.text(&mut target.label),
            Event::Wait(wait) => self.text(&mut wait.label),
            Event::Answered(counted) => {
                if let Answer::Reject { message } = &mut counted.answer {
                    self.text(message);
                }
            }
            Event::AnswerIgnored { why, .. } => self.text(why),
            Event::Error(error) => {
                self.text(&mut error.message_and_hint());
                *error = self.scrubber.scrub_error(error);
            }
            Event::Locked
            | Event::TimeLeft(_)
            | Event::Published(_)
            | Event::Asked(_)
            | Event::Withdrawn(_)
            | Event::Decided { .. }
            | Event::PaceChanged(_)
            | Event::Ended(_) => {}
        }
    }

    pub fn plan(&mut self, plan: &mut Plan) {
        for step in plan.steps_mut() {
            self.step(Arc::make_mut(step));
        }
        if let Some(basis) = &mut plan.basis {
            if let Some(settings) = &mut basis.settings {
                self.values(&mut settings.config, None);
                self.values(&mut settings.variables, None);
                settings.baseline = None;
            }
            for import in &mut basis.imports {
                self.value_text(&mut import.id);
                if let Some(outputs) = &mut import.known_outputs {
                    self.values(outputs, None);
                }
            }
        }
        for violation in &mut plan.violations {
            self.text(&mut violation.message);
        }
        for cause in &mut plan.upstream_causes {
            for text in cause.lines.iter_mut().chain([&mut cause.chain]) {
                self.text(text);
            }
        }
        for cause in &mut plan.config_causes {
            self.text(&mut cause.key);
        }
        for (_, warning) in &mut plan.warnings {
            self.text(warning);
        }
    }

    pub fn step(&mut self, step: &mut Step) {
        let urn = &step.key.urn;
        for record in step.old.iter_mut().chain(&mut step.new) {
            self.record(record, urn);
        }
        for values in step.declared_inputs.iter_mut().chain([&mut step.provider_settings]) {
            self.values(values, Some(urn));
        }
        for change in &mut step.changes {
            change.path.cut_before(&|key| self.is_secret(key));
        }
    }

    /// `urn` is that of its step, which a record from before a rename does not have.
    pub fn record(&mut self, record: &mut Arc<Resource>, urn: &Urn) {
        self.values(record, Some(urn));
        let texts = record.init_errors.iter().chain(&record.import_id).chain([&record.id]);
        if texts.into_iter().any(|text| self.is_secret(text)) {
            let Resource { id, import_id, init_errors, .. } = Arc::make_mut(record);
            for text in init_errors.iter_mut().chain(import_id).chain([id]) {
                self.value_text(text);
            }
        }
    }

    pub fn hold_reason(&self, why: &mut HoldReason) {
        if let HoldReason::Differs(how) = why {
            self.text(how);
        }
    }

    /// For what a program, a provider or the engine wrote.
    pub fn text(&self, text: &mut String) {
        let revision = self.scrubber.revision();
        *text = self.scrubber.scrub(text).into_owned();
        if let Some(plain) = &self.plain {
            plain.borrow_mut().note_message(text, revision);
        }
    }

    /// For a value that has to stay text, such as an ID.
    pub fn value_text(&self, text: &mut String) {
        if self.is_secret(text) {
            *text = conceal(text, &self.scrubber).into_owned();
        }
    }

    fn is_secret(&self, text: &str) -> bool {
        match &self.plain {
            Some(plain) => plain.borrow_mut().needs_mask(text, &self.scrubber),
            None => holds_secret(text, &self.scrubber),
        }
    }

    fn values(&mut self, holder: &mut (impl HoldsValues + HoldsSecrets), urn: Option<&Urn>) {
        holder.change_values(&without_secret_unknowns);
        mark(holder, &|text| self.is_secret(text));
        holder.for_each_secret(&mut |secret| {
            if secret.mask_number().is_none() {
                *secret = Secret::masked(self.number_of(secret, urn), secret.is_inferred());
            }
        });
    }

    fn number_of(&mut self, secret: &Secret, urn: Option<&Urn>) -> usize {
        let hash = match secret.reveal() {
            Some(Value::String(text)) => self.hasher.hash_one((urn, "text", text)),
            Some(value) => {
                let json = serde_json::to_vec(&value.reveal_deeply()).ok();
                self.hasher.hash_one((urn, "json", json))
            }
            None => self.hasher.hash_one((urn, "sealed", secret.ciphertext())),
        };
        let next = self.numbers.len() + 1;
        *self.numbers.entry(hash).or_insert(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Action, Amendment, PropertyMap};

    fn masked(old: PropertyMap, new: PropertyMap, masker: &mut Masker, name: &str) -> Step {
        let urn = Urn::new("dev", "shop", "x:y:Z", name);
        let record = |inputs| Some(Arc::new(Resource { inputs, ..Resource::new(urn.clone()) }));
        let mut step =
            Step { old: record(old), new: record(new), ..Step::new(urn.clone(), Action::Update) };
        masker.step(&mut step);
        serde_json::from_str(&serde_json::to_string(&step).unwrap()).unwrap()
    }

    fn map<const N: usize>(entries: [(&str, Value); N]) -> PropertyMap {
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    #[test]
    fn a_mask_tells_only_whether_a_secret_of_one_resource_changes() {
        let mut masker = Masker::new(Scrubber::default());
        let inputs = |changed| {
            map([("kept", Value::secret("hunter2")), ("changed", Value::secret(changed))])
        };
        let step = masked(inputs("before"), inputs("after"), &mut masker, "a");
        let (old, new) = (step.old.unwrap(), step.new.unwrap());
        assert_eq!(old.inputs["kept"], new.inputs["kept"]);
        assert_ne!(old.inputs["changed"], new.inputs["changed"]);

        let other = masked(inputs("before"), inputs("after"), &mut masker, "b");
        assert_ne!(other.old.unwrap().inputs["kept"], old.inputs["kept"]);
    }

    #[test]
    fn a_secret_that_is_not_known_yet_is_unknown_and_one_that_gets_its_mark_says_so() {
        let scrubber = Scrubber::default();
        scrubber.learn_text("correct horse");
        let old = map([("password", "correct horse".into())]);
        let new = map([
            ("password", Value::secret("correct horse")),
            ("token", Value::Secret(Secret::new(Value::Unknown))),
        ]);
        let step = masked(old, new, &mut Masker::new(scrubber), "a");
        assert!(!serde_json::to_string(&step).unwrap().contains("horse"));
        assert_eq!(step.new.as_ref().unwrap().inputs["token"], Value::Unknown);
        assert!(matches!(step.amendments()[..], [Amendment::Secrecy { is_secret: true, .. }]));
    }
}

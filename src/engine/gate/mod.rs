//! Holds each step against what was approved. [`Gate`] only judges; [`Gatekeeper`] acts on that.

pub mod baseline;
mod difference;
mod gatekeeper;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::gatekeeper::{Admission, Gatekeeper};
use super::Review;
use crate::model::{
    Action, Approval, Drift, HoldReason, NotApplied, Resource, Step, StepKey, same_properties,
};

pub struct Gate {
    approval: Option<Approval>,
    /// So that a skip holds if a resource, or its parent, is named otherwise than at review.
    skipped_records: HashMap<Identity, NotApplied>,
    pub on_deviation: OnDeviation,
}

/// Type, ID, and the time of creation or else the name: what a rename leaves as it is.
type Identity = (String, String, Option<Timestamp>, Option<String>);

fn identity(record: &Resource) -> Identity {
    let name = if record.created.is_none() { Some(record.urn.name().to_owned()) } else { None };
    (record.type_token.clone(), record.id.clone(), record.created, name)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDeviation {
    Run,
    /// Only a delete or a replace counts as a deviation, and fails.
    FailDestruction,
    Hold,
    Fail,
}

impl Gate {
    pub fn new(review: Review, preview: bool) -> Self {
        let (approval, on_deviation) = match review {
            Review::None => (None, OnDeviation::Run),
            Review::Lenient(approval) | Review::Hold(approval) if preview => {
                (Some(approval), OnDeviation::Run)
            }
            Review::Lenient(approval) => (Some(approval), OnDeviation::FailDestruction),
            Review::Hold(approval) => (Some(approval), OnDeviation::Hold),
            Review::Strict(approval) => (Some(approval), OnDeviation::Fail),
        };
        let skipped_records = approval.iter().flat_map(|approval| {
            approval.plan().steps().filter_map(|step| {
                Some((identity(step.old.as_ref()?), approval.left_out(&step.key)?.clone()))
            })
        });
        Self { skipped_records: skipped_records.collect(), approval, on_deviation }
    }

    pub fn has_approval(&self) -> bool {
        self.approval.is_some()
    }

    pub fn reviewed(&self, key: &StepKey) -> Option<&Arc<Step>> {
        self.approval.as_ref()?.plan().get(key)
    }

    /// The steps that change something and were not left out.
    pub fn approved_changes(&self) -> impl Iterator<Item = &Arc<Step>> {
        let steps = self.approval.iter().flat_map(|approval| approval.plan().steps());
        steps.filter(|step| step.is_change() && self.left_out(&step.key, None).is_none())
    }

    /// Why the operator, or the preview that they saw, left out the step with this key, or the one
    /// for this old record under whatever name.
    pub fn left_out(&self, key: &StepKey, old: Option<&Resource>) -> Option<NotApplied> {
        // The stack is declared as ever. What was left out is its outputs, which come last.
        if key.urn.is_root_stack() && self.reviewed(key)?.action == Action::Amend {
            return None;
        }
        self.left_out_by_key(key).or_else(|| self.skipped_records.get(&identity(old?)).cloned())
    }

    pub fn left_out_by_key(&self, key: &StepKey) -> Option<NotApplied> {
        let marked = self.approval.as_ref()?.left_out(key);
        marked.or_else(|| self.reviewed(key)?.not_applied.as_ref()).cloned()
    }

    /// How a step strays from the approval, if it does and that matters.
    pub fn deviation(&self, step: &Step) -> Option<HoldReason> {
        if self.on_deviation == OnDeviation::Run || is_bookkeeping(step) {
            return None;
        }
        let reviewed = self.reviewed(&step.key).filter(|reviewed| {
            // A refresh before an update is not what that update's steps are held against.
            matches!(reviewed.action, Action::Refresh(_))
                == matches!(step.action, Action::Refresh(_))
        });
        let difference = match self.on_deviation {
            OnDeviation::FailDestruction if !destroys(step) => return None,
            OnDeviation::FailDestruction => difference::of_destruction,
            _ if step.action == Action::Read => {
                return difference::of_read(reviewed?, step).map(HoldReason::Differs);
            }
            _ => difference::of_step,
        };
        if leaves_everything_as_it_is(step) {
            // There is nothing to hold. But a saved plan promises that its change is made.
            let is_promised = reviewed.is_some_and(|it| it.new.is_some() && it.is_change());
            if !is_promised || self.on_deviation != OnDeviation::Fail {
                return None;
            }
        }
        match reviewed {
            Some(reviewed) => difference(reviewed, step).map(HoldReason::Differs),
            None => Some(HoldReason::NotReviewed),
        }
    }

    /// The same for the stack's outputs. `exposed` names those that show a secret.
    pub fn outputs_deviation(
        &self,
        old: &Resource,
        new: &Resource,
        exposed: &[&str],
    ) -> Option<HoldReason> {
        if !matches!(self.on_deviation, OnDeviation::Hold | OnDeviation::Fail) {
            return None;
        }
        let reviewed = self.reviewed(&new.urn.clone().into()).and_then(|step| step.new.as_deref());
        let reviewed = reviewed.unwrap_or(old);
        // An SDK does not say whether an unknown value is secret, so the review could not tell.
        let was_seen =
            |key: &str| reviewed.outputs.get(key).is_some_and(|it| !it.contains_unknown());
        if let Some(key) = exposed.iter().find(|key| !was_seen(key)) {
            let how = format!("the stack output {key} shows a secret, which the review did not");
            return Some(HoldReason::Differs(how));
        }
        if !self.approval.as_ref()?.plan().has_stack_outputs() {
            return None;
        }
        difference::of_outputs(reviewed, old, new).map(HoldReason::Differs)
    }
}

/// Steps that nobody reviews. A default provider's settings are checked with each step it serves.
fn is_bookkeeping(step: &Step) -> bool {
    let sets_up = matches!(step.action, Action::Create | Action::Same | Action::Delete);
    step.urn().is_root_stack()
        || step.urn().is_default_provider() && sets_up
        || step.action == Action::Refresh(Drift::None)
}

fn destroys(step: &Step) -> bool {
    step.action.is_destructive() && step.old.as_ref().is_some_and(|old| !old.pending_replacement)
}

fn leaves_everything_as_it_is(step: &Step) -> bool {
    let Some((old, new)) = step.old.as_ref().zip(step.new.as_ref()) else { return false };
    step.action == Action::Same
        && same_properties(&old.inputs, &new.inputs)
        && difference::changed_guard(old, new).is_none()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::{Plan, ReplaceOrder, Urn, Value};

    const REPLACE: Action = Action::Replace(ReplaceOrder::CreateFirst);

    fn step(action: Action, size: impl Into<Value>) -> Step {
        let urn = Urn::new("dev", "shop", "x:y:Z", "a");
        let record = |size| Resource {
            inputs: [("size".into(), size)].into(),
            ..Resource::new(urn.clone())
        };
        Step {
            old: Some(Arc::new(record(1.into()))),
            new: Some(Arc::new(record(size.into()))),
            ..Step::new(urn.clone(), action)
        }
    }

    fn verdict(review: fn(Approval) -> Review, reviewed: Step, now: &Step) -> Option<String> {
        let approval =
            Approval::new(Arc::new(Plan::from(vec![Arc::new(reviewed)])), &BTreeSet::new());
        match Gate::new(review(approval), false).deviation(now)? {
            HoldReason::Differs(how) => Some(how),
            other => Some(format!("{other:?}")),
        }
    }

    #[test]
    fn the_same_or_a_milder_step_passes_with_the_values_reviewed() {
        let held = |reviewed, now| verdict(Review::Hold, reviewed, &now);
        assert_eq!(held(step(Action::Update, Value::Unknown), step(Action::Update, 3)), None);
        assert_eq!(held(step(REPLACE, 2), step(Action::Update, 2)), None);
        let changed = Some("size is not the value reviewed".into());
        assert_eq!(held(step(REPLACE, 2), step(Action::Update, 3)), changed);
        assert_eq!(held(step(Action::Update, Value::secret(2)), step(Action::Update, 2)), changed);
    }

    #[test]
    fn a_harsher_step_another_provider_or_a_wider_cascade_does_not() {
        let held = |now| verdict(Review::Hold, step(REPLACE, 2), &now).unwrap();
        assert_eq!(
            held(step(Action::Replace(ReplaceOrder::DeleteFirst), 2)),
            "a replace that creates first was approved, and now it is a replace that deletes first"
        );
        let provider_settings = [("region".into(), "west".into())].into();
        assert_eq!(
            held(Step { provider_settings, ..step(REPLACE, 2) }),
            "the provider's setting region is not the one reviewed"
        );
        let condemns = vec![Urn::new("dev", "shop", "x:y:Z", "b")];
        assert_eq!(held(Step { condemns, ..step(REPLACE, 2) }), "it now deletes b as well");
    }

    #[test]
    fn a_change_that_is_no_longer_wanted_fails_a_saved_plan_and_holds_nothing() {
        let unchanged = step(Action::Same, 1);
        assert_eq!(verdict(Review::Hold, step(Action::Update, 2), &unchanged), None);
        assert!(verdict(Review::Strict, step(Action::Update, 2), &unchanged).is_some());
    }

    #[test]
    fn a_lenient_review_stops_only_the_destruction_that_it_did_not_show() {
        let stopped = |reviewed, now| verdict(Review::Lenient, step(reviewed, 2), &step(now, 3));
        assert_eq!(stopped(Action::Same, Action::Update), None);
        assert_eq!(stopped(REPLACE, REPLACE), None);
        assert_eq!(stopped(Action::Delete, REPLACE), None);
        assert_eq!(
            stopped(Action::Update, REPLACE).unwrap(),
            "an update was approved, and now it is a replace that creates first"
        );
        assert!(stopped(REPLACE, Action::Replace(ReplaceOrder::DeleteFirst)).is_some());
        assert!(stopped(REPLACE, Action::Delete).is_some());
    }

    #[test]
    fn an_option_that_was_not_reviewed_does_not_pass() {
        let with = |action, edit: fn(&mut Resource)| {
            let mut step = step(action, 1);
            edit(Arc::make_mut(step.new.as_mut().unwrap()));
            step
        };
        let hide: fn(&mut Resource) = |new| new.additional_secret_outputs = vec!["token".into()];
        let differs = Some("the option additionalSecretOutputs is not the one reviewed".into());
        for action in [Action::Create, Action::Update, Action::Read] {
            assert_eq!(verdict(Review::Hold, with(action, hide), &step(action, 1)), differs);
        }
        let amend = with(Action::Amend, hide);
        assert_eq!(verdict(Review::Hold, step(Action::Same, 1), &amend), differs);
        assert_eq!(verdict(Review::Hold, amend.clone(), &amend), None);
    }
}

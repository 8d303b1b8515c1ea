//! Holds each step against what was approved. This is a pure judgement; `admission` acts on it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::Review;
use super::properties::ignore_changes;
use crate::model::{
    Action, Approval, Drift, HoldReason, NotApplied, PropertyMap, PropertyPath, Resource, Segment,
    Step, StepKey, Value, same_properties,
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
    let name = record.created.is_none().then(|| record.urn.name().to_owned());
    (record.type_token.clone(), record.id.clone(), record.created, name)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDeviation {
    Run,
    Hold,
    Fail,
}

impl Gate {
    pub fn new(review: Review, preview: bool) -> Self {
        let (approval, on_deviation) = match review {
            Review::None => (None, OnDeviation::Run),
            Review::Hold(approval) if !preview => (Some(approval), OnDeviation::Hold),
            Review::Lenient(approval) | Review::Hold(approval) => {
                (Some(approval), OnDeviation::Run)
            }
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
        (self.approval.as_ref()?.left_out(key))
            .or_else(|| self.reviewed(key)?.not_applied.as_ref())
            .or_else(|| self.skipped_records.get(&identity(old?)))
            .cloned()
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
        if leaves_everything_as_it_is(step) {
            // There is nothing to hold. But a saved plan promises that its change is made.
            let promised =
                reviewed.filter(|reviewed| reviewed.new.is_some() && reviewed.is_change());
            let promised = promised.filter(|_| self.on_deviation == OnDeviation::Fail)?;
            return difference(promised, step).map(HoldReason::Differs);
        }
        match reviewed {
            Some(reviewed) => difference(reviewed, step).map(HoldReason::Differs),
            None => Some(HoldReason::NotReviewed),
        }
    }
}

/// Steps that nobody reviews. A default provider's settings are checked with each step it serves.
fn is_bookkeeping(step: &Step) -> bool {
    let sets_up = matches!(step.action, Action::Create | Action::Same | Action::Delete);
    step.urn().is_root_stack()
        || step.urn().is_default_provider() && sets_up
        || matches!(step.action, Action::Read | Action::Refresh(Drift::None))
}

fn leaves_everything_as_it_is(step: &Step) -> bool {
    let Some((old, new)) = step.old.as_ref().zip(step.new.as_ref()) else { return false };
    step.action == Action::Same
        && old.urn == new.urn
        && same_properties(&old.inputs, &new.inputs)
        && changed_option(old, new).is_none()
}

fn difference(reviewed: &Step, now: &Step) -> Option<String> {
    let milder = matches!(
        (reviewed.action, now.action),
        (Action::Update | Action::Replace(_), Action::Same) | (Action::Replace(_), Action::Update)
    );
    if reviewed.action != now.action && !milder {
        return Some(format!("{} was approved, and now it is {}", words(reviewed), words(now)));
    }
    let object = |step: &Step| step.old.as_ref().map(|old| (old.id.clone(), old.external));
    if object(reviewed) != object(now) {
        return Some("it acts on another object than the one reviewed".into());
    }
    let condemned: HashSet<_> = reviewed.condemns.iter().collect();
    if let Some(extra) = now.condemns.iter().find(|urn| !condemned.contains(urn)) {
        return Some(format!("it now deletes {} as well", extra.name()));
    }
    if let Some(path) = first_mismatch(&reviewed.provider_settings, &now.provider_settings, true) {
        return Some(format!("the provider's setting {path} is not the one reviewed"));
    }
    let (then, current) = reviewed.record().zip(now.record())?;
    if let Some(option) = changed_option(then, current) {
        return Some(format!("the option {option} is not the one reviewed"));
    }
    if now.action == Action::Import && !now.changes.is_empty() && reviewed.changes.is_empty() {
        return Some("the imported object now needs an update".into());
    }
    changed_input(reviewed, now, milder).map(|path| format!("{path} is not the value reviewed"))
}

fn changed_input(reviewed: &Step, now: &Step, milder: bool) -> Option<PropertyPath> {
    let (then, current) = reviewed.new.as_ref().zip(now.new.as_ref())?;
    let declared_then = reviewed.declared_inputs.as_ref().unwrap_or(&then.inputs);
    let declared_now = now.declared_inputs.as_ref().unwrap_or(&current.inputs);
    if milder && reviewed.action != Action::Update {
        // A replacement is checked afresh: with new generated names, and nothing ignored.
        let mut declared_then = declared_then.clone();
        ignore_changes(&mut declared_then, &now.old.as_ref()?.inputs, &current.ignore_changes);
        return first_mismatch(&declared_then, declared_now, true);
    }
    // A provider adds some defaults only once the inputs that they follow from are known.
    first_mismatch(declared_then, declared_now, true)
        .or_else(|| first_mismatch(&then.inputs, &current.inputs, false))
}

fn words(step: &Step) -> &'static str {
    use crate::model::ReplaceOrder::{CreateFirst, DeleteFirst};
    match step.action {
        Action::Same | Action::Refresh(Drift::None) => "no change",
        Action::Create => "a create",
        Action::Update => "an update",
        Action::Replace(CreateFirst) => "a replace that creates first",
        Action::Replace(DeleteFirst) => "a replace that deletes first",
        Action::Delete => "a delete",
        Action::Import => "an import",
        Action::Read => "a read",
        Action::Release => "giving up ownership",
        Action::Discard => "a discard",
        Action::Refresh(Drift::Changed) => "adopting a change",
        Action::Refresh(Drift::Gone) => "forgetting a vanished object",
    }
}

/// The options that decide what this step, or a later one, does to the cloud.
fn changed_option(a: &Resource, b: &Resource) -> Option<&'static str> {
    let options = [
        ("protect", a.protect == b.protect),
        ("retainOnDelete", a.retain_on_delete == b.retain_on_delete),
        ("deletedWith", a.deleted_with.is_some() == b.deleted_with.is_some()),
        ("ignoreChanges", a.ignore_changes == b.ignore_changes),
        ("hooks", a.resource_hooks == b.resource_hooks),
        ("import", a.import_id == b.import_id),
    ];
    options.into_iter().find(|(_, same)| !same).map(|(name, _)| name)
}

/// Where `now` differs from a value that was known at review.
fn first_mismatch(
    then: &PropertyMap,
    now: &PropertyMap,
    additions_count: bool,
) -> Option<PropertyPath> {
    let added = now.keys().filter(|key| additions_count && !then.contains_key(*key));
    then.keys().chain(added).find_map(|key| {
        let [then, now] = [then, now].map(|map| map.get(key).unwrap_or(&Value::Null));
        let mut path = mismatch(then, now, additions_count)?;
        path.0.insert(0, Segment::Key(key.clone()));
        Some(path)
    })
}

fn mismatch(then: &Value, now: &Value, additions_count: bool) -> Option<PropertyPath> {
    let here = || Some(PropertyPath::default());
    if then.is_secret() || now.is_secret() {
        // The keys inside a secret are secret too, so the path ends here.
        let exposed =
            !now.is_secret() && *then.reveal() != Value::Unknown && !now.contains_secret();
        let sealed = then.reveal().is_secret() || now.reveal().is_secret();
        let differs =
            exposed || sealed || mismatch(then.reveal(), now.reveal(), additions_count).is_some();
        return if differs { here() } else { None };
    }
    match (then, now) {
        (Value::Unknown, _) => None,
        (Value::Object(then), Value::Object(now)) => first_mismatch(then, now, additions_count),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).enumerate().find_map(|(index, (then, now))| {
                let mut path = mismatch(then, now, additions_count)?;
                path.0.insert(0, Segment::Index(index));
                Some(path)
            })
        }
        (Value::Reference(then), Value::Reference(now)) if then.id.as_deref() == Some("") => {
            if then.urn == now.urn { None } else { here() }
        }
        _ if then.same_as(now) => None,
        _ => here(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::{Plan, ReplaceOrder, Urn};

    const REPLACE: Action = Action::Replace(ReplaceOrder::CreateFirst);

    fn step(action: Action, size: impl Into<Value>) -> Step {
        let urn = Urn::new("dev", "shop", "x:y:Z", "a");
        let record = |size| Resource {
            inputs: [("size".into(), size)].into(),
            ..Resource::new(urn.clone())
        };
        let (old, new) = (Some(Arc::new(record(1.into()))), Some(Arc::new(record(size.into()))));
        Step { old, new, ..Step::new(urn, action) }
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
}

//! What becomes of the steps that follow from one which is left out.
//!
//! A step that is left out answers the program with its old outputs. So a change that only passes
//! its new outputs on does not happen, and a replace that they force is at most an update. An
//! unknown value may hide an edit of the program too. That is why the milder step is also the one
//! that is approved: if more is needed after all, the gate stops it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{Action, Amendment, Plan, Reason, Resource, RiskKind, Step, Urn, Value};

/// For each step of a plan, the places of the updates and replaces that it may be a cause of.
#[derive(Default)]
pub(crate) struct Followers(Vec<Vec<usize>>);

impl Followers {
    pub fn of(plan: &Plan) -> Self {
        let mut followers = vec![Vec::new(); plan.steps().len()];
        for (place, step) in plan.steps().enumerate() {
            let can_soften = matches!(step.action, Action::Update | Action::Replace(_));
            if !can_soften || !changes_a_record(step) {
                continue;
            }
            for source in possible_causes(step) {
                if let Some(source) = plan.place_of(&source.clone().into()) {
                    followers[source].push(place);
                }
            }
        }
        Self(followers)
    }
}

fn changes_a_record(step: &Step) -> bool {
    step.is_change() && step.old.is_some() && step.new.is_some()
}

/// Every resource that [`Unchanged::milder_step`] may ask about.
fn possible_causes(step: &Step) -> Vec<&Urn> {
    let Some(new) = &step.new else { return Vec::new() };
    let mut causes: Vec<_> = new.property_dependencies.values().flatten().collect();
    match &step.reason {
        Some(Reason::Cascade(urn) | Reason::ReplacedWith(urn)) => causes.push(urn),
        Some(_) => causes.extend(new.provider.as_ref().map(|provider| &provider.urn)),
        None => {}
    }
    causes
}

impl Plan {
    /// The steps that do less than planned, by their places: each as it becomes, and the step whose
    /// being left out is the cause.
    pub(crate) fn softened(
        &self,
        followers: &Followers,
        is_left_out: impl Fn(usize) -> bool,
    ) -> BTreeMap<usize, (Arc<Step>, Urn)> {
        let mut unchanged = Unchanged { plan: self, causes: HashMap::new() };
        let mut ahead = Vec::new();
        for (place, followers) in followers.0.iter().enumerate() {
            let is_followed = is_left_out(place) && !followers.iter().all(|it| is_left_out(*it));
            if is_followed && changes_a_record(self.at(place)) {
                let urn = self.at(place).urn();
                unchanged.causes.insert(urn, urn);
                ahead.extend(followers);
            }
        }
        let mut candidates = BTreeSet::new();
        while let Some(place) = ahead.pop() {
            if !is_left_out(place) && candidates.insert(place) {
                ahead.extend(&followers.0[place]);
            }
        }

        // A step mostly comes after those that it follows from, so this takes few rounds.
        let mut softened = BTreeMap::new();
        let mut settled = 0;
        while unchanged.causes.len() > settled {
            settled = unchanged.causes.len();
            candidates.retain(|&place| {
                let planned = self.at(place);
                let Some((step, cause)) = unchanged.milder_step(planned) else { return true };
                let can_get_milder = step.action == Action::Update;
                unchanged.causes.insert(planned.urn(), cause);
                softened.insert(place, (step.into(), cause.clone()));
                can_get_milder
            });
        }
        softened
    }
}

/// The resources that were to change, and will not hand on what the plan expects of them.
struct Unchanged<'p> {
    plan: &'p Plan,
    /// For each, the step that is left out.
    causes: HashMap<&'p Urn, &'p Urn>,
}

impl<'p> Unchanged<'p> {
    fn milder_step(&self, step: &'p Step) -> Option<(Step, &'p Urn)> {
        let old = step.old.as_ref()?;
        let new = step.new.as_ref()?;
        let mut cause = match &step.reason {
            None => None,
            Some(Reason::Cascade(urn) | Reason::ReplacedWith(urn)) => Some(*self.causes.get(urn)?),
            Some(Reason::ProviderChanged | Reason::ProviderUnknown) => {
                Some(*self.causes.get(&new.provider.as_ref()?.urn)?)
            }
            Some(_) => return None,
        };
        let mut passed_on = BTreeSet::new();
        let mut own = BTreeSet::new();
        for key in changed_inputs(step, old, new) {
            match self.cause_of(key, old, new) {
                Some(source) => {
                    cause.get_or_insert(source);
                    passed_on.insert(key);
                }
                None => {
                    own.insert(key);
                }
            }
        }
        let cause = cause?;
        let mut forcing = step.changes.iter().filter(|change| change.forces_replace);
        let is_forced = forcing.any(|it| it.path.root_key().is_none_or(|key| own.contains(key)));
        if is_forced || step.action == Action::Update && !own.is_empty() {
            return None;
        }
        Some((in_place(step, old, new, &own, &passed_on), cause))
    }

    /// The step that is left out, if an input changes only through resources that stay.
    fn cause_of(&self, key: &str, old: &Resource, new: &Resource) -> Option<&'p Urn> {
        let sources = new.property_dependencies.get(key)?.iter();
        let sources = sources.filter_map(|urn| self.plan.get(&urn.clone().into()));
        let sources: Vec<_> =
            sources.filter(|it| it.is_change() && it.action != Action::Amend).collect();
        let causes = sources.iter().map(|source| self.causes.get(source.urn()).copied());
        let causes: Vec<_> = causes.collect::<Option<_>>()?;
        let is_new_output = |value: &Value| sources.iter().any(|it| is_new_output_of(it, value));
        let cause = *causes.first()?;
        differs_only_by(old.inputs.get(key), new.inputs.get(key)?, &is_new_output).then_some(cause)
    }
}

/// The inputs that the step is for.
fn changed_inputs<'s>(step: &'s Step, old: &'s Resource, new: &'s Resource) -> BTreeSet<&'s str> {
    let mut keys: BTreeSet<_> = step.changes.iter().filter_map(|it| it.path.root_key()).collect();
    if keys.is_empty() {
        keys.extend(old.inputs.keys().chain(new.inputs.keys()).map(String::as_str));
        keys.retain(|key| old.inputs.get(key) != new.inputs.get(key));
    }
    if step.reason.is_some() {
        // The provider was not asked for a diff. What it generated afresh would have been kept.
        let declared = step.declared_inputs.as_ref().unwrap_or(&new.inputs);
        keys.retain(|key| declared.contains_key(key) || !new.inputs.contains_key(key));
        keys.retain(|key| !new.ignore_changes.iter().any(|ignored| ignored == key));
    }
    keys
}

fn differs_only_by(
    was: Option<&Value>,
    now: &Value,
    is_new_output: &impl Fn(&Value) -> bool,
) -> bool {
    match (was.map(Value::reveal), now.reveal()) {
        (None, _) => false,
        (Some(_), Value::Unknown) => true,
        (Some(Value::Object(was)), Value::Object(now)) if was.len() == now.len() => {
            now.iter().all(|(key, now)| differs_only_by(was.get(key), now, is_new_output))
        }
        (Some(Value::Array(was)), Value::Array(now)) if was.len() == now.len() => {
            was.iter().zip(now).all(|(was, now)| differs_only_by(Some(was), now, is_new_output))
        }
        (Some(Value::Reference(was)), Value::Reference(now)) => was.urn == now.urn,
        (Some(was), now) => was.same_as(now) || is_new_output(now),
    }
}

/// Whether `value` is, or is text around, an output that the source's step changes.
fn is_new_output_of(source: &Step, value: &Value) -> bool {
    let (Some(old), Some(new)) = (&source.old, &source.new) else { return false };
    let mut is_part = |part: &Value| match (part, value) {
        (Value::String(part), Value::String(text)) => !part.is_empty() && text.contains(&**part),
        _ => part.same_as(value),
    };
    let mut changed = new.outputs.iter().filter(|(key, now)| old.outputs.get(key) != Some(now));
    changed.any(|(_, output)| output.any(&mut is_part))
}

/// The step on the object as it is, with only its `own` inputs changed.
fn in_place(
    step: &Step,
    old: &Resource,
    new: &Resource,
    own: &BTreeSet<&str>,
    passed_on: &BTreeSet<&str>,
) -> Step {
    let mut inputs = old.inputs.clone();
    for key in own {
        match new.inputs.get(key) {
            Some(value) => inputs.insert((*key).to_owned(), value.clone()),
            None => inputs.remove(key),
        };
    }
    // How the program spells a recorded value is not known. The checked inputs hold it fast.
    let mut declared = step.declared_inputs.clone().unwrap_or_else(|| new.inputs.clone());
    for (key, value) in &mut declared {
        if passed_on.contains(key.as_str()) || new.ignore_changes.contains(key) {
            *value = Value::Unknown;
        }
    }
    let mut changes = step.changes.clone();
    changes.retain(|change| change.path.root_key().is_some_and(|key| own.contains(key)));
    let in_place = Resource {
        inputs,
        id: old.id.clone(),
        outputs: old.outputs.clone(),
        created: old.created,
        ..new.clone()
    };
    let action = if !own.is_empty() {
        Action::Update
    } else if Amendment::between(old, &in_place).is_empty() {
        Action::Same
    } else {
        Action::Amend
    };
    Step {
        action,
        // A cascade has marked the record of a member as deleted.
        old: Some(Resource { pending_replacement: false, ..old.clone() }.into()),
        new: Some(in_place.into()),
        declared_inputs: Some(declared),
        changes,
        reason: None,
        condemns: Vec::new(),
        risk: step
            .risk
            .clone()
            .filter(|risk| action == Action::Update && risk.kind != RiskKind::DataLoss),
        ..step.clone()
    }
}

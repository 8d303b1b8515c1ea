//! A preview's steps with all that they depend on, and the operator's marks that turn them into an
//! approval.

mod softening;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use self::softening::Followers;
use super::{
    Basis, ConfigCause, Event, HoldsSecrets, NotApplied, OutputCause, Rename, Secret, Snapshot,
    Step, StepDependencies, StepKey, Stranded, Urn, Value, Vanished, Violation,
};

/// Everything that a run changes, and everything that it depends on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Set for the plan of a preview.
    pub(crate) basis: Option<Basis>,
    /// In the order they were decided, unchanged resources included.
    #[serde(serialize_with = "as_list", deserialize_with = "from_list")]
    steps: Steps,
    /// What the preview's policies said and what it warned of, for whoever reviews it later.
    pub(crate) violations: Vec<Violation>,
    pub(crate) warnings: Vec<(Option<Urn>, String)>,
    /// Set if its refresh found most of the stack gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) vanished: Option<Vanished>,
    #[serde(default, skip_serializing_if = "Stranded::is_empty")]
    pub(crate) stranded: Stranded,
    /// For the outputs that it reads from other stacks' plans.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) upstream_causes: Vec<OutputCause>,
    /// Whether its program still reads an output that another stack's plan removes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reads_removed_output: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) config_causes: Vec<ConfigCause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) renames: Vec<Rename>,
    /// Set if it has changes, and its stack is marked so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_production: bool,
}

type Steps = IndexMap<StepKey, Arc<Step>>;

fn as_list<S: Serializer>(steps: &Steps, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(steps.values())
}

fn from_list<'de, D: Deserializer<'de>>(from: D) -> Result<Steps, D::Error> {
    #[derive(Deserialize)]
    #[serde(from = "Step")]
    struct Shared(Arc<Step>);
    impl From<Step> for Shared {
        fn from(mut step: Step) -> Self {
            step.share_what_stays();
            Self(step.into())
        }
    }
    let steps = Vec::<Shared>::deserialize(from)?.into_iter();
    Ok(steps.map(|Shared(step)| (step.key.clone(), step)).collect())
}

impl Plan {
    /// Adds a step, in the place of an earlier one with the same key.
    pub fn insert(&mut self, step: Arc<Step>) {
        self.steps.insert(step.key.clone(), step);
    }

    /// Takes in what an event of a run says about a step.
    pub(crate) fn follow(&mut self, event: &Event) {
        match event {
            Event::Planned(step)
            | Event::Revised(step)
            | Event::Finished { step, state: Some(_), .. } => self.insert(step.clone()),
            Event::NotApplied { step, why } if step.not_applied.is_none() => {
                let left_out = Step { not_applied: Some(why.clone()), ..Step::clone(step) };
                self.insert(Arc::new(left_out));
            }
            Event::Withdrawn(key) => {
                self.steps.shift_remove(key);
            }
            _ => {}
        }
    }

    pub fn get(&self, key: &StepKey) -> Option<&Arc<Step>> {
        self.steps.get(key)
    }

    pub(crate) fn place_of(&self, key: &StepKey) -> Option<usize> {
        self.steps.get_index_of(key)
    }

    pub(crate) fn at(&self, place: usize) -> &Arc<Step> {
        &self.steps[place]
    }

    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Arc<Step>> + Clone {
        self.steps.values()
    }

    /// A step's key must stay as it is.
    pub(crate) fn steps_mut(&mut self) -> impl Iterator<Item = &mut Arc<Step>> {
        self.steps.values_mut()
    }

    /// All that it has besides its steps.
    pub(crate) fn without_steps(&self) -> Self {
        Self {
            basis: self.basis.clone(),
            steps: Steps::new(),
            violations: self.violations.clone(),
            warnings: self.warnings.clone(),
            vanished: self.vanished,
            stranded: self.stranded.clone(),
            upstream_causes: self.upstream_causes.clone(),
            reads_removed_output: self.reads_removed_output,
            config_causes: self.config_causes.clone(),
            renames: self.renames.clone(),
            is_production: self.is_production,
        }
    }

    /// A plan that was read from a file has a copy of each record, and one of the two is enough. Those
    /// with secrets differ in whether these are open.
    pub(crate) fn share_records_with(&self, state: &mut Snapshot) {
        for record in &mut state.resources {
            let Some(old) = self.get(&StepKey::of(record)).and_then(|it| it.old.as_ref()) else {
                continue;
            };
            let mut values =
                old.inputs.values().chain(old.outputs.values()).chain([&old.replacement_trigger]);
            if !Arc::ptr_eq(old, record) && old == record && !values.any(Value::contains_secret) {
                *record = old.clone();
            }
        }
    }

    /// Its deletes and creates that are probably one resource.
    pub fn renames(&self) -> &[Rename] {
        &self.renames
    }

    /// Whether it is for a production stack, and has a [dangerous](Step::is_dangerous) step.
    pub fn endangers_production(&self) -> bool {
        self.is_production && self.steps().any(|step| step.is_dangerous())
    }

    pub fn has_changes(&self) -> bool {
        self.steps().any(|step| step.is_change())
    }

    /// To skip them all is to skip the stack.
    pub fn changes(&self) -> BTreeSet<StepKey> {
        self.steps().filter(|step| step.is_change()).map(|step| step.key.clone()).collect()
    }

    /// The step of the stack itself, which has its outputs.
    pub(crate) fn stack_step(&self) -> Option<&Arc<Step>> {
        self.steps().find(|step| step.urn().is_root_stack())
    }

    /// Whether the stack's step says what becomes of its outputs.
    pub(crate) fn has_stack_outputs(&self) -> bool {
        self.basis.as_ref().is_none_or(|basis| basis.settings.is_some())
    }

    /// Every step that is left out if those in `skipped` are, with the reason.
    pub fn also_skipped(&self, skipped: &BTreeSet<StepKey>) -> BTreeMap<StepKey, NotApplied> {
        if skipped.is_empty() {
            return BTreeMap::new();
        }
        let skipped = skipped.iter().filter_map(|key| self.place_of(key)).collect();
        let reasons = self.steps.keys().zip(StepDependencies::of(self).also_skipped(skipped));
        reasons.filter_map(|(key, why)| Some((key.clone(), why?))).collect()
    }
}

impl From<Vec<Arc<Step>>> for Plan {
    fn from(steps: Vec<Arc<Step>>) -> Self {
        let steps = steps.into_iter().map(|step| (step.key.clone(), step)).collect();
        Self { steps, ..Self::default() }
    }
}

impl From<Plan> for Vec<Arc<Step>> {
    fn from(plan: Plan) -> Self {
        plan.steps.into_values().collect()
    }
}

impl HoldsSecrets for Plan {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        self.basis.for_each_secret(visit);
        for step in self.steps.values_mut() {
            Arc::make_mut(step).for_each_secret(visit);
        }
    }
}

/// A plan that someone agreed to, less the steps they skipped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    plan: Arc<Plan>,
    #[serde(serialize_with = "as_pairs", deserialize_with = "from_pairs")]
    left_out: LeftOut,
}

type LeftOut = BTreeMap<StepKey, NotApplied>;

fn as_pairs<S: Serializer>(left_out: &LeftOut, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(left_out)
}

fn from_pairs<'de, D: Deserializer<'de>>(from: D) -> Result<LeftOut, D::Error> {
    Vec::deserialize(from).map(LeftOut::from_iter)
}

impl Approval {
    /// A step that only follows from a skipped one is approved as the milder step that it becomes.
    pub fn new(mut plan: Arc<Plan>, skipped: &BTreeSet<StepKey>) -> Self {
        let left_out = plan.also_skipped(skipped);
        if left_out.is_empty() {
            return Self { plan, left_out };
        }
        let is_left_out = |place| left_out.contains_key(&plan.at(place).key);
        let softened = plan.softened(&Followers::of(&plan), is_left_out);
        for (step, _) in softened.into_values() {
            Arc::make_mut(&mut plan).insert(step);
        }
        Self { plan, left_out }
    }

    /// As it was made, with its plan already softened.
    pub(crate) fn from_parts(plan: Arc<Plan>, left_out: LeftOut) -> Self {
        Self { plan, left_out }
    }

    pub(crate) fn all_left_out(&self) -> &LeftOut {
        &self.left_out
    }

    /// The steps that were skipped, without those that they take along.
    pub fn skipped(&self) -> impl Iterator<Item = &StepKey> {
        let skipped = self.left_out.iter().filter(|(_, why)| **why == NotApplied::Skipped);
        skipped.map(|(key, _)| key)
    }

    /// Whether it leaves out every change of a plan that has some.
    pub(crate) fn skips_everything(&self) -> bool {
        let mut changes = self.plan.steps().filter(|step| step.is_change());
        !self.left_out.is_empty()
            && changes.all(|it| it.urn().is_default_provider() || self.left_out(&it.key).is_some())
    }

    /// The readers that it leaves without what they read.
    pub(crate) fn stranded(&self) -> Stranded {
        match self.plan.stack_step() {
            Some(stack) if self.left_out(&stack.key).is_some() => Stranded::default(),
            _ => self.plan.stranded.clone(),
        }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    pub(crate) fn plan_mut(&mut self) -> &mut Plan {
        Arc::make_mut(&mut self.plan)
    }

    /// Why a step is left out, be it skipped or taken along by one that is.
    pub fn left_out(&self, key: &StepKey) -> Option<&NotApplied> {
        self.left_out.get(key)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Action, Reason, ReplaceOrder, Resource, Urn};
    use super::*;

    fn urn(name: &str) -> Urn {
        Urn::new("dev", "shop", "x:y:Z", name)
    }

    fn step(name: &str, action: Action, needs: &[&str]) -> Step {
        let dependencies = needs.iter().map(|name| urn(name)).collect();
        let record = Arc::new(Resource { dependencies, ..Resource::new(urn(name)) });
        Step {
            old: (action != Action::Create).then(|| record.clone()),
            new: (action != Action::Delete).then_some(record),
            ..Step::new(urn(name), action)
        }
    }

    fn left_out(steps: Vec<Step>, skipped: &str) -> Vec<String> {
        let plan = Plan::from(steps.into_iter().map(Arc::new).collect::<Vec<_>>());
        let left_out = plan.also_skipped(&BTreeSet::from([urn(skipped).into()]));
        left_out.iter().map(|(key, why)| format!("{}: {why}", key.urn.name())).collect()
    }

    #[test]
    fn skipping_a_create_skips_what_needs_it_and_stops_at_what_exists() {
        let steps = vec![
            step("a", Action::Create, &[]),
            step("b", Action::Update, &["a"]),
            step("c", Action::Update, &["b"]),
        ];
        assert_eq!(left_out(steps, "a"), ["a: skipped", "b: needs a"]);
    }

    #[test]
    fn skipping_a_delete_keeps_what_it_depends_on() {
        let steps = vec![step("a", Action::Delete, &[]), step("b", Action::Delete, &["a"])];
        assert_eq!(left_out(steps, "b"), ["a: still used by b", "b: skipped"]);
    }

    #[test]
    fn a_target_needs_each_step_whose_absence_would_leave_it_out() {
        let steps = [
            step("adopted", Action::Import, &[]),
            step("existing", Action::Update, &[]),
            step("target", Action::Create, &["adopted", "existing"]),
            step("user", Action::Create, &["target"]),
        ];
        let plan = Plan::from(steps.map(Arc::new).to_vec());
        assert_eq!(StepDependencies::of(&plan).prerequisites(vec![2]), [true, false, true, false]);
    }

    #[test]
    fn a_cascade_is_skipped_as_one() {
        let replace = Action::Replace(ReplaceOrder::DeleteFirst);
        let member =
            |name| Step { reason: Some(Reason::Cascade(urn("a"))), ..step(name, replace, &["a"]) };
        let root = Step { condemns: vec![urn("b"), urn("c")], ..step("a", replace, &[]) };
        assert_eq!(
            left_out(vec![root, member("b"), member("c")], "b"),
            ["a: goes with the replace of b", "b: skipped", "c: goes with the replace of a"]
        );
    }
}

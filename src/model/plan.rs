//! A preview's steps, and the operator's marks that turn them into an approval.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Action, HoldsSecrets, NotApplied, ReplaceOrder, Resource, Secret, Step, StepKey, Urn};

/// Steps in the order they were decided, unchanged resources included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Arc<Step>>", into = "Vec<Arc<Step>>")]
pub struct Plan {
    steps: IndexMap<StepKey, Arc<Step>>,
}

impl Plan {
    /// Adds a step, in the place of an earlier one with the same key.
    pub fn insert(&mut self, step: Arc<Step>) {
        self.steps.insert(step.key.clone(), step);
    }

    pub(crate) fn remove(&mut self, key: &StepKey) {
        self.steps.shift_remove(key);
    }

    pub fn get(&self, key: &StepKey) -> Option<&Arc<Step>> {
        self.steps.get(key)
    }

    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Arc<Step>> + Clone {
        self.steps.values()
    }

    pub fn has_changes(&self) -> bool {
        self.steps().any(|step| step.is_change())
    }

    /// Every step that is left out if those in `skipped` are, with the reason.
    pub fn knock_on(&self, skipped: &BTreeSet<StepKey>) -> BTreeMap<StepKey, NotApplied> {
        let mut needed_by: HashMap<&Urn, Vec<&Step>> = HashMap::new();
        let mut by_old_urn: HashMap<&Urn, Vec<&Step>> = HashMap::new();
        for step in self.steps() {
            for urn in step.new.iter().flat_map(|new| new.needs()) {
                needed_by.entry(urn).or_default().push(step);
            }
            if let Some(old) = &step.old {
                by_old_urn.entry(&old.urn).or_default().push(step);
            }
        }
        fn listed<'s>(index: &HashMap<&Urn, Vec<&'s Step>>, urn: &Urn) -> Vec<&'s Step> {
            index.get(urn).cloned().unwrap_or_default()
        }

        let marked = skipped.iter().filter_map(|key| self.get(key));
        let mut open: Vec<&Step> = marked.map(Arc::as_ref).collect();
        let mut left_out: BTreeMap<_, _> =
            open.iter().map(|step| (step.key.clone(), NotApplied::Skipped)).collect();
        while let Some(step) = open.pop() {
            let urn = step.urn();
            let mut follows: Vec<(&Step, NotApplied)> = Vec::new();
            let root = step.cascade_root().and_then(|root| self.get(&root.clone().into()));
            follows.extend(root.map(|root| (root.as_ref(), NotApplied::Cascade(urn.clone()))));
            for member in step.condemns.iter().flat_map(|member| listed(&by_old_urn, member)) {
                if member.cascade_root() == Some(urn) {
                    follows.push((member, NotApplied::Cascade(urn.clone())));
                }
            }
            let stays =
                |old: &&Arc<Resource>| !old.pending_replacement && step.action != Action::Import;
            match step.old.as_ref().filter(stays) {
                None => {
                    let users = listed(&needed_by, urn).into_iter();
                    follows.extend(users.map(|user| (user, NotApplied::Needs(urn.clone()))));
                }
                Some(old) => {
                    for used in old.needs().flat_map(|used| listed(&by_old_urn, used)) {
                        if matches!(used.action, Action::Delete | Action::Discard) {
                            follows.push((used, NotApplied::InUse(urn.clone())));
                        } else if used.action == Action::Replace(ReplaceOrder::DeleteFirst)
                            && used.condemns.contains(&old.urn)
                        {
                            follows.push((used, NotApplied::Cascade(urn.clone())));
                        }
                    }
                }
            }
            for (follower, why) in follows {
                if follower.not_applied.is_none() && !left_out.contains_key(&follower.key) {
                    left_out.insert(follower.key.clone(), why);
                    open.push(follower);
                }
            }
        }
        left_out
    }
}

impl From<Vec<Arc<Step>>> for Plan {
    fn from(steps: Vec<Arc<Step>>) -> Self {
        Self { steps: steps.into_iter().map(|step| (step.key.clone(), step)).collect() }
    }
}

impl From<Plan> for Vec<Arc<Step>> {
    fn from(plan: Plan) -> Self {
        plan.steps.into_values().collect()
    }
}

impl HoldsSecrets for Plan {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        self.steps.values_mut().for_each(|step| Arc::make_mut(step).for_each_secret(visit));
    }
}

/// A plan that someone agreed to, less the steps they skipped.
#[derive(Clone, Debug, Default)]
pub struct Approval {
    plan: Arc<Plan>,
    left_out: BTreeMap<StepKey, NotApplied>,
}

impl Approval {
    pub fn new(plan: Arc<Plan>, skipped: &BTreeSet<StepKey>) -> Self {
        Self { left_out: plan.knock_on(skipped), plan }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Why a step is left out, be it skipped or taken along by one that is.
    pub fn left_out(&self, key: &StepKey) -> Option<&NotApplied> {
        self.left_out.get(key)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Reason;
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
        let left_out = plan.knock_on(&BTreeSet::from([urn(skipped).into()]));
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

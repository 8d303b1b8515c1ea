//! The operator's skips and targets, which outlive the plan that they were made on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::automation::Request;
use crate::console::stack::steps::PlanLayout;
use crate::model::{NotApplied, Operation, Plan, Resource, Step, StepKey};

/// Each with the change that it last stood on. One key can fill it, so it hashes the faster way.
type Skips = foldhash::HashMap<StepKey, Arc<Step>>;

/// A skip holds for every plan of its operation, and a target for those of one request.
#[derive(Default)]
pub struct Marks {
    pub skipped: Skips,
    /// With any, every change but these and what they need is left out.
    pub targets: HashSet<StepKey>,
    /// Whether no run has been started with them as they are.
    pub is_fresh: bool,
    purpose: Option<Purpose>,
    other_skips: Vec<(Operation, Skips)>,
    other_targets: Vec<(Purpose, HashSet<StepKey>)>,
}

/// An operation, and the targets of its request.
type Purpose = (Operation, Vec<String>);

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.skipped.is_empty() && self.targets.is_empty()
    }

    /// Whether leaving would lose marks that have served no run.
    pub fn are_unapplied(&self) -> bool {
        let has_others = self.other_targets.iter().any(|(_, targets)| !targets.is_empty());
        self.is_fresh && (!self.is_empty() || self.has_other_skips() || has_others)
    }

    pub fn has_other_skips(&self) -> bool {
        self.other_skips.iter().any(|(_, skips)| !skips.is_empty())
    }

    /// Skips them all, or brings them all back if all are skipped. Returns whether it skipped.
    pub fn toggle_skips(&mut self, steps: &[Arc<Step>]) -> bool {
        let adding = !steps.iter().all(|step| self.skipped.contains_key(&step.key));
        self.is_fresh = true;
        remove_targets(&mut self.targets, steps);
        if adding {
            self.skipped.extend(steps.iter().map(|step| (step.key.clone(), step.clone())));
        } else {
            remove_skips(&mut self.skipped, steps);
        }
        adding
    }

    /// The same for targets.
    pub fn toggle_targets(&mut self, steps: &[Arc<Step>]) -> bool {
        let adding = !steps.iter().all(|step| self.targets.contains(&step.key));
        self.is_fresh = true;
        remove_skips(&mut self.skipped, steps);
        if adding {
            self.targets.extend(steps.iter().map(|step| step.key.clone()));
        } else {
            remove_targets(&mut self.targets, steps);
        }
        adding
    }

    /// Puts away the marks that are not for `request`, and takes out those that are.
    pub fn turn_to(&mut self, request: &Request) {
        let purpose = (request.operation, request.options.targets.clone());
        let Some(former) = self.purpose.replace(purpose.clone()) else { return };
        self.other_skips.push((former.0, std::mem::take(&mut self.skipped)));
        self.other_targets.push((former, std::mem::take(&mut self.targets)));
        self.skipped = take_out(&mut self.other_skips, &purpose.0);
        self.targets = take_out(&mut self.other_targets, &purpose);
    }

    /// Moves the skips onto a new plan's steps. One whose step is missing waits for it to return.
    /// Returns the skipped steps that have another action or another name than before.
    pub fn follow(&mut self, plan: &Plan) -> Vec<Arc<Step>> {
        let mut renamed = HashMap::new();
        let mut altered = Vec::new();
        for (key, earlier) in self.skipped.clone() {
            let now = plan.get(&key);
            if let Some(object) = object_of(&earlier)
                && now.and_then(|now| object_of(now)).as_ref() != Some(&object)
            {
                renamed.insert(object, key.clone());
            }
            if let Some(now) = now.filter(|now| now.is_change()) {
                if now.action != earlier.action {
                    altered.push(now.clone());
                }
                self.skipped.insert(key, now.clone());
            }
        }
        if renamed.is_empty() {
            return altered;
        }
        for step in plan.steps() {
            let Some(former) = object_of(step).and_then(|it| renamed.get(&it)) else { continue };
            if plan.get(former).is_none() {
                self.skipped.remove(former);
            }
            if self.skipped.insert(step.key.clone(), step.clone()).is_none() && step.is_change() {
                altered.push(step.clone());
            }
        }
        altered
    }

    /// The skips on steps that the plan does not change.
    pub fn idle_skips(&self, plan: &Plan) -> impl Iterator<Item = &StepKey> {
        self.skipped.keys().filter(|key| !plan.get(key).is_some_and(|step| step.is_change()))
    }

    /// The steps to leave out of the approval.
    pub fn withheld(&self, layout: &PlanLayout) -> BTreeSet<StepKey> {
        let skipped = places(self.skipped.keys(), layout);
        let places = self.untargeted(layout).into_iter().chain(skipped);
        places.map(|place| layout.plan.at(place).key.clone()).collect()
    }

    /// For each step of the plan, why the marks leave it out.
    pub fn left_out(&self, layout: &PlanLayout) -> Vec<Option<NotApplied>> {
        let skipped = places(self.skipped.keys(), layout);
        let untargeted = self.untargeted(layout);
        let mut left_out = layout.dependencies.also_skipped([&skipped[..], &untargeted].concat());
        for place in untargeted {
            left_out[place] = Some(NotApplied::Untargeted);
        }
        for place in skipped {
            left_out[place] = Some(NotApplied::Skipped);
        }
        left_out
    }

    /// The changes that no target needs.
    fn untargeted(&self, layout: &PlanLayout) -> Vec<usize> {
        if self.targets.is_empty() {
            return Vec::new();
        }
        let needed = layout.dependencies.prerequisites(places(self.targets.iter(), layout));
        let places = 0..needed.len();
        places.filter(|place| !needed[*place] && layout.plan.at(*place).is_change()).collect()
    }
}

// These two stop early, since even an empty map hashes the key, and a key can mark a whole plan.
fn remove_skips(skipped: &mut Skips, steps: &[Arc<Step>]) {
    for step in steps {
        if skipped.is_empty() {
            return;
        }
        skipped.remove(&step.key);
    }
}

fn remove_targets(targets: &mut HashSet<StepKey>, steps: &[Arc<Step>]) {
    for step in steps {
        if targets.is_empty() {
            return;
        }
        targets.remove(&step.key);
    }
}

fn take_out<K: PartialEq, V: Default>(entries: &mut Vec<(K, V)>, key: &K) -> V {
    let found = entries.iter().position(|(other, _)| other == key);
    found.map(|index| entries.swap_remove(index).1).unwrap_or_default()
}

/// Where the plan has a change for one of the keys.
fn places<'k>(keys: impl Iterator<Item = &'k StepKey>, layout: &PlanLayout) -> Vec<usize> {
    let plan = &layout.plan;
    let mut places: Vec<_> = keys.filter_map(|key| plan.place_of(key)).collect();
    places.retain(|place| plan.at(*place).is_change());
    places.sort_unstable();
    places
}

/// What a rename leaves as it is: the type, the ID and the time of creation.
fn object_of(step: &Step) -> Option<(String, String, Option<Timestamp>)> {
    let Resource { urn, type_token, id, created, .. } = step.old.as_deref()?;
    let id = if id.is_empty() { urn.as_str() } else { id };
    Some((type_token.clone(), id.to_owned(), *created))
}

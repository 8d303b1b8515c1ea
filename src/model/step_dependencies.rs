//! Which steps of a plan cannot run without which others.

use std::collections::{HashMap, HashSet};

use super::{Action, NotApplied, Plan, ReplaceOrder, Resource, Step, Urn};

/// Worked out once for a plan. Steps are known by their places in it.
#[derive(Default)]
pub(crate) struct StepDependencies {
    /// For each step, those that are left out if it is, and why.
    dependents: Vec<Vec<(usize, NotApplied)>>,
    /// The same edges from their other end.
    dependencies: Vec<Vec<usize>>,
}

impl StepDependencies {
    pub fn of(plan: &Plan) -> Self {
        let index = Index::of(plan);
        let dependents: Vec<_> = plan.steps().map(|step| index.dependents(step)).collect();
        let mut dependencies = vec![Vec::new(); dependents.len()];
        for (step, dependents) in dependents.iter().enumerate() {
            for (dependent, _) in dependents {
                dependencies[*dependent].push(step);
            }
        }
        Self { dependents, dependencies }
    }

    /// For each step, why it is left out if those in `skipped` are.
    pub fn also_skipped(&self, mut skipped: Vec<usize>) -> Vec<Option<NotApplied>> {
        let mut left_out = vec![None; self.dependents.len()];
        for &step in &skipped {
            left_out[step] = Some(NotApplied::Skipped);
        }
        while let Some(step) = skipped.pop() {
            for (dependent, why) in &self.dependents[step] {
                if left_out[*dependent].is_none() {
                    left_out[*dependent] = Some(why.clone());
                    skipped.push(*dependent);
                }
            }
        }
        left_out
    }

    /// For each step, whether it is a target or its absence would leave one out.
    pub fn prerequisites(&self, mut targets: Vec<usize>) -> Vec<bool> {
        let mut needed = vec![false; self.dependencies.len()];
        while let Some(step) = targets.pop() {
            if !needed[step] {
                needed[step] = true;
                targets.extend(&self.dependencies[step]);
            }
        }
        needed
    }
}

type Placed<'p> = (usize, &'p Step);

/// The steps that are not left out already, by what they have to do with a resource.
struct Index<'p> {
    plan: &'p Plan,
    needing: HashMap<&'p Urn, Vec<Placed<'p>>>,
    by_old_urn: HashMap<&'p Urn, Vec<Placed<'p>>>,
    /// A replace that deletes first, and a dependent that it deletes before that.
    deleted_first: HashSet<(usize, &'p Urn)>,
}

impl<'p> Index<'p> {
    fn of(plan: &'p Plan) -> Self {
        let mut index = Self {
            plan,
            needing: HashMap::new(),
            by_old_urn: HashMap::new(),
            deleted_first: HashSet::new(),
        };
        for (place, step) in plan.steps().enumerate().filter(|(_, it)| it.not_applied.is_none()) {
            for urn in step.new.iter().flat_map(|new| new.needs()) {
                index.needing.entry(urn).or_default().push((place, step));
            }
            if let Some(old) = &step.old {
                index.by_old_urn.entry(&old.urn).or_default().push((place, step));
            }
            if step.action == Action::Replace(ReplaceOrder::DeleteFirst) {
                index.deleted_first.extend(step.condemns.iter().map(|urn| (place, urn)));
            }
        }
        index
    }

    fn dependents(&self, step: &Step) -> Vec<(usize, NotApplied)> {
        let urn = step.urn();
        let on_record = |urn: &Urn| self.by_old_urn.get(urn).into_iter().flatten();
        let root = step.cascade_root().and_then(|root| self.plan.place_of(&root.clone().into()));
        let root = root.filter(|root| self.plan.at(*root).not_applied.is_none());
        let members = step.condemns.iter().flat_map(on_record);
        let members = members.filter(|(_, it)| it.cascade_root() == Some(urn)).map(|it| it.0);
        let cascade = root.into_iter().chain(members);
        let mut dependents: Vec<_> =
            cascade.map(|place| (place, NotApplied::Cascade(urn.clone()))).collect();

        let stays = |old: &&Resource| !old.pending_replacement && step.action != Action::Import;
        let Some(old) = step.old.as_deref().filter(stays) else {
            let users = self.needing.get(urn).into_iter().flatten();
            dependents.extend(users.map(|(user, _)| (*user, NotApplied::Needs(urn.clone()))));
            return dependents;
        };
        if step.is_rename() {
            // A child's URN is made from its parent's.
            let users = self.needing.get(urn).into_iter().flatten();
            let renamed =
                users.filter(|(_, user)| user.action == Action::Amend && user.is_rename());
            let children = renamed.filter(|(_, user)| {
                user.new.as_ref().is_some_and(|new| new.parent.as_ref() == Some(urn))
            });
            dependents.extend(children.map(|(child, _)| (*child, NotApplied::Needs(urn.clone()))));
        }
        for (place, used) in old.needs().flat_map(on_record) {
            if matches!(used.action, Action::Delete | Action::Discard) {
                dependents.push((*place, NotApplied::InUse(urn.clone())));
            } else if self.deleted_first.contains(&(*place, &old.urn)) {
                dependents.push((*place, NotApplied::Cascade(urn.clone())));
            }
        }
        dependents
    }
}

//! A plan, with all that reviewing it takes worked out once and away from the drawing thread.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::unionfind::UnionFind;

use crate::console::widgets::words::natural_order;
use crate::diff::{self, Causes};
use crate::model::{Action, Followers, Plan, Rename, Step, StepDependencies, Urn};

#[derive(Default)]
pub struct PlanLayout {
    pub plan: Arc<Plan>,
    pub dependencies: StepDependencies,
    pub followers: Followers,
    pub causes: Causes,
    /// For each step, its place in the list.
    pub ranks: Vec<usize>,
    /// For each step, a number that it shares with many that make the very same change.
    pub alike: Vec<Option<usize>>,
    /// The place among the plan's renames, by the URN on either side.
    renames: HashMap<Urn, usize>,
}

impl PlanLayout {
    pub fn of(plan: Arc<Plan>) -> Self {
        let mut renames = HashMap::new();
        for (place, rename) in plan.renames().iter().enumerate() {
            renames.extend([(rename.from.clone(), place), (rename.to.clone(), place)]);
        }
        Self {
            dependencies: StepDependencies::of(&plan),
            followers: Followers::of(&plan),
            causes: Causes::of(&plan),
            ranks: risks_first(&plan, &ranks(&plan)),
            alike: diff::alike(plan.steps().map(AsRef::as_ref)),
            renames,
            plan,
        }
    }

    pub fn rename(&self, urn: &Urn) -> Option<&Rename> {
        self.plan.renames().get(*self.renames.get(urn)?)
    }
}

/// The parts of the list, from the top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Replace,
    Change,
    Delete,
    Unchanged,
    /// Its outputs are settled last, although it is declared first.
    Stack,
}

impl Part {
    fn of(step: &Step) -> Self {
        match step.action {
            _ if step.urn().is_root_stack() => Self::Stack,
            _ if !step.action.is_change() || step.urn().is_default_provider() => Self::Unchanged,
            Action::Replace(_) => Self::Replace,
            Action::Delete | Action::Discard => Self::Delete,
            _ => Self::Change,
        }
    }
}

/// The gravest first. The other steps keep their order.
fn risks_first(plan: &Plan, ranks: &[usize]) -> Vec<usize> {
    let mut sorted: Vec<usize> = (0..ranks.len()).collect();
    sorted.sort_by_key(|place| {
        let step = plan.at(*place);
        let risk = step.risk.as_ref().filter(|_| step.is_change()).map(|risk| risk.kind);
        (risk.is_none(), risk, ranks[*place])
    });
    ranks_of(&sorted)
}

fn ranks_of(sorted: &[usize]) -> Vec<usize> {
    let mut ranks = vec![0; sorted.len()];
    for (rank, place) in sorted.iter().enumerate() {
        ranks[*place] = rank;
    }
    ranks
}

/// Changes that hang together stay together, each after those that it needs. Steps are decided
/// concurrently, so nothing here depends on their order in the plan.
fn ranks(plan: &Plan) -> Vec<usize> {
    let mut sorted: Vec<usize> = (0..plan.steps().len()).collect();
    sorted.sort_by_cached_key(|place| {
        let step = plan.at(*place);
        (Part::of(step), natural_order(step.urn().name()), &step.key)
    });
    let mut ranks = ranks_of(&sorted);

    // From here on a step is known by its place in `sorted`.
    let changes = sorted.partition_point(|place| Part::of(plan.at(*place)) <= Part::Change);
    let needs_of = |place: &usize| -> Vec<usize> {
        let urns = plan.at(*place).record().into_iter().flat_map(|record| record.needs());
        let places = urns.filter_map(|urn| plan.place_of(&urn.clone().into()));
        let mut needs: Vec<_> = places.map(|it| ranks[it]).filter(|it| *it < changes).collect();
        needs.sort_unstable_by(|a, b| b.cmp(a));
        needs
    };
    let needs: Vec<_> = sorted[..changes].iter().map(needs_of).collect();
    let starts = by_group(&needs);
    for (rank, change) in needs_first(starts, needs).into_iter().enumerate() {
        ranks[sorted[change]] = rank;
    }
    ranks
}

/// Every change, with those that are connected together at the place of the first of them.
fn by_group(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut groups = UnionFind::<usize>::new(needs.len());
    for (user, needs) in needs.iter().enumerate() {
        for need in needs {
            groups.union(user, *need);
        }
    }
    let mut firsts = vec![usize::MAX; needs.len()];
    for change in (0..needs.len()).rev() {
        firsts[groups.find_mut(change)] = change;
    }
    let mut changes: Vec<usize> = (0..needs.len()).collect();
    changes.sort_by_key(|change| firsts[groups.find(*change)]);
    changes
}

/// Depth first from each of `starts`, taking each change's needs from their end.
fn needs_first(starts: Vec<usize>, mut needs: Vec<Vec<usize>>) -> Vec<usize> {
    let mut listed = Vec::with_capacity(needs.len());
    let mut seen = vec![false; needs.len()];
    for start in starts {
        if seen[start] {
            continue;
        }
        seen[start] = true;
        let mut path = vec![start];
        while let Some(&change) = path.last() {
            match needs[change].pop() {
                Some(need) if seen[need] => {}
                Some(need) => {
                    seen[need] = true;
                    path.push(need);
                }
                None => {
                    listed.push(change);
                    path.pop();
                }
            }
        }
    }
    listed
}

//! A plan, with all that reviewing it takes worked out once and away from the drawing thread.

use std::sync::Arc;

use petgraph::unionfind::UnionFind;

use crate::console::widgets::words::natural_order;
use crate::diff::Causes;
use crate::model::{Action, Plan, Step, StepDependencies};

#[derive(Default)]
pub struct Proposal {
    pub plan: Arc<Plan>,
    pub ties: StepDependencies,
    pub causes: Causes,
    /// For each step, its place in the list.
    pub ranks: Vec<usize>,
}

impl Proposal {
    pub fn of(plan: Arc<Plan>) -> Self {
        Self {
            ties: StepDependencies::of(&plan),
            causes: Causes::of(&plan),
            ranks: ranks(&plan),
            plan,
        }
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

/// Changes that hang together stay together, each after those that it needs. Steps are decided
/// concurrently, so nothing here depends on their order in the plan.
fn ranks(plan: &Plan) -> Vec<usize> {
    let key = |place: &usize| {
        let step = plan.at(*place);
        (Part::of(step), natural_order(step.urn().name()), &step.key)
    };
    let mut sorted: Vec<usize> = (0..plan.steps().len()).collect();
    sorted.sort_by_cached_key(key);
    let mut ranks = vec![0; sorted.len()];
    sorted.iter().enumerate().for_each(|(rank, place)| ranks[*place] = rank);

    // From here on a step is known by its place in `sorted`.
    let changes = sorted.partition_point(|place| Part::of(plan.at(*place)) <= Part::Change);
    let needs = |place: &usize| -> Vec<usize> {
        let urns = plan.at(*place).record().into_iter().flat_map(|record| record.needs());
        let places = urns.filter_map(|urn| plan.place_of(&urn.clone().into()));
        let mut needs: Vec<_> = places.map(|it| ranks[it]).filter(|it| *it < changes).collect();
        needs.sort_unstable_by(|a, b| b.cmp(a));
        needs
    };
    let mut needs: Vec<Vec<usize>> = sorted[..changes].iter().map(needs).collect();
    let mut groups = UnionFind::<usize>::new(changes);
    for (user, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|need| _ = groups.union(user, *need));
    }
    let mut firsts = vec![usize::MAX; changes];
    (0..changes).rev().for_each(|change| firsts[groups.find_mut(change)] = change);
    let mut starts: Vec<usize> = (0..changes).collect();
    starts.sort_by_key(|change| firsts[groups.find(*change)]);

    let (mut seen, mut listed) = (vec![false; changes], 0);
    for start in starts {
        let mut way = Vec::from_iter((!std::mem::replace(&mut seen[start], true)).then_some(start));
        while let Some(&change) = way.last() {
            match needs[change].pop() {
                Some(need) if std::mem::replace(&mut seen[need], true) => {}
                Some(need) => way.push(need),
                None => {
                    (ranks[sorted[change]], listed) = (listed, listed + 1);
                    way.pop();
                }
            }
        }
    }
    ranks
}

//! The operator's skips and targets.

use std::collections::{BTreeSet, HashSet};

use super::Proposal;
use crate::model::{NotApplied, Plan, StepKey};

#[derive(Clone, Default)]
pub struct Marks {
    pub skipped: HashSet<StepKey>,
    /// With any, every change but these and what they need is left out.
    pub targets: HashSet<StepKey>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.skipped.is_empty() && self.targets.is_empty()
    }

    /// Forgets the marks on steps that a new plan does not change.
    pub fn keep_within(&mut self, plan: &Plan) {
        for marks in [&mut self.skipped, &mut self.targets] {
            marks.retain(|key| plan.get(key).is_some_and(|step| step.is_change()));
        }
    }

    /// The steps to leave out of the approval.
    pub fn withheld(&self, proposal: &Proposal) -> BTreeSet<StepKey> {
        let untargeted = self.untargeted(proposal).into_iter();
        let untargeted = untargeted.map(|place| &proposal.plan.at(place).key);
        untargeted.chain(&self.skipped).cloned().collect()
    }

    /// For each step of the plan, why the marks leave it out.
    pub fn left_out(&self, proposal: &Proposal) -> Vec<Option<NotApplied>> {
        let (skipped, untargeted) = (places(&self.skipped, proposal), self.untargeted(proposal));
        let mut left_out = proposal.ties.knock_on([&skipped[..], &untargeted].concat());
        untargeted.into_iter().for_each(|place| left_out[place] = Some(NotApplied::Untargeted));
        skipped.into_iter().for_each(|place| left_out[place] = Some(NotApplied::Skipped));
        left_out
    }

    /// The changes that no target needs.
    fn untargeted(&self, proposal: &Proposal) -> Vec<usize> {
        if self.targets.is_empty() {
            return Vec::new();
        }
        let needed = proposal.ties.prerequisites(places(&self.targets, proposal));
        let steps = proposal.plan.steps().enumerate();
        steps.filter(|(place, step)| !needed[*place] && step.is_change()).map(|it| it.0).collect()
    }
}

fn places(keys: &HashSet<StepKey>, proposal: &Proposal) -> Vec<usize> {
    let mut places: Vec<_> = keys.iter().filter_map(|key| proposal.plan.place_of(key)).collect();
    places.sort_unstable();
    places
}

//! The operator's skips and targets, and the flags that say the same on a command line.

use std::collections::{BTreeSet, HashSet};

use super::Proposal;
use crate::automation::Request;
use crate::model::{NotApplied, Operation, Plan, StepKey};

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

    /// The command that runs the same steps, in parts that each stand on a line.
    pub fn command_line(&self, proposal: &Proposal, request: &Request, stack: &str) -> Vec<String> {
        let verb = match request.operation {
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
            _ => "up",
        };
        let options = &request.options;
        let (mut out, mut kept) = (Vec::new(), Vec::new());
        for (step, why) in proposal.plan.steps().zip(self.left_out(proposal)) {
            if step.is_change() && !step.urn().is_default_provider() {
                if why.is_some() { &mut out } else { &mut kept }.push(step.urn().to_string());
            }
        }
        [&mut out, &mut kept].into_iter().for_each(|urns| urns.sort_unstable());
        // Pulumi takes targets or excludes, never both.
        let (targets, excludes, as_given): (Vec<String>, Vec<String>, bool) = if self.is_empty() {
            (options.targets.clone(), options.excludes.clone(), true)
        } else if kept.is_empty() || self.targets.is_empty() && options.targets.is_empty() {
            (Vec::new(), [options.excludes.clone(), out].concat(), true)
        } else {
            (kept, Vec::new(), false)
        };
        let switches = [
            ("--target-dependents", as_given && options.target_dependents),
            ("--exclude-dependents", as_given && options.exclude_dependents),
            ("--exclude-protected", options.exclude_protected),
            ("--refresh", options.refresh),
            ("--run-program", options.run_program),
            ("--continue-on-error", options.continue_on_error),
        ];
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let mut parts = vec![format!("plumb {verb} --stack {}", quote(stack))];
        let lists =
            [("--target", &targets), ("--exclude", &excludes), ("--replace", &options.replace)];
        for (flag, values) in lists {
            parts.extend(values.iter().map(|value| format!("{flag} {}", quote(value))));
        }
        for (urn, id) in &options.pending_creates.import {
            let flag = "--import-pending-creates";
            parts.push(format!("{flag} {} {flag} {}", quote(urn.as_str()), quote(id)));
        }
        parts.extend(switches.iter().filter(|(_, set)| *set).map(|(flag, _)| flag.to_string()));
        parts
    }
}

fn places(keys: &HashSet<StepKey>, proposal: &Proposal) -> Vec<usize> {
    let mut places: Vec<_> = keys.iter().filter_map(|key| proposal.plan.place_of(key)).collect();
    places.sort_unstable();
    places
}

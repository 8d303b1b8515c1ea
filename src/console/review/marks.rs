//! The operator's skips and targets, and the flags that say the same on a command line.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::automation::Request;
use crate::model::{Action, NotApplied, Operation, Plan, Step, StepKey, Urn};

#[derive(Clone, Default)]
pub struct Marks {
    pub skipped: BTreeSet<StepKey>,
    /// With any, every change but these and what they need is left out.
    pub targets: BTreeSet<StepKey>,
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
    pub fn withheld(&self, plan: &Plan) -> BTreeSet<StepKey> {
        let mut withheld = self.skipped.clone();
        if !self.targets.is_empty() {
            let wanted = self.with_prerequisites(plan);
            let others = plan.steps().filter(|it| it.is_change() && !wanted.contains(&it.key));
            withheld.extend(others.map(|step| step.key.clone()));
        }
        withheld
    }

    /// Every step that the marks leave out, with the reason.
    pub fn left_out(&self, plan: &Plan) -> BTreeMap<StepKey, NotApplied> {
        if self.is_empty() {
            return BTreeMap::new();
        }
        let mut left_out = plan.knock_on(&self.withheld(plan));
        for (key, why) in &mut left_out {
            if *why == NotApplied::Skipped && !self.skipped.contains(key) {
                *why = NotApplied::Untargeted;
            }
        }
        left_out
    }

    /// The targets, and each step whose absence would leave one of them out in turn.
    fn with_prerequisites<'p>(&self, plan: &'p Plan) -> HashSet<&'p StepKey> {
        let mut users: HashMap<&Urn, Vec<&Step>> = HashMap::new();
        for step in plan.steps().filter(|step| step.is_change()) {
            for used in step.old.iter().flat_map(|old| old.needs()) {
                users.entry(used).or_default().push(step);
            }
        }
        let find = |urn: &Urn| plan.get(&urn.clone().into()).map(AsRef::as_ref);
        let mut open: Vec<&Step> =
            self.targets.iter().filter_map(|it| Some(&**plan.get(it)?)).collect();
        let mut wanted = HashSet::new();
        while let Some(step) = open.pop() {
            if !wanted.insert(&step.key) {
                continue;
            }
            let needed = step.new.iter().flat_map(|new| new.needs()).filter_map(find);
            open.extend(
                needed.filter(|it| it.old.as_ref().is_none_or(|old| old.pending_replacement)),
            );
            open.extend(step.condemns.iter().chain(step.cascade_root()).filter_map(find));
            if matches!(step.action, Action::Delete | Action::Discard) {
                open.extend(users.get(step.urn()).into_iter().flatten());
            }
        }
        wanted
    }

    /// The command that runs the same steps, in parts that each stand on a line.
    pub fn command_line(&self, plan: &Plan, request: &Request, stack: &str) -> Vec<String> {
        let verb = match request.operation {
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
            _ => "up",
        };
        let options = &request.options;
        let left_out = self.left_out(plan);
        let changes = plan.steps().filter(|it| it.is_change() && !it.urn().is_default_provider());
        let (out, kept): (Vec<_>, Vec<_>) = changes.partition(|it| left_out.contains_key(&it.key));
        let urns = |steps: Vec<&std::sync::Arc<Step>>| {
            steps.iter().map(|it| it.urn().to_string()).collect()
        };
        // Pulumi takes targets or excludes, never both.
        let (targets, excludes, as_given): (Vec<String>, Vec<String>, bool) = if self.is_empty() {
            (options.targets.clone(), options.excludes.clone(), true)
        } else if kept.is_empty() || self.targets.is_empty() && options.targets.is_empty() {
            (Vec::new(), [options.excludes.clone(), urns(out)].concat(), true)
        } else {
            (urns(kept), Vec::new(), false)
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

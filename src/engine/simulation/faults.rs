//! The random flags and faults of one run.

use super::program::{EarlyEnd, ProgramSpec};
use super::random::Random;
use super::world::{RunSpec, StoreFault};
use crate::engine::{Cancel, Confirm, Options};
use crate::model::Snapshot;
use crate::store::Verdict;

pub fn random_options(random: &Random, program: &ProgramSpec, state: &Snapshot) -> Options {
    let mut options = Options::default();
    let flag = |name: &str, odds| {
        let is_set = random.one_in(odds);
        if is_set {
            random.count(format!("flag: {name}"));
        }
        is_set
    };
    let recorded: Vec<_> = state.resources.iter().map(|record| record.urn.to_string()).collect();
    let declared = program.0.iter().map(|resource| format!("**::{}", resource.name));
    let names: Vec<_> = declared.chain(recorded.iter().cloned()).collect();
    let some = |names: &[String]| {
        (0..=random.below(3)).filter_map(|_| random.pick(names).cloned()).collect()
    };
    if flag("--target", 4) {
        options.targets = some(&names);
        options.target_dependents = flag("--target-dependents", 2);
    } else if flag("--exclude", 5) {
        options.excludes = some(&names);
        options.exclude_dependents = flag("--exclude-dependents", 2);
    }
    if flag("--replace", 5) {
        options.replace = some(&recorded);
    }
    options.continue_on_error = flag("--continue-on-error", 3);
    options.refresh = flag("--refresh", 5);
    options.run_program = flag("--run-program", 2);
    options.exclude_protected = flag("--exclude-protected", 6);
    options.ignore_protect = flag("--ignore-protect", 6);
    options
}

pub fn add_faults(random: &Random, program: &ProgramSpec, spec: &mut RunSpec) {
    spec.confirm = match random.below(5) {
        3 => Confirm::Destructive,
        4 => Confirm::Every,
        _ => Confirm::None,
    };
    match random.below(12) {
        0 | 1 => spec.store_fault = Some((1 + random.below(14), StoreFault::Crash)),
        2 => {
            let at = 1 + random.below(14);
            let verdict =
                [Verdict::Fail, Verdict::LoseAnswer, Verdict::Tear].get(random.below(4)).copied();
            spec.store_fault = Some((at, verdict.map_or(StoreFault::Outage, StoreFault::Once)));
        }
        3 => {
            let stages = [Cancel::Finishing, Cancel::Interrupting, Cancel::Abandoning];
            spec.cancel = Some((1 + random.below(40), *random.pick(&stages).unwrap()));
        }
        4 => {
            let end = if random.one_in(2) { EarlyEnd::Throws } else { EarlyEnd::ExitsQuietly };
            random.count("program: ends early");
            spec.early_end = Some(end(random.below(program.0.len() + 1)));
        }
        _ => {}
    }
}

//! How each command's cost grows with ten times the resources, and how it compares with another
//! build's. The resources are the built-in provider's random values, so all the work is plumb's own.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::meter::{self, Cost, measure};
use crate::support::{Sandbox, tools};

/// Each with the revision of the program that it meets. Revision 1 changes the first resource, and
/// so replaces all that follows from it.
const COMMANDS: &[(usize, &str)] = &[
    (0, "preview"),
    (0, "up --yes --skip-preview"),
    (0, "preview --expect-no-changes --json"),
    (0, "refresh --yes --skip-preview"),
    (0, "drift"),
    (1, "preview --diff --save-plan plan.json"),
    (1, "preview --format markdown --target **::r0 --target-dependents"),
    (1, "up --yes --skip-preview --plan plan.json"),
    (1, "stack"),
    (1, "stack output"),
    (1, "stack graph"),
    (1, "stack diff"),
    (1, "stack export --file state.json"),
    (1, "state rename r0 first --yes"),
    (1, "state protect --all --yes"),
    (1, "state delete first --target-dependents --force --yes"),
    (1, "stack import --file state.json"),
    (1, "destroy --yes --skip-preview"),
];

#[test]
#[ignore = "benchmark"]
fn a_chain() {
    compare(chain);
}

#[test]
#[ignore = "benchmark"]
fn a_fan() {
    compare(fan);
}

/// What resource `n` of `count` needs.
type Shape = fn(usize, usize) -> Vec<usize>;

/// Each resource needs the one before it.
fn chain(n: usize, _count: usize) -> Vec<usize> {
    if n == 0 { vec![] } else { vec![n - 1] }
}

/// All need the first, and the last needs all.
fn fan(n: usize, count: usize) -> Vec<usize> {
    match n {
        0 => vec![],
        _ if n == count - 1 => (0..n).collect(),
        _ => vec![0],
    }
}

struct Subject {
    binary: PathBuf,
    count: usize,
    sandbox: Sandbox,
}

/// `PLUMB_RESOURCES` sets the count. The baseline is a tenth of it or, with `PLUMB_BASELINE`, all of
/// it under that other build.
fn compare(shape: Shape) {
    let count = setting("PLUMB_RESOURCES", 50_000);
    let (binary, baseline_count) = match env::var_os("PLUMB_BASELINE") {
        Some(other_build) => (other_build.into(), count),
        None => (meter::plumb(), count / 10),
    };
    let subjects = [
        Subject { binary, count: baseline_count, sandbox: Sandbox::new() },
        Subject { binary: meter::plumb(), count, sandbox: Sandbox::new() },
    ];
    println!("\n| Command | Baseline, {baseline_count} | {count} | Ratio: CPU, memory |");
    println!("|---|---|---|---|");
    for Subject { binary, sandbox, .. } in &subjects {
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
        measure(sandbox, binary, "stack init dev");
    }
    for (revision, line) in COMMANDS {
        for Subject { count, sandbox, .. } in &subjects {
            sandbox.write("Pulumi.yaml", program(shape, *count, *revision));
        }
        let [baseline, cost] = by_turns(&subjects, line);
        let cpu = cost.cpu_seconds / baseline.cpu_seconds;
        let memory = cost.peak_mib / baseline.peak_mib;
        println!("| `{line}` | {baseline} | {cost} | {cpu:.2}, {memory:.2} |");
    }
    assert!(subjects.iter().all(|subject| subject.sandbox.names().is_empty()));
}

/// The mean cost for each subject, with each run from the same state. One short run varies too
/// much, so the command is repeated until it has used `PLUMB_CPU_SECONDS` on the second.
fn by_turns(subjects: &[Subject; 2], line: &str) -> [Cost; 2] {
    let enough = setting("PLUMB_CPU_SECONDS", 15) as f64;
    for subject in subjects {
        copy(&subject.sandbox, "backend", "before");
    }
    let mut runs = [Vec::<Cost>::new(), Vec::new()];
    while runs[1].iter().map(|run| run.cpu_seconds).sum::<f64>() < enough {
        for (Subject { binary, sandbox, .. }, runs) in subjects.iter().zip(&mut runs) {
            copy(sandbox, "before", "backend");
            runs.push(measure(sandbox, binary, line).0);
        }
    }
    runs.map(|runs| Cost::mean(&runs))
}

fn setting(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |number| number.parse().unwrap())
}

/// Hard links will do, since a backend never changes a file in place.
fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    tools::run(Command::new("rm").args(["-rf", to]).current_dir(sandbox.root()));
    tools::run(Command::new("cp").args(["-al", from, to]).current_dir(sandbox.root()));
}

fn program(shape: Shape, count: usize, revision: usize) -> String {
    let resource = |n| {
        let needs = shape(n, count).into_iter().map(|other| format!("'${{r{other}.result}}'"));
        let keepers =
            if n == 0 { revision.to_string() } else { needs.collect::<Vec<_>>().join(", ") };
        format!(
            "  r{n}:\n    type: plumb:RandomUuid\n    properties:\n      keepers: [{keepers}]\n"
        )
    };
    format!(
        "name: shop\nruntime: yaml\nresources:\n{}",
        (0..count).map(resource).collect::<String>()
    )
}

//! How each command's cost grows with ten times the resources. They are the built-in provider's
//! random values, so all the work is plumb's own. `PLUMB_RESOURCES` sets the larger count.

use std::env;
use std::process::Command;

use super::meter::{self, Cost, measure};
use crate::support::{Sandbox, tools};

/// A command is repeated until it has used this much on the large stack. One short run varies by
/// more than the margin to the aim.
const ENOUGH_CPU_SECONDS: f64 = 15.0;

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

/// Each resource needs the one before it.
#[test]
#[ignore = "benchmark"]
fn a_chain() {
    scale(|n, _| Vec::from_iter(n.checked_sub(1)));
}

/// All need the first, and the last needs all.
#[test]
#[ignore = "benchmark"]
fn a_fan() {
    scale(|n, count| Vec::from_iter(0..if n == count - 1 { n } else { n.min(1) }));
}

/// What resource `n` of `count` needs.
type Shape = fn(usize, usize) -> Vec<usize>;

fn scale(shape: Shape) {
    let large = env::var("PLUMB_RESOURCES").map_or(50_000, |count| count.parse().unwrap());
    let small = large / 10;
    println!("\n| Command | {small} | {large} | Growth: CPU, memory |\n|---|---|---|---|");
    let stacks = [small, large].map(|count| (count, Sandbox::new()));
    for (_, sandbox) in &stacks {
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\n");
        measure(sandbox, &meter::plumb(), "stack init dev");
    }
    for (revision, line) in COMMANDS {
        for (count, sandbox) in &stacks {
            sandbox.write("Pulumi.yaml", program(shape, *count, *revision));
        }
        let [few, many] = by_turns(stacks.each_ref().map(|(_, sandbox)| sandbox), line);
        let (cpu, memory) = (many.cpu_seconds / few.cpu_seconds, many.peak_mib / few.peak_mib);
        println!("| `{line}` | {few} | {many} | {cpu:.1}, {memory:.1} |");
    }
    assert!(stacks.iter().all(|(_, sandbox)| sandbox.names().is_empty()));
}

/// The mean cost on the small stack and on the large one, with each run from the same state.
fn by_turns(stacks: [&Sandbox; 2], line: &str) -> [Cost; 2] {
    stacks.iter().for_each(|sandbox| copy(sandbox, "backend", "before"));
    let mut runs = [Vec::<Cost>::new(), Vec::new()];
    while runs[1].iter().map(|run| run.cpu_seconds).sum::<f64>() < ENOUGH_CPU_SECONDS {
        for (sandbox, runs) in stacks.iter().zip(&mut runs) {
            copy(sandbox, "before", "backend");
            runs.push(measure(sandbox, &meter::plumb(), line).0);
        }
    }
    runs.map(|runs| Cost::mean(&runs))
}

/// Hard links will do, since a backend never changes a file in place.
fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    tools::run(Command::new("rm").args(["-rf", to]).current_dir(sandbox.root()));
    tools::run(Command::new("cp").args(["-al", from, to]).current_dir(sandbox.root()));
}

fn program(shape: Shape, count: usize, revision: usize) -> String {
    let resource = |n| {
        let needs = shape(n, count).into_iter().map(|other| format!("'${{r{other}.result}}'"));
        let keepers = if n == 0 { revision.to_string() } else { Vec::from_iter(needs).join(", ") };
        format!(
            "  r{n}:\n    type: plumb:RandomUuid\n    properties:\n      keepers: [{keepers}]\n"
        )
    };
    format!(
        "name: shop\nruntime: yaml\nresources:\n{}",
        String::from_iter((0..count).map(resource))
    )
}

//! How each command's cost grows with ten times the resources. They are the built-in provider's
//! random values, so all the work is plumb's own. `PLUMB_RESOURCES` sets the larger count.

use std::env;

use super::meter::{self, Cost, measure};
use crate::support::Sandbox;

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
        let [few, many]: [Cost; 2] = stacks.each_ref().map(|(count, sandbox)| {
            sandbox.write("Pulumi.yaml", program(shape, *count, *revision));
            measure(sandbox, &meter::plumb(), line).0
        });
        let (cpu, memory) = (many.cpu_seconds / few.cpu_seconds, many.peak_mib / few.peak_mib);
        println!("| `{line}` | {few} | {many} | {cpu:.1}, {memory:.1} |");
    }
    assert!(stacks.iter().all(|(_, sandbox)| sandbox.names().is_empty()));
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

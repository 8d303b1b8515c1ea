//! How close a run comes to its critical path, with a provider that takes a second for each change.

use std::time::Instant;

use ring::digest::{SHA256, digest};

use super::meter::plumb;
use crate::support::{Running, Sandbox};

const RESOURCES: usize = 100;

/// Up to two of the earlier resources, and most often near ones.
fn needs(seed: usize, n: usize) -> Vec<usize> {
    let random = digest(&SHA256, format!("{seed} {n}").as_bytes());
    let &[count, near, far, ..] = random.as_ref() else { unreachable!() };
    let distances = [usize::from(near) % 8, usize::from(far) % 40];
    distances
        .into_iter()
        .take(usize::from(count) % 3)
        .filter_map(|it| n.checked_sub(it + 1))
        .collect()
}

#[test]
#[ignore = "benchmark"]
fn random_graphs() {
    println!(
        "\n| Graph | Workers | Critical path | From the first call to the exit | Longer by |\n|---|---|---|---|---|"
    );
    for (seed, workers) in [(1, 8), (2, 8), (3, 8), (3, 32)] {
        let Some(sandbox) = Sandbox::project("yaml") else { return };
        let (mut program, mut depths) = (String::from("resources:\n"), Vec::new());
        for n in 0..RESOURCES {
            let needs = needs(seed, n);
            depths.push(1 + needs.iter().map(|other| depths[*other]).max().unwrap_or(0));
            let ids =
                Vec::from_iter(needs.iter().map(|other| format!("'${{r{other}.id}}'"))).join(", ");
            program += &format!("  r{n}: {{type: yard:Crate, properties: {{note: [{ids}]}}}}\n");
            sandbox.yard().fault(&format!("create r{n}"), "slow");
        }
        sandbox.write("Main.yaml", program);
        let words = ["up", "--yes", "--parallel", &workers.to_string()];
        let mut run = Running::start(sandbox.tool(plumb()).args(words));
        run.until("the first call", || !sandbox.yard().calls().is_empty());
        let began = Instant::now();
        run.finish().success();
        let took = began.elapsed().as_secs_f64();
        let path: u32 = depths.into_iter().max().unwrap();
        let excess = 100.0 * (took / f64::from(path) - 1.0);
        println!("| {seed} | {workers} | {path} s | {took:.2} s | {excess:.1}% |");
        assert_eq!(sandbox.yard().objects().len(), RESOURCES);
    }
}

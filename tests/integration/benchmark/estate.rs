//! `preview --all` beside the binary that `PLUMB_PEER` names, run on each stack with the same parallelism.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::meter::{self, Cost, measure};
use crate::estate::{declare, estate};
use crate::support::{Running, Sandbox};

const AT_ONCE: usize = 4;

/// Stacks of 100 resources on the tests' provider. Each but the first reads the one at a third of its number.
fn deployed(stacks: usize) -> Option<Sandbox> {
    let mut sandbox = estate().with_yard()?;
    let home = sandbox.root().join("home/.pulumi");
    sandbox
        .unset("PYTHONDONTWRITEBYTECODE")
        .env("PULUMI_SKIP_UPDATE_CHECK", "true")
        .env("PULUMI_HOME", home);
    for stack in 0..stacks {
        let mut program = String::from("outputs: {id: '${r0.id}'}\nresources:\n");
        let mut zone = "none";
        if stack > 0 {
            let name = format!("organization/p{}/dev", stack / 3);
            program += &format!(
                "  up: {{type: pulumi:pulumi:StackReference, properties: {{name: {name}}}}}\n"
            );
            zone = r#"'${up.outputs["id"]}'"#;
        }
        for n in 0..100 {
            program += &format!(
                "  r{n}: {{type: yard:Crate, name: p{stack}-r{n}, properties: {{size: {n}, zone: {zone}}}}}\n"
            );
        }
        declare(&sandbox, &format!("p{stack}"), &program);
    }
    measure(&sandbox, &meter::plumb(), "up --all --yes --skip-preview");
    Some(sandbox)
}

fn preview_all(sandbox: &Sandbox, at_once: usize) -> Cost {
    let line =
        format!("preview --all --expect-no-changes --parallel 32 --parallel-stacks {at_once}");
    Cost::median(&[(); 3].map(|()| measure(sandbox, &meter::plumb(), &line).0))
}

/// It also shows that the peer takes over each stack as plumb has left it.
fn preview_each(sandbox: &Sandbox, peer: &Path, stacks: usize) -> f64 {
    let next = AtomicUsize::new(0);
    let began = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(stack) =
                    Some(next.fetch_add(1, Ordering::SeqCst)).filter(|it| *it < stacks)
                {
                    let line =
                        format!("-C p{stack} preview -s dev --expect-no-changes --parallel 32");
                    Running::start(sandbox.tool(peer).args(line.split(' '))).finish().success();
                }
            });
        }
    });
    began.elapsed().as_secs_f64()
}

#[test]
#[ignore = "benchmark"]
fn fifty_stacks_of_a_hundred_resources() {
    let Some(sandbox) = deployed(50) else { return };
    let ours = preview_all(&sandbox, AT_ONCE);
    println!("50 stacks, {AT_ONCE} at once: {ours}");
    if let Some(peer) = env::var_os("PLUMB_PEER").map(PathBuf::from) {
        let theirs = preview_each(&sandbox, &peer, 50);
        println!("The peer: {theirs:.1} s, {:.1} times as long", theirs / ours.seconds);
    }
    println!("50 stacks, 16 at once: {}", preview_all(&sandbox, 16));
    let Some(fewer) = deployed(12) else { return };
    println!("12 stacks, {AT_ONCE} at once: {}", preview_all(&fewer, AT_ONCE));
}

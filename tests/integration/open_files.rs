//! The limit on open files.

use crate::support::{Outcome, PLUMB, Running, Sandbox};

const COMMANDS: usize = 24;

/// Runs all the commands at once, after `ulimit` with these arguments.
fn up_under(limit: &str, script: &str) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    let command = |n| {
        let create = format!("ulimit -Sn > made/c{n}; {script}");
        format!("  c{n}: {{type: plumb:Command, properties: {{create: '{create}'}}}}\n")
    };
    let resources = String::from_iter((0..COMMANDS).map(command));
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n{resources}"));
    std::fs::create_dir(sandbox.path("made")).unwrap();
    sandbox.run("stack init dev").success();
    let up = format!("ulimit {limit}; exec \"$0\" up --yes --skip-preview --parallel {COMMANDS}");
    let outcome = Running::start(sandbox.tool("/bin/sh").args(["-c", &up, PLUMB])).finish();
    (sandbox, outcome)
}

#[test]
fn the_soft_limit_is_raised_for_plumb_and_not_for_its_commands() {
    let wait_for_all = format!(
        "for _ in $(seq 60); do [ $(ls made | wc -l) -eq {COMMANDS} ] && exit; sleep 1; done; exit 1"
    );
    let (sandbox, outcome) = up_under("-Sn 48", &wait_for_all);
    outcome.success();
    assert_eq!(sandbox.read("made/c0"), "48\n");
}

#[test]
fn running_out_under_the_hard_limit_names_the_cause_and_loses_nothing() {
    let (sandbox, outcome) = up_under("-n 48", "sleep 1");
    outcome
        .failure()
        .stdout_has("Too many open files")
        .stdout_has("ulimit")
        .never_says("`interpreter`");
    let made = crate::support::files_below(&sandbox.path("made"));
    let mut made = Vec::from_iter(made.iter().map(|it| it.file_name().unwrap().to_str().unwrap()));
    made.sort_unstable();
    assert_eq!(sandbox.names(), made);
}

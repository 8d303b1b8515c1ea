//! Provider plugins and policy packs: finding, installing, talking to and outliving them.

mod installs;
mod policies;
mod processes;
mod providers;
mod silence;
pub mod site;
mod surroundings;

use crate::support::{Running, Sandbox, tools};

/// A YAML project on the test provider, which starts faster than one on an SDK.
fn crates(resources: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::project("yaml")?;
    declare(&sandbox, resources);
    Some(sandbox)
}

/// Each line of `resources` is a name and its properties, such as `a: {size: 1}`.
fn declare(sandbox: &Sandbox, resources: &str) {
    let resource = |line: &str| {
        let (name, properties) = line.split_once(": ").unwrap();
        format!("  {name}: {{type: 'yard:index:Crate', properties: {properties}}}\n")
    };
    let resources: String = resources.lines().map(resource).collect();
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n{resources}"));
}

#[test]
fn our_protocol_files_agree_with_the_stock_sdk() {
    let Some(sdk) = tools::python_sdk() else { return };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/plugins/compare_protocol.py");
    let mut compare = std::process::Command::new(sdk.join("bin/python"));
    compare.args([script, concat!(env!("OUT_DIR"), "/descriptors.bin")]);
    let outcome = Running::start(&mut compare).finish().success();
    assert_eq!(outcome.stdout, "");
    let compared: usize = outcome.stderr.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(compared > 100, "{outcome}");
}

//! Pulumi's stock Automation API clients, with plumb under the name `pulumi`.

use std::path::Path;

use crate::support::{Running, Sandbox, tools};

fn runs_to_the_end(mut sandbox: Sandbox, interpreter: &Path, script: &str) {
    sandbox.run("link-pulumi bin").success();
    let folder = sandbox.path("bin");
    sandbox.add_to_path(folder);
    Running::start(sandbox.tool(interpreter).arg(script)).finish().success().stdout_has("all done");
}

#[test]
fn the_python_client_takes_stacks_from_creation_to_removal() {
    let Some(sandbox) = Sandbox::new().with_yard() else { return };
    sandbox.write("lifecycle.py", include_str!("../../fixtures/automation/lifecycle.py"));
    runs_to_the_end(sandbox, Path::new("python"), "lifecycle.py");
}

#[test]
fn the_node_client_takes_stacks_from_creation_to_removal() {
    let Some((node, sdk)) = tools::require("node").zip(tools::node_sdk()) else { return };
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(sdk.join("node_modules"), sandbox.path("node_modules")).unwrap();
    sandbox.write("lifecycle.cjs", include_str!("../../fixtures/automation/lifecycle.cjs"));
    runs_to_the_end(sandbox, &node, "lifecycle.cjs");
}

#[test]
fn another_pulumi_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("pulumi", "the real one");
    sandbox.run("link-pulumi .").failure().stderr_has("exists, and is not plumb");
    assert_eq!(sandbox.read("pulumi"), "the real one");
}

//! An exit code of zero after the stack's outputs, from a stand-in for SDKs of various ages.

use crate::support::{Outcome, Sandbox};

/// A project whose program is a binary, with the crates `a` and `b` deployed.
fn deployed(runtime: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::project(&format!("{{name: {runtime}, options: {{binary: shop}}}}"))?;
    sandbox.write("program.py", include_str!("../../fixtures/plugins/bare_program.py"));
    sandbox.script("shop", "exec python3 program.py");
    up(&sandbox, "a b").success();
    Some(sandbox)
}

fn up(sandbox: &Sandbox, script: &str) -> Outcome {
    sandbox.write("script", script);
    sandbox.up()
}

fn only_the_signal_deletes(sandbox: &Sandbox) {
    assert_eq!(sandbox.names(), ["a", "b"]);
    up(sandbox, "a signal").success();
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn a_dotnet_program_deletes_only_after_its_signal() {
    let Some(sandbox) = deployed("dotnet") else { return };
    up(&sandbox, "a").failure().stdout_has("may have ended early").stdout_has("3.85.0");
    up(&sandbox, "a log-error").failure().stdout_has("although it exited with code 0");
    sandbox.write("shop.deps.json", r#"{"libraries": {"Pulumi/3.85.0": {}}}"#);
    up(&sandbox, "a b").failure().stdout_has("the program ended early");
    only_the_signal_deletes(&sandbox);
}

#[test]
fn a_go_program_deletes_only_after_its_signal() {
    let Some(sandbox) = deployed("go") else { return };
    up(&sandbox, "a").failure().stdout_has("may have ended early").stdout_has("3.182.0");
    up(&sandbox, "ask-for-hooks a b").failure().stdout_has("the program ended early");
    only_the_signal_deletes(&sandbox);
}

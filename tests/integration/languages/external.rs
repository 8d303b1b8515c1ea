//! A runtime that comes as a `pulumi-language-*` plugin.

use crate::support::Sandbox;

#[test]
fn a_language_plugin_runs_the_program() {
    let Some(mut sandbox) = Sandbox::project("{name: lists, options: {file: crates.txt}}") else {
        return;
    };
    sandbox.up().failure().stderr_has("put pulumi-language-lists on the PATH");

    let tools = sandbox.path("../tools");
    sandbox.add_to_path(tools);
    sandbox.write("language.py", include_str!("../../fixtures/plugins/language.py"));
    sandbox.script("../tools/pulumi-language-lists", "exec python3 language.py");
    sandbox.run("install").success().stderr_has("lists need nothing");
    sandbox.write("crates.txt", "a\nb\n");
    sandbox.up().success();
    assert!(sandbox.resource("a")["provider"].as_str().unwrap().contains("::default_1_0_0::"));

    sandbox.write("crates.txt", "a\n!\nb\n");
    sandbox.up().failure().stdout_has("! is not a name");
    sandbox.write("crates.txt", "a\nexit\nb\n");
    sandbox.up().failure().stdout_has("may have ended early");
    assert_eq!(sandbox.names(), ["a", "b"]);

    sandbox.write("crates.txt", "a\n");
    sandbox.up().success();
    assert_eq!(sandbox.names(), ["a"]);
}

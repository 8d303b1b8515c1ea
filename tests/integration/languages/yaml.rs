//! What YAML programs take from outside the interpreter.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_compiler_prints_the_program() {
    let sandbox = Sandbox::new();
    let runtime = "{name: yaml, options: {compiler: sh compile}}";
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    sandbox.run("stack init dev").success();
    sandbox.write("note.txt", "abc");
    let outputs = "stack: $PULUMI_STACK, text: {fn::readFile: note.txt}, \
                   hash: {fn::filebase64sha256: note.txt}";
    sandbox.write("compile", format!(r#"echo "outputs: {{{outputs}}}""#));
    sandbox.up().success();
    let hash = "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";
    assert_eq!(sandbox.outputs(), json!({"stack": "dev", "text": "abc", "hash": hash}));

    sandbox.write("compile", "echo no such module >&2; exit 3");
    sandbox.up().failure().stdout_has("failed (exit status: 3)").stdout_has("no such module");
    sandbox.write("compile", "cat /dev/zero");
    sandbox.up().failure().stdout_has("<output of sh>: it is larger than 64 MiB");
}

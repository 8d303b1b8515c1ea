//! Drift beside the code, and the patch that keeps it.

use std::fs;

use serde_json::{Value, json};

use super::{deployed, shop};
use crate::support::{Sandbox, tools};

const PROGRAM: &str = "config:
  motto: { type: string }
  token: { type: string, secret: true }
resources:
  # What visitors read
  sign:
    type: plumb:File
    properties:
      path: sign.txt
      content: 'open'   # until nine
  banner: { type: plumb:File, properties: { path: motto.txt, content: '${motto}' } }
  key: { type: plumb:File, properties: { path: key.txt, content: '${token}' } }
";

#[test]
fn a_patch_keeps_a_literal_and_a_config_value_and_never_a_secret() {
    let Some(git) = tools::require("git") else { return };
    let sandbox = shop(PROGRAM);
    sandbox.run("config set-all --plaintext motto=cheap --secret token=hush-token-1").success();
    sandbox.up().success();
    for (name, content) in [("sign", "it's closed"), ("motto", "fair"), ("key", "hush-token-2")] {
        sandbox.write(format!("{name}.txt"), content);
    }
    let before = sandbox.read("Pulumi.yaml");

    let found = sandbox.run("drift").never_says("hush-token").stdout_has("Adopting does not last");
    let row = found.stdout.lines().rfind(|line| line.starts_with("sign ")).unwrap();
    let cells: Vec<_> = row.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
    assert_eq!(cells, ["sign", "content", "\"open\"", "\"open\"", "\"it's closed\"", "undoes it"]);
    assert_eq!(sandbox.run("drift --json").json()["drifted"][0]["undoneByUpdate"], true);

    let patch = sandbox.follow("drift --patch", &found, &[]).never_says("hush-token");
    let patch = patch.stderr_has("content of key is not patched, since it is a secret");
    assert_eq!((patch.code, sandbox.read("Pulumi.yaml")), (7, before.clone()));
    sandbox.write("../keep.patch", &patch.stdout);
    tools::run(sandbox.tool(git).args(["apply", "../keep.patch"]));
    assert_eq!(sandbox.read("Pulumi.yaml"), before.replace("'open'", "'it''s closed'"));
    assert_eq!(sandbox.run("config get motto").success().stdout, "fair\n");

    sandbox.write("key.txt", "hush-token-1");
    sandbox.run("drift").stdout_has("leaves it").never_says("does not last");
    sandbox.run("refresh --yes").success();
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn what_is_gone_or_shared_is_left_to_the_operator() {
    let sandbox = deployed(
        "variables: { word: same }
resources:
  one: { type: plumb:File, properties: { path: one.txt, content: '${word}' } }
  two: { type: plumb:File, properties: { path: two.txt, content: '${word}' } }
  lost: { type: plumb:File, properties: { path: lost.txt, content: here } }
",
    );
    sandbox.write("one.txt", "other");
    fs::remove_file(sandbox.path("lost.txt")).unwrap();
    let before = sandbox.read("Pulumi.yaml");
    let refused = sandbox.run("drift --write").stderr_has("lost is gone");
    let refused = refused.stderr_has("Pulumi.yaml:5: content of one is not patched");
    let refused =
        refused.stderr_has(r#"Make it "other", or add the option ignoreChanges: ["content"]"#);
    assert_eq!((refused.code, sandbox.read("Pulumi.yaml")), (7, before));
}

/// Changes the crate `a` behind plumb's back, and has the program keep that.
fn keep_live_values(sandbox: &Sandbox) {
    sandbox.up().success();
    let mut live: Value = sandbox.yard().objects()["a-1"].clone();
    live["size"] = json!(12);
    live["tags"] = json!({"team": "it's \"ours\"", "on call": true});
    fs::write(sandbox.root().join("yard/objects/a-1"), live.to_string()).unwrap();
    sandbox.yard().take_calls();
    sandbox.run("drift --write").success().stderr_has("now keeps the live values");
    sandbox.run("up --yes --refresh").success();
    assert_eq!(sandbox.yard().take_calls(), [""; 0]);
}

#[test]
fn literals_in_python_are_patched_and_the_rest_of_the_file_stays() {
    let start = "\u{feff}from yard import Crate\r\n\r\nCrate(\r\n    'a',\r\n";
    let program = format!(
        "{start}    size=3,  # in litres\r\n    tags={{'team': 'web'}},\r\n)\r\nCrate('b', size=3)\r\n"
    );
    let Some(sandbox) = Sandbox::python(&program) else { return };
    keep_live_values(&sandbox);
    let patched = sandbox.read("__main__.py");
    assert!(patched.starts_with(&format!("{start}    size=12,  # in litres\r\n")), "{patched}");
    assert!(patched.ends_with("},\r\n)\r\nCrate('b', size=3)\r\n"), "{patched}");
}

#[test]
fn literals_in_typescript_are_patched() {
    let start = "const { Crate } = require(\"./yard\");\n\nconst label: string = \"a\";\n";
    let program = format!(
        "{start}new Crate(label, {{\n  size: 3, // in litres\n  tags: {{ team: \"web\" }},\n}});\n"
    );
    let Some(sandbox) = Sandbox::node("index.ts", &program) else { return };
    keep_live_values(&sandbox);
    let patched = sandbox.read("index.ts");
    assert!(
        patched.starts_with(start) && patched.contains("  size: 12, // in litres\n"),
        "{patched}"
    );
}

//! plumb never writes what it cannot read, and a state that is past a limit has a way out.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::Sandbox;

const KIND: &str = "4dabf18193072939515e22adb298388d";
const TOO_LARGE: &str = "would take the state past its limit of 1024 MiB";

fn project(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    program(&sandbox, body);
    sandbox.run("stack init dev").success();
    sandbox
}

fn program(sandbox: &Sandbox, body: &str) {
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{body}\n"));
}

fn keeping(value: &str) -> String {
    format!(
        "resources: {{a: {{type: plumb:RandomId, properties: {{byteLength: 2, keepers: {value}}}}}}}"
    )
}

/// `${deep}` is an asset in so many archives, and so has twice as many levels and one more.
fn archives(count: usize) -> String {
    let archive = |n| format!("  v{}: {{fn::assetArchive: {{a: '${{v{n}}}'}}}}\n", n + 1);
    let archives = String::from_iter((0..count).map(archive));
    format!("variables:\n  v0: {{fn::stringAsset: x}}\n{archives}  deep: ${{v{count}}}\n")
}

fn lists(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn checkpoint(sandbox: &Sandbox) -> PathBuf {
    sandbox.root().join("backend/.pulumi/stacks/shop/dev.json")
}

/// Small in memory and gigabytes in a state: the escapes double with each secret around them.
fn secrets_in_secrets() -> Value {
    let secret = |inner| json!({KIND: "1b47061264138c4ac30d75fd1eb44270", "value": [inner]});
    (0..14).fold(json!("\"".repeat(200_000)), |inner, _| secret(inner))
}

#[test]
fn a_value_too_deep_for_the_state_is_refused_wherever_it_goes() {
    let sandbox = project("");
    let trigger = "{type: plumb:RandomUuid, options: {replacementTrigger: '${deep}'}}";
    for (usage, property) in [
        (keeping("'${deep}'"), "keepers"),
        (keeping("{fn::secret: '${deep}'}"), "keepers"),
        (format!("resources: {{a: {trigger}}}"), "replacementTrigger"),
        ("outputs: {result: '${deep}'}".to_owned(), "result"),
    ] {
        program(&sandbox, &(archives(50) + &usage));
        let refusal = format!("the property {property} is nested more than 100 levels deep");
        sandbox.run("preview").failure().stdout_has(&refusal);
        sandbox.up().failure().stdout_has(&refusal);
        assert!(sandbox.names().is_empty());
    }

    program(&sandbox, &(archives(49) + &keeping("'${deep}'")));
    sandbox.run("preview --save-plan plan.json").success();
    sandbox.run("up --yes --plan plan.json").success();
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_map_that_a_state_would_take_for_a_special_value_is_refused() {
    let sandbox = project(&format!("outputs: {{result: {{{KIND}: x}}}}"));
    sandbox.up().failure().stdout_has("the property result has the key");
    assert_eq!(sandbox.outputs(), json!({}));
}

#[test]
fn inputs_too_large_for_the_state_never_reach_the_provider() {
    let program = r#"
import pulumi
from yard import Crate

note = '"' * 200_000
for _ in range(14):
    note = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": [note]}
Crate("a", note=note)
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.run("preview").failure().stdout_has("largest property is note").stdout_has(TOO_LARGE);
    sandbox.up().failure().stdout_has(TOO_LARGE);
    assert!(sandbox.yard().calls().is_empty());
}

#[test]
fn an_object_whose_outputs_are_too_large_stays_tracked() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    program(&sandbox, "resources: {a: {type: yard:index:Crate, properties: {size: 1}}}");
    let huge = json!({"note": secrets_in_secrets()}).to_string();
    sandbox.yard().fault("create a", &huge);
    sandbox
        .up()
        .failure()
        .stdout_has("an output is not stored: the property note")
        .stdout_has(TOO_LARGE);
    let record = sandbox.resource("a");
    assert_eq!(record["id"], "a-1");
    assert_eq!(record["outputs"], json!({"label": "crate a-1", "size": 1}));

    fs::write(sandbox.root().join("yard/objects/a-1"), huge).unwrap();
    sandbox.run("refresh --yes --skip-preview").failure().stdout_has(TOO_LARGE);
    assert_eq!(sandbox.resource("a"), record);
    sandbox.run("import yard:index:Crate b a-1 --yes").failure().stdout_has(TOO_LARGE);

    sandbox.run("destroy --yes --skip-preview").success();
    assert!(sandbox.yard().objects().is_empty());
}

#[test]
fn an_import_takes_what_a_checkpoint_can_hold_and_no_more() {
    let sandbox = project(&keeping("mark"));
    sandbox.up().success();
    let export = sandbox.run("stack export").success().stdout;
    sandbox.write("deep.json", export.replace("\"mark\"", &lists(122)));
    let refused = sandbox.run("stack import --force --file deep.json").failure();
    refused.stderr_has("the property keepers of urn:").stderr_has("more than 127 levels deep");
    assert_eq!(sandbox.resource("a")["inputs"]["keepers"], "mark");

    sandbox.write("deep.json", export.replace("\"mark\"", &lists(121)));
    sandbox.run("stack import --file deep.json").success();
    sandbox.run("destroy --yes --skip-preview").success();
}

#[test]
fn a_state_that_is_too_deep_can_be_replaced_and_removed() {
    let sandbox = project(&keeping("mark"));
    sandbox.up().success();
    sandbox.run("stack export --file good.json").success();
    let stored = fs::read_to_string(checkpoint(&sandbox)).unwrap();
    let spoil =
        || fs::write(checkpoint(&sandbox), stored.replace("\"mark\"", &lists(200))).unwrap();
    for way_out in ["stack import --file good.json", "state restore 1 --yes"] {
        spoil();
        sandbox
            .run("preview")
            .failure()
            .stderr_has("more than 127 levels")
            .stderr_has("plumb state restore");
        sandbox.run(way_out).success();
        sandbox.run("preview --expect-no-changes").success();
    }
    spoil();
    sandbox.run("stack rm --force --yes").success();
}

#[test]
fn a_state_that_is_too_large_stops_no_other_command_and_can_be_restored() {
    let sandbox = project(&keeping("mark"));
    sandbox.up().success();
    File::options().write(true).open(checkpoint(&sandbox)).unwrap().set_len(1025 << 20).unwrap();
    sandbox
        .up()
        .failure()
        .stderr_has("larger than 1024 MiB")
        .stderr_has("plumb stack import --file");
    sandbox.run("stack ls").success().stdout_has("dev");
    sandbox.run("stack history").success();
    sandbox.run("stack export --version 1").success().stdout_has("mark");
    sandbox.run("cancel --yes").success();
    sandbox.run("state restore 1 --yes").success();
    sandbox.run("preview --expect-no-changes").success();
    let backup = checkpoint(&sandbox).with_extension("json.bak");
    assert_eq!(backup.metadata().unwrap().len(), 1025 << 20);
}

#[test]
fn a_path_too_deep_to_be_read_again_is_not_set() {
    let sandbox = project("");
    sandbox.run("env init shop/base").success();
    let path = vec!["a"; 20_000].join(".");
    sandbox.run(&format!("env set shop/base {path} 1")).failure().stderr_has("more than 50 deep");
    sandbox.run(&format!("config set --path {path} 1")).failure().stderr_has("is too deep");
    sandbox.run("env open shop/base").success();
    sandbox.run("config").success();
}

#[test]
fn a_program_past_the_limit_for_its_values_creates_nothing() {
    let text = format!("variables: {{a: {}, b: '{}'}}", "x".repeat(1 << 16), "${a}".repeat(64));
    let resource =
        |n| format!("r{n}: {{type: plumb:RandomUuid, properties: {{keepers: '${{b}}'}}}},");
    let resources = String::from_iter((0..40).map(resource));
    let sandbox = project(&format!("{text}\nresources: {{{resources}}}"));
    sandbox.up().failure().stdout_has("values together pass their limit of 512 MiB");
    assert!(sandbox.names().is_empty());
}

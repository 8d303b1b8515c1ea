//! What a provider finds in its environment, where its output goes, and which one is taken.

use serde_json::{Value, json};

use super::crates;
use crate::support::Sandbox;

const CACHED: &str = "../home/.pulumi/plugins/resource-yard-v1.0.0/pulumi-resource-yard";

/// Makes the provider run a line of shell before it starts.
fn before_start(sandbox: &Sandbox, line: &str) {
    sandbox.script(CACHED, &format!("{line}\n{}", sandbox.yard().launcher().unwrap()));
}

#[test]
fn a_provider_is_given_only_its_own_settings() {
    let Some(sandbox) = crates("a: {}") else { return };
    for setting in ["--secret password hush-hush", "yard:region north", "yardstick:length 3"] {
        sandbox.run(&format!("config set {setting}")).success();
    }
    before_start(&sandbox, r#"printf %s "$PULUMI_CONFIG" > config; env > variables"#);
    sandbox.up().success();
    let config: Value = serde_json::from_str(&sandbox.read("config")).unwrap();
    assert_eq!(config, json!({"region": "north"}));
    assert!(!sandbox.read("variables").contains("hush-"));
}

#[test]
fn what_a_provider_prints_is_shown_on_request_and_when_it_fails() {
    let Some(sandbox) = crates("a: {}") else { return };
    before_start(&sandbox, "echo signing with ambient-key >&2");
    sandbox.run("preview --event-log events").success().never_says("ambient-key");
    assert!(!sandbox.read("events").contains("ambient-key"));
    sandbox.run("up --yes --json").success().never_says("ambient-key");
    sandbox.run("package get-schema yard").success().never_says("ambient-key");
    sandbox.run("preview --debug").success().stdout_has("debug: signing with ambient-key");

    before_start(&sandbox, "echo no licence >&2; exit 1");
    sandbox.run("preview").failure().stdout_has("no licence");
    before_start(&sandbox, "echo no licence >&2; echo usage");
    sandbox
        .run("preview")
        .failure()
        .stdout_has("where its port was expected")
        .stdout_has("no licence");
}

#[test]
fn a_provider_on_the_path_is_named_with_both_versions() {
    let Some(mut sandbox) = Sandbox::project("yaml") else { return };
    let program = "name: shop\nruntime: yaml\nresources:\n  \
                   a: {type: 'yard:index:Crate', options: {version: 3.2.1}}\n";
    sandbox.write("Pulumi.yaml", program);
    sandbox.script("../tools/pulumi-resource-yard", &sandbox.yard().launcher().unwrap());
    let tools = sandbox.root().join("tools");
    sandbox.add_to_path(&tools);
    let warning = format!(
        "warning: using pulumi-resource-yard from $PATH at {}/pulumi-resource-yard: it is version \
         1.0.0, and version 3.2.1 is asked for",
        tools.display()
    );
    for format in ["", "--json", "--format markdown"] {
        let shown = sandbox.run(&format!("preview {format}")).success();
        assert_eq!(shown.stdout.matches(&warning).count(), 1, "{shown}");
    }
}

//! The commands of a first visit: `demo`, `new` and `about`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Sandbox, tools};

/// The operation of each step that changes something, by the resource's name.
fn changes(preview: &Value) -> BTreeMap<&str, &str> {
    let steps = preview["steps"].as_array().unwrap().iter();
    let named = steps.map(|step| {
        (step["urn"].as_str().unwrap().rsplit("::").next().unwrap(), step["op"].as_str().unwrap())
    });
    named.filter(|(_, op)| ["create", "update", "replace", "delete"].contains(op)).collect()
}

#[test]
fn the_demo_has_a_plan_of_every_kind_that_can_be_applied() {
    let mut sandbox = Sandbox::new();
    sandbox.run("demo .").success();
    assert!(sandbox.root().join("backend").read_dir().unwrap().next().is_none());
    assert!(!sandbox.root().join("home/.pulumi").exists());

    sandbox.unset("PULUMI_BACKEND_URL").env("PULUMI_CONFIG_PASSPHRASE", "demo");
    let preview = sandbox.run("preview -s demo --json").success().never_says("pay_demo").json();
    let planned = changes(&preview);
    let names =
        ["queue", "payments-key", "uploads-policy", "private-subnet", "database", "nightly-export"];
    assert_eq!(
        names.map(|name| planned[name]),
        ["create", "update", "update", "replace", "replace", "delete"]
    );
    assert_eq!(sandbox.run("drift -s demo").stdout_has("firewall").code, 7);
    let said = sandbox.run("preview -s demo").stdout_has("data loss: the orders are in it");
    said.stdout_has("cache-warmer under a new name");

    sandbox.run("up -s demo --yes --skip-preview").success();
    sandbox.run("demo .").success();
    assert!(sandbox.read("cloud/services/api.yaml").contains("shop/api:2.4.0"));
    sandbox.run("rollback 1 -s demo --yes").success().stdout_has("the data of database cannot");
    assert!(sandbox.read("cloud/services/api.yaml").contains("shop/api:2.3.0"));
    sandbox.run("up -s demo --yes --skip-preview").success();
    sandbox.write("notes.txt", "mine");
    sandbox.run("demo . --reset").success();
    assert!(sandbox.read("cloud/services/api.yaml").contains("shop/api:2.3.0"));
    assert_eq!(sandbox.read("notes.txt"), "mine");
}

#[test]
fn neither_demo_nor_new_writes_into_somebodys_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", "name: theirs\n");
    for command in ["demo .", "demo . --reset", "new yaml"] {
        sandbox.run(command).failure().stderr_has("is not empty");
    }
    assert_eq!(sandbox.read("Pulumi.yaml"), "name: theirs\n");
    sandbox
        .run("new yaml --dir next --name 'no good'")
        .failure()
        .stderr_has("is not a valid project name");
    assert_eq!(
        sandbox.run("new aws-python --dir next").stderr_has("yaml, python, typescript, go").code,
        2
    );
    assert!(!sandbox.path("next").exists());
}

fn deploy_template(sandbox: &Sandbox, template: &str) {
    let options = "--name 123 --description 'a: \"b\"' --config greeting=Hi --yes";
    sandbox.run(&format!("new {template} {options}")).success();
    sandbox.up().success();
    assert_eq!(sandbox.read("hello-dev.txt"), "Hi from 123\n");
}

#[test]
fn a_new_project_deploys_and_is_described() {
    let sandbox = Sandbox::new();
    deploy_template(&sandbox, "yaml");
    let other = "  other: {type: 'absent:Thing', options: {version: 1.2.3}}\noutputs:";
    sandbox.write("Pulumi.yaml", sandbox.read("Pulumi.yaml").replace("outputs:", other));
    let about = sandbox.run("about --json").success().json();
    assert_eq!(about["stack"]["name"], "organization/123/dev");
    let expected = json!([
        {"name": "absent", "version": "1.2.3", "builtIn": false, "path": null},
        {"name": "plumb", "version": null, "builtIn": true, "path": null},
    ]);
    assert_eq!(about["plugins"], expected);

    sandbox.write("Pulumi.yaml", "name: [");
    sandbox.run("about").success().stdout_has("RUNTIME").stderr_has("Pulumi.yaml:");
}

#[test]
#[ignore = "long"]
fn the_templates_of_other_languages_deploy() {
    for (template, tool) in [("python", "python3"), ("typescript", "npm"), ("go", "go")] {
        if tools::require(tool).is_some() {
            let mut sandbox = Sandbox::new();
            // The package managers need the user's own settings to reach their registries.
            for (name, value) in std::env::vars().filter(|(name, _)| !name.starts_with("PULUMI_")) {
                sandbox.env(&name, value);
            }
            let home = sandbox.root().join("home");
            sandbox.env("PULUMI_HOME", &home).env("XDG_STATE_HOME", &home);
            deploy_template(&sandbox, template);
        }
    }
}

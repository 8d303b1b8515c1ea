//! Commands that read, change and write, all at once.

use serde_json::Value;

use super::deployed;
use crate::support::Sandbox;

const RACERS: usize = 8;

/// `{}` in `line` stands for each racer's number.
fn race(sandbox: &Sandbox, line: &str) {
    let racers: Vec<_> =
        (0..RACERS).map(|number| sandbox.start(&line.replace("{}", &number.to_string()))).collect();
    for racer in racers {
        racer.finish().success();
    }
}

fn count(map: &Value) -> usize {
    map.as_object().unwrap().keys().filter(|name| name.contains("racer")).count()
}

#[test]
fn tags_and_an_environments_values_all_stay() {
    let sandbox = deployed();
    race(&sandbox, "stack tag set racer{} x");
    assert_eq!(count(&sandbox.run("stack tag ls --json").success().json()), RACERS);

    sandbox.run("env init shop/base").success();
    race(&sandbox, "env set shop/base racer{} x");
    assert_eq!(count(&sandbox.run("env open shop/base").success().json()), RACERS);
}

#[test]
fn the_first_secrets_of_a_stack_without_a_key_get_the_same_one() {
    let sandbox = deployed();
    forget_key(&sandbox);
    race(&sandbox, "config set --secret racer{} hush-2");
    assert_eq!(count(&sandbox.run("config --json --show-secrets").success().json()), RACERS);
}

/// As Pulumi leaves a stack that has never had a secret.
fn forget_key(sandbox: &Sandbox) {
    sandbox.write("Pulumi.dev.yaml", "");
    let empty = r#"{"version": 3, "checkpoint": {"stack": "organization/shop/dev"}}"#;
    sandbox.write("../backend/.pulumi/stacks/shop/dev.json", empty);
}

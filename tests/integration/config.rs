//! `plumb config`, and the config that a program gets.

use serde_json::json;

use crate::support::{PLUMB, Sandbox};

const FILE: &str = "Pulumi.dev.yaml";

/// The YAML project `shop`, with `more` in its project file and its stack `dev`.
pub fn shop(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{more}"));
    sandbox.run("stack init dev").success();
    sandbox
}

/// The stdout of a shell command in which `$PLUMB` is the binary.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.tool("sh").args(["-ec", script]).env("PLUMB", PLUMB).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn edits_keep_comments_order_and_line_endings() {
    let sandbox = shop("");
    let before =
        "# Production!\nconfig:\n    size: 1 # cores\n\n    # Ask first.\n    aws:region: 'eu'\n";
    sandbox.write(FILE, format!("\u{feff}{}", before.replace('\n', "\r\n")));
    for line in [
        "set size 2",
        "set --path db.ports[0] 5432",
        "set --path db.zip 01234",
        "set --type bool debug true",
        "set-all --plaintext gone=1 --plaintext note=a=b",
        "rm gone",
    ] {
        sandbox.run(&format!("config {line}")).success();
    }
    let after = "# Production!\nconfig:\n    size: \"2\" # cores\n\n    # Ask first.\n    \
        aws:region: 'eu'\n    shop:db:\n      ports:\n        - 5432\n      zip: \"01234\"\n    \
        shop:debug: true\n    shop:note: a=b\n";
    assert_eq!(sandbox.read(FILE), after.replace('\n', "\r\n"));
}

#[test]
fn secrets_are_masked_until_asked_for_and_plain_values_need_no_key() {
    let mut sandbox = shop("");
    sandbox.run("config set-all --path --plaintext db.user=app --secret db.key=hunter2").success();
    assert!(!sandbox.read(FILE).contains("hunter2"));
    let open = json!({"key": "hunter2", "user": "app"});
    assert_eq!(
        sandbox.run("config --json --show-secrets").success().json(),
        json!({"shop:db": {"value": open.to_string(), "objectValue": open, "secret": true}})
    );

    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    let table = "KEY  VALUE\ndb   {\"key\":\"[secret]\",\"user\":\"app\"}\n";
    assert_eq!(sandbox.run("config").success().stdout, table);
    assert_eq!(sandbox.run("config --json").json(), json!({"shop:db": {"secret": true}}));
    assert_eq!(sandbox.run("config get --path db.user").success().stdout, "app\n");
    assert_eq!(
        sandbox.run("config get db").failure().stderr_has("PULUMI_CONFIG_PASSPHRASE").stdout,
        ""
    );

    let before = sandbox.read(FILE);
    sandbox.env("PULUMI_CONFIG_PASSPHRASE", "wrong");
    sandbox
        .run("config set-all --plaintext a=1 --secret b=2")
        .failure()
        .stderr_has("incorrect passphrase");
    assert_eq!(sandbox.read(FILE), before);
}

#[test]
fn a_value_can_come_from_stdin() {
    let script = r#"printf 'a\n  b\r\n' | "$PLUMB" config set cert
        printf 'c\n' | "$PLUMB" config set --raw exact
        "$PLUMB" config --json"#;
    let config: serde_json::Value = shell(&shop(""), script).parse().unwrap();
    assert_eq!(config["shop:cert"]["value"], "a\n  b");
    assert_eq!(config["shop:exact"]["value"], "c\n");
}

#[test]
fn a_refused_change_leaves_the_file_alone() {
    let sandbox = shop("");
    sandbox.run("config set --path list[0] a").success();
    let before = sandbox.read(FILE);
    for (line, reason) in [
        ("set apiToken x7Gq2LmZ9pTw4Rb1", "looks like a secret"),
        ("set --path list[5] b", "can only grow at index 1"),
        ("set --path map.secure b", "reserved"),
        ("set --type int n 1.5", "is not an integer"),
        ("set a:b:c 1", "is not a config key"),
        ("set a 1 --read-only", "read-only"),
        ("get list[0]", "add --path"),
    ] {
        sandbox.run(&format!("config {line}")).failure().stderr_has(reason);
    }
    assert_eq!(sandbox.read(FILE), before);

    let broken = "config:\n  a: 1\n\tb: 2\n";
    sandbox.write(FILE, broken);
    sandbox
        .run("config set c 3")
        .failure()
        .stderr_has("Pulumi.dev.yaml:")
        .stderr_has("indent with plain spaces");
    assert_eq!(sandbox.read(FILE), broken);
}

#[test]
fn changes_made_at_the_same_time_are_all_kept() {
    let sandbox = shop("");
    let setters: Vec<_> = (0..8).map(|n| sandbox.start(&format!("config set k{n} v"))).collect();
    setters.into_iter().for_each(|setter| drop(setter.finish().success()));
    assert_eq!(sandbox.run("config --json").json().as_object().unwrap().len(), 8);
}

#[test]
fn copies_are_encrypted_for_their_new_stack() {
    let sandbox = shop("stackConfigDir: stacks\n");
    sandbox.run("config set-all --plaintext size=1 --secret key=hunter2").success();
    sandbox.run("stack init prod").success();
    sandbox.run("config cp --stack dev --dest prod").success();
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");
    let ciphertext = |stack| {
        let text = sandbox.read(format!("stacks/Pulumi.{stack}.yaml"));
        text.lines().find(|line| line.contains("secure:")).unwrap().to_owned()
    };
    assert_ne!(ciphertext("dev"), ciphertext("prod"));

    let pasted =
        sandbox.read("stacks/Pulumi.prod.yaml").replace(&ciphertext("prod"), &ciphertext("dev"));
    sandbox.write("stacks/Pulumi.prod.yaml", pasted);
    sandbox.run("config get key").failure().stderr_has("plumb config cp");
}

#[test]
fn a_project_for_another_pulumi_release_does_not_run() {
    shop("requiredPulumiVersion: '>=99.0.0'").up().failure().stderr_has("plumb follows Pulumi 3.");
}

#[test]
fn a_run_gets_defaults_checks_types_and_can_restore_its_config() {
    let sandbox = shop(
        "config:\n  size: {type: integer}\n  key: {type: string, secret: true}\n  zone: a\n\
         outputs: {size: '${size}', zone: '${zone}', key: '${key}'}\n",
    );
    sandbox.up().failure().stderr_has("missing configuration values shop:size, shop:key");
    sandbox.run("config set-all --plaintext size=large --secret key=hunter2").success();
    sandbox.up().failure().stderr_has("must be of type integer");
    sandbox.run("config set size 3").success();
    sandbox.up().success().never_says("hunter2");
    assert_eq!(sandbox.outputs(), json!({"key": "hunter2", "size": 3, "zone": "a"}));

    sandbox.write(FILE, "config:\n  stray: 1\n");
    sandbox.run("config refresh").success();
    assert_eq!(sandbox.read("Pulumi.dev.yaml.bak"), "config:\n  stray: 1\n");
    assert_eq!(
        sandbox.run("config --show-secrets --show-origin").success().stdout,
        "KEY   VALUE    ORIGIN\nkey   hunter2  stack file\nsize  3        stack file\n\
         zone  a        project default\n"
    );
}

//! Secrets that lose their mark, changes of key, and other stacks' secrets.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, files_below};

const PASSPHRASE: &str = "PULUMI_CONFIG_PASSPHRASE";

/// The stack `dev` of a YAML project, with the secret `password` in its config.
fn shop(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    rewrite(&sandbox, program);
    sandbox.run("stack init dev").success();
    sandbox.run("config set --secret password hush-password").success();
    sandbox
}

fn rewrite(sandbox: &Sandbox, program: &str) {
    let head = "name: shop\nruntime: yaml\nconfig: {password: {type: string, secret: true}}";
    sandbox.write("Pulumi.yaml", format!("{head}\n{program}"));
}

#[track_caller]
fn assert_no_plain_secret(sandbox: &Sandbox) {
    for folder in ["project", "backend", "home"] {
        let mut leaks = files_below(&sandbox.root().join(folder));
        leaks.retain(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains("hush-"));
        assert!(leaks.is_empty(), "a secret is in {leaks:?}");
    }
}

#[test]
fn a_secret_that_lost_its_mark_is_stored_encrypted_and_changes_nothing() {
    let program = r#"
import pulumi
from pulumi import ResourceOptions
from yard import Crate

password = pulumi.Config().require("password")
provider = pulumi.ProviderResource("yard", "p", {"region": password}, ResourceOptions(version="1.0.0"))
crate = Crate("a", ResourceOptions(provider=provider), note=f"db://app:{password}@host")
group = pulumi.ComponentResource("shop:index:Group", "group", {"users": {password: "admin"}})
group.register_outputs({"copies": ["open", password]})
pulumi.export("length", crate.note.apply(len))
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.run("config set --secret password hush-password").success();
    sandbox.run("preview --save-plan plan.json").success().stdout_has("unmarked-secret");
    sandbox.run("up --yes --plan plan.json").success().never_says("hush-");
    assert_eq!(sandbox.resource("group")["outputs"]["copies"][0], "open");
    sandbox.run("up --yes --strict --expect-no-changes").success();
    // The program still sees what it marked, and nothing else.
    assert_eq!(sandbox.run("stack output length").success().stdout, "27\n");

    sandbox.run("config rm password").success();
    sandbox.run("refresh --yes --expect-no-changes").success().never_says("hush-");
    assert_no_plain_secret(&sandbox);
}

#[test]
fn a_plain_copy_is_encrypted_by_the_first_update_that_knows_it_for_a_secret() {
    let sandbox = shop(
        "resources: {kept: {type: pulumi:index:Stash, properties: {input: 'key=later-known'}}}\n\
         outputs: {copy: '${kept.output}'}",
    );
    sandbox.up().success();
    assert_eq!(sandbox.resource("kept")["inputs"]["input"], "key=later-known");

    sandbox.run("config set --secret password later-known").success();
    sandbox.run("up --yes --expect-no-changes").success().stdout_has("unmarked-secret");
    assert!(sandbox.resource("kept")["inputs"]["input"]["ciphertext"].is_string());
    assert_eq!(sandbox.resource("shop-dev")["outputs"]["copy"], "key=later-known");
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_secret_is_refused_as_part_of_a_name() {
    let sandbox = shop("");
    let pattern = "config set --path pulumi:autonaming.pattern '${name}-${config.password}'";
    sandbox.run(pattern).success();
    sandbox.up().failure().stdout_has("the config key password is secret").never_says("hush-");
}

fn change_passphrase(sandbox: &mut Sandbox, new: &str) -> String {
    sandbox.write("new.txt", new);
    let mut command = sandbox.command("stack change-secrets-provider passphrase");
    let output = command.stdin(fs::File::open(sandbox.path("new.txt")).unwrap()).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    sandbox.env(PASSPHRASE, new);
    said
}

fn exported() -> Sandbox {
    let sandbox = shop("outputs: {key: '${password}'}");
    sandbox.up().success();
    sandbox.run("stack export --file old.json").success();
    sandbox
}

#[test]
fn the_newest_key_opens_everything_from_before_it() {
    let mut sandbox = exported();
    change_passphrase(&mut sandbox, "second");
    change_passphrase(&mut sandbox, "third");
    sandbox.run("stack rename prod").success();
    let key = sandbox.state()["secrets_providers"].clone();

    let history = sandbox.run("stack history --json --show-secrets").success().json();
    for update in history.as_array().unwrap() {
        assert_eq!(update["config"]["shop:password"]["value"], "hush-password");
    }
    sandbox.run("stack export --version 1 --show-secrets").success().stdout_has("hush-password");
    sandbox.run("stack diff 1").success().stdout_has("No differences");

    fs::remove_file(sandbox.path("Pulumi.prod.yaml")).unwrap();
    sandbox.run("config refresh").success();
    assert_eq!(sandbox.run("config get password").success().stdout, "hush-password\n");
    for line in ["state restore 1 --yes", "stack import --force --file old.json"] {
        sandbox.run(line).success();
        assert_eq!(sandbox.state()["secrets_providers"], key);
    }
    assert_eq!(sandbox.outputs(), json!({"key": "hush-password"}));
    assert_no_plain_secret(&sandbox);
}

#[test]
fn a_key_that_another_stack_shares_is_not_kept_and_has_to_be_given() {
    let mut sandbox = exported();
    let first = sandbox.environment()[PASSPHRASE].clone();
    sandbox.run("stack init other --no-select").success();
    sandbox.write("Pulumi.other.yaml", sandbox.read("Pulumi.dev.yaml"));
    assert!(change_passphrase(&mut sandbox, "second").contains("PLUMB_FORMER_PASSPHRASE"));

    let before = (sandbox.state(), sandbox.read("Pulumi.dev.yaml"));
    let lines = ["config refresh", "state restore 1 --yes", "stack import --force --file old.json"];
    for line in lines {
        sandbox.run(line).failure().stderr_has("PLUMB_FORMER_PASSPHRASE");
    }
    assert_eq!((sandbox.state(), sandbox.read("Pulumi.dev.yaml")), before);

    sandbox.env("PLUMB_FORMER_PASSPHRASE", first);
    for line in lines {
        sandbox.run(line).success();
    }
    sandbox.unset("PLUMB_FORMER_PASSPHRASE").run("preview --expect-no-changes").success();
}

#[test]
fn config_refresh_brings_back_the_environments() {
    let sandbox = shop("");
    for line in ["env init acme/base", "env init acme/more"] {
        sandbox.run(line).success();
    }
    let environment = "environment:\n  imports: [acme/base, {acme/more: {merge: false}}]\n  \
                       values: {pulumiConfig: {size: 1}}\n";
    sandbox.write("Pulumi.dev.yaml", sandbox.read("Pulumi.dev.yaml") + environment);
    sandbox.up().success();
    let file = sandbox.read("Pulumi.dev.yaml");
    sandbox.run("config refresh --force").success().never_says("warning");
    assert_eq!(sandbox.read("Pulumi.dev.yaml"), file);

    fs::remove_file(sandbox.path("Pulumi.dev.yaml")).unwrap();
    sandbox.run("config refresh").success().stderr_has("`values` under `environment`");
    sandbox.run("config env ls").success().stdout_has("acme/base").stdout_has("acme/more");
    assert!(sandbox.read("Pulumi.dev.yaml").contains("merge: false"));
}

#[test]
fn a_yaml_program_gets_the_plain_outputs_of_a_stack_that_it_cannot_decrypt() {
    let mut sandbox = shop("outputs: {host: db.test, key: '${password}'}");
    sandbox.up().success();
    sandbox.env(PASSPHRASE, "another").run("stack init app").success();
    sandbox.run("config set --secret password own-password").success();
    let write = |content: &str| {
        let program = format!(
            "resources:
  base: {{type: pulumi:pulumi:StackReference, properties: {{name: organization/shop/dev}}}}
  file: {{type: plumb:File, properties: {{path: out.txt, content: {content}}}}}"
        );
        rewrite(&sandbox, &program);
        sandbox.up()
    };
    for content in ["'key=${base.outputs.key}'", "{fn::toBase64: '${base.outputs.key}'}"] {
        let outcome =
            write(content).failure().stdout_has("content needs a secret of another stack");
        outcome.stdout_has("organization/shop/dev: incorrect passphrase");
        assert!(!sandbox.path("out.txt").exists());
    }
    write("'${password}@${base.outputs.host}'").success();
    assert_eq!(sandbox.read("out.txt"), "own-password@db.test");
}

#[test]
fn an_sdk_program_deploys_nothing_in_the_place_of_a_secret_that_it_cannot_decrypt() {
    let exports = "import pulumi\npulumi.export('host', 'db.test')\n\
                   pulumi.export('key', pulumi.Output.secret('hush-shared'))";
    let Some(mut sandbox) = Sandbox::python(exports) else { return };
    sandbox.up().success();
    sandbox.env(PASSPHRASE, "another").run("stack init app").success();
    let run = |statement: &str| {
        let head = "import hashlib, pulumi\nfrom yard import Crate\n\
                    base = pulumi.StackReference(f'organization/{pulumi.get_project()}/dev')\n\
                    key = base.get_output('key')";
        sandbox.write("__main__.py", format!("{head}\n{statement}"));
        sandbox.up()
    };
    for statement in [
        "Crate('a', note=key)",
        "Crate('a', note=key.apply(lambda it: hashlib.sha256(it.encode()).hexdigest()))",
        "pulumi.export('again', key)",
    ] {
        run(statement).failure().stdout_has("needs a secret of another stack");
    }
    assert_eq!(sandbox.yard().calls(), [""; 0]);
    run("Crate('a', note=pulumi.Output.secret(base.get_output('host')))").success();
}

#[test]
fn a_variable_sets_a_flag() {
    let mut sandbox = shop("");
    sandbox.env("PULUMI_OPTION_SHOW_SECRETS", "true");
    sandbox.run("config").success().stdout_has("hush-password");
    sandbox.run("config --show-secrets=false").success().never_says("hush-");
}

#[test]
fn a_secret_that_is_spelt_like_a_flag_does_not_become_an_empty_one() {
    let sandbox = shop("");
    sandbox.run("config set --secret password --raw").failure().stderr_has("goes after `--`");
    assert_eq!(sandbox.run("config get password").success().stdout, "hush-password\n");
}

#[test]
fn a_token_in_the_place_of_a_backend_is_not_repeated() {
    let sandbox = Sandbox::new();
    for line in ["login pul-hush-token", "login http://me:hush-token@127.0.0.1:1"] {
        sandbox.run(line).failure().never_says("hush-");
    }
}

//! Each command that writes more than one thing, failed and killed at each of its writes.

mod picture;
mod races;
mod tracer;
mod trial;

use std::fs;

use nix::sys::signal::Signal;

use self::picture::Files;
use self::tracer::{Fault, trace};
use self::trial::{at_every_write, inject_at_every_write};
use crate::support::Sandbox;

const PROJECT: &str = "
name: shop
runtime: yaml
resources:
  first: { type: plumb:RandomId, properties: { byteLength: 8, keepers: '${token}' } }
  second: { type: plumb:RandomId, properties: { byteLength: 8 } }
";

/// The stack `dev`, deployed, with a tag and with a secret in its config and its state.
fn deployed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", PROJECT);
    for line in ["stack init dev", "config set --secret token hush-1", "stack tag set team web"] {
        sandbox.run(line).success();
    }
    sandbox.up().success();
    sandbox
}

fn beside_prod() -> Sandbox {
    let sandbox = deployed();
    sandbox.run("stack init prod --no-select").success();
    sandbox
}

#[test]
fn change_of_key() {
    at_every_write(deployed(), "stack change-secrets-provider passphrase", "dev");
}

#[test]
fn change_of_a_key_that_another_stack_has() {
    let sandbox = deployed();
    sandbox.write("Pulumi.twin.yaml", sandbox.read("Pulumi.dev.yaml"));
    sandbox.run("stack init twin --no-select").success();
    inject_at_every_write(
        &[Fault::Kill],
        sandbox,
        "stack change-secrets-provider passphrase",
        "dev",
    );
}

#[test]
fn state_move() {
    at_every_write(beside_prod(), "state move --dest prod first --yes", "dev");
}

#[test]
fn a_move_is_not_undone_over_what_pulumi_has_changed_since() {
    let sandbox = beside_prod();
    let (line, start) = ("state move --dest prod second --yes", Files::of(&sandbox));
    let writes = trace(&sandbox, line, "", None).writes;
    let deciding = writes.iter().position(|file| file.ends_with("stacks/shop/dev.json")).unwrap();
    start.put_back(&sandbox);
    trace(&sandbox, line, "", Some((Fault::Kill, deciding)));

    let checkpoint = "../backend/.pulumi/stacks/shop/prod.json";
    let id = sandbox.resource("second")["id"].to_string();
    sandbox.write(checkpoint, sandbox.read(checkpoint).replace(&id, r#""its-replacement""#));
    sandbox.run("cancel --yes").failure().stderr_has("both stacks may manage the same objects");
    sandbox.run("stack export -s prod").success().stdout_has("its-replacement");
    assert_eq!(Files::of(&sandbox).leftovers(), [""; 0]);
}

#[test]
fn rename() {
    at_every_write(deployed(), "stack rename prod", "dev");
}

#[test]
fn import() {
    let sandbox = deployed();
    sandbox.run("stack export --file earlier.json").success();
    sandbox.run("state protect first --yes").success();
    at_every_write(sandbox, "stack import --file earlier.json", "dev");
}

#[test]
fn restore() {
    let sandbox = deployed();
    sandbox.run("state delete second --yes").success();
    // As after an edit of Pulumi's, the history lacks the present state.
    let checkpoint = "../backend/.pulumi/stacks/shop/dev.json";
    let text =
        sandbox.read(checkpoint).replace(r#""custom":true"#, r#""custom":true,"protect":true"#);
    sandbox.write(checkpoint, text);
    at_every_write(sandbox, "state restore 1 --yes", "dev");
}

#[test]
fn removal() {
    at_every_write(deployed(), "stack rm dev --force --remove-backups --yes", "dev");
}

#[test]
fn upgrade() {
    let sandbox = deployed();
    let backend = sandbox.root().join("backend/.pulumi");
    for name in ["stacks/shop/dev.json", "stacks/shop/dev.pulumi-tags", "history/shop/dev"] {
        fs::rename(backend.join(name), backend.join(name.replace("shop/", ""))).unwrap();
    }
    fs::remove_file(backend.join("meta.yaml")).unwrap();
    at_every_write(sandbox, "state upgrade --yes", "dev");
}

#[test]
fn cancel() {
    let sandbox = deployed();
    let slow =
        "  slow: { type: plumb:Command, properties: { create: 'touch ../begun; sleep 60' } }";
    sandbox.write("Pulumi.yaml", format!("{PROJECT}{slow}\n"));
    let mut update = sandbox.start("up --yes --skip-preview");
    update.until("the slow step begins", || sandbox.root().join("begun").exists());
    update.signal(Signal::SIGKILL);
    update.finish();
    at_every_write(sandbox, "cancel --yes", "dev");
}

#[test]
fn config_copy() {
    at_every_write(beside_prod(), "config cp --dest prod", "prod");
}

#[test]
fn a_new_stack_with_a_copy_of_the_config() {
    at_every_write(deployed(), "stack init prod --copy-config-from dev", "prod");
}

#[test]
fn config_into_an_environment() {
    at_every_write(deployed(), "config env init --yes", "dev");
}

#[test]
fn an_environment_and_a_tag() {
    for line in ["env set shop/base region north", "env rm shop/base --yes", "stack tag rm team"] {
        let sandbox = deployed();
        sandbox.run("env init shop/base").success();
        at_every_write(sandbox, line, "dev");
    }
}

//! Edits of the state, and their undoing.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{NOTES, deployed, rewrite, shop, transcript, urn};
use crate::support::Sandbox;

const CHECKPOINT: &str = "../backend/.pulumi/stacks/shop/dev.json";

#[test]
fn edits_are_shown_checked_and_undone() {
    let sandbox = deployed(NOTES);
    let before = sandbox.state()["resources"].clone();
    let lines = [
        "state delete notes --yes",
        "state protect index",
        "state protect index --yes",
        "state delete notes --target-dependents --yes",
        "state rename notes index --yes",
        "state delete notes --target-dependents --force --yes",
        "stack diff 1",
        "state restore 1 --yes",
    ];
    insta::assert_snapshot!("edits", transcript(&sandbox, &lines));
    assert_eq!(sandbox.state()["resources"], before);
    assert_eq!(sandbox.run("stack export --version 1").json()["deployment"]["resources"], before);
}

#[test]
fn a_state_that_is_in_no_history_is_kept_before_it_is_repaired() {
    let sandbox = deployed(NOTES);
    let mut checkpoint: serde_json::Value = sandbox.read(CHECKPOINT).parse().unwrap();
    checkpoint["checkpoint"]["latest"]["resources"].as_array_mut().unwrap().reverse();
    sandbox.write(CHECKPOINT, checkpoint.to_string());
    sandbox.run("preview").failure().stdout_has("plumb state repair");

    sandbox.run("state repair --yes").success().stdout_has("mends: ");
    sandbox.run("preview --expect-no-changes").success();
    let kept = sandbox.run("stack export --version 2").json();
    assert_eq!(kept["deployment"], checkpoint["checkpoint"]["latest"]);
}

#[test]
fn an_export_with_plain_secrets_replaces_a_state_that_does_not_parse() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack export --show-secrets --file saved.json").success();
    assert!(sandbox.read("saved.json").contains("hush-token-1"));
    assert_eq!(sandbox.path("saved.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    sandbox.write(CHECKPOINT, "{ torn");
    sandbox.up().failure();
    sandbox.run("stack import --file saved.json").success();
    assert!(!sandbox.read(CHECKPOINT).contains("hush-"));
    assert_eq!(sandbox.outputs()["token"], "hush-token-1");

    let sealed = sandbox.run("stack export").success().stdout;
    sandbox.write("typo.json", sealed.replace(r#""passphrase""#, r#""password""#));
    sandbox
        .run("stack import --file typo.json")
        .failure()
        .stderr_has("unknown kind of secrets provider");

    sandbox.run("stack init prod").success();
    sandbox.run("stack import --file saved.json").failure().stderr_has("from a different stack");
}

#[test]
fn moved_secrets_go_under_the_destinations_key() {
    let sandbox = deployed(&NOTES.replace("content: hello", "content: { fn::secret: hush-moved }"));
    sandbox.run("stack init prod --no-select").success();
    let moved = sandbox.run("state move --dest prod notes --yes").success();
    moved.stderr_has("index will no longer depend on notes");
    assert_eq!(sandbox.names(), ["index"]);
    sandbox.run("state get notes --stack prod").success().never_says("hush-");
    sandbox.run("state get notes --stack prod --show-secrets").success().stdout_has("hush-moved");
}

fn leave_a_pending_create(sandbox: &Sandbox) {
    let mut checkpoint: serde_json::Value = sandbox.read(CHECKPOINT).parse().unwrap();
    let resource = json!({"urn": urn("lost"), "type": "plumb:index:File", "custom": true});
    checkpoint["checkpoint"]["latest"]["pending_operations"] =
        json!([{"resource": resource, "type": "creating"}]);
    sandbox.write(CHECKPOINT, checkpoint.to_string());
}

#[test]
fn a_stack_with_a_pending_create_is_removed_only_by_force() {
    let sandbox = shop(NOTES);
    leave_a_pending_create(&sandbox);
    for line in ["stack rm --yes", "destroy --remove --yes"] {
        sandbox.run(line).failure().stderr_has("has pending creates").stderr_has(&urn("lost"));
    }
    sandbox.run("stack rm --force --yes").success().stderr_has(&urn("lost"));
}

#[test]
fn a_restore_and_an_import_name_what_they_forget() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack export --file old.json").success();
    let later = "resources:\n  later: { type: plumb:Directory, properties: { path: new-folder } }";
    rewrite(&sandbox, &NOTES.replace("index.txt", "moved.txt").replace("resources:", later));
    sandbox.up().success();
    for line in ["state restore 1 --yes", "stack import --file old.json"] {
        sandbox.run("state restore 2 --yes").success();
        leave_a_pending_create(&sandbox);
        (sandbox.run(line).success())
            .stderr_has("later (plumb:index:Directory) with the ID new-folder stays in the cloud")
            .stderr_has("index (plumb:index:File) with the ID moved.txt stays in the cloud")
            .stderr_has(&format!("the pending create of {} is dropped", urn("lost")))
            .never_says("ID notes.txt");
    }

    sandbox.run("state restore 2 --yes").success();
    sandbox.write(CHECKPOINT, "{ torn");
    sandbox
        .run("state restore 1 --yes")
        .success()
        .stderr_has("is corrupt")
        .stderr_has("ID new-folder stays");
}

#[test]
fn a_state_in_a_newer_format_is_never_overwritten() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack export --file old.json").success();
    let newer = r#"{"version": 5, "checkpoint": {}}"#;
    sandbox.write(CHECKPOINT, newer);
    for line in ["state restore 1 --yes", "stack import --force --file old.json"] {
        sandbox.run(line).failure().stderr_has("upgrade plumb");
        assert_eq!(sandbox.read(CHECKPOINT), newer);
    }
}

#[test]
fn a_move_to_another_project_keeps_a_record_on_its_file_or_is_refused() {
    let sandbox = shop("");
    let fixed = sandbox.path("fixed.txt");
    let resources = json!({
        "file": {"type": "plumb:File", "properties": {"path": "a.txt", "content": "a"}},
        "folder": {"type": "plumb:Directory", "properties": {"path": "out"}},
        "inside": {"type": "plumb:Command", "properties": {"create": "true", "dir": "."}},
        "tidy": {"type": "plumb:Command", "properties": {"create": "true", "delete": "rm a.txt"}},
        "fixed": {"type": "plumb:File", "properties": {"path": fixed, "content": "a"}},
    });
    rewrite(&sandbox, &format!("resources: {resources}"));
    sandbox.up().success();
    sandbox.write("../other/Pulumi.yaml", "name: other\nruntime: yaml\n");
    sandbox.run("stack init dev --cwd ../other").success();
    let moving =
        |name| sandbox.run(&format!("state move --dest organization/other/dev {name} --yes"));
    for name in ["inside", "tidy"] {
        moving(name).failure().stderr_has("is relative to the project's folder");
    }
    moving("file folder fixed").success();
    assert_eq!(sandbox.names(), ["inside", "tidy"]);

    sandbox.write("../other/a.txt", "someone else's");
    sandbox.run("drift --cwd ../other").success();
    sandbox.run("destroy --yes --cwd ../other").success();
    assert_eq!(sandbox.read("../other/a.txt"), "someone else's");
    assert!(!sandbox.path("a.txt").exists() && !sandbox.path("out").exists());
}

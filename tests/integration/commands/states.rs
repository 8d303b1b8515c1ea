//! Edits of the state, and their undoing.

use std::os::unix::fs::PermissionsExt;

use super::{NOTES, deployed, transcript};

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
    sandbox.run("preview").failure().says("plumb state repair");

    sandbox.run("state repair --yes").success().says("mends: ");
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
    sandbox.run("stack import --file typo.json").failure().says("unknown kind of secrets provider");

    sandbox.run("stack init prod").success();
    sandbox.run("stack import --file saved.json").failure().says("from a different stack");
}

#[test]
fn moved_secrets_go_under_the_destinations_key() {
    let sandbox = deployed(&NOTES.replace("content: hello", "content: { fn::secret: hush-moved }"));
    sandbox.run("stack init prod --no-select").success();
    let moved = sandbox.run("state move --dest prod notes --yes").success();
    moved.says("index will no longer depend on notes");
    assert_eq!(sandbox.names(), ["index"]);
    sandbox.run("state get notes --stack prod").success().never_says("hush-");
    sandbox.run("state get notes --stack prod --show-secrets").success().says("hush-moved");
}

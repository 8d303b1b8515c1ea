//! Commands and wordings that scripts written for Pulumi rely on.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{NOTES, deployed, file, rewrite, shop, urn};

#[test]
fn watch_applies_each_save_but_not_to_production() {
    let sandbox = shop(&format!("resources:\n{}", file("one", "1")));
    let mut watching = sandbox.start("watch");
    watching.until_it_says("Waiting for a file");
    assert_eq!(sandbox.read("one.txt"), "1");
    rewrite(&sandbox, &format!("resources:\n{}{}", file("one", "1"), file("two", "2")));
    watching.until("the save is applied", || sandbox.names() == ["one", "two"]);
    watching.signal(Signal::SIGINT);
    watching.finish();

    sandbox.run("stack tag set plumb:production true").success();
    rewrite(&sandbox, "");
    sandbox.run("watch").failure().stderr_has("production");
    assert_eq!(sandbox.names(), ["one", "two"]);
}

#[test]
fn an_edit_by_hand_is_checked_and_shows_no_secret() {
    let mut sandbox = deployed(NOTES);
    let editor = sandbox.path("editor");
    sandbox.env("EDITOR", editor);
    sandbox.script("editor", r#"cp "$1" seen; sed -i 's/"hello"/"howdy"/' "$1""#);
    sandbox.run("state edit --yes").success().never_says("hush-token-1");
    assert!(!sandbox.read("seen").contains("hush-token-1"));
    assert_eq!(sandbox.resource("notes")["inputs"]["content"], "howdy");
    assert_eq!(sandbox.outputs()["token"], "hush-token-1");

    let before = sandbox.state();
    sandbox.script("editor", r#"sed -i '/"urn"/s/File::notes/File::lost/' "$1""#);
    sandbox.run("state edit --yes").failure().stderr_has("stack import");
    assert_eq!(sandbox.state(), before);
}

#[test]
fn output_json_sums_up_a_run_and_a_stack() {
    let sandbox = shop(NOTES);
    let summary = sandbox.run("up --yes --output json").success().json();
    assert_eq!(
        [&summary["result"], &summary["summary"]],
        [&json!("succeeded"), &json!({"create": 3})]
    );
    let resources = summary["resources"].as_array().unwrap();
    assert!(resources.iter().any(|it| it["urn"] == urn("notes") && it["op"] == "create"));

    let stack = sandbox.run("stack get --output json").success().never_says("hush").json();
    assert_eq!(stack["outputs"], json!({"size": 5, "token": "[secret]"}));
    assert_eq!(stack["resources"].as_array().unwrap().len(), 4);
}

#[test]
fn a_run_says_that_it_refreshed_first() {
    let sandbox = deployed(NOTES);
    sandbox.run("preview").success().never_says("Refreshed");
    sandbox.write("notes.txt", "changed");
    sandbox
        .run("preview --refresh")
        .success()
        .stdout_has("shop/dev, refreshing it first")
        .stdout_has("Refreshed first: 2 resources read, 1 changed");
}

#[test]
fn the_words_that_scripts_look_for_are_pulumis() {
    let sandbox = deployed(NOTES);
    sandbox.run("preview --color=bold").failure().stderr_has("error: unsupported color option");
    sandbox.run(&format!("state protect --yes {}", urn("notes"))).success();
    let destroy = || sandbox.run("destroy --yes --exclude-protected").success();
    destroy().stdout_has("All unprotected resources were destroyed. There are still 3 protected");
    destroy().stdout_has("There were no unprotected resources to destroy");
    assert_eq!(sandbox.run("stack rename prod").success().stdout, "Renamed dev to prod\n");
}

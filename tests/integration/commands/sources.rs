//! From a resource to its code, and from a saved file to a new plan.

use nix::sys::signal::Signal;

use super::{deployed, file, rewrite, shop, urn};

#[test]
fn the_source_has_its_authors_its_diff_and_an_editor() {
    let mut sandbox = shop(&format!("resources:\n{}{}", file("kept", "one"), file("gone", "two")));
    sandbox
        .run("source kept")
        .success()
        .stdout_has("Pulumi.yaml:4")
        .stderr_has("not in a Git repository");
    let Some(()) = sandbox.commit("Add two files") else { return };
    sandbox.up().success();
    rewrite(&sandbox, &format!("# Moved down\nresources:\n{}", file("kept", "three")));

    let source = sandbox.run("source kept --json").success().json();
    assert_eq!((&source["file"], &source["line"]), (&"Pulumi.yaml".into(), &5.into()));
    assert!(source["lines"][0]["commit"].is_null() && source["deployedVersion"] == 1, "{source}");
    assert!(source["diff"].as_str().unwrap().contains("\n+# Moved down"), "{source}");
    let gone = sandbox.run("source gone").success().stdout_has("no longer declares it");
    gone.stdout_has("Operator").stdout_has("content: 'two'");

    sandbox.run("source kept --edit").failure().stderr_has("no editor is set");
    sandbox.script("../my editor", r#"echo "$@" > ../opened"#);
    sandbox.env("EDITOR", "'../my editor' --wait").run("source kept --edit").success();
    assert_eq!(
        sandbox.read("../opened"),
        format!("--wait +5 {}\n", sandbox.path("Pulumi.yaml").display())
    );
}

#[test]
fn a_secret_that_is_written_into_the_program_is_masked() {
    let secret =
        "  key: {type: plumb:File, properties: {path: key.txt, content: {fn::secret: abc}}}\n";
    let sandbox = deployed(&format!("resources:\n{secret}"));
    sandbox.run("source key").success().stdout_has("fn::secret: [secret]").never_says("abc}");
}

#[test]
fn why_ends_at_the_config_key() {
    let sandbox = shop(&format!(
        "config: {{zone: {{type: string}}}}\nresources:\n{}",
        file("sign", "in ${zone}")
    ));
    sandbox.run("config set zone north").success();
    sandbox.up().success();
    sandbox.run("config set zone south").success();
    sandbox.run("preview --diff").success().stdout_has("shop:zone").stdout_has("stack file");
}

#[test]
fn watching_previews_each_save_without_the_lock_and_applies_nothing() {
    let sandbox = deployed(&format!("resources:\n{}", file("one", "1")));
    let mut watching = sandbox.start("preview --watch");
    watching.until_it_says("Waiting for a file");
    rewrite(&sandbox, &format!("resources:\n{}{}", file("one", "1"), file("two", "1")));
    watching.until_it_says("New since the last preview: two");
    sandbox.run("refresh --yes").success();
    rewrite(&sandbox, "resources: [");
    watching.until_it_says("error");
    rewrite(&sandbox, &format!("resources:\n{}", file("one", "1")));
    watching.until_it_says("No longer changing: two");
    watching.signal(Signal::SIGINT);
    watching.finish().success();
    assert_eq!(sandbox.names(), ["one"]);
}

#[test]
fn a_value_that_only_equals_an_unchanged_config_value_is_not_put_down_to_it() {
    let sandbox = shop(&format!("resources:\n{}", file("sign", "north")));
    sandbox.run("config set zone north").success();
    sandbox.up().success();
    sandbox.write("notes.txt", "south");
    rewrite(&sandbox, &format!("resources:\n{}{}", file("sign", "north"), file("notes", "north")));
    let adopting = format!("preview --diff --adopt {} notes.txt", urn("notes"));
    sandbox.run(&adopting).success().stdout_has("import").never_says("shop:zone");
}

//! Saved plans, and the comment for a pull request.

use super::{NOTES, deployed, rewrite, shop, transcript, urn};

#[test]
fn a_plan_is_applied_once_and_holds_no_secret() {
    let sandbox = shop(&NOTES.replace("content: hello", "content: { fn::secret: hush-content }"));
    sandbox.run("preview --save-plan plan.json").success();
    assert!(!sandbox.read("plan.json").contains("hush-"));
    sandbox.run("up --yes --plan plan.json").success();
    assert_eq!(sandbox.read("notes.txt"), "hush-content");
    sandbox
        .run("up --yes --plan plan.json")
        .failure()
        .stderr_has("the state has changed since the plan");
}

#[test]
fn a_step_that_is_not_in_the_plan_does_not_run() {
    let sandbox = deployed(NOTES);
    rewrite(&sandbox, &NOTES.replace("hello", "reviewed"));
    sandbox.run("preview --save-plan plan.json").success();
    rewrite(&sandbox, &NOTES.replace("hello", "slipped in"));
    sandbox.run("up --yes --plan plan.json").failure().stderr_has("preview failed");
    sandbox.run("up --yes --skip-preview --plan plan.json").failure().stdout_has("plan");
    assert_eq!(sandbox.read("notes.txt"), "hello");
}

#[test]
fn a_plan_carries_its_targets() {
    let sandbox = shop(NOTES);
    sandbox.run(&format!("preview --save-plan plan.json --target {}", urn("notes"))).success();
    let other = sandbox.run("up --yes --plan plan.json --target '**'").stderr_has("other options");
    assert_eq!(other.code, 2);
    sandbox.run("up --yes --plan plan.json").success();
    assert_eq!(sandbox.names(), ["notes"]);
}

#[test]
fn a_comment_keeps_the_programs_text_as_text() {
    let sandbox = deployed(NOTES);
    let hostile = "'a|`b` @all': { type: plumb:File, properties: { path: a, content: '``` <b>' } }";
    let index = NOTES.lines().find(|line| line.contains("index:")).unwrap().trim();
    rewrite(&sandbox, &NOTES.replace(index, hostile));
    insta::assert_snapshot!("comment", transcript(&sandbox, &["preview --format markdown"]));
}

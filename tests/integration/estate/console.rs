//! The console in the folder above the projects.

use super::*;
use crate::console::terminal::{ENTER, ESC, Terminal};
use crate::console::with_default_settings;
use crate::runs::{is_locked, reviewer, waiting};
use crate::support::wait_until;

fn reviewing(sandbox: &Sandbox, arguments: &str, heading: &str) -> Terminal {
    let mut console = Terminal::open(sandbox, arguments);
    console.resize(150, 40).sees(heading);
    console
}

#[test]
fn one_review_covers_all_with_a_skip_and_what_is_left_is_previewed_again() {
    let sandbox = changed_chain();
    let console = &mut reviewing(&sandbox, "", "changes in 4 of 4 stacks");
    assert!(!is_locked(&sandbox));
    console.find("apps/dev").press("j").sees("content ← platform/dev.text ← file.content");
    console
        .press("w")
        .sees("In network/dev, file is updated: content changed")
        .press(ESC)
        .loses("In network/dev");

    console.find("platform/dev").press(" ").sees("stopped by platform/dev");
    console
        .press("a")
        .sees("Approve this update of 2 stacks?")
        .press("y")
        .sees("The update is not complete");
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);

    console.press("r").sees("changes in 2 of 4 stacks").press("u").loses("stopped by");
    console.find("apps/dev").press(ENTER).sees("plumb  apps/dev").press("2").sees("StackReference");
    console.press("1").sees("Steps").press("a").sees("Approve this update of 2 stacks?").press("y");
    console.sees("The update of 4 stacks succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(texts(&sandbox), AFTER);
}

#[test]
fn a_step_that_differs_is_held_in_its_stack_and_a_failure_is_the_exit_code() {
    let sandbox = changed_chain();
    let failing = "resources:\n  gate: {type: plumb:Command, properties: {create: exit 3}}\n";
    sandbox.edit("docs/Pulumi.yaml", "resources:\n", failing);
    let console = &mut reviewing(&sandbox, "up --all", "changes in 4 of 4 stacks");
    declare(&sandbox, "apps", &relay("unreviewed", &["platform"]));
    console.press("ay").sees("1 held");
    assert_eq!(texts(&sandbox)[2], BEFORE[2]);
    console.find("apps/dev").press(ENTER).sees("content is not the value reviewed").press(" ");
    console
        .sees("The update succeeded")
        .press(ESC)
        .loses("esc close")
        .press("0")
        .sees("failed: docs/dev");
    assert_eq!(console.quit(), 1);
    assert_eq!(texts(&sandbox)[..3], [AFTER[0], AFTER[1], BEFORE[2]]);
}

#[test]
fn it_asks_for_the_name_and_the_passphrase_finds_drift_and_destroys() {
    let mut sandbox = chain();
    sandbox.run("-C apps config set --secret token hush-1").success();
    sandbox.run(UP).success();
    sandbox.run("-C docs stack init prod").success();
    sandbox.write("docs/text", "tampered");
    sandbox.write("broken/Pulumi.yaml", "name: [\n");
    sandbox.unset("PULUMI_STACK").unset("PULUMI_CONFIG_PASSPHRASE");
    let console = &mut Terminal::open(&sandbox, "");
    console.resize(150, 40);
    wait_until("it asks", || console.transcript().contains("Which stacks: dev, prod? [dev]"));
    console.press(ENTER).sees("Passphrase of apps/dev").answer(crate::support::PASSPHRASE);
    console.loses("failed").sees("changes in 0 of 5 stacks").sees("cannot be opened");
    console
        .press("D")
        .sees("1 drifted")
        .press(":")
        .answer("preview-destroy")
        .sees("changes in 4 of 5 stacks");
    console
        .press("a")
        .sees("Type dev to approve")
        .answer("dev")
        .sees("The destroy is not complete");
    assert_eq!(console.quit(), 1);
    assert_eq!(texts(&sandbox), [""; 4]);
}

#[test]
fn a_saved_plan_is_reviewed_and_applied() {
    let sandbox = changed_chain();
    sandbox.run("preview --all --save-plan plan.json").success();
    let console =
        &mut reviewing(&sandbox, "review plan.json", "Review the saved update  changes in 4 of 4");
    console.press("ay").sees("The update of 4 stacks succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(texts(&sandbox), AFTER);
}

#[test]
fn an_estates_run_is_approved_from_a_home_without_the_projects() {
    let sandbox = changed_chain();
    let (job, id) = waiting(&sandbox, "up --all");
    let anyone = reviewer(&sandbox);
    let console = &mut reviewing(&anyone, &format!("attach {id}"), "4 jobs waiting for approval");
    console.find("docs/dev").press(" ").sees("⊘").press("a").sees("Approve 4 jobs?").press("y");
    job.finish().failure().stderr_has("skipped: docs/dev");
    assert_eq!(texts(&sandbox), [AFTER[0], AFTER[1], AFTER[2], BEFORE[3]]);
}

#[test]
fn the_jobs_of_a_pipeline_are_approved_as_they_come() {
    let sandbox = changed_chain();
    let start = |name: &str| {
        let mut job = sandbox.start(&format!("-C {name} up --wait-for-approval"));
        job.until_it_says("plumb attach");
        job
    };
    let first = [start("network"), start("docs")];
    let console = &mut reviewing(&sandbox, "", "2 jobs waiting: W");
    console
        .press("W")
        .sees("2 jobs waiting for approval")
        .press("a")
        .sees("Approve 2 jobs?")
        .press("y");
    for job in first {
        job.finish().success();
    }
    console.sees("0 jobs waiting");
    let next = start("platform");
    console.sees("1 job waiting for approval").press("X").sees("Reject 1 job").answer("later");
    assert_eq!(next.finish().code, 8);
    assert_eq!(console.quit(), 0);
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);
}

#[test]
fn in_one_stack_the_dialog_names_the_readers_and_typing_forces_it() {
    let sandbox = chain();
    sandbox.run(UP).success();
    sandbox.edit("network/Pulumi.yaml", "  text: ${", "  other: ${");
    let console = &mut Terminal::reviewing(&sandbox, "-C network");
    console
        .press("a")
        .sees("this removes the output text")
        .sees("Type dev to approve")
        .answer("dev");
    console.sees("The update succeeded");
    sandbox.run("-C network stack output text").failure();
}

#[test]
fn a_save_in_one_project_previews_those_that_read_it() {
    let sandbox = with_default_settings(chain());
    sandbox.run("up --all --yes").success();
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("changes in 0 of 4 stacks");
    sandbox.edit("network/Pulumi.yaml", "'one'", "'three'");
    assert_eq!(console.sees("changes in 3 of 4 stacks").quit(), 0);
}

//! The order that references give, and what a failure stops.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;
use crate::runs::is_locked;

#[test]
fn a_first_deploy_finds_its_order_with_one_worker_and_a_destroy_goes_back() {
    let sandbox = chain();
    let preview = sandbox.run("preview --all --json --parallel-stacks 1").success();
    assert_eq!(listed(&preview), ["network", "platform", "apps", "docs"]);
    let apps = entry(&preview.json(), "apps");
    assert_eq!(preview.json()["version"], 1);
    assert_eq!(apps["needs"], json!(["organization/platform/dev"]));
    assert_eq!(apps["steps"][1]["newState"]["inputs"]["content"], "apps platform one");

    sandbox.run("up --all --yes --skip-preview --parallel-stacks 1").success();
    assert_eq!(texts(&sandbox), BEFORE);
    sandbox.run("preview --all --expect-no-changes").success();

    let destroyed = sandbox.run("destroy --all --yes").success().stdout;
    let ends = ["apps", "platform", "network"]
        .map(|name| destroyed.find(&format!("deleted   {name}-dev")).unwrap());
    assert!(ends.is_sorted(), "{destroyed}");
    assert_eq!(texts(&sandbox), [""; 4]);
}

#[test]
fn a_preview_shows_what_a_change_does_downstream_as_text_and_as_one_comment() {
    let sandbox = changed_chain();
    insta::assert_snapshot!(
        sandbox.run("preview --all --diff --parallel-stacks 1").success().stdout
    );
    let comment = sandbox.run("preview --all --format markdown").success().stdout;
    assert!(comment.starts_with("## `dev`: changes in 4 of 4 stacks\n"), "{comment}");
    assert!(comment.contains("\"apps platform one\" → \"apps platform two\""), "{comment}");
    assert_eq!(sandbox.run("preview --all --expect-no-changes").code, 7);
    assert_eq!(texts(&sandbox), BEFORE);
}

#[test]
fn a_failure_stops_what_is_downstream_and_running_again_finishes_the_rest() {
    let sandbox = changed_chain();
    let gate = "  gate: {type: plumb:Command, properties: {create: test -e open}}\noutputs:";
    sandbox.edit("platform/Pulumi.yaml", "outputs:\n", &format!("{gate}\n"));
    let failed = sandbox.run(UP).stderr_has("failed: platform/dev; stopped: apps/dev");
    assert_eq!(failed.stdout_has("stopped: it needs platform/dev, which failed").code, 1);
    let [network, _, apps, docs] = texts(&sandbox);
    assert_eq!([network, apps, docs], ["two", BEFORE[2], "manual"]);
    assert!(!is_locked(&sandbox));

    sandbox.write("platform/open", "");
    sandbox.run(UP).success();
    assert_eq!(texts(&sandbox), AFTER);
    assert_eq!(["network", "platform", "apps"].map(|name| updates(&sandbox, name)), [2, 3, 2]);
}

#[test]
fn a_broken_program_or_project_is_one_failed_row() {
    let sandbox = changed_chain();
    sandbox.edit("platform/Pulumi.yaml", "plumb:File", "plumb:Nonsense");
    sandbox.write("broken/Pulumi.yaml", "name: [\n");
    let preview =
        sandbox.run("preview --all --json").failure().stderr_has("error: broken: ").json();
    let statuses = ["network", "platform", "apps", "broken", "docs"]
        .map(|name| entry(&preview, name)["status"].take());
    assert_eq!(statuses, ["succeeded", "failed", "stopped", "failed", "succeeded"]);
    assert_eq!(entry(&preview, "apps")["steps"], json!([]));

    assert_eq!(sandbox.run(UP).code, 1);
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);
}

#[test]
fn a_cycle_is_named_and_a_stack_may_read_itself() {
    let sandbox = estate();
    declare(&sandbox, "a", &relay("a", &["b"]));
    declare(&sandbox, "b", &relay("b", &["c"]));
    declare(&sandbox, "c", &relay("c", &["a"]));
    declare(&sandbox, "own", &format!("resources:\n{}", reference("own")));
    let cycle = "stack references form a cycle: c/dev → a/dev → b/dev → c/dev";
    for line in [UP, "up --all --yes --skip-preview"] {
        assert_eq!(sandbox.run(&format!("{line} --parallel-stacks 1")).stdout_has(cycle).code, 1);
    }
    assert_eq!(updates(&sandbox, "own"), 2);

    // Pulumi lets one be built up in stages.
    declare(&sandbox, "c", &relay("c", &[]));
    sandbox.run(UP).success();
    declare(&sandbox, "c", &relay("c", &["a"]));
    sandbox.run("-C c up --yes").success();
    sandbox.run("destroy --all --yes").failure().stderr_has("form a cycle: ");
    assert!(["a", "b", "c"].iter().all(|name| sandbox.path(name).join("text").exists()));
    sandbox.retry_with("--force", "destroy --all --yes").success();
}

#[test]
fn a_reference_that_has_turned_round_is_no_cycle() {
    let sandbox = estate();
    declare(&sandbox, "a", &relay("a", &["b"]));
    declare(&sandbox, "b", &relay("b", &[]));
    sandbox.run(UP).success();
    declare(&sandbox, "a", &relay("a", &[]));
    declare(&sandbox, "b", &relay("b", &["a"]));
    sandbox.run(UP).success();
    assert_eq!(sandbox.read("b/text"), "b a");
}

/// Notes that it has begun, and then waits for the file `../go`.
const WAITING: &str = "resources:\n  wait: {type: plumb:Command, properties: {create: 'touch begun; until test -e ../go; do sleep 0.05; done'}}\n";

#[test]
fn stacks_run_side_by_side_up_to_the_limit_and_a_signal_starts_no_more() {
    let sandbox = estate();
    let names = ["a", "b", "c"];
    for name in names {
        declare(&sandbox, name, WAITING);
    }
    let begun = || names.map(|name| sandbox.path(name).join("begun").exists());
    let mut running = sandbox.start("up --all --yes --parallel-stacks 2");
    running.until("two have begun", || begun() == [true, true, false]);
    running.signal(Signal::SIGTERM);
    running.until_it_says("Cancelling");
    sandbox.write("go", "");
    assert_eq!(running.finish().code, 8);
    assert_eq!(begun(), [true, true, false]);
    assert_eq!(names.map(|name| updates(&sandbox, name)), [1, 1, 0]);
    assert!(!is_locked(&sandbox));
}

#[test]
fn two_estates_that_overlap_take_turns() {
    let sandbox = changed_chain();
    sandbox.edit("platform/Pulumi.yaml", "resources:\n", WAITING);
    let mut first = sandbox.start("up --all --yes --lock-timeout 10m");
    first.until("it is in the middle", || sandbox.path("platform/begun").exists());
    let mut second = sandbox.start("up --all --yes --lock-timeout 10m");
    second.until_it_says("RESULT");
    sandbox.write("go", "");
    first.finish().success();
    second.finish().success().stdout_has("so it is previewed again");
    assert_eq!(texts(&sandbox), AFTER);
}

#[test]
fn stacks_may_have_their_own_backends_and_their_secrets_stay_secret() {
    let mut sandbox = estate();
    sandbox.unset("PULUMI_BACKEND_URL");
    let on = |backend: &str, program: &str| {
        format!("backend: {{url: 'file://../{backend}'}}\n{program}")
    };
    for backend in [".shared", ".apart"] {
        fs::create_dir(sandbox.path(backend)).unwrap();
    }
    // Nothing marks the copy of the secret that the command prints.
    let vault = "config: {token: {type: string, secret: true}}\noutputs:\n  text: {fn::readFile: ./copy}\n  token: ${token}\n";
    declare(&sandbox, "vault", &on(".shared", vault));
    declare(&sandbox, "user", &on(".shared", &relay("user", &["vault"])));
    declare(&sandbox, "docs", &on(".apart", &relay("docs", &[])));
    sandbox.write("vault/copy", "key=hush-hush-1");
    sandbox.run("-C vault config set --secret token hush-hush-1").success();

    for line in [
        "preview --all --json",
        "preview --all --format markdown",
        "preview --all --save-plan plan.json",
        "up --all --yes --diff",
    ] {
        sandbox.run(line).success().never_says("hush-hush");
    }
    assert_eq!(sandbox.read("user/text"), "user key=hush-hush-1");
    // In a state, a stack's outputs stay as its program marks them.
    let stored = crate::support::files_below(&sandbox.path(".shared/.pulumi/plumb"))
        .into_iter()
        .chain([sandbox.path("plan.json")]);
    for path in stored {
        assert!(
            !String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hush-hush"),
            "{path:?}"
        );
    }
    assert!(sandbox.path(".apart/.pulumi/history/docs").exists());
}

#[test]
fn drift_is_found_in_all_and_adopted_or_reverted() {
    let sandbox = chain();
    sandbox.run(UP).success();
    sandbox.run("drift --all").success();
    sandbox.write("apps/text", "tampered");
    let drift = sandbox.run("drift --all --json");
    assert_eq!(
        (drift.code, &entry(&drift.json(), "apps")["drifted"][0]["properties"]),
        (7, &json!(["content"]))
    );
    sandbox.follow("up --all --refresh", &drift, &[]).success();
    assert_eq!(texts(&sandbox), BEFORE);

    sandbox.write("apps/text", "tampered");
    sandbox.follow("refresh --all", &drift, &[]).success();
    sandbox.run("drift --all").success();
}

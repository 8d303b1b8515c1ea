//! One run that waits for approval on several stacks.

use serde_json::json;

use super::*;
use crate::runs::{ED25519, enrol, is_locked, reviewer, waiting};

#[test]
fn one_signed_approval_covers_every_stack_and_each_history_proves_it() {
    let sandbox = changed_chain();
    let Some(keys) = enrol(&sandbox, &[("lead", ED25519)]) else { return };
    let (job, id) = waiting(&sandbox, "up --all --approvers approvers");
    assert!(!is_locked(&sandbox));
    assert_eq!(texts(&sandbox), BEFORE);

    let lead = reviewer(&sandbox);
    let approved = lead.run(&format!("approve {id} --yes --key {}/lead", keys.display())).success();
    approved.stdout_has(
        "why: content ← platform/dev.text ← file.content ← network/dev.text ← file.content changed",
    );
    job.finish().success();
    assert_eq!(texts(&sandbox), AFTER);
    for name in ["network", "apps"] {
        sandbox
            .run(&format!("-C {name} verify --approvers ../approvers"))
            .success()
            .stdout_has("lead@example.com");
    }
    lead.run(&format!("attach {id}"))
        .success()
        .stdout_has("Running the update of apps/dev")
        .stdout_has("Running the update of docs/dev");
    assert_eq!(entry(&sandbox.run("estate --json").json(), "apps")["waitingRuns"], json!([]));
    sandbox.run("up --all --wait-for-approval").success().stderr_has("nothing to approve");
}

#[test]
fn a_rejection_or_a_timeout_changes_no_stack() {
    let sandbox = changed_chain();
    let (job, id) = waiting(&sandbox, "up --all");
    let anyone = reviewer(&sandbox);
    anyone.run(&format!("reject {id} -s organization/apps/dev -m 'not today'")).success();
    assert_eq!(job.finish().stderr_has("not today").code, 8);
    assert_eq!(sandbox.run("up --all --wait-for-approval --approval-timeout 1s").code, 8);
    assert_eq!(texts(&sandbox), BEFORE);
}

#[test]
fn a_skipped_stack_or_step_stops_what_counts_on_it() {
    let sandbox = changed_chain();
    let anyone = reviewer(&sandbox);
    let (job, id) = waiting(&sandbox, "up --all");
    anyone
        .run(&format!("approve {id} --yes --skip file"))
        .failure()
        .stderr_has("several resources");
    anyone.run(&format!("approve {id} --yes --skip platform/dev")).success();
    assert_eq!(job.finish().stderr_has("skipped: platform/dev; stopped: apps/dev").code, 1);
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);

    declare(&sandbox, "apps", &relay("own edit", &["platform"]));
    let (job, id) = waiting(&sandbox, "up --all");
    anyone
        .run(&format!("approve {id} --yes --skip urn:pulumi:dev::platform::plumb:index:File::file"))
        .success();
    assert_eq!(job.finish().stdout_has("it needs platform/dev, where a step was left out").code, 1);
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);
}

//! One saved plan for all stacks.

use super::*;

#[test]
fn a_saved_plan_is_applied_to_its_own_stacks_and_only_once() {
    let sandbox = changed_chain();
    let saved = sandbox
        .run("preview --all --path network --with-downstream --save-plan plan.json")
        .success();
    let alone = sandbox
        .run("-C network up --yes --plan ../plan.json")
        .failure()
        .stderr_has("it is for several stacks");
    assert!(alone.stderr.contains("plumb up --all --plan FILE"));
    assert_eq!(sandbox.run("up --all --yes --plan plan.json --tag x").code, 2);

    sandbox.follow("up --all --plan", &saved, &[]).success();
    assert_eq!(texts(&sandbox), [AFTER[0], AFTER[1], AFTER[2], BEFORE[3]]);
    sandbox
        .run("up --all --yes --plan plan.json")
        .failure()
        .stderr_has("the state has changed since");
}

#[test]
fn a_plan_that_no_longer_fits_one_stack_changes_none() {
    let sandbox = changed_chain();
    sandbox.run("preview --all --save-plan plan.json").success();
    declare(&sandbox, "apps", &relay("unreviewed", &["platform"]));
    sandbox.run("up --all --yes --plan plan.json").failure().stderr_has("nothing was changed");
    assert_eq!(texts(&sandbox), BEFORE);
}

#[test]
fn other_files_are_refused_for_what_they_are() {
    let sandbox = changed_chain();
    let apply = || sandbox.run("up --all --yes --plan plan.json").failure();
    sandbox.run("-C docs preview --save-plan ../plan.json").success();
    apply().stderr_has("it is for organization/docs/dev alone");
    sandbox.write("plan.json", r#"{"plumbEstatePlan": 2}"#);
    let refused = apply().stderr_has("its format is version 2");
    sandbox.follow("preview --all --save-plan", &refused, &["plan.json"]).success();

    std::fs::rename(sandbox.path("docs"), sandbox.path("manual")).unwrap();
    apply().stderr_has("the plan is for organization/docs/dev in docs, which is not here");
    sandbox.edit("plan.json", "\"needs\": []", "\"needs\": [9]");
    apply().stderr_has("it is damaged");

    sandbox.edit("apps/Pulumi.yaml", "plumb:File", "plumb:Nonsense");
    sandbox.run("preview --all --save-plan partial.json").failure();
    assert!(!sandbox.path("partial.json").exists());
}

//! A state whose URNs name another project or stack.

use super::{NOTES, deployed, rewrite};
use crate::support::Sandbox;

fn rename_project(sandbox: &Sandbox) {
    sandbox.write("Pulumi.yaml", format!("name: store\nruntime: yaml\n{NOTES}"));
}

fn is_refused_until_repaired(sandbox: &Sandbox, origin: &str) {
    for line in ["preview", "up --yes --skip-preview", "refresh --yes", "destroy --yes"] {
        sandbox.run(line).failure().stderr_has(origin).stderr_has("plumb state repair");
    }
    assert_eq!(sandbox.read("notes.txt"), "hello");
    let repaired = sandbox.run("state repair --yes").success();
    repaired.stdout_has("renamed").stderr_has("both stacks manage").never_says("no longer managed");
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn an_import_refuses_it_and_by_force_rewrites_it() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack export --file old.json").success();
    rename_project(&sandbox);
    for stack in ["dev", "prod"] {
        sandbox.run(&format!("stack init {stack}")).success();
        sandbox
            .run("stack import --file old.json")
            .failure()
            .stderr_has("name shop/dev, not store/");
        sandbox
            .run("stack import --file old.json --force")
            .success()
            .stderr_has("both stacks manage");
        sandbox.run("preview --expect-no-changes").success();
    }
}

#[test]
fn nothing_runs_on_a_checkpoint_that_was_copied_from_another_stack() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack init prod").success();
    let stacks = "../backend/.pulumi/stacks/shop";
    sandbox.write(format!("{stacks}/prod.json"), sandbox.read(format!("{stacks}/dev.json")));
    is_refused_until_repaired(&sandbox, "name shop/dev, not shop/prod");
}

#[test]
fn nothing_runs_in_the_legacy_layout_after_the_projects_name_was_edited() {
    let mut sandbox = Sandbox::new();
    sandbox.env("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "true");
    rewrite(&sandbox, NOTES);
    sandbox.run("stack init dev").success();
    sandbox.up().success();
    rename_project(&sandbox);
    sandbox.run("stack select dev").success();
    is_refused_until_repaired(&sandbox, "name shop/dev, not store/dev");
    sandbox.run("state restore 1 --yes").success();
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_restore_from_before_the_project_was_renamed_has_todays_urns() {
    let sandbox = deployed(NOTES);
    sandbox.run("stack rename organization/store/dev").success();
    rename_project(&sandbox);
    sandbox.run("stack select dev").success();
    sandbox.run("state delete index --yes").success();
    sandbox.run("state restore 1 --yes").success();
    sandbox.run("preview --expect-no-changes").success();
}

//! A stack on its own, and the stacks that read it.

use serde_json::json;

use super::*;
use crate::store::site::{Kind, Site};

const OUTPUTS: &str = "outputs:\n  text: north-1\n  spare: south-2\n";

fn pair() -> Sandbox {
    let sandbox = estate();
    declare(&sandbox, "network", OUTPUTS);
    declare(&sandbox, "apps", &relay("apps", &["network"]));
    sandbox.run(UP).success();
    sandbox
}

fn outputs(sandbox: &Sandbox) -> Value {
    sandbox.run("-C network stack output --json").success().json()
}

#[test]
fn a_changed_output_names_its_readers_and_their_preview_names_it() {
    let sandbox = pair();
    declare(&sandbox, "network", "outputs:\n  text: north-2\n  spare: south-3\n");
    let warning = "the output text changes, and is read by organization/apps/dev\n";
    sandbox
        .run("-C network up --yes")
        .success()
        .stdout_has(warning)
        .never_says("output spare changes");
    sandbox
        .run("-C apps preview --diff")
        .success()
        .stdout_has("why: content ← network/dev.text changed");
}

#[test]
fn an_output_that_is_read_is_removed_only_by_force() {
    let sandbox = pair();
    declare(&sandbox, "network", "outputs:\n  text: north-1\n");
    sandbox.run("-C network up --yes").success();

    declare(&sandbox, "network", "outputs:\n  other: east\n");
    let refusal = "this removes the output text, which is read by organization/apps/dev";
    sandbox.run("-C network preview --save-plan plan.json").success().stdout_has(refusal);
    for line in ["up --yes", "up --yes --plan plan.json", "up --wait-for-approval"] {
        sandbox.run(&format!("-C network {line}")).failure().stderr_has(refusal);
        assert_eq!(outputs(&sandbox), json!({"text": "north-1"}));
    }
    sandbox.run("-C network up --yes --skip-preview").failure().stdout_has(refusal);
    assert_eq!(outputs(&sandbox), json!({"text": "north-1", "other": "east"}));
    sandbox.retry_with("--force", "-C network up --yes").success();
    assert_eq!(outputs(&sandbox), json!({"other": "east"}));
}

#[test]
fn a_reader_whose_value_tells_nothing_may_read_any_output() {
    let sandbox = pair();
    sandbox.edit(
        "apps/Pulumi.yaml",
        "'apps ${network.outputs[\"text\"]}'",
        "{fn::toBase64: '${network.outputs[\"text\"]}'}",
    );
    sandbox.run(UP).success();
    declare(&sandbox, "network", "outputs:\n  spare: south-2\n");
    sandbox
        .run("-C network up --yes")
        .failure()
        .stderr_has("is read by organization/apps/dev (perhaps)");
}

#[test]
fn an_estate_may_remove_an_output_that_its_programs_no_longer_read() {
    let sandbox = pair();
    declare(&sandbox, "network", "outputs:\n  renamed: north-1\n");
    sandbox.run(UP).failure().stderr_has("this removes the output text");
    assert_eq!(outputs(&sandbox)["text"], "north-1");

    sandbox.edit("apps/Pulumi.yaml", "[\"text\"]", "[\"renamed\"]");
    sandbox.run(&format!("{UP} --path network")).failure();
    sandbox.run(UP).success().never_says("warning");
    assert_eq!(outputs(&sandbox), json!({"renamed": "north-1"}));
}

#[test]
fn a_stack_that_is_read_is_destroyed_only_by_force() {
    let sandbox = chain();
    sandbox.run(UP).success();
    let refusal = "this destroys a stack that is read by organization/apps/dev";
    sandbox.run("-C platform destroy --yes").failure().stderr_has(refusal);
    sandbox.run("-C platform destroy --yes --skip-preview").failure().stdout_has(refusal);
    sandbox.run("destroy --all --yes --path network --path platform").failure().stderr_has(refusal);
    assert_eq!(texts(&sandbox), BEFORE);

    sandbox.run("-C platform destroy --yes --target '**::file'").success();
    sandbox.run("-C platform destroy --yes --force").success();
    sandbox.run("-C network destroy --yes").success();
}

#[test]
fn a_stack_that_cannot_be_read_is_named_and_refuses_nothing() {
    let sandbox = pair();
    sandbox.write("../backend/.pulumi/stacks/apps/dev.json", "{");
    let warning = "other stacks may read this one: cannot read organization/apps/dev";
    sandbox.run("-C network destroy --yes").success().stdout_has(warning);
}

#[test]
fn every_kind_of_backend_orders_an_estate_and_knows_the_readers() {
    for kind in [Kind::S3, Kind::Azure, Kind::Gcs, Kind::Postgres, Kind::Cloud] {
        let Some(site) = Site::start(kind) else { continue };
        let mut sandbox = site.machine();
        sandbox.env("PULUMI_STACK", "dev");
        let organization = if kind == Kind::Cloud { "acme" } else { "organization" };
        declare(&sandbox, "network", OUTPUTS);
        declare(
            &sandbox,
            "apps",
            &relay("apps", &["network"]).replace("organization", organization),
        );
        sandbox.run(UP).success();
        assert_eq!(sandbox.read("apps/text"), "apps north-1", "{kind:?}");
        let overview = sandbox.run("estate --json").success().json();
        assert_eq!(
            overview["stacks"][1]["needs"],
            json!([format!("{organization}/network/dev")]),
            "{kind:?}"
        );
        sandbox.run("-C network destroy --yes").failure().stderr_has("/apps/dev");
        sandbox.run("destroy --all --yes").success();
    }
}

//! The workflows of `plumb ci`. Their scripts are run here, and not by those services.

use std::path::Path;

use regex::Regex;

use super::*;
use crate::runs::{ED25519, enrol};
use crate::support::{PLUMB, Running, tools};

const AWKWARD: &str = "-it's ${{ secrets.KEY }} $(touch pwned) #: [x]/apps";

/// The chain below `infra` in a repository, with `apps` in a folder that has an awkward name.
fn repository() -> Sandbox {
    let mut sandbox = estate();
    declare(&sandbox, "infra/network", &relay("one", &[]));
    declare(&sandbox, "infra/platform", &relay("platform", &["network"]));
    declare(&sandbox, &format!("infra/{AWKWARD}"), &relay("apps", &["platform"]));
    tools::run(sandbox.tool("git").args(["init", "-q"]));
    sandbox.add_to_path(Path::new(PLUMB).parent().unwrap()).env("CI", "true");
    sandbox
}

/// Its blocks of shell, in order.
fn scripts(workflow: &str) -> Vec<String> {
    let block = Regex::new(r"(?m)(?:run:|-) \|\n((?: {10}.*\n)+|(?: {6}.*\n)+)").unwrap();
    block.captures_iter(workflow).map(|found| found[1].to_owned()).collect()
}

fn start(sandbox: &Sandbox, script: &str) -> Running {
    Running::start(sandbox.tool("sh").args(["-ec", script]))
}

fn run_and_approve(sandbox: &Sandbox, script: &str, flags: &str) {
    let mut job = start(sandbox, script);
    job.until_it_says("plumb attach");
    let id = crate::runs::newest(sandbox)["id"].take();
    sandbox.run(&format!("approve {} --yes {flags}", id.as_str().unwrap())).success();
    job.finish().success();
}

fn is_deployed(sandbox: &Sandbox) {
    assert_eq!(sandbox.read(format!("infra/{AWKWARD}/text")), "apps platform one");
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn githubs_workflow_passes_actionlint_and_its_jobs_preview_deploy_and_check() {
    let Some(linter) = tools::conda("actionlint", &["actionlint=1.7.12"]) else { return };
    let mut sandbox = repository();
    let Some(keys) = enrol(&sandbox, &[("lead", ED25519)]) else { return };
    sandbox.run("-C infra ci github --approvers ../approvers --out ../deploy.yml").success();
    Running::start(
        sandbox.tool(linter.join("bin/actionlint")).args(["-shellcheck=", "deploy.yml"]),
    )
    .finish()
    .success();
    let workflow = sandbox.read("deploy.yml");
    assert!(
        workflow.contains(
            "  stack-apps-dev:\n    name: \"apps/dev\"\n    needs: [stack-platform-dev]\n"
        ),
        "{workflow}"
    );
    assert!(!workflow.contains("${{ secrets.KEY"));

    let summary = sandbox.path("summary.md");
    sandbox.env("GITHUB_STEP_SUMMARY", summary).env("GITHUB_ACTOR", "author");
    let scripts = scripts(&workflow);
    let (jobs, []) = scripts.as_chunks::<3>() else { panic!("{scripts:?}") };
    start(&sandbox, &jobs[2][0]).finish().success();
    assert!(sandbox.read("summary.md").contains("apps platform one"));
    for [_, update, drift] in jobs {
        run_and_approve(&sandbox, update, &format!("--key {}/lead", keys.display()));
        start(&sandbox, drift).finish().success();
    }
    is_deployed(&sandbox);
}

#[test]
fn gitlabs_pipeline_fits_its_schema_and_its_jobs_preview_deploy_and_check() {
    let Some(checker) = tools::pip("check-jsonschema", &["check-jsonschema==0.40.0"]) else {
        return;
    };
    let mut sandbox = repository();
    let pipeline = sandbox.run("-C infra ci gitlab").success().stdout;
    sandbox.write("pipeline.yml", &pipeline);
    let mut check = sandbox.tool(checker.join("bin/check-jsonschema"));
    Running::start(check.args(["--builtin-schema", "vendor.gitlab-ci", "pipeline.yml"]))
        .finish()
        .success();
    assert!(
        pipeline.contains("stack-apps-dev:\n  extends: .plumb\n  needs: [stack-platform-dev]\n"),
        "{pipeline}"
    );

    let scripts = scripts(&pipeline);
    sandbox.env("GITLAB_USER_LOGIN", "author").env("CI_PIPELINE_SOURCE", "merge_request_event");
    start(&sandbox, &scripts[2]).finish().success().stdout_has("apps platform one");
    sandbox.env("CI_PIPELINE_SOURCE", "push");
    for script in &scripts {
        run_and_approve(&sandbox, script, "");
    }
    is_deployed(&sandbox);
    sandbox.write("infra/network/text", "tampered");
    assert_eq!(start(sandbox.env("CI_PIPELINE_SOURCE", "schedule"), &scripts[0]).finish().code, 7);
}

#[test]
fn no_order_is_guessed() {
    let sandbox = chain();
    sandbox.edit("platform/Pulumi.yaml", "plumb:File", "plumb:Nonsense");
    let refused = sandbox.run("ci github").failure().stderr_has("cannot tell the order");
    assert_eq!(refused.stdout, "");
    sandbox.follow("preview --all", &refused, &[]).failure().stdout_has("Nonsense");

    declare(&sandbox, "platform", &relay("platform", &["network"]));
    sandbox.run(UP).success();
    sandbox.edit("platform/Pulumi.yaml", "plumb:File", "plumb:Nonsense");
    let written = sandbox
        .run("ci gitlab")
        .success()
        .stderr_has("its job goes by the references in its state");
    written.stdout_has("needs: [stack-network-dev]");
}

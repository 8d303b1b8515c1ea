//! Findings and policy violations, on the resource that they concern.

use super::terminal::{ESC, Terminal};
use super::{declare, file, local, program};
use crate::support::Sandbox;

const PACK: &str = r#"
from pulumi_policy import *

def small(args, report):
    if args.props.get("size", 0) > 5:
        report("is too large")

def noted(args, report):
    if args.name == "plain":
        report("has no note")

PolicyPack("rules", [
    ResourceValidationPolicy("small", "Size.", small, EnforcementLevel.MANDATORY),
    ResourceValidationPolicy("noted", "Note.", noted, EnforcementLevel.ADVISORY),
])
"#;

#[test]
fn a_mandatory_policy_stops_a_resource_in_the_preview_and_after_the_approval() {
    let crates = |size: usize| program(&format!("Crate('plain')\nCrate('huge', size={size})"));
    let Some(sandbox) = Sandbox::python(&crates(9)) else { return };
    sandbox.write("rules/PulumiPolicy.yaml", "runtime: python\n");
    sandbox.write("rules/__main__.py", PACK);
    let mut console = Terminal::open(&sandbox, "up --policy-pack rules");
    console.sees("Policy blocks the update").press(ESC).sees("▌✗ + huge").sees("is too large");
    console.press("ay").find("plain").sees("▌⚠ + plain").sees("has no note");
    assert!(sandbox.yard().calls().is_empty());

    sandbox.write("__main__.py", crates(1));
    console.press("r").sees("Review the update").press("a").sees("1 finding, in plain");
    sandbox.write("__main__.py", crates(9));
    console.press("y").sees("Policy blocks the update").sees("is too large");
    assert_ne!(console.quit(), 0);
    assert!(!sandbox.yard().has_begun("create huge"));
}

#[test]
fn a_saved_plan_shows_its_findings_and_says_when_it_is_out_of_date() {
    const CANARY: &str = "canary-77c2-Lp4w";
    let resources = file("leaky", CANARY) + &file("other", "1");
    let sandbox = local(&resources);
    sandbox.run(&format!("config set --secret token {CANARY}")).success();
    sandbox.up().success();
    declare(&sandbox, &(resources + &file("new", CANARY)));
    sandbox.run("preview --save-plan plan.json").success();

    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.sees("⚠ + new").sees("⚠   leaky").sees("content: [secret]").sees("not marked as one");
    assert_eq!(console.quit(), 0);
    assert!(!console.transcript().contains(&CANARY[..8]));

    sandbox.run("state protect --all --yes").success();
    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.sees("the state has changed since").press("a").sees("r previews afresh");
    assert_eq!(console.quit(), 0);
}

#[test]
fn a_warning_about_the_whole_run_is_on_the_screen_and_in_the_dialog() {
    let sandbox = local(&file("note", "1"));
    sandbox.run("env init acme/base").success();
    sandbox.run("env set acme/base environmentVariables.REGION north").success();
    sandbox.run("config env add acme/base --yes").success();
    let warning = "⚠ environment variables since the last update: added REGION";
    let mut console = Terminal::reviewing(&sandbox, "up");
    console.sees(warning).press("a").sees("Approve this update");
    console
        .until("the dialog has it too", |screen| screen.matches("⚠ environment var").count() == 2);
    console.press(ESC);
    console.quit();
}

//! A plan holds what it was made from, and is applied to nothing else.

use std::collections::BTreeSet;

use plumb::automation::{Request, Review};
use plumb::model::{Approval, Operation};
use serde_json::{Value, json};

use super::{add_pack, declare, deployed, open};
use crate::console::terminal::Terminal;
use crate::support::Sandbox;

fn notes(content: &str) -> String {
    format!(
        "resources:\n  notes: {{ type: plumb:File, properties: {{ path: notes, content: '{content}' }} }}\n"
    )
}

/// Objects to the file `notes` once its content is known.
const NO_NOTES: &str = "ResourceValidationPolicy('bare', 'No notes.', \
    lambda it, report: it.name == 'notes' and it.props['content'] and report('notes are banned'), \
    EnforcementLevel.MANDATORY)";

#[test]
fn a_plan_is_refused_once_the_config_or_the_environment_has_changed() {
    let sandbox = deployed(&notes("a"));
    declare(&sandbox, &notes("b"));
    for line in ["env init acme/base", "config env add acme/base --yes"] {
        sandbox.run(line).success();
    }
    sandbox.run("config set --secret password hush-long-password").success();
    sandbox.run("config set --plaintext copy db://hush-long-password").success();
    let changes = [
        ("config set size 2", "the config (shop:size)"),
        ("config set --secret token hush-token-2", "the config (shop:token)"),
        ("env set acme/base pulumiConfig.tier gold", "the config (shop:tier)"),
        ("env set acme/base environmentVariables.REGION west", "the environment (REGION)"),
    ];
    for (change, cause) in changes {
        sandbox.run("preview --save-plan plan.json").success();
        assert!(!sandbox.read("plan.json").contains("hush-"));
        sandbox.run(change).success();
        let refusal = format!("{cause} has changed since the plan was made");
        sandbox.run("up --yes --skip-preview --plan plan.json").failure().stderr_has(&refusal);
    }
    assert_eq!(sandbox.read("notes"), "a");
    sandbox.run("preview --save-plan plan.json").success();
    sandbox.run("up --yes --plan plan.json").success();
    assert_eq!(sandbox.read("notes"), "b");
}

#[test]
fn a_plan_carries_its_policy_packs_and_their_hashes() {
    let sandbox = deployed("");
    let Some(()) = add_pack(&sandbox, NO_NOTES) else { return };
    let id = "  id: { type: plumb:RandomId, properties: { byteLength: 2 } }\n";
    declare(&sandbox, &(notes("${id.id}") + id));
    sandbox.run("preview --save-plan plan.json --policy-pack rules").success();

    add_pack(&sandbox, &NO_NOTES.replace("MANDATORY", "ADVISORY"));
    for flags in ["", "--policy-pack rules"] {
        let refused = sandbox.run(&format!("up --yes --plan plan.json {flags}")).failure();
        refused.stderr_has("the policy pack rules has changed since the plan was made");
    }
    add_pack(&sandbox, NO_NOTES);
    sandbox.run("up --yes --plan plan.json").failure().stdout_has("notes are banned");
    assert_eq!(sandbox.names(), ["id"]);
}

#[test]
fn a_pack_added_to_a_saved_plan_objects_before_anything_changes() {
    let sandbox = deployed("");
    let Some(()) = add_pack(&sandbox, NO_NOTES) else { return };
    let first = "  first: { type: plumb:File, properties: { path: first, content: a } }\n";
    declare(&sandbox, &(notes("${first.path}") + first));
    sandbox.run("preview --save-plan plan.json").success();
    let mut console = Terminal::reviewing(&sandbox, "up --plan plan.json --policy-pack rules");
    console.press("a").sees("Approve this").press("y").sees("notes are banned");
    assert_eq!(console.quit(), 1);
    assert_eq!(sandbox.names(), [""; 0]);
}

#[test]
fn a_saved_plan_shows_what_its_policies_advised() {
    let sandbox = deployed("");
    let Some(()) = add_pack(&sandbox, &NO_NOTES.replace("MANDATORY", "ADVISORY")) else { return };
    declare(&sandbox, &notes("a"));
    sandbox.run("preview --save-plan plan.json --policy-pack rules").success();
    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.find("notes").sees("notes are banned");
    add_pack(&sandbox, NO_NOTES);
    console.press("r").sees("Policy blocks the update");
    assert_eq!(console.quit(), 1);
}

#[tokio::test]
async fn an_approval_is_for_one_stack_and_one_state() {
    let sandbox = deployed(&notes("a"));
    sandbox.run("stack init other --no-select").success();
    declare(&sandbox, &notes("b"));
    let (stack, update) = (open(&sandbox).await, Request::new(Operation::Update));
    let preview = stack.run(update.previewed()).await.unwrap();
    let approved = update.reviewed(Review::Hold(Approval::new(preview.plan, &BTreeSet::new())));

    let other = stack.workspace().stack(Some("other")).await.unwrap();
    let refusal = other.run(approved.clone()).await.unwrap_err();
    assert!(refusal.message().starts_with("the plan is for organization/shop/dev"), "{refusal}");
    sandbox.run("state protect notes --yes").success();
    let refusal = stack.run(approved).await.unwrap_err();
    assert_eq!(refusal.message(), "the state has changed since the plan was made");
    assert_eq!(sandbox.read("notes"), "a");
}

#[test]
fn a_plan_file_of_version_1_is_shown_and_applied() {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", include_str!("../../fixtures/plan-v1/program.yaml"));
    sandbox.write("Pulumi.dev.yaml", include_str!("../../fixtures/plan-v1/Pulumi.dev.yaml"));
    sandbox.write("plan.json", include_str!("../../fixtures/plan-v1/plan.json"));
    sandbox.run("stack init dev").success();
    let checkpoint = include_str!("../../fixtures/plan-v1/checkpoint.json");
    sandbox.write("../backend/.pulumi/stacks/shop/dev.json", checkpoint);

    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.sees("≈ notes").sees("no longer protected");
    assert_eq!(console.quit(), 0);
    sandbox.run("up --yes --plan plan.json").success();
    assert_eq!(sandbox.names(), ["key", "notes"]);
    assert_eq!(sandbox.resource("notes")["protect"], Value::Null);
    assert_eq!(
        (sandbox.read("key.txt"), sandbox.outputs()),
        ("hush-key".into(), json!({"size": 8}))
    );
}

//! Changes that call no provider are steps like any other.

use std::collections::BTreeSet;

use plumb::automation::{Decision, Request, Review, Verdict};
use plumb::model::{Approval, Event, HoldReason, Operation};
use serde_json::{Value, json};

use super::{STACK, declare, deployed, open};
use crate::console::terminal::Terminal;

/// Two files, of which `vault` has these options, and the stack's outputs.
fn program(options: &str, content: &str, outputs: &str) -> String {
    format!(
        "resources:
  vault: {{ type: plumb:File, properties: {{ path: vault, content: a }}, options: {{ {options} }} }}
  other: {{ type: plumb:File, properties: {{ path: other, content: {content} }} }}
outputs: {{ {outputs} }}
"
    )
}

#[test]
fn each_kind_is_shown_and_counts_as_a_change() {
    let before = program("protect: true", "a", "host: old");
    let sandbox = deployed(&before);
    let alias = "aliases: ['urn:pulumi:dev::shop::plumb:index:File::vault'], protect: true";
    let edits = [
        (program("", "a", "host: old"), "no longer protected"),
        (before.replace("protect: true", "protect: true, retainOnDelete: true"), "now retained"),
        (before.replace("protect: true", "protect: true, ignoreChanges: [x]"), "ignoreChanges"),
        (before.replace("protect: true", "protect: true, dependsOn: ['${other}']"), "dependsOn"),
        (
            before.replace("protect: true", "protect: true, additionalSecretOutputs: [size]"),
            "Secret",
        ),
        (program(alias, "a", "host: old").replace("  vault:", "  safe:"), "was vault"),
        (program(&format!("{alias}, parent: '${{other}}'"), "a", "host: old"), "now under other"),
        (program("protect: true", "a", "host: new"), "output host"),
        (program("protect: true", "a", "host: { fn::secret: old }"), "output host"),
        (program("protect: true", "a", ""), "output host"),
    ];
    for (edited, remark) in edits {
        declare(&sandbox, &edited);
        let preview =
            sandbox.run("preview --expect-no-changes").stdout_has("≈ amend").stdout_has(remark);
        assert_eq!(preview.stdout_has("Resources: 1 to amend, 2 unchanged").code, 7);
    }
    let comment = sandbox.run("preview --format markdown").success().stdout;
    assert!(comment.contains("1 to amend") && comment.contains(r#"- host: "old""#), "{comment}");
    let document = sandbox.run("preview --json").success().json();
    assert_eq!(document["amended"], 1);
    assert_eq!(document["steps"][0]["amendments"], json!(["output host"]));
    sandbox.up().success().stdout_has("1 amended");
    sandbox.run("stack history").success().stdout_has("1 amend");
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn the_console_shows_them_and_a_skip_or_a_target_leaves_them_alone() {
    let sandbox = deployed(&program("protect: true", "a", "host: old"));
    declare(&sandbox, &program("", "b", "host: new"));
    let mut console = Terminal::reviewing(&sandbox, "up");
    console.sees("no longer protected").sees("output host").find("other").press("t");
    console.sees("⊘ vault").press("a").sees("Approve this").press("y").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!((sandbox.read("other"), sandbox.outputs()), ("b".into(), json!({"host": "old"})));
    assert_eq!(sandbox.resource("vault")["protect"], true);

    let mut console = Terminal::reviewing(&sandbox, "up");
    console.find("vault").press(" ").sees("⊘ vault").press("a").sees("Amends 1 record");
    console.press("y").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.outputs(), json!({"host": "new"}));
    assert_eq!(sandbox.resource("vault")["protect"], true);
}

#[test]
fn the_console_holds_outputs_that_were_not_reviewed() {
    let sandbox = deployed(&program("", "a", "host: old"));
    declare(&sandbox, &program("", "b", "host: old"));
    let mut console = Terminal::reviewing(&sandbox, "up");
    declare(&sandbox, &program("", "b", "host: evil"));
    console.press("ay").sees("1 held").sees(r#"host: "old" → "evil""#);
    console.press(" ").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!((sandbox.read("other"), sandbox.outputs()), ("b".into(), json!({"host": "old"})));
}

#[test]
fn a_target_takes_only_the_outputs_that_come_from_it() {
    let outputs = |host| format!("host: {host}, text: 'is ${{other.content}}'");
    let sandbox = deployed(&program("", "first", &outputs("old")));
    declare(&sandbox, &program("", "second", &outputs("new")));
    sandbox.run("up --yes --target '**::other'").success().stdout_has("stay as they are: host");
    assert_eq!(sandbox.outputs(), json!({"host": "old", "text": "is second"}));
    sandbox.run(&format!("up --yes --exclude {STACK}")).success().stdout_has("1 left out");
    assert_eq!(sandbox.outputs()["host"], "old");
    sandbox.run(&format!("up --yes --target {STACK}")).success();
    assert_eq!(sandbox.outputs()["host"], "new");
}

#[test]
fn an_output_of_a_create_that_was_left_out_is_not_saved() {
    let sandbox = deployed(&program("", "a", "host: old"));
    let late = "  late: { type: plumb:RandomId, properties: { byteLength: 2 } }\noutputs:";
    declare(&sandbox, &program("", "a", "host: old, id: '${late.id}'").replace("outputs:", late));
    sandbox.run("up --yes --exclude '**::late'").success();
    assert_eq!(sandbox.outputs(), json!({"host": "old"}));
}

#[test]
fn a_saved_plan_covers_them() {
    let hidden = "additionalSecretOutputs: [size]";
    let sandbox = deployed(&program("protect: true", "a", "host: old"));
    declare(&sandbox, &program(&format!("protect: true, {hidden}"), "b", "host: new"));
    sandbox.run("preview --save-plan plan.json").success();
    let slips = [
        (program(hidden, "b", "host: new"), "the option protect"),
        (program("protect: true", "b", "host: new"), "the option additionalSecretOutputs"),
        (program(&format!("protect: true, {hidden}"), "b", "host: evil"), "the stack output host"),
    ];
    for (slipped, cause) in &slips {
        declare(&sandbox, slipped);
        sandbox.run("up --yes --plan plan.json").failure().stdout_has(cause);
    }
    assert_eq!(sandbox.read("other"), "a");
    sandbox
        .run("up --yes --skip-preview --plan plan.json")
        .failure()
        .stdout_has("stack output host");
    assert_eq!(sandbox.outputs(), json!({"host": "old"}));
}

#[test]
fn an_output_that_was_unknown_at_review_may_not_turn_out_to_show_a_secret() {
    let program = "import pulumi\nfrom yard import Crate\n\
                   crate = Crate('a', note=pulumi.Output.secret('hush-long-password'))\n\
                   pulumi.export('text', crate.id.apply(lambda id: TEXT))";
    let Some(sandbox) = crate::support::Sandbox::python(&program.replace("TEXT", "id")) else {
        return;
    };
    sandbox.run("preview --save-plan plan.json").success();
    sandbox.write("__main__.py", program.replace("TEXT", "'hush-long-password'"));
    sandbox.run("up --yes --plan plan.json").failure().stdout_has("text shows a secret");
    assert_eq!(sandbox.outputs(), json!({}));
}

#[test]
fn yes_does_not_destroy_what_its_preview_left_alone() {
    let program = "import pulumi\nfrom yard import Crate\n\
                   late = not pulumi.runtime.is_dry_run()\n";
    let Some(sandbox) = crate::support::Sandbox::python(&format!("{program}Crate('db', zone=1)"))
    else {
        return;
    };
    sandbox.up().success();
    sandbox.yard().take_calls();
    for surprise in ["Crate('db', zone=2 if late else 1)", "late or Crate('db', zone=1)"] {
        sandbox.write("__main__.py", format!("{program}{surprise}"));
        sandbox.run("up --yes").failure().stdout_has("pass --skip-preview");
        assert_eq!(sandbox.yard().take_calls(), [""; 0]);
    }
    sandbox.up().success();
    assert_eq!(sandbox.yard().take_calls(), ["delete db"]);
}

#[tokio::test]
async fn a_callback_cannot_approve_what_the_review_holds() {
    let sandbox = deployed(&program("protect: true", "a", ""));
    declare(&sandbox, &program("protect: true", "b", ""));
    let (stack, update) = (open(&sandbox).await, Request::new(Operation::Update));
    let preview = stack.run(update.previewed()).await.unwrap();
    declare(&sandbox, &program("", "b", ""));

    let review = Review::Hold(Approval::new(preview.plan, &BTreeSet::new()));
    let mut run = stack.start(update.reviewed(review).on_step(|_| Verdict::Approve));
    let mut held = Vec::new();
    while let Some(event) = run.next_event().await {
        if let Event::Held { step, why, .. } = event {
            held.push(why);
            run.control().decide(&step.key, Decision::Skip);
        }
    }
    run.finish().await.into_result().unwrap();
    assert_eq!(held, [HoldReason::Differs("the option protect is not the one reviewed".into())]);
    assert_eq!(sandbox.read("other"), "b");
    assert_eq!(sandbox.resource("vault")["protect"], Value::Bool(true));
}

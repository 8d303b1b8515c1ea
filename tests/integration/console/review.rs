//! Reading a plan, marking it and approving it.

use super::terminal::{ESC, SHIFT_TAB, Terminal};
use super::{declare, deployed, file, local, program};
use crate::support::Sandbox;

#[test]
fn the_provider_sees_every_step_but_the_skipped_one() {
    let before = "Crate('alpha', size=1)\nCrate('beta', size=1)\nCrate('gamma')";
    let after = "Crate('alpha', size=2)\nCrate('beta', size=2)\nCrate('delta')";
    let Some(sandbox) = deployed(before, after) else { return };
    let mut console = Terminal::reviewing(&sandbox, "");
    console.find("beta").sees("size: 1 → 2").press(" ").sees("⊘ beta");
    assert!(sandbox.run("up --yes").stderr.contains("locked"), "the lock is held while reviewing");

    console.press("a").sees("Destroys 1 resource").answer("dev").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.yard().take_calls(), ["create delta", "delete gamma", "update alpha"]);
    assert_eq!(sandbox.resource("beta")["inputs"]["size"], 1);
}

#[test]
fn the_old_copies_that_a_skip_keeps_are_foretold_and_reported() {
    let crates = |zone, more| {
        format!(
            "a = Crate('alpha', zone={zone}, opts=pulumi.ResourceOptions(depends_on=[{more}]))\n\
             Crate('beta', note=a.label)"
        )
    };
    let Some(sandbox) = deployed(&crates(1, "Crate('base')"), &crates(2, "")) else { return };
    let mut console = Terminal::reviewing(&sandbox, "");
    console.find("beta").press(" ").sees("⊘ beta").press("a").sees("delete 2 old objects");
    console.sees("± alpha  still used by beta").sees("- base   still used by alpha");
    assert!(!console.frame().contains("Destroys"));
    console.answer("dev").sees("The update succeeded").sees("old copy stays: alpha.");
    console.press(ESC).sees("✓ ± alpha").sees("⊘ base");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.yard().take_calls(), ["create alpha"]);
}

fn cascade(zone: usize, size: usize, more: &str) -> String {
    format!(
        "a = Crate('alpha', zone={zone})\n\
         first = pulumi.ResourceOptions(delete_before_replace=True)\n\
         b = Crate('beta', zone=a.id{more}, size={size}, opts=first)\n\
         Crate('gamma', zone=b.id)"
    )
}

#[test]
fn the_dialog_counts_what_runs_once_the_cause_of_a_cascade_is_skipped() {
    let Some(sandbox) = deployed(&cascade(1, 1, ""), &cascade(2, 2, "")) else { return };
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("a").sees("Destroys 3 resources").press(ESC);
    console.find("alpha").press(" a").sees("~ 1 update   ⊘ 1 left out").sees("y approve");
    assert!(!console.frame().contains("Destroys"));
    console.press("y").sees("The update succeeded");
    assert_eq!(sandbox.yard().take_calls(), ["update beta"]);

    // The unknown zone hides an edit, which nobody has approved.
    sandbox.write("__main__.py", program(&cascade(2, 2, ".apply(str.upper)")));
    console.press("r").sees("Review the update").sees("⊘ alpha").press("ay").sees("1 held");
    console.press(" ").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.yard().take_calls(), [""; 0]);
}

#[test]
fn a_config_file_and_a_skip_stay_with_their_stack() {
    let sandbox = local(&(file("one", "${tier}") + "config: {tier: {type: string}}\n"));
    sandbox.run("config set tier small --config-file mine.yaml").success();
    sandbox.run("stack init prod").success();
    sandbox.run("config set tier large").success();
    let mut console = Terminal::reviewing(&sandbox, "--stack dev --config-file mine.yaml");
    console.find("one").sees("\"small\"").press(" ").sees("⊘ one");
    console.press("S").sees("open now").answer("prod").sees("shop/prod").sees("Review the update");
    console.find("one").sees("\"large\"").sees("+ one");
    console.press("S").sees("open now").answer("dev").sees("shop/dev").sees("⊘ one");
    console.find("one").sees("\"small\"").press("F").sees("--config-file").press(ESC);
    console.press("q").sees("Leave?").press("y");
    assert_eq!(console.exit_code(), 0);

    sandbox.run("stack init copy --copy-config-from prod --config-file copy.yaml").success();
    assert!(sandbox.read("copy.yaml").contains("large"));
    sandbox.run("config cp --stack dev --config-file mine.yaml --dest prod").success();
    assert!(sandbox.read("Pulumi.prod.yaml").contains("small"));
}

#[test]
fn steps_that_appear_or_change_after_the_review_are_held() {
    let Some(sandbox) = Sandbox::python(&program("Crate('alpha')\nCrate('beta', size=1)")) else {
        return;
    };
    let mut console = Terminal::reviewing(&sandbox, "up");
    sandbox.write("__main__.py", program("Crate('alpha')\nCrate('beta', size=9)\nCrate('sneaky')"));
    console.press("ay").sees("2 held").sees("✓ + alpha");
    assert_eq!(sandbox.yard().take_calls(), ["create alpha"]);

    console.find("sneaky").sees("not in the approved plan").press(" ").sees("size: 1 → 9");
    console.press("a").sees("Run 1 held step?").press("y").sees("The update succeeded");
    assert_eq!(console.quit(), 0);
    assert_eq!(sandbox.yard().take_calls(), ["create beta"]);
    assert_eq!(sandbox.names(), ["alpha", "beta"]);
}

#[test]
fn the_flags_for_a_target_and_a_forced_replace_do_the_same() {
    let sandbox = local(&[file("one", "1"), file("two", "1")].concat());
    sandbox.up().success();
    declare(&sandbox, &[file("one", "1"), file("two", "2"), file("three", "1")].concat());
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("c").find("one").press("R").sees("1 forced replace").press("t").sees("⊘ three");
    console.press("Fy").sees("Copied").press("q").sees("Leave?").press("y");
    assert_eq!(console.exit_code(), 0);

    let flags = console.clipboard()[0].replacen("plumb", "", 1);
    sandbox.run(&format!("{flags} --yes")).success();
    let history = sandbox.run("stack history --json").success().json();
    assert_eq!(history[0]["resourceChanges"]["replace"], 1);
    assert_eq!(
        (sandbox.names(), sandbox.read("two.txt")),
        (vec!["one".into(), "two".into()], "1".into())
    );
}

#[test]
fn the_demo_is_read_as_a_graph_as_diffs_and_by_its_causes() {
    let sandbox = Sandbox::new();
    let mut console = Terminal::reviewing(&sandbox, "demo shop");
    console.sees("changes only").find("migrations").sees("← private-subnet.path changed");
    console.press("w").sees("db-suffix is replaced: keepers comes from private-subnet").press(ESC);
    console.press("f").sees("around migrations").press("m").sees("by parent").press("mf");
    console
        .sees("around migrations")
        .sees("▶▌± migrations")
        .press(SHIFT_TAB)
        .press("h")
        .sees("╭ ± database");
    console.press("\t").find("uploads-policy").sees("(JSON)").sees("\"s3:ListBucket\"");
    console.press("\t|e").sees("OnlyOverTls").press(ESC).press("gvj ").sees("⊘ uploads-policy");
    console.press("u").loses("⊘");
    assert_eq!(console.quit(), 0);
}

#[test]
fn a_saved_plan_is_reviewed_and_applied() {
    let sandbox = local(&[file("one", "1"), file("two", "1")].concat());
    sandbox.run("preview --save-plan plan.json").success();
    let mut console = Terminal::reviewing(&sandbox, "review plan.json");
    console.sees("saved update").find("two").press(" a").sees("Approve this").press("y");
    console.sees("The update succeeded");
    assert_eq!((console.quit(), sandbox.names()), (0, vec!["one".to_owned()]));
}

#[test]
fn a_broken_program_is_mended_without_leaving() {
    let sandbox = local(&file("one", "${missing.id}"));
    let mut console = Terminal::open(&sandbox, "");
    console.sees("The preview failed").sees("missing");
    declare(&sandbox, &file("one", "1"));
    console.press("r").sees("Review the update").press("ay").sees("The update succeeded");
    console.press(ESC).press(":").answer("preview-destroy").sees("Review the destroy");
    console.press("a").answer("dev").sees("The destroy succeeded");
    assert_eq!(console.quit(), 0);
    assert!(!sandbox.path("one.txt").exists());
}

#[test]
fn read_only_takes_no_lock_and_refuses_to_approve() {
    let sandbox = local(&file("one", "1"));
    let mut console = Terminal::reviewing(&sandbox, "--read-only");
    console.press("a").sees("The console is read-only");
    sandbox.up().success();
    console.press("2r").sees("plumb:").find("one").press("X").sees("The console is read-only");
    assert_eq!(console.quit(), 0);
}

#[test]
fn the_picker_creates_a_first_stack_and_opens_another() {
    let sandbox = Sandbox::new();
    declare(&sandbox, &file("one", "1"));
    let mut console = Terminal::open(&sandbox, "");
    console
        .sees("New stack…")
        .answer("")
        .answer("fresh")
        .sees("shop/fresh")
        .sees("Review the update");
    sandbox.run("stack init other").success();
    console
        .press("S")
        .sees("open now")
        .answer("other")
        .sees("shop/other")
        .sees("Review the update");
    sandbox.run("up --yes --stack fresh").success();
    assert_eq!(console.quit(), 0);
}

#[test]
fn settings_the_mouse_and_resizing() {
    let mut sandbox = local(&file("one", "1"));
    let folder = sandbox.path("settings");
    sandbox.env("PLUMB_CONFIG_DIR", folder).env("NO_COLOR", "1");
    sandbox.write("settings/console.toml", "[keys]\nskp = 'b'\n");
    let mut refused = Terminal::open(&sandbox, "");
    assert!(refused.exit_code() != 0 && refused.transcript().contains("the nearest is \"skip\""));

    sandbox.write("settings/console.toml", "ascii = true\n[keys]\nskip = 'b'\n");
    let mut console = Terminal::reviewing(&sandbox, "");
    console.sees("b skip").resize(80, 24).until("the narrow layout", |frame| {
        frame.lines().any(|row| row.contains("Steps") && row.contains("Graph"))
    });
    let column = console.frame().find("6 Log").unwrap() + 1;
    console.press(&format!("\x1b[<0;{column};1M")).sees("times in UTC");
    assert_eq!(console.quit(), 0);
    assert!(console.transcript().is_ascii() && !console.transcript().contains("38;5;"));
}

#[test]
fn a_saved_plan_for_a_stack_that_is_gone_says_so() {
    let sandbox = local(&file("one", "1"));
    sandbox.run("preview --save-plan plan.json").success();
    sandbox.run("stack rm dev --yes").success();
    let mut console = Terminal::open(&sandbox, "review plan.json");
    assert!(console.exit_code() != 0 && console.transcript().contains("dev"));
}

#[test]
fn a_saved_plan_is_read_outside_its_project() {
    let sandbox = local(&file("one", "1"));
    sandbox.run("preview --save-plan ../tmp/plan.json").success();
    let mut console = Terminal::reviewing(&sandbox, "--cwd ../tmp review plan.json");
    assert_eq!(console.sees("shop/dev").sees("+ one").quit(), 0);
}

//! Previews, updates and refreshes that stop short.

use std::fs;

use serde_json::{Value, json};

use super::{NOTES, UP, declare, deployed, export, has, shop, urn};
use crate::support::Sandbox;

#[test]
fn a_plan_is_saved_and_applied_with_the_folder_and_config_file_that_were_named() {
    let sandbox = shop(NOTES);
    fs::create_dir(sandbox.path("../my shop")).unwrap();
    for (from, to) in [("Pulumi.yaml", "Pulumi.yaml"), ("Pulumi.prod.yaml", "live.yaml")] {
        fs::rename(sandbox.path(from), sandbox.path("../my shop").join(to)).unwrap();
    }
    let place = "-s prod -C '../my shop'";
    let lacking = sandbox.run("preview --override-env a=b").failure();
    let set = format!("config set size 1 {place}");
    sandbox.follow_flag("--config-file", &lacking, &set, "live.yaml").success();

    sandbox.write("../my shop/old.json", "{}");
    let line = format!("up --yes --plan old.json {place} --config-file live.yaml");
    let refused = sandbox.run(&line).failure();
    let saved = sandbox.follow("preview --save-plan", &refused, &["Bob's plan"]).success();
    sandbox.follow("up --plan", &saved, &[]).success();
    assert_eq!(sandbox.read("../my shop/notes.txt"), "hello");
}

#[test]
fn drift_is_reverted_or_adopted() {
    let sandbox = shop(NOTES);
    sandbox.retry_with("--preview-only", "up -s prod").success();
    assert!(!sandbox.path("notes.txt").exists());
    sandbox.retry_with("--yes", "up -s prod").success();

    sandbox.write("notes.txt", "edited");
    let drift = sandbox.run("drift -s prod").failure();
    sandbox.follow("up --refresh", &drift, &[]).success();
    assert_eq!(sandbox.read("notes.txt"), "hello");
    sandbox.write("notes.txt", "edited");
    sandbox.follow("refresh", &drift, &[]).success();
    sandbox.run("drift -s prod").success();
}

#[test]
fn a_run_is_widened_by_the_flag_that_it_asks_for() {
    let third = "  third: { type: plumb:File, properties: { path: third.txt, content: '' } }";
    let sandbox = shop(&NOTES.replace("outputs:", &format!("{third}\noutputs:")));
    let index = format!("{UP} --target {}", urn("index"));
    sandbox.retry_with("--target '**::notes'", &index).success();
    assert!(has(&sandbox, "index") && !has(&sandbox, "third"));
    let notes = format!("destroy -s prod --yes --target {}", urn("notes"));
    sandbox.retry_with("--target-dependents", &notes).success();
    assert!(!has(&sandbox, "index"));

    sandbox.run(UP).success();
    for name in ["notes.txt", "index.txt", "third.txt"] {
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.retry_with("--expect-gone", "refresh -s prod --yes").success();
    assert!(!has(&sandbox, "notes"));
}

#[test]
fn a_killed_run_is_saved_and_its_create_forgotten_or_adopted() {
    let sandbox =
        shop("resources: {a: {type: plumb:Command, properties: {create: kill -9 $PPID}}}");
    let pending = || export(&sandbox)["deployment"]["pending_operations"].take();
    sandbox.run(UP).failure();
    sandbox.follow("cancel", &sandbox.run(UP).failure(), &[]).stdout_has("creating");
    sandbox.follow("refresh --clear-pending-creates", &sandbox.run(UP).failure(), &[]).success();
    assert!(pending().is_null());

    declare(&sandbox, NOTES);
    sandbox.run(UP).success();
    // As if the run had been killed while it made the last file.
    let checkpoint = "../backend/.pulumi/stacks/shop/prod.json";
    let mut stored: Value = serde_json::from_str(&sandbox.read(checkpoint)).unwrap();
    let state = &mut stored["checkpoint"]["latest"];
    let mut index = state["resources"].as_array_mut().unwrap().pop().unwrap();
    let id = index.as_object_mut().unwrap().remove("id").unwrap();
    state["pending_operations"] = json!([{"type": "creating", "resource": index}]);
    let restart = || sandbox.write(checkpoint, stored.to_string());
    restart();
    let (warned, index) = (sandbox.run("refresh -s prod --yes").success(), urn("index"));
    let values = [index.as_str(), id.as_str().unwrap()];
    sandbox.follow("refresh --import-pending-creates", &warned, &values).success();
    assert!(has(&sandbox, "index") && pending().is_null());

    restart();
    let adopt = format!("refresh -s prod --yes --import-pending-creates {index}");
    let wrong = sandbox.retry_with("--import-pending-creates nowhere.txt", &adopt).failure();
    sandbox.follow_flag("--clear-pending-creates", &wrong, "refresh -s prod --yes", "").success();
    assert!(!has(&sandbox, "index") && pending().is_null());
}

#[test]
fn a_comment_that_is_cut_short_says_how_to_see_the_rest() {
    let lines: String = (0..200).map(|line| format!("{line:060}\\n")).collect();
    let file = |n| {
        format!("  f{n}: {{type: plumb:File, properties: {{path: f{n}, content: \"{lines}\"}}}}\n")
    };
    let sandbox = shop(&format!("resources:\n{}", String::from_iter((10..40).map(file))));
    let comment = sandbox.run("preview -s prod --format markdown --diff").success();
    sandbox
        .follow("preview --diff", &comment, &[])
        .success()
        .stdout_has("shop/prod")
        .stdout_has("f39");
}

#[test]
fn a_delete_hook_runs_with_the_program() {
    let program = "
import pulumi
from yard import Crate
hook = pulumi.ResourceHook('mark', lambda _: open('hooked', 'w').close())
Crate('a', pulumi.ResourceOptions(hooks=pulumi.ResourceHookBinding(before_delete=[hook])))
";
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.up().success();
    sandbox.retry_with("--run-program", "destroy --yes --skip-preview").success();
    assert!(sandbox.path("hooked").exists());
}

#[test]
fn what_an_update_dares_not_delete_is_destroyed_by_name() {
    let Some(mut sandbox) = Sandbox::project("{name: lists, options: {file: crates.txt}}") else {
        return;
    };
    let tools = sandbox.path("../tools");
    sandbox.add_to_path(tools);
    sandbox.write("language.py", include_str!("../../fixtures/plugins/language.py"));
    sandbox.script("../tools/pulumi-language-lists", "exec python3 language.py");
    sandbox.write("crates.txt", "a\nb\n");
    sandbox.up().success();
    sandbox.write("crates.txt", "a\nexit\n");
    let urn = "urn:pulumi:dev::shop::yard:index:Crate::b";
    sandbox.follow("destroy --target", &sandbox.up().failure(), &[urn]).success();
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn code_for_an_import_is_left_out_where_it_cannot_be_written() {
    let sandbox = deployed(NOTES);
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: java\n");
    sandbox.write("found.txt", "here");
    let line = "import plumb:index:File found found.txt -s prod --yes --out code.py";
    sandbox.retry_with("--generate-code=false", line).success();
    assert!(has(&sandbox, "found"));
}

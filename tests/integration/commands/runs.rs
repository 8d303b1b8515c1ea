//! `preview`, `up`, `refresh`, `destroy`, `drift` and `import`.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{NOTES, deployed, rewrite, shop, transcript, urn};

#[test]
fn a_stack_is_created_changed_and_destroyed() {
    let sandbox = shop(NOTES);
    let created = transcript(&sandbox, &["up", "up --yes"]);
    rewrite(&sandbox, &NOTES.replace("hello", "hello again").replace("index.txt", "list.txt"));
    let changed = transcript(
        &sandbox,
        &["preview --diff --expect-no-changes", "destroy --yes --skip-preview --remove", "stack"],
    );
    insta::assert_snapshot!("lifecycle", created + &changed);
    assert!(!sandbox.path("notes.txt").exists() && !sandbox.path("Pulumi.dev.yaml").exists());
}

#[test]
fn a_failed_step_is_named_and_recorded_in_the_history() {
    let sandbox =
        shop("resources:\n  job: { type: plumb:Command, properties: { create: exit 3 } }");
    let failed = sandbox.up().failure().stdout_has("FAILED").stdout_has("error: job: ");
    assert_eq!((failed.code, failed.stderr.as_str()), (1, "error: update failed\n"));
    assert_eq!(sandbox.run("stack history --json").json()[0]["result"], "failed");
    sandbox.run("cancel --yes").success().stdout_has("The stack was not locked.");
}

#[test]
fn json_has_pulumis_shapes_and_no_secret() {
    let program = NOTES.replace("content: hello", "content: { fn::secret: hush-content }");
    let sandbox = shop(&program);
    let digest = sandbox.run("preview --json").success().never_says("hush-").json();
    assert_eq!(digest["changeSummary"], json!({ "create": 3 }));
    assert_eq!(digest["steps"][1]["urn"], urn("notes"));
    assert_eq!(digest["steps"][1]["newState"]["inputs"]["content"], "[secret]");

    let line = "up --yes --skip-preview --json --event-log events";
    let printed = sandbox.run(line).success().never_says("hush-").stdout;
    assert_eq!(printed, sandbox.read("events"));
    let events: Vec<Value> = printed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let kinds = events.iter().map(|event| event.as_object().unwrap().keys().next_back().unwrap());
    assert_eq!(
        kinds.map(|kind| kind.trim_end_matches("Event")).collect::<Vec<_>>().join(" "),
        "prelude resourcePre resourcePre resOutputs resourcePre resOutputs resOutputs summary cancel"
    );
    let notes = &events[3]["resOutputsEvent"]["metadata"];
    assert_eq!(notes["new"]["inputs"]["content"]["ciphertext"], "[secret]");
    assert_eq!(events[7]["summaryEvent"]["resourceChanges"], json!({ "create": 3 }));
}

#[test]
fn drift_is_reported_and_nothing_is_written() {
    let sandbox = deployed(NOTES);
    sandbox.run("drift").success();
    let before = sandbox.state();
    sandbox.write("notes.txt", "edited by hand");
    std::fs::remove_file(sandbox.path("index.txt")).unwrap();
    insta::assert_snapshot!("drift", transcript(&sandbox, &["drift", "drift --json --read-only"]));
    assert_eq!(sandbox.state(), before);

    sandbox.run("refresh --yes").success().stdout_has("1 drifted, 1 gone");
    assert_eq!(sandbox.names(), ["notes"]);
}

#[test]
fn what_an_import_declares_needs_no_change() {
    let sandbox = shop("");
    sandbox.write("old.txt", "costs ${price}: $$5\n");
    sandbox.run("import plumb:index:File old old.txt --yes --out code.yaml").success();
    assert_eq!(sandbox.resource("old")["protect"], true);
    rewrite(&sandbox, &sandbox.read("code.yaml"));
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn imported_keys_are_neither_called_nor_interpolated() {
    let Some(sandbox) = shop("").with_yard() else { return };
    let object = json!({"note": {"Fn::ReadFile": "${a}"}, "tags": {"${b}": 1}});
    sandbox.write("../yard/objects/old-1", object.to_string());
    sandbox.run("import yard:index:Crate my.old old-1 --yes --out code.yaml").success();
    rewrite(&sandbox, &sandbox.read("code.yaml"));
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_preview_lists_its_creates_for_an_import() {
    let sandbox =
        shop("resources:\n  a: { type: plumb:File, properties: { path: a, content: x } }");
    sandbox.run("preview --import-file list.json").success();
    sandbox
        .run("import --yes --file list.json")
        .failure()
        .stderr_has("resource a: it needs an `id`");
    sandbox.write("a", "x");
    sandbox.write("list.json", sandbox.read("list.json").replace("<PLACEHOLDER>", "a"));
    sandbox.run("import --yes --skip-preview --protect=false --file list.json").success();
    assert_eq!(sandbox.resource("a")["id"], "a");
}

#[test]
fn nothing_changes_without_the_key_or_in_read_only_mode() {
    let mut sandbox = shop(NOTES);
    for line in ["up --yes", "destroy --yes -f", "stack rm --yes", "stack tag set a b", "cancel -y"]
    {
        let refused = sandbox.run(&format!("{line} --read-only")).stderr_has("read-only");
        assert_eq!(refused.code, 2);
    }
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    sandbox.up().failure().stderr_has("PULUMI_CONFIG_PASSPHRASE");
    assert!(!sandbox.path("notes.txt").exists());
    assert_eq!(sandbox.run("stack history --json").json(), json!([]));
    sandbox.run("cancel --yes").success().stdout_has("The stack was not locked.");
}

#[test]
fn files_are_not_deleted_relative_to_another_folder() {
    let sandbox = deployed(NOTES);
    let line = "destroy --yes --stack organization/shop/dev --cwd ../tmp";
    sandbox.write("../tmp/notes.txt", "unrelated");
    sandbox.run(line).failure().stderr_has("there is no Pulumi.yaml");
    sandbox.write("../tmp/Pulumi.yaml", "name: other\nruntime: yaml");
    sandbox.run(line).failure().stderr_has("is not of the project other");
    assert_eq!(sandbox.read("../tmp/notes.txt"), "unrelated");
}

#[test]
fn a_reader_that_goes_away_does_not_stop_a_run() {
    let sandbox = shop(NOTES);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = sandbox.command("up --yes").stdin(Stdio::null()).stdout(writer).status().unwrap();
    assert!(status.success());
    assert_eq!(sandbox.names(), ["index", "notes"]);
}

#[test]
fn what_plumb_lacks_is_refused_by_name() {
    let lines = ["logs", "up --yes --remote", "stack migrate", "", "up --yes=maybe"];
    insta::assert_snapshot!("refusals", transcript(&crate::support::Sandbox::new(), &lines));
}

#[test]
fn a_replace_whose_old_copy_stays_is_not_called_left_out() {
    let sandbox = deployed(NOTES);
    rewrite(&sandbox, &NOTES.replace("path: notes.txt", "path: moved.txt"));
    let up = sandbox.run("up --yes --skip-preview --exclude **::index").success();
    up.stdout_has("the old copy is not deleted yet: still used by index").never_says("left out");
    assert!(sandbox.path("moved.txt").exists() && sandbox.path("notes.txt").exists());
}

#[test]
fn an_untargeted_delete_is_counted_once() {
    let destroy = deployed(NOTES).run("destroy --preview-only --target **::index");
    destroy.success().stdout_has("Resources: 1 to delete, 1 left out\n");
}

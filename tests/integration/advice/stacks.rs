//! Finding, making and removing stacks, projects and backends.

use super::{NOTES, UP, declare, deployed, has, shop};
use crate::support::{PASSPHRASE, Sandbox};

#[test]
fn a_stack_is_found_made_and_selected() {
    let sandbox = Sandbox::new();
    declare(&sandbox, NOTES);
    let selected = || sandbox.run("stack --show-name").success().stdout;
    let none = sandbox.run("stack output").failure();
    sandbox.follow("stack init", &none, &["dev"]).success();
    let missing = sandbox.run("stack output -s prod").failure();
    sandbox.follow("stack ls", &missing, &[]).success().stdout_has("dev");
    sandbox.follow("stack init", &missing, &["prod"]).success();
    assert_eq!(selected(), "prod\n");
    sandbox.follow("stack select", &sandbox.run("stack init dev").failure(), &[]).success();
    assert_eq!(selected(), "dev\n");
    sandbox.follow("stack select", &none, &["prod"]).success();
    assert_eq!(selected(), "prod\n");

    sandbox.retry_with("--cwd ../project", "preview -C ../tmp").success().stdout_has("notes");
    sandbox.run("stack unselect").success();
    sandbox.retry_with("--stack dev", "stack output").success();
}

#[test]
fn the_lists_are_of_the_stack_that_was_named() {
    let sandbox = shop(NOTES);
    sandbox.follow("up", &sandbox.run("stack -s prod").success(), &[]).success();
    assert!(has(&sandbox, "notes"));
    sandbox.run("stack tag set -s prod team blue").success();
    let refused = |line: &str| sandbox.run(&format!("{line} -s prod")).failure();

    sandbox.follow("stack output", &refused("stack output nope"), &[]).success().stdout_has("size");
    sandbox
        .follow("stack tag ls", &refused("stack tag get nope"), &[])
        .success()
        .stdout_has("blue");
    sandbox
        .follow("stack", &refused("state protect nope --yes"), &[])
        .success()
        .stdout_has("notes");
    let no_urn = refused(&format!("preview --target {}", super::urn("nope")));
    sandbox.follow("stack --show-urns", &no_urn, &[]).success().stdout_has(&super::urn("notes"));
    let no_version = refused("stack export --version 9");
    sandbox.follow("stack history", &no_version, &[]).success().stdout_has("update");
    let no_console = refused("");
    sandbox.follow("preview", &no_console, &[]).success().stdout_has("shop/prod");
    sandbox.follow("--help", &no_console, &[]).success().stdout_has("Usage:");
}

#[test]
fn a_removal_that_is_refused_never_leads_to_the_selected_stack() {
    let sandbox = deployed(NOTES);
    let refused = sandbox.run("stack rm prod --yes").failure();
    sandbox.follow("destroy", &refused, &[]).success();
    assert!(!sandbox.path("notes.txt").exists());
    sandbox.run(UP).success();
    sandbox.follow("stack rm --force", &refused, &[]).success();
    sandbox.run("stack ls").success().stdout_has("dev").never_says("prod");
    assert!(sandbox.path("notes.txt").exists());
}

#[test]
fn a_new_project_is_finished_in_its_own_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.follow("new", &sandbox.run("new").failure(), &[]).success();
    assert!(sandbox.path("Pulumi.dev.yaml").exists());
    sandbox.retry_with("--dir other", "new yaml -g").success();
    sandbox.retry_with("--force", "new yaml -g --name again").success();
    assert!(sandbox.read("Pulumi.yaml").contains("again"));

    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    let unfinished = sandbox.run("new yaml --dir 'my shop' -s prod").failure();
    sandbox.env("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE);
    sandbox.follow("stack init", &unfinished, &[]).success();
    assert!(sandbox.path("my shop/Pulumi.prod.yaml").exists());
}

#[test]
fn the_demo_is_shown_opened_and_reset() {
    let mut sandbox = Sandbox::new();
    sandbox.unset("PULUMI_BACKEND_URL");
    let said = sandbox.run("demo 'my demo'").success();
    sandbox.follow("preview --diff", &said, &[]).success().stdout_has("Previewing");
    sandbox.follow("demo", &said, &[]).success().never_says("Deploying");
    sandbox.follow("demo --reset", &said, &[]).success().stderr_has("Deploying");

    let said = sandbox.follow("demo --estate", &said, &[]).success();
    let previewed = sandbox.follow("preview --all --diff", &said, &[]).success();
    previewed.stdout_has("Previewing the update of apps/").stdout_has("← network/");
    sandbox.follow("demo --estate --reset", &said, &[]).success().stderr_has("Deploying");
}

#[test]
fn a_backend_is_chosen_and_upgraded() {
    let mut sandbox = Sandbox::new();
    declare(&sandbox, NOTES);
    sandbox.unset("PULUMI_BACKEND_URL");
    let missing = sandbox.run("login file://../nowhere").failure();
    let backend = format!("file://{}/backend", sandbox.root().display());
    sandbox.follow("login", &missing, &[&backend]).success();

    sandbox.env("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "true").run("stack init prod").success();
    sandbox.unset("PULUMI_DIY_BACKEND_LEGACY_LAYOUT");
    sandbox.follow("state upgrade", &sandbox.run(UP).success(), &[]).success();
    sandbox.run("preview -s prod --expect-no-changes").success().never_says("legacy");
}

//! Which projects take part.

use std::fs;

use super::*;
use crate::support::tools;

fn chosen(sandbox: &Sandbox, flags: &str) -> String {
    listed(&sandbox.run(&format!("preview --all --json {flags}")).success()).join(" ")
}

#[test]
fn ignored_folders_and_projects_without_the_stack_are_left_out() {
    let sandbox = estate();
    for folder in
        ["teams/web/shop", "old/legacy", "spare", "node_modules/example", ".hidden/kept", "env/lib"]
    {
        declare(&sandbox, folder, "");
    }
    sandbox.write(".gitignore", "old/\r\n");
    sandbox.write(".plumbignore", "\u{feff}spare\n");
    sandbox.write("env/pyvenv.cfg", "");
    for folder in ["other", "unborn"] {
        sandbox.write(format!("{folder}/Pulumi.yml"), format!("name: {folder}\nruntime: yaml\n"));
    }
    sandbox.write("unborn/Pulumi.dev.yml", "");
    let preview = sandbox
        .run("preview --all --json")
        .success()
        .stderr_has("unborn is left out")
        .never_says("other");
    assert_eq!(listed(&preview), ["shop"]);

    let missing = sandbox.run("preview --all -s prod");
    assert_eq!(missing.code, 6);
    sandbox.follow("stack ls --all", &missing, &[]).success().stdout_has("organization/shop/dev");
}

#[test]
fn two_projects_on_one_stack_are_both_refused() {
    let sandbox = changed_chain();
    sandbox.write("copy/Pulumi.yaml", "name: platform\nruntime: yaml\n");
    sandbox.run(UP).failure().stderr_has("the projects in copy and platform have the same stack");
    assert_eq!(texts(&sandbox), ["two", BEFORE[1], BEFORE[2], "manual"]);
}

#[test]
fn what_is_for_one_stack_is_refused() {
    let mut sandbox = chain();
    for flags in [
        "--target x",
        "--config a=b",
        "--event-log log",
        "--config-file x",
        "-s organization/apps/dev",
    ] {
        assert_eq!(sandbox.run(&format!("{UP} {flags}")).code, 2, "{flags}");
    }
    assert_eq!(sandbox.run("up --all").code, 2);
    assert_eq!(texts(&sandbox), [""; 4]);
    sandbox.unset("PULUMI_STACK").retry_with("--stack dev", "preview --all").success();
}

#[test]
fn paths_and_tags_choose_with_or_without_their_neighbours_deployed_or_not() {
    let sandbox = chain();
    for _ in ["before the first deploy", "after it"] {
        assert_eq!(chosen(&sandbox, "--path ./apps/ --with-upstream"), "network platform apps");
        assert_eq!(chosen(&sandbox, "--path 'n*' --with-downstream"), "network platform apps");
        sandbox.run(UP).success();
    }
    assert_eq!(chosen(&sandbox, "--path platform --path docs"), "docs platform");
    let typo = sandbox.run("preview --all --path plat");
    assert_eq!(typo.code, 2);
    sandbox
        .follow("estate", &typo, &[])
        .success()
        .stdout_has("platform/dev  platform  network/dev");

    sandbox.run("-C platform stack tag set team core").success();
    sandbox.run("-C docs config set --path pulumi:tags.team web").success();
    assert_eq!(chosen(&sandbox, "--tag team"), "docs platform");
    assert_eq!(chosen(&sandbox, "--tag team=core --with-downstream"), "platform apps");
    assert_eq!(sandbox.run("preview --all --tag team=none").code, 2);

    declare(&sandbox, "docs", &relay("docs", &["platform"]));
    assert_eq!(chosen(&sandbox, "--path docs --with-upstream"), "network platform docs");
}

#[test]
fn changed_files_choose_their_projects_and_what_reads_them() {
    let Some(git) = tools::require("git") else { return };
    let sandbox = chain();
    sandbox.run(UP).success();
    let git = |line: &str| {
        let identity = ["-c", "user.name=operator", "-c", "user.email=operator@example.com"];
        tools::run(sandbox.tool(&git).args(identity).args(line.split(' ')));
    };
    for line in ["init -q -b main", "add .", "commit -qm first", "branch work"] {
        git(line);
    }
    // What `main` gains after the branch has left it is no change of the branch's.
    sandbox.write("network/later", "");
    for line in ["add .", "commit -qm second", "checkout -q work"] {
        git(line);
    }
    let changed = || chosen(&sandbox, "--changed-since main");
    assert_eq!(changed(), "");
    sandbox.run("up --yes --changed-since main").success();
    sandbox.write("network/Pulumi.prod.yaml", "");
    assert_eq!(changed(), "");

    sandbox.write("platform/a b/new ü", "");
    assert_eq!(changed(), "platform apps");
    git("add .");
    git("commit -qm third");
    fs::remove_file(sandbox.path("docs/text")).unwrap();
    assert_eq!(changed(), "platform apps docs");
    sandbox
        .run("preview --all --changed-since=--output=x")
        .failure()
        .stderr_has("cannot tell what has changed");
}

//! Deploying an earlier version again.

use super::{file, rewrite, shop};
use crate::support::{Running, Sandbox};

/// Version 1 has `orders`. Version 2 has other code and config, and has deleted it.
fn released_twice() -> Option<Sandbox> {
    let config =
        "config: {zone: {type: string}, token: {type: string, secret: true}}\nresources:\n";
    let key = file("key", "${token}");
    let sandbox =
        shop(&format!("{config}{key}{}{}", file("sign", "one in ${zone}"), file("orders", "many")));
    let rule = "[[rule]]\nrisk = 'data-loss'\nmessage = 'it has orders'\nnames = ['orders']\n";
    sandbox.write("plumb-risks.toml", rule);
    sandbox.run("config set-all --plaintext zone=north --secret token=hush-token-1").success();
    sandbox.commit("First")?;
    sandbox.up().success();
    rewrite(&sandbox, &format!("{config}{key}{}", file("sign", "two in ${zone}")));
    sandbox.run("config set-all --plaintext zone=south --secret token=hush-token-2").success();
    sandbox.commit("Second")?;
    sandbox.up().success();
    Some(sandbox)
}

#[test]
fn the_commit_and_the_config_of_a_version_run_against_todays_state() {
    let Some(sandbox) = released_twice() else { return };
    sandbox.write("unsaved.md", "work in progress");
    let own = ["Pulumi.yaml", "Pulumi.dev.yaml"].map(|name| sandbox.read(name));

    sandbox.run("state protect sign --yes").success();
    let restored = sandbox.run("state restore 2 --yes").success();
    sandbox.follow("rollback", &restored, &[]).success().never_says("cannot come back");
    let rolled = sandbox.run("rollback 1 --yes").success().never_says("hush-token");
    rolled.stdout_has("the data of orders cannot come back");
    assert_eq!(
        ["sign.txt", "key.txt", "orders.txt"].map(|it| sandbox.read(it)),
        ["one in north", "hush-token-1", "many"]
    );

    assert_eq!(["Pulumi.yaml", "Pulumi.dev.yaml"].map(|name| sandbox.read(name)), own);
    let worktrees = Running::start(sandbox.tool("git").args(["worktree", "list"])).finish();
    assert_eq!(worktrees.stdout.lines().count(), 1, "{worktrees}");
    assert!(sandbox.root().join("tmp").read_dir().unwrap().next().is_none());
    let history = sandbox.run("stack history --json").json();
    let commit = |update: usize| &history[update]["environment"]["git.head"];
    assert_eq!(commit(0), commit(history.as_array().unwrap().len() - 1));
    sandbox.run("stack history --details").stdout_has("to version 1").stdout_has("south → north");
}

#[test]
fn a_version_whose_code_is_not_known_is_refused() {
    let Some(mut sandbox) = released_twice() else { return };
    sandbox.edit("Pulumi.yaml", "two in", "three in");
    sandbox.up().success();
    sandbox.run("rollback 3 --yes").failure().stderr_has("it ran from a dirty tree");
    let missing = sandbox.run("rollback 9 --yes").failure().stderr_has("no such version");
    sandbox.follow("stack history", &missing, &[]).success();
    sandbox.env("PATH", "/nowhere").run("rollback 1 --yes").failure().stderr_has("cannot run git");
    std::fs::remove_dir_all(sandbox.path(".git")).unwrap();
    sandbox.run("rollback 1 --yes").failure().stderr_has("not in a Git repository");
    assert_eq!(sandbox.read("sign.txt"), "three in south");
}

#[test]
fn an_object_that_was_renamed_since_is_kept() {
    let Some(sandbox) = released_twice() else { return };
    sandbox.edit("Pulumi.yaml", "  sign: ", "  board: ");
    sandbox.run("state rename sign board --yes").success();
    sandbox.run("preview --expect-no-changes").success();
    let created = sandbox.resource("board")["created"].clone();
    sandbox.run("rollback 1 --yes").success().never_says("delete ").never_says("of sign");
    assert_eq!(sandbox.names(), ["key", "orders", "sign"]);
    assert_eq!(
        (&sandbox.resource("sign")["created"], &*sandbox.read("sign.txt")),
        (&created, "one in north")
    );
}

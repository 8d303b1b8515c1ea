//! What the history says of an update.

use plumb::automation::{Request, Workspace, WorkspaceOptions};
use plumb::model::Operation;

use super::{NOTES, deployed, rewrite, shop};

use crate::support::{PASSPHRASE, Sandbox, tools};

fn commit(sandbox: &Sandbox, subject: &str) {
    let author = ["-c", "user.name=operator", "-c", "user.email=operator@shop.test"];
    for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", subject]] {
        tools::run(sandbox.tool("git").args(author).args(arguments));
    }
}

#[tokio::test]
async fn a_lock_held_since_a_preview_does_not_date_or_describe_the_update() {
    let Some(_) = tools::require("git") else { return };
    let sandbox = shop(NOTES);
    sandbox.run("config set size before").success();
    commit(&sandbox, "First");
    let mut options = WorkspaceOptions::default();
    options.backend_url = Some(format!("file://{}/backend", sandbox.root().display()));
    options.home = Some(sandbox.root().join("home/.pulumi"));
    options.passphrase = Some(PASSPHRASE.into());
    let workspace = Workspace::open(sandbox.path(""), options).await.unwrap();
    let stack = workspace.stack(Some("dev")).await.unwrap();
    let request = Request::new(Operation::Update);
    let session = stack.lock(&request).await.unwrap();

    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    sandbox.run("config set size after").success();
    commit(&sandbox, "Second");
    sandbox.write("uncommitted.txt", "");
    let approved = jiff::Timestamp::now();
    assert_eq!(session.start(request).finish().await.error, None);

    let update = stack.history(0, 1).await.unwrap().remove(0);
    assert!(update.started.as_second() >= approved.as_second());
    assert_eq!(update.config["shop:size"], "after");
    assert_eq!((update.message.as_str(), update.is_dirty()), ("Second", true));

    commit(&sandbox, "Third");
    sandbox.write("state/.pulumi/locks/0.json", "");
    sandbox.up().success();
    let table = sandbox.run("stack history").success().stdout;
    let dirty: Vec<_> = table.lines().skip(1).map(|row| row.contains("(dirty)")).collect();
    assert_eq!(dirty, [false, true], "{table}");
}

#[test]
fn a_rename_by_alias_or_by_an_edit_is_no_removal() {
    let sandbox = deployed(NOTES);
    let alias = "options: { aliases: [urn:pulumi:dev::shop::plumb:index:File::index] }";
    let renamed = NOTES.replace("  index: {", &format!("  contents: {{ {alias},"));
    rewrite(&sandbox, &renamed.replace("see ", "read "));
    sandbox.up().success();
    sandbox
        .run("stack diff")
        .success()
        .stdout_has("renamed  index → contents")
        .never_says("removed");
    let edit = sandbox.run("state rename contents list --yes").success();
    edit.stdout_has("renamed  contents → list").never_says("no longer managed");
    sandbox.run("stack diff 1").success().stdout_has("renamed  index → list").never_says("removed");
}

//! Sets up a stack that is worth reviewing, out of nothing but this binary.

use std::path::Path;
use std::{fs, io};

use super::folder::DemoFolder;
use crate::automation::{ConfigKey, NewStack, NewValue, Request, Stack, Workspace, git};
use crate::cli::output;
use crate::model::{Context, Operation, Result};

pub const STACK: &str = "demo";
const FIRST_RELEASE: &str = "Release 2.3.0";

const BEFORE: &str = include_str!("../../../assets/demo/before.yaml");
const AFTER: &str = include_str!("../../../assets/demo/after.yaml");
const RISKS: &str = include_str!("../../../assets/demo/plumb-risks.toml");

const BACKEND: &str = "file://./.plumb-demo";

/// What somebody does by hand during an incident, and forgets to undo.
const TAMPERED: &str = "cloud/network/firewall.yaml";
const TAMPERING: &str = "  - { port: 5432, from: anywhere }  # just for tonight\n";

/// Starts over: deploys the first program, changes a file, and puts the second in its place.
pub async fn set_up(folder: &DemoFolder) -> Result<()> {
    let writing = || folder.cannot_write();
    folder.clear(&[format!("Pulumi.{STACK}.yaml")]).with_context(writing)?;
    folder.write_program(".", BEFORE, BACKEND).with_context(writing)?;
    fs::write(folder.path.join("plumb-risks.toml"), RISKS).with_context(writing)?;
    fs::write(folder.path.join(".gitignore"), "/cloud\n/.plumb-demo\n").with_context(writing)?;
    let stack = open(folder, false).await?.create_stack(STACK, NewStack::default()).await?;
    set_payments_key(&stack, "pay_demo_51Hq7uRk2").await?;
    if let Err(error) = commit(&folder.path, FIRST_RELEASE).await {
        output::warn(format_args!("the demo has no Git history, and so no rollback: {error}"));
    }
    let mut request = Request::new(Operation::Update);
    request.message = Some(FIRST_RELEASE.to_owned());
    stack.run(request).await.context("cannot deploy the demo")?;
    set_payments_key(&stack, "pay_demo_90Zx3mTb8").await?;

    make_changes(folder).with_context(writing)
}

pub async fn open(folder: &DemoFolder, read_only: bool) -> Result<Workspace> {
    Workspace::open(&folder.path, folder.options(BACKEND, read_only)).await
}

/// To a repository of the demo's own, whatever the user's Git is set to do.
async fn commit(folder: &Path, message: &str) -> Result<()> {
    let place = ["--git-dir=.git", "--work-tree=."];
    let settings = [
        "user.name=plumb demo",
        "user.email=demo@shop.example",
        "commit.gpgSign=false",
        "core.hooksPath=/dev/null",
    ];
    let start = [&place[..], &settings.map(|setting| ["-c", setting]).concat()].concat();
    let commands: [&[&str]; 3] = [
        &["init", "--quiet"],
        &["add", "--all"],
        &["commit", "--quiet", "--allow-empty", "-m", message],
    ];
    for command in commands {
        git::output(folder, &[&start, command].concat()).await?;
    }
    Ok(())
}

/// Leaves drift and a changed program for the first review to show.
fn make_changes(folder: &DemoFolder) -> io::Result<()> {
    let tampered = folder.path.join(TAMPERED);
    fs::write(&tampered, fs::read_to_string(&tampered)? + TAMPERING)?;
    folder.write_program(".", AFTER, BACKEND)?;
    folder.mark_ready()
}

async fn set_payments_key(stack: &Stack, made_up: &str) -> Result<()> {
    let key = ConfigKey::Name("paymentsKey".to_owned());
    stack.set_config(vec![(key, NewValue::Secret(made_up.to_owned()))]).await
}

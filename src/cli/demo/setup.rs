//! Sets up a stack that is worth reviewing, out of nothing but this binary.

use std::{fs, io};

use super::folder::DemoFolder;
use crate::automation::{ConfigKey, NewStack, NewValue, Request, Stack, Workspace};
use crate::model::{Context, Operation, Result};

pub const STACK: &str = "demo";

const BEFORE: &str = include_str!("../../../assets/demo/before.yaml");
const AFTER: &str = include_str!("../../../assets/demo/after.yaml");

const BACKEND: &str = "file://./.plumb-demo";

/// What somebody does by hand during an incident, and forgets to undo.
const TAMPERED: &str = "cloud/network/firewall.yaml";
const TAMPERING: &str = "  - { port: 5432, from: anywhere }  # just for tonight\n";

/// Starts over: deploys the first program, changes a file, and puts the second in its place.
pub async fn set_up(folder: &DemoFolder) -> Result<()> {
    let writing = || folder.cannot_write();
    folder.clear(&[format!("Pulumi.{STACK}.yaml")]).with_context(writing)?;
    folder.write_program(".", BEFORE, BACKEND).with_context(writing)?;
    let stack = open(folder, false).await?.create_stack(STACK, NewStack::default()).await?;
    set_payments_key(&stack, "pay_demo_51Hq7uRk2").await?;
    let mut request = Request::new(Operation::Update);
    request.message = Some("Release 2.3.0".to_owned());
    stack.run(request).await.context("cannot deploy the demo")?;
    set_payments_key(&stack, "pay_demo_90Zx3mTb8").await?;

    make_changes(folder).with_context(writing)
}

pub async fn open(folder: &DemoFolder, read_only: bool) -> Result<Workspace> {
    Workspace::open(&folder.path, folder.options(BACKEND, read_only)).await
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

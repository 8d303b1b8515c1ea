//! Each job that an operator does in the console, done once on the real binary.

pub mod attached;
mod code;
mod findings;
mod latency;
mod pastes;
mod pressure;
mod recovery;
mod review;
mod risks;
mod running;
mod screenshots;
mod secrets;
mod stacks;
pub mod terminal;
mod views;

use std::path::Path;

use crate::support::{Sandbox, files_below};

/// A Python program on the stock SDK.
fn program(body: &str) -> String {
    format!("import pulumi\nfrom yard import Crate\n\n{body}\n")
}

/// Deploys `before`, and leaves `after` as the program and the provider's calls forgotten.
fn deployed(before: &str, after: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::python(&program(before))?;
    sandbox.up().success();
    sandbox.yard().take_calls();
    sandbox.write("__main__.py", program(after));
    Some(sandbox)
}

/// A YAML project on the built-in provider, which starts no other process.
fn local(resources: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    declare(&sandbox, resources);
    sandbox.run("stack init dev").success();
    sandbox
}

fn declare(sandbox: &Sandbox, resources: &str) {
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n{resources}"));
}

/// Other tests' consoles do not preview when a file is saved.
pub fn with_default_settings(mut sandbox: Sandbox) -> Sandbox {
    let settings = sandbox.root().join("settings");
    sandbox.env("PLUMB_CONFIG_DIR", settings);
    sandbox
}

fn file(name: &str, content: &str) -> String {
    format!(
        "  {name}: {{type: plumb:File, properties: {{path: {name}.txt, content: \"{content}\"}}}}\n"
    )
}

/// The text of every file under a folder.
fn everything_in(folder: &Path) -> String {
    let read =
        |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    files_below(folder).into_iter().map(read).collect()
}

fn logs(sandbox: &Sandbox) -> String {
    everything_in(&sandbox.root().join("home"))
}

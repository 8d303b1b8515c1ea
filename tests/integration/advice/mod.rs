//! Every command that plumb advises is taken from its output and run, and keeps its promise.
//!
//! Most tests work on `prod` while `dev` is selected, so advice that forgets the stack fails them.

mod config;
mod follow;
mod guard;
mod packages;
mod runs;
mod stacks;
mod states;

use serde_json::Value;

use crate::support::Sandbox;

const UP: &str = "up -s prod --yes --skip-preview";

/// `index` needs `notes`.
const NOTES: &str = "
resources:
  notes: { type: plumb:File, properties: { path: notes.txt, content: hello } }
  index: { type: plumb:File, properties: { path: index.txt, content: 'see ${notes.path}' } }
outputs:
  size: ${notes.size}
";

fn shop(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    declare(&sandbox, program);
    sandbox.run("stack init prod").success();
    sandbox.run("stack init dev").success();
    sandbox
}

fn deployed(program: &str) -> Sandbox {
    let sandbox = shop(program);
    sandbox.run(UP).success();
    sandbox
}

fn declare(sandbox: &Sandbox, program: &str) {
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
}

fn urn(name: &str) -> String {
    format!("urn:pulumi:prod::shop::plumb:index:File::{name}")
}

fn export(sandbox: &Sandbox) -> Value {
    sandbox.run("stack export -s prod").success().json()
}

/// Whether the state of `prod` has a file of this name.
fn has(sandbox: &Sandbox, name: &str) -> bool {
    let state = export(sandbox);
    let mut resources = state["deployment"]["resources"].as_array().into_iter().flatten();
    resources.any(|resource| resource["urn"] == urn(name))
}

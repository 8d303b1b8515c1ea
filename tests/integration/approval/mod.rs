//! Only what was approved happens, whoever applies the plan.

mod amendments;
mod basis;
mod front_ends;

use plumb::automation::{Stack, Workspace, WorkspaceOptions};

use crate::support::{PASSPHRASE, Sandbox, tools};

const STACK: &str = "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev";

fn declare(sandbox: &Sandbox, program: &str) {
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
}

/// A YAML program on the built-in provider, deployed.
fn deployed(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    declare(&sandbox, program);
    sandbox.run("stack init dev").success();
    sandbox.up().success();
    sandbox
}

/// The sandbox's stack, through the Rust API.
async fn open(sandbox: &Sandbox) -> Stack {
    let mut options = WorkspaceOptions::default();
    options.backend_url = Some(format!("file://{}/backend", sandbox.root().display()));
    options.home = Some(sandbox.root().join("home/.pulumi"));
    options.passphrase = Some(PASSPHRASE.to_owned());
    let workspace = Workspace::open(sandbox.path(""), options).await.unwrap();
    workspace.stack(Some("dev")).await.unwrap()
}

/// Writes a Python policy pack into `rules/`.
fn add_pack(sandbox: &Sandbox, policies: &str) -> Option<()> {
    let sdk = tools::python_sdk()?;
    let runtime = format!("{{name: python, options: {{virtualenv: '{}'}}}}", sdk.display());
    sandbox.write("rules/PulumiPolicy.yaml", format!("runtime: {runtime}\nversion: 1.0.0\n"));
    let program = format!("from pulumi_policy import *\nPolicyPack('rules', [{policies}])\n");
    sandbox.write("rules/__main__.py", program);
    Some(())
}

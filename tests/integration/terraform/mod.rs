//! Real Terraform providers, through the real binary.

#[cfg(target_os = "linux")]
mod benchmark;
pub mod cloud;
mod estate;
mod functions;
mod install;
mod keeping;
mod kubernetes;
mod lifecycle;
mod migration;
mod opentofu;
mod pins;
mod public_keys;
mod registry;
mod sdks;
mod sharing;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use self::opentofu::OpenTofu;
use crate::support::{Sandbox, files_below, tools};

/// Those of the small providers, which need no server.
const SMALL: [&str; 4] = [
    "terraform-provider-random=3.9.0",
    "terraform-provider-local=2.9.0",
    "terraform-provider-tls=4.3.0",
    "terraform-provider-time=0.14.0",
];

/// A filesystem mirror with these conda packages in it.
fn mirror(name: &str, pins: &[&str]) -> Option<PathBuf> {
    Some(tools::conda(&format!("terraform-{name}"), pins)?.join("plugins"))
}

/// The binary of one of the small providers.
fn binary(name: &str) -> Option<PathBuf> {
    let versions = mirror("small", &SMALL)?.join("registry.terraform.io/hashicorp").join(name);
    files_below(&versions).pop()
}

/// The project `shop` with its stack `dev`, and the small providers within reach.
pub fn project(runtime: &str) -> Option<Sandbox> {
    let mut sandbox = Sandbox::new();
    sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror("small", &SMALL)?);
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    sandbox.run("stack init dev").success();
    Some(sandbox)
}

/// A YAML project with these providers added, and `program` as its `Main.yaml`.
fn yaml_project(providers: &[&str], program: &str) -> Option<Sandbox> {
    let sandbox = project("yaml")?;
    for provider in providers {
        sandbox.run(&format!("package add terraform-provider hashicorp/{provider}")).success();
    }
    sandbox.write("Main.yaml", program);
    Some(sandbox)
}

/// A virtual environment.
pub fn stock_python_sdks() -> Option<PathBuf> {
    let sdks =
        ["pulumi==3.272.0", "pulumi_aws==7.51.1", "pulumi_random==4.21.4", "pulumi_tls==5.6.2"];
    // Compiling all of pulumi_aws takes a minute, and a program uses a fiftieth of it.
    tools::pip("terraform-sdks", &[&["--no-compile", "mypy==2.5.0"][..], &sdks].concat())
}

/// A Python project that has the stock SDKs, and the folder in which those are.
fn python_project() -> Option<(Sandbox, PathBuf)> {
    let prefix = stock_python_sdks()?;
    let mut sandbox = project("python")?;
    sandbox.add_to_path(prefix.join("bin")).unset("PYTHONDONTWRITEBYTECODE");
    let python = fs::read_dir(prefix.join("lib")).unwrap().next().unwrap().unwrap().path();
    Some((sandbox, python.join("site-packages")))
}

/// Each change that a preview finds, as `<op> <name> <path>...`. A `!` marks a forcing path.
#[track_caller]
fn planned(sandbox: &Sandbox) -> Vec<String> {
    let preview = sandbox.run("preview --json").success().json();
    let line = |step: &Value| {
        let op = step["op"]
            .as_str()
            .filter(|op| ["create", "update", "replace", "delete"].contains(op))?;
        let name = step["urn"].as_str()?.rsplit("::").next()?;
        let changes = step["detailedDiff"].as_object().into_iter().flatten();
        let paths = changes.map(|(path, change)| {
            format!(
                " {path}{}",
                if change["kind"].as_str().unwrap().ends_with("replace") { "!" } else { "" }
            )
        });
        Some(format!("{op} {name}{}", String::from_iter(paths)))
    };
    let mut lines: Vec<_> = preview["steps"].as_array().unwrap().iter().filter_map(line).collect();
    lines.sort();
    lines
}

/// In the project, the backend, the home and the temporary folder.
#[track_caller]
fn assert_in_no_file(sandbox: &Sandbox, secret: &str) {
    let wanted = regex::bytes::Regex::new(&regex::escape(secret)).unwrap();
    for path in files_below(sandbox.root()) {
        assert!(
            !wanted.is_match(&fs::read(&path).unwrap_or_default()),
            "it is in {}",
            path.display()
        );
    }
}

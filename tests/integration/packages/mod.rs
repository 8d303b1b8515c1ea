//! Packages that come as sources, and the code that plumb writes for a program.

mod components;
mod declarations;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Sandbox, tools};

/// Leaves `node_modules` in `folder` as `npm install` would, with the SDKs of these packages.
/// No package manager may run there afterwards: it would follow the links into the shared tools.
pub fn link_node_modules(sandbox: &Sandbox, folder: &str, packages: &[&str]) -> Option<()> {
    let installed = tools::node_sdk()?.join("node_modules");
    let modules = sandbox.path(folder).join("node_modules");
    fs::create_dir_all(modules.join("@pulumi")).unwrap();
    for name in ["@pulumi/pulumi", "typescript", "@types"] {
        symlink(installed.join(name), modules.join(name)).unwrap();
    }
    for name in packages {
        symlink(format!("../../sdks/{name}"), modules.join("@pulumi").join(name)).unwrap();
    }
    Some(())
}

/// Makes the project a Go module that builds from this machine's caches. Gives the tool.
pub fn use_go(sandbox: &mut Sandbox) -> Option<std::path::PathBuf> {
    let go = tools::require("go")?;
    sandbox.write("go.mod", include_str!("../../fixtures/go/go.mod"));
    for cache in ["GOMODCACHE", "GOCACHE"] {
        let folder = Command::new(&go).args(["env", cache]).output().unwrap().stdout;
        sandbox.env(cache, String::from_utf8(folder).unwrap().trim());
    }
    sandbox.env("GOPROXY", "off");
    Some(go)
}

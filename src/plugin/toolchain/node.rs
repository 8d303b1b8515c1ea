//! JavaScript and TypeScript, on Node or on bun.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::requirement::Requirement;
use super::{Code, Role, read_json, script, with_scripts};
use crate::blocking;
use crate::model::{Error, PackageSpec, Result};
use crate::plugin::Launch;
use crate::plugin::debugging::{Debugger, Tool};

const BOOTSTRAP: [(&str, &str); 5] = [
    script!("run.cjs"),
    script!("spare.cjs"),
    script!("type_client.cjs"),
    script!("type_server.cjs"),
    script!("services.cjs"),
];
/// How the options start that are known to have Node load nothing.
const HARMLESS_OPTIONS: [&str; 6] =
    ["--max-", "--no-", "--enable-source-maps", "--trace-", "--stack-", "--dns-result-order"];

/// Each package manager, and the lock file that gives it away.
const MANAGERS: [(&str, &str); 5] = [
    ("npm", "package-lock.json"),
    ("yarn", "yarn.lock"),
    ("pnpm", "pnpm-lock.yaml"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
];

fn is_bun(code: Code<'_>) -> bool {
    code.sources.runtime.name == "bun"
}

/// bun reads `.env` files and loads what its settings name as it starts.
pub(super) fn can_start_ahead(code: Code<'_>) -> bool {
    let inherited = code.launcher.variable("NODE_OPTIONS").unwrap_or_default();
    let own = code.option("nodeargs").ok().flatten().unwrap_or_default();
    let mut options = inherited.split_whitespace().chain(own.split_whitespace());
    let is_harmless = |option: &str| HARMLESS_OPTIONS.iter().any(|it| option.starts_with(it));
    !is_bun(code) && options.all(|option| is_harmless(&option.replace('_', "-")))
}

/// Whether the SDK compiles it. bun reads TypeScript itself.
pub(super) fn is_typescript(code: Code<'_>) -> Result<bool> {
    Ok(!is_bun(code) && code.flag("typescript")?.unwrap_or(true))
}

pub(super) fn launch(code: Code<'_>, role: Role) -> Result<Launch> {
    let is_bun = is_bun(code);
    let mut node = if is_bun { code.tool("bun", "bun")? } else { code.tool("node", "Node.js")? };
    if let Some(debugger) = Debugger::wanted(code.launcher, role, Tool::Inspector)? {
        node.arg(format!("--inspect-brk={}", debugger.address));
    }
    if let Some(arguments) = code.option("nodeargs")? {
        let unbalanced = || Error::other("the runtime option nodeargs has an unclosed quote");
        node.args(shlex::split(arguments).ok_or_else(unbalanced)?);
    }
    if is_typescript(code)? {
        node.env("PULUMI_NODEJS_TYPESCRIPT", "true");
    }
    if let Some(path) = code.option("tsconfig")? {
        node.env("PULUMI_NODEJS_TSCONFIG_PATH", path);
    }
    let mut launch = with_scripts(node, &BOOTSTRAP)?;
    let directory = &code.sources.directory;
    launch.command.arg(directory);
    match role {
        Role::Program => launch.command.arg("run"),
        Role::DynamicProvider => launch.command.arg("dynamic-provider"),
        Role::PolicyPack => launch.command.arg("run-policy-pack"),
        Role::Provider => launch.command.arg("run-plugin").arg(directory),
    };
    Ok(launch)
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    let Some(folder) = code.folder_with("package.json") else { return Ok(()) };
    let locked = || {
        let mut folders = folder.ancestors();
        folders.find_map(|at| MANAGERS.iter().find(|(_, lock)| at.join(lock).exists()))
    };
    let manager = match code.choice("packagemanager", &["auto", "npm", "yarn", "pnpm", "bun"])? {
        None if is_bun(code) => "bun",
        None | Some("auto") => locked().map_or("npm", |(name, _)| name),
        Some(named) => named,
    };
    let mut command = code.tool(manager, manager)?;
    command.arg("install").current_dir(folder);
    // Pulumi leaves the flag out for bun too.
    if code.flag("production")?.unwrap_or(false) && manager != "bun" {
        command.arg("--production");
    }
    code.launcher.run(&format!("{manager} install"), command).await
}

pub(super) async fn packages(code: Code<'_>) -> Result<Vec<PackageSpec>> {
    let folders = code.sources.directory.ancestors().map(|at| at.join("node_modules")).collect();
    Ok(blocking::run(|| scan(folders)).await)
}

#[derive(Deserialize)]
struct Manifest {
    name: String,
    version: Option<String>,
    pulumi: Requirement,
}

/// Reads the packages in each of `folders`, and in the `node_modules` of those packages.
fn scan(mut folders: Vec<PathBuf>) -> Vec<PackageSpec> {
    let mut seen = HashSet::new();
    let mut packages = Vec::new();
    while let Some(folder) = folders.pop() {
        // Workspaces link packages to each other, in circles too.
        if !folder.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b"@") {
                folders.push(entry.path());
            } else {
                packages.extend(required_by(&entry.path()));
                folders.push(entry.path().join("node_modules"));
            }
        }
    }
    packages
}

fn required_by(package: &Path) -> Option<PackageSpec> {
    let manifest: Manifest = read_json(&package.join("package.json"))?;
    manifest.pulumi.package(manifest.name.strip_prefix("@pulumi/"), manifest.version.as_deref())
}

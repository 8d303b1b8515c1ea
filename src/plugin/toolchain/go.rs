//! Go.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::TempDir;
use tokio::process::Command;

use super::requirement::Requirement;
use super::{Code, Role, go_binary, read_json, scratch};
use crate::asset::sha256;
use crate::blocking;
use crate::model::{Context, Error, PackageSpec, Result};
use crate::plugin::Launch;
use crate::plugin::debugging::{Debugger, Tool};

fn go(code: Code<'_>, arguments: &[&str]) -> Result<Command> {
    let mut go = code.tool("go", "Go")?;
    go.args(arguments);
    Ok(go)
}

pub(super) async fn launch(code: Code<'_>, role: Role) -> Result<Launch> {
    if code.launcher.debugging().label(role).is_some() {
        return launch_in_debugger(code, role).await;
    }
    if let Some(binary) = code.prebuilt()? {
        return Ok(code.command(binary).into());
    }
    let directory = &code.sources.directory;
    if let Some(target) = code.option("buildTarget")? {
        return Ok(build(code, &directory.join(target)).await?.into());
    }
    // Linking takes seconds, and Go skips it if its output is up to date. So each build starts from
    // the last one's, under a name of its own since several can run at once.
    let builds = code.launcher.cache().folder_for_builds();
    let beside = fs::create_dir_all(&builds).and_then(|()| TempDir::new_in(&builds));
    let scratch = beside.or_else(|_| scratch())?;
    let last = builds.join(sha256(directory.as_os_str().as_encoded_bytes()).map_err(Error::other)?);
    let binary = scratch.path().join("program");
    let spare = scratch.path().join("spare");
    fs::hard_link(&last, &binary).ok();
    let command = build(code, &binary).await?;
    fs::hard_link(&binary, &spare).and_then(|()| fs::rename(&spare, &last)).ok();
    Ok(Launch { scratch: Some(scratch.into()), ..command.into() })
}

async fn launch_in_debugger(code: Code<'_>, role: Role) -> Result<Launch> {
    let scratch = scratch()?;
    let prebuilt = code.prebuilt()?;
    let binary = prebuilt.clone().unwrap_or_else(|| scratch.path().join("program"));
    if prebuilt.is_none() {
        let mut build = go(code, &["build", "-buildvcs=false", "-gcflags=-N -l", "-o"])?;
        build.arg(&binary);
        code.launcher.run_quietly("go build", build).await?;
    }
    let mut command = match Debugger::wanted(code.launcher, role, Tool::Delve)? {
        Some(debugger) => debugger.around(code.launcher, &binary)?,
        None => code.command(binary),
    };
    command.current_dir(&code.sources.directory);
    Ok(Launch { scratch: Some(scratch.into()), ..command.into() })
}

/// Returns the command that runs what was built.
async fn build(code: Code<'_>, binary: &Path) -> Result<Command> {
    let mut build = go(code, &["build", "-buildvcs=false", "-o"])?;
    build.arg(binary);
    code.launcher.run_quietly("go build", build).await?;
    Ok(code.command(binary))
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    code.launcher.run("go mod tidy", go(code, &["mod", "tidy"])?).await
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Package {
    module: Option<Module>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "PascalCase")]
struct Module {
    path: String,
    version: Option<String>,
    /// Absent if the module is vendored.
    dir: Option<PathBuf>,
}

/// Go SDKs do not know their own version, so this is what picks the version of a default provider.
pub(super) async fn packages(code: Code<'_>) -> Result<Vec<PackageSpec>> {
    let mut packages = packages_of_sources(code).await?;
    // A binary that is missing is reported when it is to run.
    if let Ok(Some(binary)) = code.prebuilt() {
        for sdk in go_binary::provider_sdks(binary).await? {
            // A binary does not say where anyone else's provider is downloaded from.
            if sdk.is_pulumis && !packages.iter().any(|it| it.plugin == sdk.package.plugin) {
                packages.push(sdk.package);
            }
        }
    }
    Ok(packages)
}

async fn packages_of_sources(code: Code<'_>) -> Result<Vec<PackageSpec>> {
    let Some(root) = code.folder_with("go.mod") else { return Ok(Vec::new()) };
    if code.option("binary")?.is_some() && code.launcher.which("go").is_none() {
        return Ok(Vec::new());
    }
    // Listing packages, not modules, downloads what a build needs and nothing more.
    let list = go(code, &["list", "-e", "-buildvcs=false", "-deps", "-json=Module"])?;
    let listed = code.launcher.capture("go list", list).await?;
    let parsed = serde_json::Deserializer::from_str(&listed).into_iter::<Package>();
    let packages: Vec<_> = parsed.collect::<Result<_, _>>().context("go list")?;
    let mut modules: Vec<_> = packages.into_iter().filter_map(|package| package.module).collect();
    modules.sort();
    modules.dedup();
    let root = root.to_owned();
    Ok(blocking::run(move || modules.iter().filter_map(|it| required_by(it, &root)).collect())
        .await)
}

fn required_by(module: &Module, root: &Path) -> Option<PackageSpec> {
    let folder = module.dir.clone().unwrap_or_else(|| root.join("vendor").join(&module.path));
    let below = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let nested = below(&folder.join("go")).chain(below(&folder)).map(|entry| entry.path());
    let mut places = [folder.clone()].into_iter().chain(nested);
    let required: Requirement = places.find_map(|at| read_json(&at.join("pulumi-plugin.json")))?;
    let name = module.path.split('/').nth(2).and_then(|name| name.strip_prefix("pulumi-"));
    let version = module.version.as_deref().map(release_of);
    required.package(name, version.as_deref())
}

/// The release that a pseudo-version such as `v1.2.4-0.20260101000000-0123456789ab` follows.
pub(super) fn release_of(version: &str) -> String {
    let version = version.trim_start_matches('v').trim_end_matches("+incompatible");
    match semver::Version::parse(version) {
        Ok(next) if next.pre.starts_with("0.") && next.patch > 0 => {
            format!("{}.{}.{}", next.major, next.minor, next.patch - 1)
        }
        _ => version.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_at_a_commit_uses_the_release_before_it() {
        assert_eq!(release_of("v1.2.4-0.20260101000000-0123456789ab"), "1.2.3");
        assert_eq!(release_of("v4.0.0-alpha.1"), "4.0.0-alpha.1");
    }
}

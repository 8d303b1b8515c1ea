//! .NET.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::process::Command;

use super::requirement::Requirement;
use super::{Code, read_json};
use crate::blocking;
use crate::input::{self, Limit};
use crate::model::{PackageSpec, Result};
use crate::plugin::Launch;

fn dotnet(code: Code<'_>) -> Result<Command> {
    code.tool(code.option("use-executor")?.unwrap_or("dotnet"), "the .NET SDK")
}

/// The project file that `main` names, or the folder in which `dotnet` finds it.
fn project(code: Code<'_>) -> PathBuf {
    code.sources.directory.join(&code.sources.entry).components().collect()
}

pub(super) async fn launch(code: Code<'_>) -> Result<Launch> {
    let command = match code.prebuilt()? {
        Some(library) if library.extension().is_some_and(|extension| extension == "dll") => {
            let mut dotnet = dotnet(code)?;
            dotnet.arg(library);
            dotnet
        }
        Some(executable) => code.command(executable),
        None => {
            install(code).await?;
            let mut dotnet = dotnet(code)?;
            dotnet.args(["run", "--no-build", "--project"]).arg(project(code)).arg("--");
            dotnet
        }
    };
    Ok(command.into())
}

pub(super) async fn install(code: Code<'_>) -> Result<()> {
    if code.option("binary")?.is_some() {
        return Ok(());
    }
    let mut build = dotnet(code)?;
    build.args(["build", "-nologo"]).arg(project(code));
    code.launcher.run_quietly("dotnet build", build).await
}

/// What a restore has found, in `obj/project.assets.json`. A binary's `.deps.json` has a part of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Restored {
    /// By `<name>/<version>`, which in lower case is also a library's folder.
    libraries: BTreeMap<String, IgnoredAny>,
    package_folders: BTreeMap<PathBuf, IgnoredAny>,
}

fn assets(code: Code<'_>) -> PathBuf {
    code.sources.directory.join("obj/project.assets.json")
}

pub(super) fn sdk_version(code: Code<'_>) -> Option<semver::Version> {
    let listing = match code.prebuilt().ok()? {
        Some(library) if library.extension().is_some_and(|extension| extension == "dll") => {
            library.with_extension("deps.json")
        }
        Some(executable) => executable.with_added_extension("deps.json"),
        None => assets(code),
    };
    let restored: Restored = read_json(&listing)?;
    restored.libraries.keys().find_map(|library| library.strip_prefix("Pulumi/")?.parse().ok())
}

/// Finds none before the first build. A run does without, as the SDKs name their versions.
pub(super) async fn packages(code: Code<'_>) -> Vec<PackageSpec> {
    let assets = assets(code);
    blocking::run(move || {
        let restored: Restored = read_json(&assets).unwrap_or_default();
        let required = restored.libraries.keys().filter_map(|library| {
            let library = library.to_lowercase();
            restored.package_folders.keys().find_map(|folder| required_by(&library, folder))
        });
        required.collect()
    })
    .await
}

fn required_by(library: &str, folder: &Path) -> Option<PackageSpec> {
    let (name, version) = library.split_once('/')?;
    let content = folder.join(library).join("content");
    let required: Requirement = read_json(&content.join("pulumi-plugin.json"))?;
    // Its last line is the provider's version, where that is not the library's.
    let noted = input::read_text(&content.join("version.txt"), Limit::WRITTEN).unwrap_or_default();
    let version = noted.split_whitespace().last().unwrap_or(version);
    required.package(Some(name.trim_start_matches("pulumi.")), Some(version))
}

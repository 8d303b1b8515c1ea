//! A generated SDK on disk, and in the program's list of dependencies.

mod link;
mod marks;
mod replace;

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use serde_json::Value as Json;

pub use self::link::{AddedPackage, INSTALL, link};
pub use self::replace::replace;
use super::schema::Identity;
use crate::model::{Context, PackageSpec, Result};
use crate::project::Project;
use crate::yaml::Document;

pub fn of(project: &Project, package: &str) -> PathBuf {
    project.root().join("sdks").join(package)
}

/// The name of a schema's package, and that of its SDK's folder.
pub fn names(schema: &Json) -> Result<(String, String)> {
    let identity = Identity::read(schema).context("invalid schema")?;
    Ok((identity.name.clone(), identity.folder()))
}

/// Whether Pulumi generated this folder, for exactly this package that parameters make.
pub fn is_pulumis(folder: &Path, package: &PackageSpec) -> bool {
    let Some(parameters) = &package.parameterization else { return false };
    let value = BASE64_STANDARD.encode(&parameters.value);
    is_by_pulumi(folder) && parameterization(folder).is_some_and(|found| found["value"] == value)
}

/// Whether Pulumi generated this folder, for the release that has this schema.
pub fn is_pulumis_for(folder: &Path, schema: &Json) -> bool {
    let is_same = |manifest: Json| match schema.get("parameterization") {
        Some(made) => manifest["parameterization"]["value"] == made["parameter"],
        None => manifest["version"] == schema["version"],
    };
    is_by_pulumi(folder) && plugin_manifests(folder).any(is_same)
}

fn is_by_pulumi(folder: &Path) -> bool {
    let attributes = fs::read_to_string(folder.join(".gitattributes")).unwrap_or_default();
    attributes.starts_with("* linguist-generated") && !folder.join(replace::LIST).exists()
}

/// The version of the Terraform provider that the SDK in this folder was generated from.
pub fn provider_version(folder: &Path) -> Option<String> {
    parameterization(folder)?["version"].as_str().map(String::from)
}

fn parameterization(folder: &Path) -> Option<Json> {
    plugin_manifests(folder).find_map(|manifest| manifest.get("parameterization").cloned())
}

/// What may say which plugin the SDK is for. Each language has that in another file.
fn plugin_manifests(folder: &Path) -> impl Iterator<Item = Json> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = entries.filter_map(|path| {
        if path.is_dir() {
            return Some(path.join("pulumi-plugin.json"));
        }
        let is_yaml = path.extension().is_some_and(|extension| extension == "yaml");
        if is_yaml || path.ends_with("package.json") { Some(path) } else { None }
    });
    files.filter_map(|file| {
        let json = Document::read(&file).ok()?.root.to_json();
        Some(json.get("pulumi").unwrap_or(&json).clone())
    })
}

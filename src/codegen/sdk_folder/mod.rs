//! A generated SDK on disk, and in the program's list of dependencies.

mod link;
mod marks;
mod replace;

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use serde_json::Value as Json;

pub use self::link::{AddedPackage, link};
pub use self::replace::replace;
use crate::model::PackageSpec;
use crate::project::Project;
use crate::yaml::Document;

pub fn of(project: &Project, package: &str) -> PathBuf {
    project.root().join("sdks").join(package)
}

/// Whether Pulumi generated this folder, for exactly this package.
pub fn is_pulumis(folder: &Path, package: &PackageSpec) -> bool {
    let Some(parameters) = &package.parameterization else { return false };
    let attributes = fs::read_to_string(folder.join(".gitattributes")).unwrap_or_default();
    let value = BASE64_STANDARD.encode(&parameters.value);
    attributes.starts_with("* linguist-generated")
        && !folder.join(replace::LIST).exists()
        && parameterization(folder).is_some_and(|found| found["value"] == value)
}

/// The version of the Terraform provider that the SDK in this folder was generated from.
pub fn provider_version(folder: &Path) -> Option<String> {
    parameterization(folder)?["version"].as_str().map(String::from)
}

/// Each language has it in another file.
fn parameterization(folder: &Path) -> Option<Json> {
    let entries = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let mut files = entries.filter_map(|path| {
        if path.is_dir() {
            return Some(path.join("pulumi-plugin.json"));
        }
        let is_yaml = path.extension().is_some_and(|extension| extension == "yaml");
        if is_yaml || path.ends_with("package.json") { Some(path) } else { None }
    });
    files.find_map(|file| {
        let json = Document::read(&file).ok()?.root.to_json();
        json.get("pulumi").unwrap_or(&json).get("parameterization").cloned()
    })
}

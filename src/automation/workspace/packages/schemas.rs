//! Gets the schemas of packages, from files, plugins and Terraform providers.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::blocking;
use crate::codegen::{self, Language, Sdk};
use crate::input::{Limit, read_text};
use crate::model::{Config, Context, PackageSpec, Result};
use crate::plugin::{Launcher, Wanted};
use crate::project::PackageSource;
use crate::provider::{Host, Provider, terraform};
use crate::runtime::yaml::YamlPlugins;
use crate::yaml::Document;

pub async fn of_file(path: PathBuf) -> Result<Json> {
    blocking::run(move || {
        if path.extension().is_some_and(|ending| ending == "json") {
            return parse(&read_text(&path, Limit::GENERATED)?).with_context(|| path.display());
        }
        Ok(Document::read(&path)?.root.to_json())
    })
    .await
}

/// The text may have been read by a caller, with its byte order mark.
pub fn parse(text: &str) -> Result<Json> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).context("invalid schema")
}

/// `arguments` make a package of a plugin that takes parameters.
pub async fn of_package(
    launcher: &Launcher,
    package: &PackageSpec,
    arguments: &[String],
) -> Result<Json> {
    let text = if terraform::serves(package, launcher) {
        let bridge = terraform::open(package, launcher).await?;
        bridge.close().await;
        bridge.check_selection()?;
        bridge.schema().await?
    } else {
        let plugins = Arc::new(YamlPlugins::default());
        let host = Host::start(launcher.clone(), &Config::default(), plugins).await?;
        host.schema(package, arguments).await?
    };
    blocking::run(move || parse(&text)).await
}

/// That of the plugin which an entry of the project file names. The entry is given back with the
/// version that was taken, where a later one might come.
pub async fn of_entry(
    launcher: &Launcher,
    name: &str,
    mut entry: PackageSource,
) -> Result<(Json, PackageSource)> {
    if entry.is_in_git() && entry.version.is_none() {
        let latest = launcher.installer().latest(&Wanted::provider(&entry.plugin(name))?).await?;
        let commit = latest.pre.strip_prefix('x').map(String::from);
        entry.version = Some(commit.unwrap_or_else(|| format!("v{latest}")));
    }
    let source = entry.plugin(name);
    // Under its key, the launcher finds the entry again, with its source and its checksums.
    let package = PackageSpec { plugin: name.to_owned(), ..source.clone() };
    let launcher = launcher.clone().with_package(name, entry.clone());
    if entry.is_path() {
        launcher.install_local(&Wanted::provider(&package)?).await?;
    }
    let mut schema = of_package(&launcher, &package, &entry.parameters).await?;
    if !schema.is_object() {
        return Err(crate::model::Error::other("its plugin has no schema"));
    }
    if let Some(url) = source.download_url {
        // Code in a repository does not know where that is, or under which tag.
        if entry.is_in_git() {
            let owner = url.split('/').nth(3).filter(|_| url.split('/').count() > 4);
            if schema["namespace"].as_str().is_none_or(str::is_empty) {
                schema["namespace"] =
                    owner.map(|owner| owner.to_lowercase().replace('.', "-")).into();
            }
            let versioned = match schema.get_mut("parameterization") {
                Some(base) if base["baseProvider"].is_object() => &mut base["baseProvider"],
                _ => &mut schema,
            };
            versioned["version"] = source.version.into();
        }
        schema["pluginDownloadURL"] = url.into();
    }
    Ok((schema, entry))
}

/// Fetches the schemas that this one refers to, which say what their SDKs call those types.
pub async fn generate(launcher: &Launcher, schema: Json, language: Language) -> Result<Sdk> {
    let mut others = Vec::new();
    let referenced = codegen::referenced_packages(&schema);
    for (name, version) in referenced.into_iter().filter(|_| language != Language::Yaml) {
        let package = PackageSpec { version: Some(version), ..PackageSpec::named(&name) };
        let other = of_package(launcher, &package, &[]).await;
        let mut other =
            other.with_context(|| format!("the schema refers to the package {name}"))?;
        if other.is_object() && other["version"].is_null() {
            other["version"] = package.version.into();
        }
        others.push(other);
    }
    blocking::run(move || codegen::generate(&schema, &others, language)).await
}

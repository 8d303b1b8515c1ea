//! Where a project says that its packages and plugins come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::files::cleaned;
use crate::yaml::{Fault, Kind, Node};

/// An entry under `packages`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageSource {
    /// A plugin's name, a path or a repository.
    pub source: String,
    pub version: Option<String>,
    pub parameters: Vec<String>,
    /// As written, by `<os>-<arch>`.
    pub checksums: BTreeMap<String, String>,
    pub download_url: Option<String>,
    pub extensions: Vec<String>,
}

/// The `plugins` section.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plugins {
    pub providers: Vec<LocalPlugin>,
    pub languages: Vec<LocalPlugin>,
    pub analyzers: Vec<LocalPlugin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalPlugin {
    pub name: String,
    /// Of its folder, absolute.
    pub path: PathBuf,
    pub version: Option<String>,
}

impl PackageSource {
    /// The `packages` of a project file or a `PulumiPlugin.yaml`, by name.
    pub fn all_in(root: &Node) -> Result<BTreeMap<String, Self>, Fault> {
        let entries = root.entries_at("packages")?;
        entries
            .iter()
            .map(|entry| Ok((entry.key.clone(), Self::from_node(&entry.value)?)))
            .collect()
    }

    fn from_node(node: &Node) -> Result<Self, Fault> {
        if let Kind::Scalar(_) = node.kind {
            let text = node.text()?;
            let (source, version) = text.split_once('@').unwrap_or((text, ""));
            let version = Some(version.to_owned()).filter(|version| !version.is_empty());
            return Ok(Self { source: source.to_owned(), version, ..Self::default() });
        }
        node.allow_only(&[
            "source",
            "version",
            "parameters",
            "checksums",
            "pluginDownloadURL",
            "extensions",
        ])?;
        let texts = |key| -> Result<Vec<_>, Fault> {
            node.items_at(key)?.iter().map(|item| item.text().map(str::to_owned)).collect()
        };
        let checksums = node.entries_at("checksums")?.iter();
        Ok(Self {
            source: required(node, "source")?,
            version: node.text_at("version")?,
            parameters: texts("parameters")?,
            checksums: checksums
                .map(|entry| Ok((entry.key.clone(), entry.value.text()?.to_owned())))
                .collect::<Result<_, Fault>>()?,
            download_url: node.text_at("pluginDownloadURL")?,
            extensions: texts("extensions")?,
        })
    }

    pub(super) fn to_json(&self) -> Json {
        let Self { source, version, parameters, checksums, download_url, extensions } = self;
        let fields = [
            ("source", json!(source)),
            ("version", json!(version)),
            ("parameters", json!(parameters)),
            ("checksums", json!(checksums)),
            ("pluginDownloadURL", json!(download_url)),
            ("extensions", json!(extensions)),
        ];
        let empty = [Json::Null, json!([]), json!({})];
        fields.into_iter().filter(|(_, value)| !empty.contains(value)).collect()
    }
}

impl Plugins {
    pub(super) fn from_project(root: &Node, folder: &Path) -> Result<Self, Fault> {
        let Some(section) = root.get("plugins") else { return Ok(Self::default()) };
        section.entries()?;
        let plugin = |node: &Node| {
            node.allow_only(&["name", "path", "version"])?;
            let (name, path) = (required(node, "name")?, required(node, "path")?);
            let version = node.text_at("version")?;
            Ok(LocalPlugin { name, path: cleaned(&folder.join(path)), version })
        };
        let list = |key| section.items_at(key)?.iter().map(plugin).collect::<Result<_, Fault>>();
        Ok(Self {
            providers: list("providers")?,
            languages: list("languages")?,
            analyzers: list("analyzers")?,
        })
    }
}

fn required(map: &Node, key: &str) -> Result<String, Fault> {
    let node = map.get(key).ok_or_else(|| map.fault(format!("`{key}` is missing here")))?;
    node.text().map(str::to_owned)
}

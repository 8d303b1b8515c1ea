//! Where a project says that its packages and plugins come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use serde_json::{Value as Json, json};

use super::Project;
use super::files::cleaned;
use crate::model::{Error, PackageSpec, Result};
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

    pub fn is_path(&self) -> bool {
        self.source.starts_with(['.', '/'])
    }

    /// A URL, or a path whose first part is a host.
    pub fn is_in_git(&self) -> bool {
        let (first, _) = self.source.split_once('/').unwrap_or_default();
        !self.is_path() && (first.contains('.') || matches!(first, "git:" | "https:" | "http:"))
    }

    /// For `[SOURCE/]PUBLISHER/NAME` in Pulumi's registry, unless that is one of Pulumi's own.
    pub fn registry_url(&self) -> Option<String> {
        let (publisher, _) = self.source.rsplit_once('/')?;
        let is_located =
            self.is_path() || self.is_in_git() || matches!(publisher, "pulumi" | "pulumi/pulumi");
        if is_located { None } else { Some(format!("registry://{}", self.source)) }
    }

    /// The plugin that this entry stands for, without its checksums. `name` is its key.
    pub fn plugin(&self, name: &str) -> PackageSpec {
        let is_named_by_key = self.is_path() || self.is_in_git();
        let last_part = self.source.rsplit('/').next().unwrap_or(name);
        let mut package = PackageSpec::named(if is_named_by_key { name } else { last_part });
        package.version = self.version.as_deref().map(|text| self.full_version(text));
        package.download_url.clone_from(&self.download_url);
        if self.is_in_git() {
            let address = self.source.split_once("://").map_or(&*self.source, |(_, rest)| rest);
            package.download_url = Some(format!("git://{address}"));
        }
        package
    }

    /// As Pulumi reads it: `v1.2` is 1.2.0, and a commit is a pre-release of 0.0.0.
    fn full_version(&self, text: &str) -> String {
        let is_commit = text.len() >= 4 && text.chars().all(|c| c.is_ascii_hexdigit());
        if is_commit && self.is_in_git() {
            return format!("0.0.0-x{text}");
        }
        let number = text.trim_start_matches('v');
        let padded =
            format!("{number}{}", ".0".repeat(2usize.saturating_sub(number.matches('.').count())));
        if semver::Version::parse(&padded).is_ok() { padded } else { text.to_owned() }
    }

    /// By `<os>-<arch>`. Each is written in hex, or in base64 as Pulumi's JSON has it.
    pub fn decoded_checksums(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let decoded = |(platform, text): (&String, &String)| {
            let readings = [hex::decode(text).ok(), BASE64_STANDARD.decode(text).ok()];
            let sum =
                readings.into_iter().flatten().find(|sum| sum.len() == 32).ok_or_else(|| {
                    Error::other(format!("its checksum for {platform} is not a SHA-256")).with_hint(
                        "write the 64 hex digits that `sha256sum` prints for the archive",
                    )
                })?;
            // Pulumi's own example has this spelling.
            Ok((platform.replace("-x64", "-amd64"), sum))
        };
        self.checksums.iter().map(decoded).collect()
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

impl Project {
    /// Whether the project file says in which folder this provider is.
    pub fn gives_path_of(&self, provider: &str) -> bool {
        self.plugins.providers.iter().any(|plugin| plugin.name == provider)
            || self.packages.get(provider).is_some_and(PackageSource::is_path)
    }
}

impl Plugins {
    pub(super) fn from_project(root: &Node, folder: &Path) -> Result<Self, Fault> {
        let Some(section) = root.get("plugins") else { return Ok(Self::default()) };
        section.entries()?;
        let plugin = |node: &Node| {
            node.allow_only(&["name", "path", "version"])?;
            let name = required(node, "name")?;
            let path = required(node, "path")?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_and_not_the_key_says_what_is_fetched() {
        for (source, version, expected) in [
            ("random", "v4.18", "random 4.18.0 "),
            ("pulumi/pulumi/random", "4", "random 4.0.0 "),
            ("acme/vpc", "1.0.0", "vpc 1.0.0 registry://acme/vpc"),
            ("./vpc", "1.0.0", "key 1.0.0 "),
            ("git.example/acme/vpc", "v1.0.0-rc.1", "key 1.0.0-rc.1 git://git.example/acme/vpc"),
            ("https://git.example/a/b", "0a1b2c3", "key 0.0.0-x0a1b2c3 git://git.example/a/b"),
        ] {
            let entry = PackageSource {
                source: source.into(),
                version: Some(version.into()),
                ..PackageSource::default()
            };
            let PackageSpec { plugin, version, download_url, .. } = entry.plugin("key");
            let url = download_url.or(entry.registry_url()).unwrap_or_default();
            assert_eq!(format!("{plugin} {} {url}", version.unwrap()), expected);
        }
    }
}

//! Which plugin serves a package.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PackageSpec {
    /// The plugin's name, as in `pulumi-resource-<plugin>`.
    pub plugin: String,
    /// The plugin's version, without a leading `v`. Absent means the newest installed.
    pub version: Option<String>,
    pub download_url: Option<String>,
    /// SHA-256 of the plugin's archive, by `<os>-<arch>`.
    pub checksums: BTreeMap<String, Vec<u8>>,
    pub parameterization: Option<Parameterization>,
}

/// What turns a generic plugin, such as the Terraform bridge, into one package.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Parameterization {
    pub name: String,
    pub version: String,
    pub value: Vec<u8>,
}

impl PackageSpec {
    pub fn named(plugin: impl Into<String>) -> Self {
        Self { plugin: plugin.into(), ..Self::default() }
    }

    /// The name that the package's type tokens start with.
    pub fn package(&self) -> &str {
        self.parameterization.as_ref().map_or(&self.plugin, |parameters| &parameters.name)
    }

    pub fn package_version(&self) -> Option<&str> {
        match &self.parameterization {
            Some(parameters) => Some(&parameters.version),
            None => self.version.as_deref(),
        }
    }
}

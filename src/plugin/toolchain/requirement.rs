//! How a library says which provider it needs: `pulumi-plugin.json`, or `pulumi` in `package.json`.

use base64::prelude::*;
use serde::Deserialize;

use crate::model::{PackageSpec, Parameterization};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requirement {
    resource: bool,
    name: Option<String>,
    version: Option<String>,
    server: Option<String>,
    parameterization: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    name: String,
    version: String,
    /// In base64.
    value: String,
}

impl Requirement {
    /// `name` and `version` are the library's own, for a requirement that leaves them out.
    pub fn package(self, name: Option<&str>, version: Option<&str>) -> Option<PackageSpec> {
        if !self.resource {
            return None;
        }
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let plugin = filled(self.name).or(name.map(Into::into))?;
        let version = filled(self.version).or(version.map(Into::into));
        let version = version.and_then(|v| semver::Version::parse(v.trim_start_matches('v')).ok());
        let parameterization = match self.parameterization {
            Some(Parameters { name, version, value }) => {
                Some(Parameterization { name, version, value: BASE64_STANDARD.decode(value).ok()? })
            }
            None => None,
        };
        Some(PackageSpec {
            version: version.map(|version| version.to_string()),
            download_url: filled(self.server),
            parameterization,
            ..PackageSpec::named(plugin)
        })
    }
}

//! Gives a Terraform provider the tokens and property names of a published Pulumi SDK.

mod generate;
mod pairing;
mod published;
mod python;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::generate::{Coverage, generate};
pub use self::published::Published;
use super::source::Location;
use super::versioned;
use crate::input::Limit;
use crate::model::Result;

const FORMAT: u32 = 1;
const FOLDER: &str = "terraform-mappings";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Mapping {
    version: u32,
    pub package: String,
    pub provider: Location,
    #[serde(default)]
    pub settings: Fields,
    /// By token.
    #[serde(default)]
    pub resources: BTreeMap<String, Member>,
    #[serde(default)]
    pub functions: BTreeMap<String, Member>,
    /// Tokens that the SDK has and the provider does not.
    #[serde(default)]
    pub unmatched: Vec<String>,
}

/// A resource or a function.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Member {
    pub terraform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_name: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: Fields,
}

/// By Terraform name, and only where the SDK departs from the usual rules.
pub type Fields = BTreeMap<String, FieldOverride>;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldOverride {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether a list is given as its only item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub single: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub document: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub asset: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: Fields,
}

impl Mapping {
    pub fn path(root: &Path, package: &str) -> PathBuf {
        root.join(FOLDER).join(format!("{}.json", package.replace('/', "_")))
    }

    /// The packages that a project has mappings for.
    pub fn packages(root: &Path) -> Vec<String> {
        let files = std::fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten();
        files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.into()))
            .collect()
    }

    /// `None` if the project has no mapping for the package.
    pub fn load(root: &Path, package: &str) -> Result<Option<Self>> {
        let hint = "upgrade plumb, or map it again with `plumb package map SDK PROVIDER`";
        versioned::read(&Self::path(root, package), Limit::GENERATED, FORMAT, hint)
    }

    /// One resource to a line, so that a new version makes a readable diff.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_value(self).unwrap_or_default();
        let entry = |(key, value): (&String, &serde_json::Value)| {
            let lines: Vec<_> = match (key.as_str(), value) {
                ("resources" | "functions", serde_json::Value::Object(members)) => members
                    .iter()
                    .map(|(token, m)| format!("\n    {}: {m}", serde_json::json!(token)))
                    .collect(),
                _ => return format!("  \"{key}\": {value}"),
            };
            format!("  \"{key}\": {{{}\n  }}", lines.join(","))
        };
        let entries: Vec<_> = json.as_object().into_iter().flatten().map(entry).collect();
        format!("{{\n{}\n}}\n", entries.join(",\n"))
    }
}

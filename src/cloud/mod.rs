//! A client for the Pulumi Cloud API.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone)]
pub struct Client {}

/// A policy pack that an organization demands of a stack.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredPolicy {
    pub name: String,
    pub version: u64,
    pub version_tag: String,
    /// Where its `.tgz` can be downloaded.
    pub pack_location: String,
    /// Settings by policy name.
    pub config: BTreeMap<String, serde_json::Value>,
    /// Environments that supply further settings.
    pub environments: Vec<String>,
}

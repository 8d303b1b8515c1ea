//! Resource options as a program gives them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::go::{or_default, serialize_number};
use super::{Error, ProviderRef, Result, Urn, Value};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResourceOptions {
    pub depends_on: Vec<Urn>,
    /// Taken from the parent when absent, like `retain_on_delete` and `deleted_with`.
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub provider: Option<ProviderRef>,
    /// Providers for this resource and its descendants, by package.
    pub providers: BTreeMap<String, ProviderRef>,
    pub version: Option<String>,
    pub plugin_download_url: Option<String>,
    pub plugin_checksums: BTreeMap<String, Vec<u8>>,
    pub aliases: Vec<Alias>,
    /// The ID of an existing cloud object to adopt.
    pub import: Option<String>,
    pub ignore_changes: Vec<String>,
    pub replace_on_changes: Vec<String>,
    pub replace_with: Vec<Urn>,
    pub replacement_trigger: Value,
    /// Overrides the provider's choice of order, either way.
    pub delete_before_replace: Option<bool>,
    pub additional_secret_outputs: Vec<String>,
    pub custom_timeouts: Timeouts,
    pub hide_diffs: Vec<String>,
    pub hooks: HookBindings,
    /// For a provider: variables of our environment (keys) that its process gets under other names.
    pub env_var_mappings: BTreeMap<String, String>,
}

/// A name that the resource had before.
#[derive(Clone, Debug, PartialEq)]
pub enum Alias {
    Urn(Urn),
    Spec(AliasSpec),
}

/// The parts that differed. An absent one is the resource's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AliasSpec {
    pub name: Option<String>,
    pub type_token: Option<String>,
    pub stack: Option<String>,
    pub project: Option<String>,
    pub parent: AliasParent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AliasParent {
    #[default]
    Unchanged,
    None,
    Was(Urn),
}

/// Seconds that a provider may take. Zero leaves it to the provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeouts {
    #[serde(skip_serializing_if = "is_zero", serialize_with = "serialize_number")]
    pub create: f64,
    #[serde(skip_serializing_if = "is_zero", serialize_with = "serialize_number")]
    pub update: f64,
    #[serde(skip_serializing_if = "is_zero", serialize_with = "serialize_number")]
    pub delete: f64,
    #[serde(skip_serializing_if = "is_zero", serialize_with = "serialize_number")]
    pub read: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

impl Timeouts {
    /// Such as `90s` or `5m`.
    pub(crate) fn duration(text: &str) -> Result<std::time::Duration> {
        std::time::Duration::try_from_secs_f64(Self::seconds(text)?).map_err(Error::other)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Reads a duration such as `90s` or `1h30m`. Empty text is zero.
    pub fn seconds(duration: &str) -> Result<f64> {
        if matches!(duration, "" | "0") {
            return Ok(0.0);
        }
        duration.parse().map(|parsed: jiff::SignedDuration| parsed.as_secs_f64()).map_err(|_| {
            Error::other(format!("{duration:?} is not a duration"))
                .with_hint("write a timeout like 90s, 5m or 1h30m")
        })
    }
}

/// The names of the hooks that run around each operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct HookBindings {
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub before_create: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub after_create: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub before_update: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub after_update: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub before_delete: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub after_delete: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub on_error: Vec<String>,
}

impl HookBindings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_in_go() {
        let seconds = ["", "90s", "1h30m", "1.5m", "250ms"].map(|d| Timeouts::seconds(d).unwrap());
        assert_eq!(seconds, [0.0, 90.0, 5400.0, 90.0, 0.25]);
        assert!(Timeouts::seconds("soon").is_err());
    }
}

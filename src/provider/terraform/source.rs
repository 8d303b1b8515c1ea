//! Which Terraform provider a package stands for: as a user types it, and as Pulumi saves it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::{Context, Error, ErrorKind, Result};

/// Where Pulumi looks when a source names no registry.
pub const DEFAULT_REGISTRY: &str = "registry.opentofu.org";
pub const BINARY_PREFIX: &str = "terraform-provider-";

/// `<registry>/<namespace>/<name>`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub registry: String,
    pub namespace: String,
    pub name: String,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let parts: Vec<_> = lower.split('/').collect();
        // Each part becomes the name of a folder.
        let is_word = |part: &str, others: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let (registry, namespace, name) = match parts[..] {
            [name] => (DEFAULT_REGISTRY, "hashicorp", name),
            [namespace, name] => (DEFAULT_REGISTRY, namespace, name),
            [registry, namespace, name] => (registry, namespace, name),
            _ => ("", "", ""),
        };
        if !(is_word(registry, "-.:") && is_word(namespace, "-_") && is_word(name, "-_")) {
            return Err(Error::other(format!(
                "{text:?} is not the address of a Terraform provider"
            ))
            .with_hint("write [REGISTRY/]NAMESPACE/NAME, or a path that starts with . or /"));
        }
        Ok(Self { registry: registry.into(), namespace: namespace.into(), name: name.into() })
    }
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.registry, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// As typed, `version` may be a constraint, or empty for the newest.
    Remote { url: Address, version: String },
    /// Relative to the project.
    Local { path: String },
}

impl Location {
    /// The provider's own name, such as `aws`.
    pub fn name(&self) -> &str {
        match self {
            Self::Remote { url, .. } => &url.name,
            Self::Local { path } => {
                let name = path.rsplit_once(BINARY_PREFIX).map_or(path.as_str(), |(_, name)| name);
                name.split(['_', '/']).next().unwrap_or(name)
            }
        }
    }

    pub fn version(&self) -> &str {
        if let Self::Remote { version, .. } = self { version } else { "0.0.0" }
    }
}

/// Which resources and data sources a package has, by their Terraform names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excludes: Vec<String>,
}

impl Selection {
    pub fn admits(&self, name: &str) -> bool {
        let lists = |names: &[String]| names.iter().any(|listed| listed == name);
        !lists(&self.excludes) && (self.includes.is_empty() || lists(&self.includes))
    }
}

/// The parameters of Pulumi's `terraform-provider` plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub selection: Selection,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_name: Option<String>,
}

impl Source {
    /// Reads `hashicorp/random 3.9.0 --include random_id`.
    pub fn from_words(words: &[String]) -> Result<Self> {
        let usage = |problem: String| {
            Error::new(ErrorKind::Usage, problem).with_hint(
                "terraform-provider takes SOURCE [VERSION] [--include A,B] [--exclude A,B] \
                 [--provider-name NAME]",
            )
        };
        let mut plain = Vec::new();
        let mut selection = Selection::default();
        let mut provider_name = None;
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--") else {
                plain.push(word);
                continue;
            };
            if flag.is_empty() {
                continue;
            }
            let (flag, value) = match flag.split_once('=') {
                Some(parts) => parts,
                None => {
                    (flag, words.next().ok_or_else(|| usage(format!("--{flag} needs a value")))?)
                }
            };
            let names =
                value.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from);
            match flag {
                "include" => selection.includes.extend(names),
                "exclude" => selection.excludes.extend(names),
                "provider-name" => {
                    let refused = |_| usage(format!("{value:?} cannot be a package's name"));
                    provider_name = Some(value.parse::<Address>().map_err(refused)?.name);
                }
                _ => return Err(usage(format!("plumb does not support --{flag}"))),
            }
        }
        let location = match plain[..] {
            [path] if path.starts_with(['.', '/']) && path.contains(BINARY_PREFIX) => {
                Location::Local { path: path.to_owned() }
            }
            [path, ..] if path.starts_with(['.', '/']) => {
                return Err(usage(format!(
                    "a local provider is one path, to a file called {BINARY_PREFIX}<name>"
                )));
            }
            [address] => Location::Remote { url: address.parse()?, version: String::new() },
            [address, version] => {
                Location::Remote { url: address.parse()?, version: version.into() }
            }
            _ => return Err(usage("expected a provider, and perhaps its version".into())),
        };
        Ok(Self { location, selection, provider_name })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).context("cannot read the parameters of a Terraform package")
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub fn package_name(&self) -> &str {
        self.provider_name.as_deref().unwrap_or(self.location.name())
    }
}

/// Valid parameters, with `version` in the place of the constraint that they may have.
pub fn with_version(words: &[String], version: &str) -> Vec<String> {
    let mut plain = Vec::new();
    let mut rest = words.iter().enumerate();
    while let Some((at, word)) = rest.next() {
        let Some(flag) = word.strip_prefix("--") else {
            plain.push(at);
            continue;
        };
        if !flag.is_empty() && !flag.contains('=') {
            // The flag's value.
            rest.next();
        }
    }
    let mut words = words.to_vec();
    match plain[..] {
        [path] if words[path].starts_with(['.', '/']) => {}
        [address] => words.insert(address + 1, version.to_owned()),
        [_, constraint] => words[constraint] = version.to_owned(),
        _ => {}
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(line: &str) -> Result<Source> {
        Source::from_words(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn parameters_are_saved_as_pulumi_saves_them() {
        for (line, saved) in [
            (
                "HashiCorp/random 3.9.0",
                r#"{"remote":{"url":"registry.opentofu.org/hashicorp/random","version":"3.9.0"}}"#,
            ),
            (
                "--include=a,b ./terraform-provider-x_v1 --exclude c --provider-name y",
                r#"{"local":{"path":"./terraform-provider-x_v1"},"includes":["a","b"],"excludes":["c"],"providerName":"y"}"#,
            ),
        ] {
            let source = source(line).unwrap();
            assert_eq!(String::from_utf8(source.to_bytes()).unwrap(), saved);
            assert_eq!(Source::from_bytes(saved.as_bytes()).unwrap(), source);
        }
        assert_eq!(
            source("./bin/terraform-provider-my-cloud_v1.2").unwrap().package_name(),
            "my-cloud"
        );
    }

    #[test]
    fn a_version_takes_the_place_of_a_constraint() {
        for (typed, recorded) in [
            ("--include a x/y --exclude=b", "--include a x/y 1.2.0 --exclude=b"),
            ("x/y -- --include a ~>1", "x/y -- --include a 1.2.0"),
            ("./terraform-provider-x", "./terraform-provider-x"),
        ] {
            let words = Vec::from_iter(typed.split(' ').map(String::from));
            assert_eq!(with_version(&words, "1.2.0").join(" "), recorded);
        }
    }

    #[test]
    fn what_is_no_provider_is_refused() {
        for line in
            ["a/b/c/d", "host/../x", "./random", "a/b 1 2", "a/b --fullDocs=true", "a/b --include"]
        {
            assert!(source(line).is_err(), "{line}");
        }
    }
}

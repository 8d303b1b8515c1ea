//! What a release of a provider is known by.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::*;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::blocking;
use crate::model::Result;
use crate::plugin::Cache;

/// Both by `<os>_<arch>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hashes {
    /// The SHA-256 of the archive, in hex, which is what a release's authors sign.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub archives: BTreeMap<String, String>,
    /// The hash of the unpacked files, which caches and mirrors are checked against.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub contents: BTreeMap<String, String>,
}

impl Hashes {
    pub fn covers(&self, platform: &str) -> bool {
        self.archives.contains_key(platform) || self.contents.contains_key(platform)
    }

    /// A platform for which the two have different hashes.
    pub fn conflict<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let pairs = [(&self.archives, &other.archives), (&self.contents, &other.contents)];
        pairs.into_iter().find_map(|(ours, theirs)| {
            let differs = |(platform, hash): &(&String, &String)| {
                theirs.get(*platform).is_some_and(|other| other != *hash)
            };
            ours.iter().find(differs).map(|(platform, _)| platform.as_str())
        })
    }

    /// Whether the two have a hash for this platform in common, and none that differs.
    pub fn confirms(&self, other: &Self, platform: &str) -> bool {
        let both_have = |ours: &BTreeMap<String, String>, theirs: &BTreeMap<String, String>| {
            ours.contains_key(platform) && theirs.contains_key(platform)
        };
        self.conflict(other).is_none()
            && (both_have(&self.archives, &other.archives)
                || both_have(&self.contents, &other.contents))
    }

    pub fn extend(&mut self, other: Self) {
        self.archives.extend(other.archives);
        self.contents.extend(other.contents);
    }
}

/// The `h1:` hash of Terraform's lock files, which is that of Go's modules.
pub async fn of_contents(folder: &Path, cache: &Cache) -> Result<String> {
    let folder = folder.to_owned();
    let cache = cache.clone();
    let files = blocking::run(move || cache.hash_folder(&folder)).await?;
    let listing: String = files.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
    Ok(format!("h1:{}", BASE64_STANDARD.encode(digest(&SHA256, listing.as_bytes()))))
}

pub async fn of_archive(path: &Path, cache: &Cache) -> Result<String> {
    let path = path.to_owned();
    let cache = cache.clone();
    blocking::run(move || cache.hash_file(&path)).await
}

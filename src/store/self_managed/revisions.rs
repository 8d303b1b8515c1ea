//! The texts that an environment has had, one blob each, and the tags that name them.
//!
//! The definition itself stays the truth: where it differs from the last revision, it is the next.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::paths::ENVIRONMENTS;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::EnvironmentRevision;
use crate::store::blob::{Blobs, Expect, file_name};

const FORMAT: u32 = 1;
const LATEST: &str = "latest";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct Tag {
    number: u64,
}

pub struct Revisions<'a> {
    pub blobs: &'a dyn Blobs,
    /// `<project>/<environment>`
    pub name: &'a str,
}

impl Revisions<'_> {
    pub async fn all(&self, current: &str) -> Result<Vec<EnvironmentRevision>> {
        let mut all = Vec::new();
        for number in self.numbers().await? {
            all.extend(self.read(&self.key(number)).await?);
        }
        all.extend(unkept(all.last(), current));
        let mut tags = self.tags().await?;
        tags.extend(all.last().map(|last| (LATEST.to_owned(), last.number)));
        for revision in &mut all {
            let own = tags.iter().filter(|(_, number)| **number == revision.number);
            revision.tags = own.map(|(tag, _)| tag.clone()).collect();
        }
        Ok(all)
    }

    /// `version` is a number or a tag.
    pub async fn text(&self, version: &str, current: &str) -> Result<String> {
        let name = self.name;
        let missing = || {
            Error::other(format!("the environment {name} has no version {version}"))
                .with_hint("`plumb env version history ENVIRONMENT` lists those that it has")
        };
        let number = match version.parse() {
            Ok(number) => number,
            Err(_) if version == LATEST => return Ok(current.to_owned()),
            Err(_) => *self.tags().await?.get(version).ok_or_else(missing)?,
        };
        let revision = match self.read(&self.key(number)).await? {
            Some(revision) => revision,
            None => unkept(self.last().await?.as_ref(), current)
                .filter(|next| next.number == number)
                .ok_or_else(missing)?,
        };
        let reason = revision.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        revision.yaml.ok_or_else(|| Error::other(format!("{name}@{number} is retracted{reason}")))
    }

    /// Adds a revision, unless the last one has this text. `is_new` says that it was just written.
    pub async fn keep(&self, text: &str, is_new: bool) -> Result<()> {
        while let Some(mut next) = unkept(self.last().await?.as_ref(), text) {
            if is_new {
                (next.created, next.author) = (Some(Timestamp::now()), whoami::username().ok());
            }
            let key = self.key(next.number);
            if self.blobs.put_confirmed(&key, encode(next)?, Expect::Absent).await?.is_some() {
                break;
            }
        }
        Ok(())
    }

    pub async fn retract(&self, number: u64, reason: &str) -> Result<()> {
        let key = self.key(number);
        let Some(revision) = self.read(&key).await? else { return Ok(()) };
        let reason = Some(reason.to_owned()).filter(|reason| !reason.is_empty());
        self.blobs.put(&key, encode(EnvironmentRevision { yaml: None, reason, ..revision })?).await
    }

    pub async fn tag(&self, tag: &str, number: Option<u64>) -> Result<()> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !tag.starts_with(char::is_alphabetic) || !tag.chars().all(is_word) || tag == LATEST {
            return Err(Error::new(ErrorKind::Usage, format!("{tag:?} cannot be a tag"))
                .with_hint(
                    "start with a letter, and go on with letters, digits, hyphens and dots",
                ));
        }
        let key = format!("{}/tags/{tag}.json", self.folder());
        match number {
            Some(number) => self.blobs.put(&key, encode(Tag { number })?).await,
            None => self.blobs.delete_one(&key).await,
        }
    }

    pub async fn remove_all(&self) -> Result<()> {
        let keys = self.blobs.list(&self.folder()).await?;
        if keys.is_empty() { Ok(()) } else { self.blobs.delete(&keys).await }
    }

    async fn tags(&self) -> Result<BTreeMap<String, u64>> {
        let mut tags = BTreeMap::new();
        for key in self.blobs.list(&format!("{}/tags", self.folder())).await? {
            let Some(tag) = file_name(&key).strip_suffix(".json") else { continue };
            tags.extend(self.read(&key).await?.map(|Tag { number }| (tag.to_owned(), number)));
        }
        Ok(tags)
    }

    async fn numbers(&self) -> Result<Vec<u64>> {
        let keys = self.blobs.list_flat(&self.folder()).await?;
        let number = |key: &String| file_name(key).strip_suffix(".json")?.parse().ok();
        let mut numbers: Vec<_> = keys.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    async fn last(&self) -> Result<Option<EnvironmentRevision>> {
        let Some(number) = self.numbers().await?.pop() else { return Ok(None) };
        let found = self.read(&self.key(number)).await?;
        Ok(Some(EnvironmentRevision { number, ..found.unwrap_or_default() }))
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(blob) = self.blobs.get(key).await? else { return Ok(None) };
        let place = || format!("cannot read {}", self.blobs.locate(key));
        let read: Versioned<serde_json::Value> =
            serde_json::from_slice(&blob.bytes).with_context(place)?;
        if read.version > FORMAT {
            let error = Error::new(ErrorKind::NewerFormat, "a newer plumb wrote it");
            return Err(error.during(place()).with_hint("upgrade plumb"));
        }
        serde_json::from_value(read.content).map(Some).with_context(place)
    }

    /// No environment's name has an `@`.
    fn folder(&self) -> String {
        format!("{ENVIRONMENTS}/{}@", self.name)
    }

    fn key(&self, number: u64) -> String {
        format!("{}/{number}.json", self.folder())
    }
}

/// The revision that `text` is, unless it is the last.
fn unkept(last: Option<&EnvironmentRevision>, text: &str) -> Option<EnvironmentRevision> {
    let number = last.map_or(1, |last| last.number + 1);
    let next = EnvironmentRevision { number, yaml: Some(text.to_owned()), ..Default::default() };
    Some(next).filter(|next| last.is_none_or(|last| last.yaml != next.yaml))
}

fn encode(content: impl Serialize) -> Result<bytes::Bytes> {
    let text = serde_json::to_vec(&Versioned { version: FORMAT, content });
    Ok(text.context("cannot encode a revision")?.into())
}

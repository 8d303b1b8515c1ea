//! Definitions of environments, one YAML blob each.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::paths::ENVIRONMENTS;
use super::revisions::Revisions;
use crate::input;
use crate::model::{Context, Error, Result, check_name};
use crate::store::blob::{Blob, Blobs, Expect};
use crate::store::{Definitions, EnvironmentRevision};

const EXTENSION: &str = ".yaml";

pub struct StoredDefinitions(pub Arc<dyn Blobs>);

fn key_of(name: &str) -> Result<String> {
    name.split('/').try_for_each(|part| check_name("environment", part))?;
    Ok(format!("{ENVIRONMENTS}/{name}{EXTENSION}"))
}

fn text_of(name: &str, blob: &Blob) -> Result<String> {
    let text = input::decode(&blob.bytes).map(String::from);
    text.with_context(|| format!("cannot read the environment {name}"))
}

#[async_trait]
impl Definitions for StoredDefinitions {
    async fn list(&self) -> Result<Vec<String>> {
        let keys = self.0.list(ENVIRONMENTS).await?;
        let names = keys.iter().filter_map(|key| {
            key.strip_prefix(ENVIRONMENTS)?.strip_prefix('/')?.strip_suffix(EXTENSION)
        });
        Ok(names.map(String::from).collect())
    }

    async fn read(&self, name: &str) -> Result<Option<String>> {
        let Some((name, version)) = name.split_once('@') else { return self.current(name).await };
        let Some(current) = self.current(name).await? else { return Ok(None) };
        self.revisions_of(name).text(version, &current).await.map(Some)
    }

    async fn write(&self, name: &str, previous: Option<&str>, text: &str) -> Result<()> {
        let key = key_of(name)?;
        let stored = self.0.get(&key).await?;
        let current = stored.as_ref().map(|blob| text_of(name, blob)).transpose()?;
        if current.as_deref() == previous {
            let revisions = self.revisions_of(name);
            match previous {
                Some(previous) => revisions.keep(previous, false).await,
                // A removal that was cut short has left them.
                None => revisions.remove_all().await,
            }
            .map_err(Error::with_nothing_changed)?;
            let expect = stored.map_or(Expect::Absent, |blob| Expect::Version(blob.version));
            let bytes = Bytes::copy_from_slice(text.as_bytes());
            let is_written = match self.0.put_confirmed(&key, bytes.clone(), expect).await {
                Ok(version) => version.is_some(),
                // Only the answer got lost.
                Err(_) if self.0.version_with(&key, &bytes).await?.is_some() => true,
                Err(error) => return Err(error.with_nothing_changed()),
            };
            if is_written {
                // The next write keeps it if this fails, and only who wrote it is lost.
                revisions.keep(text, true).await.ok();
                return Ok(());
            }
        }
        Err(match previous {
            None => Error::other(format!("the environment {name} already exists")),
            Some(_) => {
                Error::other(format!("someone else has just changed the environment {name}"))
                    .with_hint("run the command again")
            }
        })
    }

    async fn remove(&self, name: &str) -> Result<()> {
        // They go first, so that no secret outlives its environment.
        self.revisions_of(name).remove_all().await?;
        self.0.delete_one(&key_of(name)?).await
    }

    async fn revisions(&self, name: &str) -> Result<Vec<EnvironmentRevision>> {
        let Some(current) = self.current(name).await? else { return Ok(Vec::new()) };
        self.revisions_of(name).all(&current).await
    }

    async fn retract(&self, name: &str, number: u64, reason: &str) -> Result<()> {
        self.revisions_of(name).retract(number, reason).await
    }

    async fn tag(&self, name: &str, tag: &str, number: Option<u64>) -> Result<()> {
        self.revisions_of(name).tag(tag, number).await
    }
}

impl StoredDefinitions {
    async fn current(&self, name: &str) -> Result<Option<String>> {
        self.0.get(&key_of(name)?).await?.map(|blob| text_of(name, &blob)).transpose()
    }

    fn revisions_of<'a>(&'a self, name: &'a str) -> Revisions<'a> {
        Revisions { blobs: &*self.0, name }
    }
}

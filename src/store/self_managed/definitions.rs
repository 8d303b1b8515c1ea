//! Definitions of environments, one YAML blob each.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::paths::ENVIRONMENTS;
use crate::input;
use crate::model::{Context, Error, Result, check_name};
use crate::store::Definitions;
use crate::store::blob::{Blob, Blobs, Expect};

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
        self.0.get(&key_of(name)?).await?.map(|blob| text_of(name, &blob)).transpose()
    }

    async fn write(&self, name: &str, previous: Option<&str>, text: &str) -> Result<()> {
        let key = key_of(name)?;
        let stored = self.0.get(&key).await?;
        let current = stored.as_ref().map(|blob| text_of(name, blob)).transpose()?;
        if current.as_deref() == previous {
            let expect = stored.map_or(Expect::Absent, |blob| Expect::Version(blob.version));
            let bytes = Bytes::copy_from_slice(text.as_bytes());
            match self.0.put_confirmed(&key, bytes.clone(), expect).await {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => {}
                // Only the answer got lost.
                Err(_) if self.0.version_with(&key, &bytes).await?.is_some() => return Ok(()),
                Err(error) => return Err(error.with_nothing_changed()),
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
        self.0.delete_one(&key_of(name)?).await
    }
}

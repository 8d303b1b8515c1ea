//! A stack's tags. They take no lock, so that they can be set during an update.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Context, Error, Result, or_default};
use crate::store::backend::with_changes;
use crate::store::blob::{Blobs, Expect};
use crate::store::format::expand;
use crate::store::{TagChanges, Tags};

const VERSION: u32 = 1;
/// Each try that is lost is one that another writer won.
const TRIES: usize = 200;

#[derive(Serialize, Deserialize)]
struct Content {
    version: u32,
    #[serde(default, deserialize_with = "or_default")]
    tags: Tags,
}

pub struct TagFile {
    pub blobs: Arc<dyn Blobs>,
    pub key: String,
}

impl TagFile {
    pub async fn get(&self) -> Result<Tags> {
        Ok(self.read().await?.0)
    }

    /// With the condition on which they may be replaced.
    async fn read(&self) -> Result<(Tags, Expect)> {
        let Some(blob) = self.blobs.get(&self.key).await? else {
            return Ok((Tags::new(), Expect::Absent));
        };
        let place = self.blobs.locate(&self.key);
        let tags = parse(&blob.bytes).context(format_args!("cannot read the tags in {place}"))?;
        Ok((tags, Expect::Version(blob.version)))
    }

    /// Ends when a read shows the changes, whatever the write answered: others may have added
    /// theirs since. The file stays once it is empty, since no store can delete on a condition.
    pub async fn change(&self, changes: &TagChanges) -> Result<()> {
        let mut failure: Option<Error> = None;
        for _ in 0..TRIES {
            let (before, unchanged) = self.read().await?;
            let tags = with_changes(before.clone(), changes);
            if tags == before {
                return Ok(());
            }
            if let Some(error) = failure {
                return Err(error.with_nothing_changed());
            }
            let content = Content { version: VERSION, tags };
            let json = crate::json::encode(&content).context("cannot encode the tags")?;
            failure = self.blobs.put_if(&self.key, json.into(), unchanged).await.err();
        }
        Err(Error::other("others keep changing the stack's tags").with_hint("try again"))
    }

    pub async fn copy_to(&self, other: &Self) -> Result<()> {
        match self.blobs.head(&self.key).await? {
            Some(_) => self.blobs.copy(&self.key, &other.key).await,
            None => self.blobs.delete_one(&other.key).await,
        }
    }
}

fn parse(stored: &[u8]) -> Result<Tags> {
    match serde_json::from_str(&expand(stored)?).map_err(Error::other)? {
        Content { version: VERSION, tags } => Ok(tags),
        Content { version, .. } => Err(Error::other(format!("version {version} is unknown"))),
    }
}

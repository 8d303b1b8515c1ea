//! A stack's tags. They take no lock, so that they can be set during an update.

use serde::{Deserialize, Serialize};

use super::Site;
use crate::model::{Context, Error, Result, or_default};
use crate::store::backend::with_changes;
use crate::store::blob::Expect;
use crate::store::format::expand;
use crate::store::{TagChanges, Tags};

const VERSION: u32 = 1;
/// Each try that is lost is one that another writer won.
const TRIES: usize = 200;

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u32,
    #[serde(default, deserialize_with = "or_default")]
    tags: Tags,
}

impl Site {
    pub async fn tags(&self) -> Result<Tags> {
        Ok(self.read_tags().await?.0)
    }

    /// With the condition on which they may be replaced.
    async fn read_tags(&self) -> Result<(Tags, Expect)> {
        let key = self.keys.tags();
        let Some(blob) = self.blobs.get(&key).await? else {
            return Ok((Tags::new(), Expect::Absent));
        };
        let parse = || match serde_json::from_str(&expand(&blob.bytes)?).map_err(Error::other)? {
            TagsFile { version: VERSION, tags } => Ok(tags),
            TagsFile { version, .. } => Err(Error::other(format!("version {version} is unknown"))),
        };
        let place = self.blobs.locate(&key);
        let tags = parse().with_context(|| format!("cannot read the tags in {place}"))?;
        Ok((tags, Expect::Version(blob.version)))
    }

    /// Ends when a read shows the changes. The file stays once it is empty, since no store can
    /// delete on a condition.
    pub async fn change_tags(&self, changes: &TagChanges) -> Result<()> {
        self.note_file().require_absent().await?;
        let mut written = Ok(None);
        for _ in 0..TRIES {
            let (before, unchanged) = self.read_tags().await?;
            let tags = with_changes(before.clone(), changes);
            if tags == before {
                return Ok(());
            }
            written.map_err(Error::with_nothing_changed)?;
            let json = crate::json::encode(&TagsFile { version: VERSION, tags });
            let json = json.context("cannot encode the tags")?;
            written = self.blobs.put_if(&self.keys.tags(), json.into(), unchanged).await;
        }
        Err(Error::other("others keep changing the stack's tags").with_hint("try again"))
    }

    pub async fn copy_tags(&self, to: &Site) -> Result<()> {
        if self.blobs.head(&self.keys.tags()).await?.is_none() {
            return self.blobs.delete_one(&to.keys.tags()).await;
        }
        self.blobs.copy(&self.keys.tags(), &to.keys.tags()).await
    }
}

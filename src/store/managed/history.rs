//! A stack's history as Pulumi files it: a record and a copy of the checkpoint for each update.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{PARALLEL, Site};
use crate::model::{Context, Error, Result, Snapshot};
use crate::store::backend::no_version;
use crate::store::blob::file_name;
use crate::store::format::{Checkpoint, Compression, expand};
use crate::store::{Page, Update};

const RECORD: &str = ".history";
const STATE: &str = ".checkpoint";

/// The key without its ending, if it is of a file of this kind.
fn stem<'a>(key: &'a str, kind: &str) -> Option<&'a str> {
    Compression::split(key)?.0.strip_suffix(kind)
}

impl Site {
    /// `form` is that of the stored checkpoint.
    pub async fn add_to_history(&self, update: &Update, form: Compression) -> Result<()> {
        let (name, extension) = (&self.keys.stack.stack, form.extension());
        let now = Timestamp::now().as_nanosecond();
        let stem = format!("{}/{name}-{now}", self.keys.history());
        let checkpoint = self.keys.checkpoint(form);
        // The record comes second, so that none is ever without its state.
        self.blobs.copy(&checkpoint, &format!("{stem}{STATE}{extension}")).await?;
        let record = form.apply(serde_json::to_vec(update).context("cannot encode the update")?)?;
        self.blobs.put(&format!("{stem}{RECORD}{extension}"), record.into()).await?;
        if self.options.backups {
            let backup = format!("{}/{name}.{now}{extension}", self.keys.backups());
            self.blobs.copy(&checkpoint, &backup).await?;
        }
        Ok(())
    }

    async fn history_keys(&self) -> Result<Vec<String>> {
        self.require_checkpoint().await?;
        self.blobs.list_flat(&self.keys.history()).await
    }

    /// How many updates there are, or had been filed `until` then.
    pub async fn count_updates(&self, until: Option<Timestamp>) -> Result<u64> {
        let keys = self.blobs.list_flat(&self.keys.history()).await?;
        let is_later = |stem: &str| {
            let filed = stem.rsplit('-').next().and_then(|nanos| nanos.parse::<i128>().ok());
            filed.zip(until).is_some_and(|(filed, until)| filed > until.as_nanosecond())
        };
        let records = keys.iter().filter_map(|key| stem(key, RECORD));
        Ok(records.filter(|stem| !is_later(stem)).count() as u64)
    }

    pub async fn history(&self, page: Option<Page>) -> Result<Vec<Update>> {
        let keys = self.history_keys().await?;
        let records = keys.into_iter().filter(|key| stem(key, RECORD).is_some());
        let numbered: Vec<(u64, String)> = (1..).zip(records).collect();
        let (skipped, size) = page.filter(|page| page.size > 0).map_or((0, usize::MAX), |page| {
            (page.number.saturating_sub(1).saturating_mul(page.size), page.size)
        });
        let wanted: Vec<_> = numbered.into_iter().rev().skip(skipped).take(size).collect();
        let updates = stream::iter(wanted).map(|(version, key)| async move {
            let parse = |bytes: &[u8]| serde_json::from_str(&expand(bytes)?).map_err(Error::other);
            Ok(Update { version, ..self.read_with(&key, parse).await? })
        });
        updates.buffered(PARALLEL).try_collect().await
    }

    pub async fn snapshot_at(&self, version: u64) -> Result<Snapshot> {
        let keys = self.history_keys().await?;
        let records = keys.iter().filter_map(|key| stem(key, RECORD));
        let Some((_, wanted)) = (1..).zip(records).find(|(number, _)| *number == version) else {
            return Err(no_version(version));
        };
        let key = keys.iter().find(|key| stem(key, STATE) == Some(wanted)).ok_or_else(|| {
            Error::other(format!("the history no longer has the state of version {version}"))
        })?;
        Ok(self.read_with(key, Checkpoint::decode).await?.latest.unwrap_or_default())
    }

    async fn read_with<T>(&self, key: &str, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        let blob = self.blobs.get(key).await?.ok_or_else(|| Error::other("it has been removed"));
        (blob.and_then(|blob| parse(&blob.bytes)))
            .with_context(|| format!("cannot read {}", self.blobs.locate(key)))
    }

    /// Copies first and deletes afterwards, so an interruption loses nothing.
    pub async fn move_history(&self, to: &Site) -> Result<()> {
        let prefix = format!("{}-", self.keys.stack.stack);
        let keys = self.blobs.list_flat(&self.keys.history()).await?;
        let moves = keys.into_iter().filter_map(|key| {
            let rest = file_name(&key).strip_prefix(&prefix)?;
            let target = format!("{}/{}-{rest}", to.keys.history(), to.keys.stack.stack);
            Some((key, target))
        });
        let copies = stream::iter(moves.collect::<Vec<_>>())
            .map(|(key, target)| async move { self.blobs.copy(&key, &target).await.map(|()| key) });
        let moved: Vec<_> = copies.buffered(PARALLEL).try_collect().await?;
        self.blobs.delete(&moved).await
    }
}

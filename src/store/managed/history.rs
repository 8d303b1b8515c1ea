//! A stack's history as Pulumi files it: a record and a copy of the checkpoint for each update.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{PARALLEL, Site};
use crate::model::{Context, Error, Result, Snapshot};
use crate::store::backend::no_version;
use crate::store::format::{Checkpoint, Compression, expand};
use crate::store::{Page, Update};

const RECORD: &str = ".history";
const STATE: &str = ".checkpoint";

/// What the history's folder holds.
struct Listing {
    /// Keys, by the time in their names.
    records: BTreeMap<String, String>,
    states: BTreeMap<String, String>,
    /// The time of each version, the first first. Its record may be gone.
    versions: Vec<String>,
}

impl Listing {
    /// The version, time and key of each record, oldest first.
    fn numbered(&self) -> impl DoubleEndedIterator<Item = (u64, &str, &str)> {
        self.versions.iter().enumerate().filter_map(|(position, time)| {
            let key = self.records.get(time)?;
            Some((position as u64 + 1, time.as_str(), key.as_str()))
        })
    }

    /// Now, unless a writer's clock was ahead of this one: Pulumi goes by the order of the names.
    fn next_time(&self) -> i128 {
        let times = self.records.keys().filter_map(|time| time.parse::<i64>().ok());
        let newest = i128::from(times.max().unwrap_or_default());
        Timestamp::now().as_nanosecond().max(newest + 1)
    }
}

/// The keys of one kind of file, named `<stack>-<time><kind>.json`, by their times.
fn by_time(keys: &[String], kind: &str) -> BTreeMap<String, String> {
    let entry = |key: &String| {
        let stem = Compression::split(key)?.0.strip_suffix(kind)?;
        let (_, time) = stem.rsplit_once('-')?;
        Some((time.to_owned(), key.clone()))
    };
    keys.iter().filter_map(entry).collect()
}

impl Site {
    async fn list_history(&self) -> Result<Listing> {
        let keys = self.blobs.list_flat(&self.keys.history()).await?;
        let records = by_time(&keys, RECORD);
        let versions = self.read_versions(&records.keys().map(String::as_str).collect()).await?;
        Ok(Listing { records, states: by_time(&keys, STATE), versions })
    }

    fn history_key(&self, time: &str, ending: &str) -> String {
        format!("{}/{}-{time}{ending}", self.keys.history(), self.keys.stack.stack)
    }

    /// `form` is that of the stored checkpoint.
    pub async fn add_to_history(&self, update: &Update, form: Compression) -> Result<()> {
        let filed = self.file_update(update, form).await;
        let (time, versions) = filed.context("cannot add to the history")?;
        self.write_versions(versions).await?;
        if !self.options.backups {
            return Ok(());
        }
        let (name, extension) = (&self.keys.stack.stack, form.extension());
        let backup = format!("{}/{name}.{time}{extension}", self.keys.backups());
        self.blobs.copy(&self.keys.checkpoint(form), &backup).await.context("cannot make a backup")
    }

    /// Returns the time in the names of the new files, and that of each version.
    async fn file_update(
        &self,
        update: &Update,
        form: Compression,
    ) -> Result<(String, Vec<String>)> {
        let mut listing = self.list_history().await?;
        let (time, extension) = (listing.next_time().to_string(), form.extension());
        // The record comes second, so that none is ever without its state.
        let state_key = self.history_key(&time, &format!("{STATE}{extension}"));
        self.blobs.copy(&self.keys.checkpoint(form), &state_key).await?;
        let record =
            form.apply(crate::json::encode(update).context("cannot encode the update")?)?;
        let record_key = self.history_key(&time, &format!("{RECORD}{extension}"));
        self.blobs.put(&record_key, record.into()).await?;
        listing.versions.push(time.clone());
        Ok((time, listing.versions))
    }

    /// The newest version there is.
    pub async fn count_updates(&self) -> Result<u64> {
        let listing = self.list_history().await?;
        Ok(listing.numbered().next_back().map_or(0, |(version, _, _)| version))
    }

    pub async fn history(&self, page: Option<Page>) -> Result<Vec<Update>> {
        self.require_checkpoint().await?;
        let listing = self.list_history().await?;
        let (skipped, size) = page.filter(|page| page.size > 0).map_or((0, usize::MAX), |page| {
            (page.number.saturating_sub(1).saturating_mul(page.size), page.size)
        });
        let wanted = listing.numbered().rev().skip(skipped).take(size);
        let reads: Vec<_> =
            wanted.map(|(version, time, key)| self.read_record(version, time, key)).collect();
        Ok(stream::iter(reads).buffered(PARALLEL).collect().await)
    }

    /// One that cannot be read is listed as such, and hides no other.
    async fn read_record(&self, version: u64, time: &str, key: &str) -> Update {
        let parse = |bytes: &[u8]| serde_json::from_str(&expand(bytes)?).map_err(Error::other);
        let error = match self.read_with(key, parse).await {
            Ok(update) => return Update { version, ..update },
            Err(error) => error,
        };
        let filed = time.parse::<i64>().unwrap_or_default() / 1_000_000_000;
        Update {
            version,
            kind: Update::UNREADABLE.into(),
            result: Update::UNREADABLE.into(),
            message: error.to_string(),
            start_time: filed,
            end_time: filed,
            ..Update::default()
        }
    }

    pub async fn snapshot_at(&self, version: u64) -> Result<Snapshot> {
        self.require_checkpoint().await?;
        let listing = self.list_history().await?;
        let Some((_, time)) = (1..).zip(&listing.versions).find(|(number, _)| *number == version)
        else {
            return Err(no_version(version));
        };
        let key = listing.states.get(time).ok_or_else(|| {
            Error::other(format!("the history no longer has the state of version {version}"))
        })?;
        Ok(self.read_with(key, Checkpoint::decode).await?.latest.unwrap_or_default())
    }

    async fn read_with<T>(&self, key: &str, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        let blob = self.blobs.get(key).await?.ok_or_else(|| Error::other("it has been removed"));
        (blob.and_then(|blob| parse(&blob.bytes)))
            .with_context(|| format!("cannot read {}", self.blobs.locate(key)))
    }

    pub async fn copy_history(&self, to: &Site) -> Result<()> {
        let Listing { records, states, versions } = self.list_history().await?;
        let mut copies = Vec::new();
        for (time, key) in states.into_iter().chain(records) {
            let ending = key.rsplit_once(&time).map_or("", |(_, ending)| ending);
            let target = to.history_key(&time, ending);
            copies.push(async move { self.blobs.copy(&key, &target).await });
        }
        // Each is awaited, even after a failure, so that none lands once the copy is discarded.
        let copied: Vec<_> = stream::iter(copies).buffered(PARALLEL).collect().await;
        copied.into_iter().collect::<Result<()>>()?;
        if versions.is_empty() {
            return Ok(());
        }
        to.write_versions(versions).await
    }
}

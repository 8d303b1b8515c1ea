//! A stack's history as Pulumi files it: a record and a copy of the checkpoint for each update.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::paths::Paths;
use super::{PARALLEL, checkpoints, versions};
use crate::model::{Context, Error, Result, Snapshot};
use crate::store::backend::no_version;
use crate::store::blob::Blobs;
use crate::store::format::{Compression, expand, sha256};
use crate::store::{Page, Update, offload};

/// How many of the newest states are searched for one with a given hash.
const RECENT_STATES: usize = 5;
/// This many further records are listed, in case Pulumi has added one under a clock that is behind.
const MARGIN: usize = 50;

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
    fn new(indexed: Vec<String>, keys: &[String]) -> Self {
        let records = by_time(keys, RECORD);
        let versions = versions::in_order(indexed, &records.keys().map(String::as_str).collect());
        Self { records, states: by_time(keys, STATE), versions }
    }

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

#[derive(Clone)]
pub struct History {
    pub blobs: Arc<dyn Blobs>,
    pub paths: Arc<Paths>,
    /// Whether each update also copies the checkpoint into the folder of backups.
    pub makes_backups: bool,
}

impl History {
    async fn keys(&self) -> Result<Vec<String>> {
        self.blobs.list_flat(&self.paths.history()).await
    }

    async fn list(&self) -> Result<Listing> {
        let indexed = versions::read(&*self.blobs, &self.paths.versions()).await?;
        Ok(Listing::new(indexed, &self.keys().await?))
    }

    /// Has at least the newest `count` records. Of a long history on a bucket, it has few others.
    async fn list_newest(&self, count: usize) -> Result<Listing> {
        let indexed = versions::read(&*self.blobs, &self.paths.versions()).await?;
        let skipped = indexed.len().saturating_sub(count.saturating_add(MARGIN));
        if let Some(earliest) = indexed[skipped..].iter().min()
            && skipped > 0
            && self.blobs.as_files().is_none()
        {
            let after = self.key(earliest, "");
            let keys = self.blobs.list_flat_after(&self.paths.history(), &after).await?;
            let records = by_time(&keys, RECORD);
            // Otherwise someone has removed or renamed records, and only the whole folder tells how.
            if indexed[skipped..].iter().all(|time| records.contains_key(time)) {
                return Ok(Listing::new(indexed, &keys));
            }
        }
        Ok(Listing::new(indexed, &self.keys().await?))
    }

    fn key(&self, time: &str, ending: &str) -> String {
        format!("{}/{}-{time}{ending}", self.paths.history(), self.paths.stack.stack)
    }

    pub fn location(&self) -> String {
        self.blobs.locate(&self.paths.history())
    }

    /// `form` is that of the stored checkpoint.
    pub async fn add(&self, update: &Update, form: Compression) -> Result<()> {
        const FAILURE: &str = "cannot add to the history";
        let mut listing = self.list_newest(1).await.context(FAILURE)?;
        let time = listing.next_time().to_string();
        self.write_files(&time, update, form).await.context(FAILURE)?;
        listing.versions.push(time.clone());
        versions::write(&*self.blobs, &self.paths.versions(), listing.versions).await?;
        if !self.makes_backups {
            return Ok(());
        }
        let name = &self.paths.stack.stack;
        let backup = format!("{}/{name}.{time}{}", self.paths.backups(), form.extension());
        self.blobs.copy(&self.paths.checkpoint(form), &backup).await.context("cannot make a backup")
    }

    /// The record comes second, so that none is ever without its state.
    async fn write_files(&self, time: &str, update: &Update, form: Compression) -> Result<()> {
        let key_for = |kind| self.key(time, &format!("{kind}{}", form.extension()));
        self.blobs.copy(&self.paths.checkpoint(form), &key_for(STATE)).await?;
        let json = crate::json::encode(update).context("cannot encode the update")?;
        self.blobs.put(&key_for(RECORD), form.apply(json)?.into()).await
    }

    /// Zero if there is none.
    pub async fn newest_version(&self) -> Result<u64> {
        let listing = self.list_newest(1).await?;
        Ok(listing.numbered().next_back().map_or(0, |(version, _, _)| version))
    }

    pub async fn newest_update(&self) -> Result<Option<Update>> {
        Ok(self.updates(Some(Page { size: 1, number: 1 })).await?.pop())
    }

    /// Newest first.
    pub async fn updates(&self, page: Option<Page>) -> Result<Vec<Update>> {
        let page =
            page.filter(|page| page.size > 0).unwrap_or(Page { size: usize::MAX, number: 1 });
        let skipped = page.number.saturating_sub(1).saturating_mul(page.size);
        let listing = self.list_newest(skipped.saturating_add(page.size)).await?;
        let wanted = listing.numbered().rev().skip(skipped).take(page.size);
        let reads: Vec<_> =
            wanted.map(|(version, time, key)| self.read_record(version, time, key)).collect();
        Ok(stream::iter(reads).buffered(PARALLEL).collect().await)
    }

    /// One that cannot be read is listed as such, and hides no other.
    async fn read_record(&self, version: u64, time: &str, key: &str) -> Update {
        let parse = |bytes: Bytes| serde_json::from_str(&expand(&bytes)?).map_err(Error::other);
        let read = self.fetch(key).await.and_then(parse);
        let error = match read.with_context(|| self.unreadable(key)) {
            Ok(update) => return Update { version, ..update },
            Err(error) => error,
        };
        let seconds = time.parse::<i64>().unwrap_or_default() / 1_000_000_000;
        Update {
            version,
            kind: Update::UNREADABLE.into(),
            result: Update::UNREADABLE.into(),
            message: error.to_string(),
            start_time: seconds,
            end_time: seconds,
            ..Update::default()
        }
    }

    pub async fn snapshot_at(&self, version: u64) -> Result<Snapshot> {
        let position = usize::try_from(version).ok().and_then(|version| version.checked_sub(1));
        let mut listing = self.list_newest(1).await?;
        let time = position.and_then(|position| listing.versions.get(position));
        if time.is_none_or(|time| !listing.states.contains_key(time)) {
            listing = self.list().await?;
        }
        let Some(time) = position.and_then(|position| listing.versions.get(position)) else {
            return Err(no_version(version));
        };
        let key = listing.states.get(time).ok_or_else(|| {
            Error::other(format!("the history no longer has the state of version {version}"))
        })?;
        let bytes = self.fetch(key).await.with_context(|| self.unreadable(key))?;
        let checkpoint = checkpoints::decode(bytes).await.with_context(|| self.unreadable(key))?;
        Ok(checkpoint.latest.unwrap_or_default())
    }

    /// The state of the checkpoint with this hash, if `.bak` or a recent update has a copy.
    pub async fn find_snapshot(&self, hash: &str) -> Result<Option<Snapshot>> {
        let mut copies = Compression::ALL.map(|form| self.paths.previous_checkpoint(form)).to_vec();
        let states = by_time(&self.keys().await?, STATE);
        copies.extend(states.into_values().rev().take(RECENT_STATES));
        for key in copies {
            let Ok(bytes) = self.fetch(&key).await else { continue };
            let hashed = bytes.clone();
            if offload(move || sha256(&hashed)).await == hash
                && let Ok(checkpoint) = checkpoints::decode(bytes).await
            {
                return Ok(Some(checkpoint.latest.unwrap_or_default()));
            }
        }
        Ok(None)
    }

    async fn fetch(&self, key: &str) -> Result<Bytes> {
        let blob = self.blobs.get(key).await?;
        Ok(blob.ok_or_else(|| Error::other("it has been removed"))?.bytes)
    }

    fn unreadable(&self, key: &str) -> String {
        format!("cannot read {}", self.blobs.locate(key))
    }

    pub async fn copy_to(&self, other: &Self) -> Result<()> {
        let listing = self.list().await?;
        let mut copies = Vec::new();
        for (time, key) in listing.states.into_iter().chain(listing.records) {
            let ending = key.rsplit_once(&time).map_or("", |(_, ending)| ending);
            let target = other.key(&time, ending);
            copies.push(async move { self.blobs.copy(&key, &target).await });
        }
        // Each is awaited, even after a failure, so that none lands once the copy is discarded.
        let copied: Vec<_> = stream::iter(copies).buffered(PARALLEL).collect().await;
        copied.into_iter().collect::<Result<()>>()?;
        if listing.versions.is_empty() {
            return Ok(());
        }
        versions::write(&*other.blobs, &other.paths.versions(), listing.versions).await
    }

    /// Any other file may be all that is left of a stack whose checkpoint was lost.
    pub async fn has_only_copies_of(&self, original: &Self) -> Result<bool> {
        let keys = self.keys().await?;
        let original_keys = original.keys().await?;
        let originals: HashSet<_> = original_keys.iter().map(|key| without_name(key)).collect();
        Ok(keys.iter().all(|key| originals.contains(without_name(key))))
    }
}

fn without_name(key: &str) -> &str {
    key.rsplit_once('-').map_or(key, |(_, rest)| rest)
}

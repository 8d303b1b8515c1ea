//! What runs write beside the checkpoint: journals, rescues and reserved disk space.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::paths::Paths;
use crate::model::{Context, Result};
use crate::store::blob::{Blobs, file_name};
use crate::store::journal::{Journal, Writer, segment_number};
use crate::store::rescue;

/// How the name of the file that takes up [`Options::reserve`](super::Options::reserve) ends.
pub const RESERVE: &str = ".reserve";

/// The files of a run that is under way or was interrupted.
#[derive(Default)]
pub struct UnsavedRun {
    pub name: String,
    pub segments: Vec<String>,
    /// Each with the store that it is in: the backend, or this machine.
    pub rescues: Vec<(Arc<dyn Blobs>, String)>,
}

pub struct Listing {
    /// Oldest first.
    pub unsaved: Vec<UnsavedRun>,
    /// The note of an unfinished change is in the same folder.
    pub has_note: bool,
}

#[derive(Clone)]
pub struct RunFiles {
    pub blobs: Arc<dyn Blobs>,
    /// On this machine.
    pub local: Arc<dyn Blobs>,
    pub paths: Arc<Paths>,
}

impl RunFiles {
    pub async fn list(&self) -> Result<Listing> {
        let stored = self.blobs.list_flat(&self.paths.runs()).await?;
        let has_note = stored.contains(&self.paths.note());
        // A home folder that cannot be read, as in some containers, holds no rescue.
        let local = self.local.list_flat(&self.local_folder()).await.unwrap_or_default();
        let mut runs = BTreeMap::<String, UnsavedRun>::new();
        for (store, keys) in [(&self.blobs, stored), (&self.local, local)] {
            for key in keys {
                let name = file_name(&key).split('.').next().unwrap_or_default().to_owned();
                if key.ends_with(rescue::SUFFIX) {
                    runs.entry(name).or_default().rescues.push((store.clone(), key));
                } else if segment_number(&key).is_some() {
                    runs.entry(name).or_default().segments.push(key);
                }
            }
        }
        let unsaved = runs.into_iter().map(|(name, run)| UnsavedRun { name, ..run }).collect();
        Ok(Listing { unsaved, has_note })
    }

    pub async fn has_unsaved(&self) -> Result<bool> {
        Ok(!self.list().await?.unsaved.is_empty())
    }

    /// Of every run.
    pub async fn remove_all_ending_in(&self, suffix: &str) -> Result<()> {
        let mut keys = self.blobs.list_flat(&self.paths.runs()).await?;
        keys.retain(|key| key.ends_with(suffix));
        self.blobs.delete(&keys).await
    }

    pub fn are_on_disk(&self) -> bool {
        self.blobs.as_files().is_some()
    }

    pub fn new_journal(&self, run: &str) -> Writer {
        Writer::new(self.blobs.clone(), self.key(run, ""))
    }

    pub fn resume_journal(&self, run: &str, journal: &Journal) -> Writer {
        Writer::resume(self.blobs.clone(), self.key(run, ""), journal)
    }

    pub async fn read_journal(&self, run: &UnsavedRun) -> Result<Arc<Journal>> {
        let journal = Journal::read(&*self.blobs, run.segments.clone()).await;
        let place = || format!("the journal in {}", self.blobs.locate(&self.paths.runs()));
        journal.map(Arc::new).with_context(place)
    }

    /// Does nothing off a disk.
    pub async fn reserve_space(&self, run: &str, bytes: usize) -> Result<()> {
        if self.are_on_disk() {
            self.blobs.put(&self.key(run, RESERVE), vec![0; bytes].into()).await?;
        }
        Ok(())
    }

    pub async fn free_reserved_space(&self, run: &str) -> Result<()> {
        if self.are_on_disk() {
            self.blobs.delete_one(&self.key(run, RESERVE)).await?;
        }
        Ok(())
    }

    /// Returns where it went.
    pub async fn put_rescue(&self, run: &str, bytes: Bytes) -> Result<String> {
        let key = self.key(run, rescue::SUFFIX);
        self.blobs.put(&key, bytes).await?;
        Ok(self.blobs.locate(&key))
    }

    /// Returns where it went.
    pub async fn put_local_rescue(&self, run: &str, bytes: Bytes) -> Result<String> {
        let key = self.local_rescue_key(run);
        self.local.put(&key, bytes).await?;
        Ok(self.local.locate(&key))
    }

    pub async fn remove_local_rescue(&self, run: &str) -> Result<()> {
        self.local.delete_one(&self.local_rescue_key(run)).await
    }

    fn key(&self, run: &str, suffix: &str) -> String {
        format!("{}/{run}{suffix}", self.paths.runs())
    }

    fn local_rescue_key(&self, run: &str) -> String {
        format!("{}/{run}{}", self.local_folder(), rescue::SUFFIX)
    }

    fn local_folder(&self) -> String {
        rescue::local_folder(&self.blobs.locate(&self.paths.runs()), &self.paths.stack)
    }
}

//! The work of runs that could not be saved into the state, where nothing removes it.

use std::sync::Arc;

use crate::model::{Result, Snapshot};
use crate::store::blob::{Blobs, file_name};
use crate::store::rescue::{self, Rescue};

/// As a rescue file, but with only the records that a journal names: no state to import.
const RECORDS: &str = ".records.json";

/// What a run knew.
pub struct KnownState {
    pub rescue: Rescue,
    /// Whether that is its whole state.
    pub is_whole: bool,
}

pub struct KeptRuns {
    pub blobs: Arc<dyn Blobs>,
    pub folder: String,
}

impl KeptRuns {
    pub fn location(&self) -> String {
        self.blobs.locate(&self.folder)
    }

    /// Copies a run's journal and stores its state. Returns the most that is kept of it, which is
    /// more than `known` if an earlier recovery had begun to remove the run's files.
    pub async fn keep(&self, run: &str, segments: &[String], known: KnownState) -> Result<Rescue> {
        for key in segments {
            self.blobs.copy(key, &self.key(file_name(key), "")).await?;
        }
        if let Some(kept) = self.find(run).await?
            && kept.header.record >= known.rescue.header.record
        {
            return Ok(kept);
        }
        let suffix = if known.is_whole { rescue::SUFFIX } else { RECORDS };
        self.blobs.put(&self.key(run, suffix), known.rescue.clone().encode().await?).await?;
        Ok(known.rescue)
    }

    pub async fn find(&self, run: &str) -> Result<Option<Rescue>> {
        let mut found = Vec::new();
        for suffix in [RECORDS, rescue::SUFFIX] {
            found.extend(Rescue::read(&*self.blobs, &self.key(run, suffix)).await?);
        }
        Ok(found.into_iter().max_by_key(|kept| kept.header.record))
    }

    /// Newest first.
    pub async fn states(&self) -> Result<Vec<Snapshot>> {
        let mut keys = self.blobs.list_flat(&self.folder).await?;
        keys.retain(|key| key.ends_with(rescue::SUFFIX) || key.ends_with(RECORDS));
        Ok(rescue::readable_states(&*self.blobs, &keys).await)
    }

    fn key(&self, name: &str, suffix: &str) -> String {
        format!("{}/{name}{suffix}", self.folder)
    }
}

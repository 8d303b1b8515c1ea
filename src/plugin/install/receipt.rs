//! Which archive an installed plugin came from, so that a checksum can be held against it later.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::blocking;
use crate::model::{Context, Error, Result};
use crate::plugin::Cache;
use crate::project::write_atomically;

/// Inside the plugin's folder, so that it goes when Pulumi removes or replaces that.
const NAME: &str = ".plumb-receipt.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    version: u32,
    /// SHA-256, in hex.
    pub archive: String,
    /// The SHA-256 of each file that the archive holds.
    files: BTreeMap<String, String>,
}

impl Receipt {
    /// For an archive that has just been unpacked into `folder`.
    pub fn of(archive: String, folder: &Path, cache: &Cache) -> Result<Self> {
        let mut files = cache.hash_folder(folder)?;
        files.remove(NAME);
        Ok(Self { version: FORMAT, archive, files })
    }

    /// One that cannot be read counts as none: the archive is then fetched and compared.
    pub fn read(folder: &Path) -> Option<Self> {
        let receipt: Self = serde_json::from_slice(&fs::read(folder.join(NAME)).ok()?).ok()?;
        (receipt.version == FORMAT).then_some(receipt)
    }

    pub async fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(NAME);
        let bytes = serde_json::to_vec(self).context(NAME)?;
        // The archive may have had a link of this name.
        let _ = fs::remove_file(&path);
        blocking::run(move || write_atomically(&path, &bytes, 0o644)).await
    }

    /// Takes in what a package manager has changed, such as a lock file.
    pub async fn refreshed(self, folder: &Path, cache: &Cache) -> Self {
        Self { files: self.hashes_now(folder, cache).await, ..self }
    }

    /// Fails unless the folder has each of the archive's files, unchanged.
    pub async fn check(&self, folder: &Path, cache: &Cache) -> Result<()> {
        let found = self.hashes_now(folder, cache).await;
        for (name, hash) in &self.files {
            if found.get(name) != Some(hash) {
                let path = folder.join(name);
                return Err(Error::other(format!("{} differs from the archive", path.display())));
            }
        }
        Ok(())
    }

    /// Leaves out the files that cannot be read.
    async fn hashes_now(&self, folder: &Path, cache: &Cache) -> BTreeMap<String, String> {
        let names: Vec<_> = self.files.keys().cloned().collect();
        let folder = folder.to_owned();
        let cache = cache.clone();
        let with_hash = move |name: String| {
            let hash = cache.hash_file(&folder.join(&name)).ok()?;
            Some((name, hash))
        };
        blocking::run(|| names.into_iter().filter_map(with_hash).collect()).await
    }
}

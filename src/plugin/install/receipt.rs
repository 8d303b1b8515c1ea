//! Which archive an installed plugin came from, so that a checksum can be held against it later.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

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

    pub fn write(&self, folder: &Path) -> Result<()> {
        // The archive may have had a link of this name.
        let _ = fs::remove_file(folder.join(NAME));
        write_atomically(&folder.join(NAME), &serde_json::to_vec(self).context(NAME)?, 0o644)
    }

    /// Takes in what a package manager has changed, such as a lock file.
    pub fn refresh(&mut self, folder: &Path, cache: &Cache) {
        let hashed =
            |name: &String| Some((name.clone(), cache.hash_file(&folder.join(name)).ok()?));
        self.files = self.files.keys().filter_map(hashed).collect();
    }

    /// Fails unless the folder has each of the archive's files, unchanged.
    pub fn check(&self, folder: &Path, cache: &Cache) -> Result<()> {
        for (name, hash) in &self.files {
            if cache.hash_file(&folder.join(name)).ok().as_ref() != Some(hash) {
                let path = folder.join(name);
                return Err(Error::other(format!("{} differs from the archive", path.display())));
            }
        }
        Ok(())
    }
}

//! The hashes of installed files. A provider may be a gigabyte, and is checked at every start.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::WalkDir;

use super::Cache;
use crate::asset::sha256;
use crate::model::{Context, Result};
use crate::project::write_atomically;

/// A smaller file is hashed each time.
const WORTH_REMEMBERING: u64 = 4 << 20;

impl Cache {
    /// The SHA-256 of a file. That of a large one is remembered until the file is written to.
    pub fn hash_file(&self, path: &Path) -> Result<String> {
        let unreadable = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(unreadable)?;
        let metadata = file.metadata().with_context(unreadable)?;
        if metadata.len() < WORTH_REMEMBERING {
            return sha256(file).with_context(unreadable);
        }
        let note =
            self.own_folder().join(format!("hashes-1/{}-{}", metadata.dev(), metadata.ino()));
        // Unlike the time of modification, the time of change cannot be set back.
        let stamp = format!("{} {}.{} ", metadata.len(), metadata.ctime(), metadata.ctime_nsec());
        if let Some(hash) = fs::read_to_string(&note).unwrap_or_default().strip_prefix(&stamp) {
            return Ok(hash.to_owned());
        }
        let hash = sha256(file).with_context(unreadable)?;
        if let Err(error) = write_atomically(&note, format!("{stamp}{hash}").as_bytes(), 0o644) {
            tracing::warn!(%error, "cannot remember a hash");
        }
        Ok(hash)
    }

    /// The SHA-256 of each file at any depth, by its relative path. Links to files are followed.
    pub fn hash_folder(&self, folder: &Path) -> Result<BTreeMap<String, String>> {
        let mut hashes = BTreeMap::new();
        for entry in WalkDir::new(folder) {
            let path = entry.with_context(|| folder.display())?.into_path();
            if path.is_file() {
                let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
                hashes.insert(name, self.hash_file(&path)?);
            }
        }
        Ok(hashes)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_remembered_hash_does_not_outlive_a_change_that_keeps_size_and_time() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().join("plugins"));
        let path = folder.path().join("large");
        let file = File::create(&path).unwrap();
        file.set_len(WORTH_REMEMBERING).unwrap();
        let first = cache.hash_file(&path).unwrap();
        let metadata = file.metadata().unwrap();
        assert_eq!(fs::read_dir(cache.own_folder().join("hashes-1")).unwrap().count(), 1);
        assert_eq!(cache.hash_file(&path).unwrap(), first);

        // A file system's clock is coarse.
        while file.metadata().unwrap().ctime_nsec() == metadata.ctime_nsec() {
            file.write_at(b"x", 0).unwrap();
        }
        file.set_modified(metadata.modified().unwrap()).unwrap();
        assert_ne!(cache.hash_file(&path).unwrap(), first);
    }
}

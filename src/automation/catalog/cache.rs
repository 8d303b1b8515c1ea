//! Keeps a digest of each stack in the Pulumi home, so that only the stacks which changed are read
//! again. So is one for which anything goes wrong here.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use crate::model::StackIdentity;
use crate::store::Listed;

/// Of one backend.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

/// A file with the revision on its first line, and then the digest.
#[derive(Clone)]
pub struct Entry {
    path: PathBuf,
    heading: String,
}

impl Cache {
    pub fn new(home: &Path, kind: &str, backend: &str) -> Self {
        Self { folder: home.join("plumb").join(kind).join(file_name(backend)) }
    }

    pub fn entry(&self, stack: &StackIdentity, revision: String) -> Entry {
        Entry { path: self.path_of(stack), heading: format!("{revision:?}\n") }
    }

    /// A stack's values are not to outlast it here.
    pub fn keep_only(&self, stacks: &[Listed]) {
        let kept: HashSet<_> = stacks.iter().map(|listed| self.path_of(&listed.stack)).collect();
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if !kept.contains(&file.path()) {
                fs::remove_file(file.path()).ok();
            }
        }
    }

    fn path_of(&self, stack: &StackIdentity) -> PathBuf {
        self.folder.join(file_name(&stack.to_string()))
    }
}

impl Entry {
    pub fn read(&self) -> Option<String> {
        let bytes = zstd::decode_all(fs::File::open(&self.path).ok()?).ok()?;
        let mut text = String::from_utf8(bytes).ok().filter(|it| it.starts_with(&self.heading))?;
        text.drain(..self.heading.len());
        Some(text)
    }

    pub fn write(&self, text: &str) {
        if let Err(error) = self.replace(text) {
            tracing::warn!("cannot keep a stack's digest: {error}");
        }
    }

    /// Only its owner can read the file.
    fn replace(&self, text: &str) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let mut file = zstd::Encoder::new(tempfile::NamedTempFile::new_in(folder)?, 1)?;
        file.include_checksum(true)?;
        file.write_all(self.heading.as_bytes())?;
        file.write_all(text.as_bytes())?;
        file.finish()?.persist(&self.path)?;
        Ok(())
    }
}

fn file_name(text: &str) -> String {
    hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..16])
}

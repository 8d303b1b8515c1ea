//! Assets and archives, which a Terraform provider can only take as paths.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::asset::{Content, write_zip};
use crate::blocking;
use crate::model::{Context, Result, Value};

/// The assets and archives that one call has met. Each has a path made from its hash, so that the
/// provider sees a change exactly when the content changes.
#[derive(Clone, Default)]
pub struct Files {
    folder: PathBuf,
    by_path: BTreeMap<String, Value>,
}

impl Files {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), by_path: BTreeMap::new() }
    }

    /// `None` for any other kind of value.
    pub fn path_of(&mut self, value: &Value) -> Option<String> {
        let name = match value {
            Value::Asset(asset) => asset.hash.clone()?,
            Value::Archive(archive) => format!("{}.zip", archive.hash.as_ref()?),
            _ => return None,
        };
        let path = self.folder.join(name.replace('/', "_")).to_string_lossy().into_owned();
        self.by_path.insert(path.clone(), value.clone());
        Some(path)
    }

    pub fn at(&self, path: &str) -> Option<&Value> {
        self.by_path.get(path)
    }

    pub fn extend(&mut self, other: &Files) {
        self.by_path.extend(other.by_path.clone());
    }

    /// Puts the content in place. `base` is what the program's paths are relative to.
    pub async fn write(&self, base: &Path) -> Result<()> {
        if self.by_path.is_empty() {
            return Ok(());
        }
        let files = self.clone();
        let base = base.to_owned();
        blocking::run(move || {
            for (path, value) in &files.by_path {
                if !Path::new(path).exists() {
                    files.write_one(path, value, &base)?;
                }
            }
            Ok(())
        })
        .await
    }

    fn write_one(&self, path: &str, value: &Value, base: &Path) -> Result<()> {
        let failed = "cannot hand an asset to the provider";
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).context(failed)?;
        if let Value::Asset(asset) = value {
            io::copy(&mut Content::of(asset, base)?, &mut file).context(failed)?;
        } else if let Value::Archive(archive) = value {
            write_zip(archive, base, file.as_file_mut())?;
        }
        file.persist(path).map(drop).context(failed)
    }
}

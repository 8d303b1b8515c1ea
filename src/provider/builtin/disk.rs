//! What files and folders have in common: a path that is their ID, and permissions.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Builtin;
use super::inputs::{Inputs, failure};
use crate::model::{Context, Error, PropertyMap, Result};
use crate::provider::CheckFailure;

/// A path on disk, with the ID that messages call it by.
pub struct DiskPath {
    pub id: String,
    pub path: PathBuf,
}

impl DiskPath {
    pub fn new(host: &Builtin, id: &str) -> Result<Self> {
        // Rebuilt without a final slash, which would have a link followed.
        Ok(Self { id: id.to_owned(), path: host.resolve(id)?.components().collect() })
    }

    pub fn of(host: &Builtin, inputs: Inputs<'_>) -> Result<Self> {
        Self::new(host, inputs.text("path").unwrap_or_default())
    }

    pub async fn run_blocking<T: Send + 'static>(
        self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        crate::blocking::run(|| work(self)).await
    }

    /// `None` if nothing is there. A link, or anything else of another kind, is somebody else's.
    pub fn inspect(&self, is_kind: fn(&Metadata) -> bool, kind: &str) -> Result<Option<Metadata>> {
        match fs::symlink_metadata(&self.path) {
            Ok(metadata) if is_kind(&metadata) => Ok(Some(metadata)),
            Ok(_) => Err(Error::other(format!("{} is not a {kind}, so it is left alone", self.id))
                .with_hint("move it out of the way")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot look at {}", self.id)),
        }
    }

    pub fn make_parent(&self) -> Result<&Path> {
        let parent = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent)
            .with_context(|| format!("cannot create the folder that holds {}", self.id))?;
        Ok(parent)
    }

    pub fn already_exists(&self) -> Error {
        Error::other(format!("{} already exists", self.id)).with_hint(
            "adopt it with the option `import`; if it is this stack's, give a renamed resource \
             `aliases`, and a replaced one `deleteBeforeReplace`",
        )
    }
}

pub fn validate(inputs: Inputs<'_>) -> Option<CheckFailure> {
    if inputs.is_secret("path") {
        return Some(failure("path", "cannot be secret, because it is the resource's ID"));
    }
    if inputs.text("path") == Some("") {
        return Some(failure("path", "is empty"));
    }
    if inputs.text("mode").is_some() && mode(inputs).is_none() {
        return Some(failure("mode", "must be permissions in octal, such as \"0644\""));
    }
    None
}

pub fn has_same_path(olds: Inputs<'_>, news: Inputs<'_>) -> bool {
    olds.text("path") == news.text("path")
}

pub fn mode(inputs: Inputs<'_>) -> Option<u32> {
    u32::from_str_radix(inputs.text("mode")?, 8).ok().filter(|mode| *mode <= 0o7777)
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.permissions().mode() & 0o7777
}

pub fn mode_property(mode: u32) -> PropertyMap {
    [("mode".to_owned(), format!("{mode:04o}").into())].into()
}

/// The inputs that would give what a read has found. `default` is the mode that none stands for.
pub fn found_inputs(id: &str, mut inputs: PropertyMap, found: u32, default: u32) -> PropertyMap {
    inputs.insert("path".to_owned(), id.into());
    if mode(Inputs(&inputs)).unwrap_or(default) != found {
        inputs.extend(mode_property(found));
    }
    inputs
}

//! The folder that a demo lives in, with a backend and a home of its own.

use std::fs;
use std::io::{self, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use crate::automation::WorkspaceOptions;
use crate::model::{Context, Error, Result};

/// It guards nothing but made-up secrets.
pub const PASSPHRASE: &str = "demo";

pub struct DemoFolder {
    pub path: PathBuf,
    /// Holds the state, and marks the folder as a demo's.
    own: PathBuf,
}

impl DemoFolder {
    /// Refuses a folder that holds anything but an earlier demo of this `name`.
    pub fn at(directory: Option<PathBuf>, name: &str) -> Result<Self> {
        let usual = || {
            let folders = directories::ProjectDirs::from("", "", "plumb")?;
            Some(folders.data_local_dir().join(name))
        };
        let path = directory.or_else(usual).ok_or_else(|| {
            Error::other("there is no home folder for the demo").with_hint("name a folder")
        })?;
        let path = std::path::absolute(path).context("cannot find the folder")?;
        let own = path.join(format!(".plumb-{name}"));
        let is_empty = match fs::read_dir(&path) {
            Err(error) if error.kind() == NotFound => true,
            entries => entries.with_context(|| path.display())?.next().is_none(),
        };
        if !is_empty && !own.is_dir() {
            return Err(Error::other(format!("{} is not empty", path.display()))
                .with_hint("name a new or empty folder for the demo"));
        }
        Ok(Self { path, own })
    }

    pub fn is_ready(&self) -> bool {
        self.own.join("ready").exists()
    }

    pub fn mark_ready(&self) -> io::Result<()> {
        fs::write(self.own.join("ready"), "")
    }

    /// Removes the state, the cloud and these `files`. The mark stays throughout, so that this can be
    /// interrupted.
    pub fn clear(&self, files: &[impl AsRef<Path>]) -> io::Result<()> {
        fs::create_dir_all(&self.own)?;
        let mut removals = vec![
            fs::remove_file(self.own.join("ready")),
            fs::remove_dir_all(self.own.join(".pulumi")),
            fs::remove_dir_all(self.path.join("cloud")),
        ];
        removals.extend(files.iter().map(|file| fs::remove_file(self.path.join(file))));
        removals.into_iter().try_for_each(|removal| match removal {
            Err(error) if error.kind() == NotFound => Ok(()),
            other => other,
        })
    }

    /// The project names its backend, so that other commands work in its folder too.
    pub fn write_program(&self, folder: &str, program: &str, backend: &str) -> io::Result<()> {
        let folder = self.path.join(folder);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Pulumi.yaml"), format!("{program}\nbackend:\n  url: {backend}\n"))
    }

    /// The user's own backend, logins and selected stacks stay out of it.
    pub fn options(&self, backend: &str, read_only: bool) -> WorkspaceOptions {
        WorkspaceOptions {
            backend_url: Some(backend.to_owned()),
            passphrase: Some(PASSPHRASE.to_owned()),
            home: Some(self.own.clone()),
            read_only,
            ..WorkspaceOptions::default()
        }
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.path.display())
    }
}

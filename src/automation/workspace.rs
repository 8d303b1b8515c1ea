//! A folder, the project in it if there is one, and the backend that holds its stacks.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Stack;
use crate::model::Result;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WorkspaceOptions {
    /// Takes the place of `PULUMI_BACKEND_URL`, the project's backend and the current login.
    pub backend_url: Option<String>,
    /// Takes the place of `PULUMI_CONFIG_PASSPHRASE`.
    pub passphrase: Option<String>,
    /// Refuses everything that would write to the backend or change the cloud.
    pub read_only: bool,
}

/// Cloning one is cheap, and clones share their keys.
#[derive(Clone)]
pub struct Workspace {
    directory: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StackSummary {
    /// The shortest name that [`Workspace::stack`] finds it by.
    pub name: String,
    pub current: bool,
    pub last_update: Option<Timestamp>,
    pub resource_count: Option<usize>,
    pub update_in_progress: bool,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewStack {
    /// `passphrase`, or the URL of a key service.
    pub secrets_provider: Option<String>,
}

impl Workspace {
    /// Looks for a project in `directory` and above it, and connects to the backend.
    pub async fn open(directory: impl AsRef<Path>, _options: WorkspaceOptions) -> Result<Self> {
        Ok(Self { directory: directory.as_ref().into() })
    }

    /// The project's folder, or the one that was opened if there is no project.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn project_name(&self) -> Option<&str> {
        todo!()
    }

    /// Without any password that it holds.
    pub fn backend_url(&self) -> &str {
        todo!()
    }

    pub fn is_read_only(&self) -> bool {
        todo!()
    }

    /// After an error of kind `PassphraseMissing` or `PassphraseWrong`, call this and try again.
    pub fn supply_passphrase(&self, _passphrase: String) {
        todo!()
    }

    /// The project's stacks, or with `all` the whole backend's.
    pub async fn stacks(&self, _all: bool) -> Result<Vec<StackSummary>> {
        todo!()
    }

    /// The named stack, or else the selected one. Fails with `StackMissing`.
    pub async fn stack(&self, _name: Option<&str>) -> Result<Stack> {
        todo!()
    }

    pub async fn create_stack(&self, _name: &str, _options: NewStack) -> Result<Stack> {
        todo!()
    }
}

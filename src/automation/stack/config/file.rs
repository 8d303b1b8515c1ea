//! Where a stack's config is kept: in `Pulumi.<stack>.yaml`, in the file that `--config-file` names,
//! or in an environment of Pulumi Cloud's, which takes the place of the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::json;

use super::ConfigKey;
use crate::automation::stack::store::StackStore;
use crate::automation::workspace::folder::ProjectFolder;
use crate::blocking;
use crate::model::{Context, Error, Result, StackIdentity};
use crate::project::{ConfigPath, Project, StackFile};
use crate::store::Environments;
use crate::yaml::Document;

#[derive(Clone, Copy)]
pub struct ConfigFile<'a> {
    pub store: StackStore<'a>,
    pub folder: &'a ProjectFolder,
    pub path_override: Option<&'a Path>,
}

impl<'a> ConfigFile<'a> {
    /// The folder's project, if this stack is one of its own.
    pub fn project(self) -> Result<&'a Arc<Project>> {
        let project = self.folder.project()?;
        let stack = self.store.identity;
        if stack.project == project.name || stack.project.is_empty() {
            return Ok(project);
        }
        let message = format!("the stack {stack} is not of the project {}", project.name);
        Err(Error::other(message).with_hint("go to its project's folder, or name it with --cwd"))
    }

    /// The names that URNs are made of. The legacy layout knows no project, so it is the folder's.
    pub fn urn_identity(self) -> StackIdentity {
        let mut identity = self.store.identity.clone();
        if let Ok(project) = self.project() {
            identity.project.clone_from(&project.name);
        }
        identity
    }

    pub fn path(self) -> Result<PathBuf> {
        let project = self.project()?;
        Ok(match self.path_override {
            Some(path) => path.to_owned(),
            None => project.stack_file_path(self.store.name()),
        })
    }

    pub fn parse_key(self, key: &ConfigKey) -> Result<ConfigPath> {
        let (ConfigKey::Name(text) | ConfigKey::Path(text)) = key;
        ConfigPath::parse(text, &self.project()?.name, matches!(key, ConfigKey::Path(_)))
    }

    pub fn parse_keys(self, keys: &[ConfigKey]) -> Result<Vec<ConfigPath>> {
        keys.iter().map(|key| self.parse_key(key)).collect()
    }

    /// The environment in which Pulumi Cloud keeps the config. `None` if a file has it.
    pub fn cloud_environment(self) -> Option<String> {
        if self.path_override.is_some() {
            return None;
        }
        match self.store.backend.environments() {
            Environments::Service(client) => client.config_environment(self.store.identity),
            Environments::Stored(_) => None,
        }
    }

    pub fn load(self) -> Result<Arc<StackFile>> {
        let path = self.path()?;
        let Some(environment) = self.cloud_environment() else {
            return self.folder.stack_file(&path);
        };
        // A file that only imports it names no key, so the state's own is used.
        let text = json!({"environment": [environment]}).to_string();
        let document =
            Document::parse(&format!("the config of stack {}", self.store.name()), &text)?;
        StackFile::from_document(document, &path, &self.project()?.name).map(Arc::new)
    }

    /// A warning, if there is a stack file that counts for nothing.
    pub fn ignored_file_warning(self) -> Option<String> {
        let environment = self.cloud_environment()?;
        let path = self.path().ok().filter(|path| path.exists())?;
        Some(format!(
            "{} is ignored: the stack's config is in the environment {environment}",
            path.display()
        ))
    }

    pub fn refuse_if_in_cloud(self) -> Result<()> {
        let Some(environment) = self.cloud_environment() else { return Ok(()) };
        let stack = self.store.name();
        Err(Error::other(format!(
            "stack {stack} has no stack file: its config is in the environment {environment}"
        ))
        .with_hint("use `plumb config set KEY VALUE` and `plumb config rm KEY`, or Pulumi Cloud"))
    }

    /// Loads the file, changes it and saves it, with no other writer in between.
    pub async fn update<T: Send + 'static>(
        self,
        change: impl FnOnce(&mut StackFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.store.check_writable()?;
        self.update_even_if_read_only(change).await
    }

    /// For a new key, which even a preview has to declare before it encrypts a plan with it.
    pub async fn update_even_if_read_only<T: Send + 'static>(
        self,
        change: impl FnOnce(&mut StackFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.refuse_if_in_cloud()?;
        let path = self.path()?;
        let project = self.project()?.clone();
        blocking::run(move || StackFile::update(&path, &project.name, change)).await
    }

    pub fn update_blocking(self, change: impl FnOnce(&mut StackFile) -> Result<()>) -> Result<()> {
        self.store.check_writable()?;
        self.refuse_if_in_cloud()?;
        StackFile::update(&self.path()?, &self.project()?.name, change)
    }

    /// The project's file for this stack, and the name that it is to get. `None` if there is
    /// nothing to rename.
    pub fn paths_for_rename(self, new_name: &str) -> Option<(PathBuf, PathBuf)> {
        let project = self.project().ok()?;
        let old = project.stack_file_path(self.store.name());
        let new = project.stack_file_path(new_name);
        if old != new && old.exists() { Some((old, new)) } else { None }
    }

    /// Overwrites nothing.
    pub fn rename(self, new_name: &str) -> Result<()> {
        match self.paths_for_rename(new_name) {
            Some((old, new)) if !new.exists() => {
                fs::rename(&old, new).with_context(|| format!("cannot rename {}", old.display()))
            }
            _ => Ok(()),
        }
    }

    /// Deletes the project's file for this stack, and never one that `--config-file` names.
    pub fn delete(self) -> Result<()> {
        let Ok(project) = self.project() else { return Ok(()) };
        let path = project.stack_file_path(self.store.name());
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {}", path.display())),
        }
    }
}

//! A stack's config: the stack file, over its environments, over the project's defaults.

mod file;
mod imports;
mod read;
mod restore;
mod service;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value as Json;

pub use self::file::ConfigFile;
pub use self::read::ConfigReader;
use self::restore::RestoredConfig;
pub use self::restore::{decode_recorded, environments_entry, restore_update};
pub use self::write::{ConfigWriter, by_path};
use super::{Stack, Update};
use crate::environment::Access;
use crate::model::{Config, ConfigValue, Result};
use crate::project::{Origin, Setting};

/// A config key as a user types it. Without a namespace, it is the project's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigKey {
    /// Dots and brackets are part of the name.
    Name(String),
    /// A place inside a map or list, such as `aws:tags.team` or `zones[0]`.
    Path(String),
}

/// Has no `Debug`, since it may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub enum NewValue {
    /// A string. Inside a map or list, `true`, `false` and integers become what they spell.
    Text(String),
    /// A string to encrypt.
    Secret(String),
    /// Stored with exactly this type.
    Data(Json),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConfigEntry {
    /// `<namespace>:<name>`
    pub key: String,
    /// The topmost first. Only a merged map has several.
    pub origins: Vec<Origin>,
    setting: Setting,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct StackConfig {
    /// In order of namespace, then of name.
    pub entries: Vec<ConfigEntry>,
    /// What the stack's environments add to the environment of a run, as text to show.
    pub variables: BTreeMap<String, String>,
}

impl StackConfig {
    pub fn values(&self) -> Config {
        self.entries.iter().map(|entry| (entry.key.clone(), entry.value())).collect()
    }
}

impl ConfigEntry {
    /// One secret part makes the whole value secret.
    pub fn is_secret(&self) -> bool {
        self.setting.is_secret()
    }

    /// The origins in words.
    pub fn source(&self) -> String {
        self.origins.iter().map(Origin::to_string).collect::<Vec<_>>().join(", ")
    }

    pub fn value(&self) -> ConfigValue {
        self.setting.to_config_value()
    }

    /// A scalar's text, or JSON. A secret that was not decrypted reads `[secret]`.
    pub fn reveal_text(&self) -> String {
        self.setting.reveal_text()
    }

    /// The same for a list or a map, as data.
    pub fn reveal_structure(&self) -> Option<Json> {
        if self.setting.is_structured() { Some(self.setting.reveal_json()) } else { None }
    }
}

/// Its config.
impl Stack {
    /// Everything that a run would get, with where it was set. Missing keys are no error here.
    pub async fn config(&self, access: Access) -> Result<StackConfig> {
        self.config_reader().all(access).await
    }

    /// One value, decrypted. The stack's key is needed only if this value is secret, and its
    /// environments only if they could add to it. `open` is as in [`Access`].
    pub async fn config_value(&self, key: &ConfigKey, open: bool) -> Result<Option<ConfigEntry>> {
        self.config_reader().one(key, Access { decrypt: true, open }).await
    }

    /// The config that an update ran with. With `decrypt`, secure values are opened, unless they
    /// are under a former key that is out of reach.
    pub async fn config_at(&self, update: &Update, decrypt: bool) -> Result<Config> {
        restore::config_at(update, decrypt, self.keys()).await
    }

    /// Sets all of the values, or none.
    pub async fn set_config(&self, values: Vec<(ConfigKey, NewValue)>) -> Result<()> {
        self.config_writer().set(values).await
    }

    /// Removes keys from where [`Self::set_config`] puts them: the stack file, or the environment
    /// in which Pulumi Cloud keeps the stack's config. A key that is not there is passed over.
    pub async fn unset_config(&self, keys: &[ConfigKey]) -> Result<()> {
        self.config_writer().unset(keys).await
    }

    /// A key that the stack file does not have is passed over. Blocks until the file is written.
    pub fn remove_config(&self, keys: &[ConfigKey]) -> Result<()> {
        let paths = self.config_file().parse_keys(keys)?;
        self.config_file().update_blocking(|file| file.remove_config(&paths))
    }

    /// Copies one value from another stack's file, or else all of them and its environments.
    /// Secrets are encrypted anew with this stack's key.
    pub async fn copy_config_from(&self, source: &Stack, key: Option<&ConfigKey>) -> Result<()> {
        let writer = self.config_writer();
        writer.write_copy(writer.read_copy(source.keys(), key).await?).await
    }

    /// Puts the config and the environments of the latest update, and the state's key, into the
    /// stack file. With `back_up`, a file that exists is first copied, and the copy's path is returned.
    pub async fn refresh_config(&self, back_up: bool) -> Result<Option<PathBuf>> {
        Ok(self.restore_config(back_up).await?.backup)
    }

    pub(crate) async fn restore_config(&self, back_up: bool) -> Result<RestoredConfig> {
        restore::restore(self.keys(), back_up).await
    }
}

/// The environments that it imports.
impl Stack {
    /// In order: a later one wins over an earlier one.
    pub fn environments(&self) -> Result<Vec<String>> {
        Ok(imports::names(self.config_file().load()?.as_ref()))
    }

    /// Fails, and changes nothing, unless each of them evaluates.
    pub async fn add_environments(&self, names: &[String]) -> Result<()> {
        imports::add_checked(self.config_reader(), names.to_vec()).await
    }

    /// Blocks until the file is written.
    pub fn remove_environment(&self, name: &str) -> Result<()> {
        self.config_file().update_blocking(|file| imports::remove(file, name, self.name()))
    }

    /// Creates an environment that holds the stack file's config, under a key of the same kind, and
    /// imports it. Unless `keep_config`, the stack file then loses that config.
    pub async fn move_config_to_environment(&self, name: &str, keep_config: bool) -> Result<()> {
        imports::move_config(self.keys(), self.workspace.environment(name), name, keep_config).await
    }
}

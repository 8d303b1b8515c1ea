//! Changes to the config in a stack file.

use std::sync::Arc;

use serde_json::Value as Json;

use super::ConfigKey;
use super::service::ConfigChange;
use crate::automation::Stack;
use crate::model::{Error, Result};
use crate::project::{ConfigPath, Setting, Settings, StackFile};
use crate::secrets::{Cipher, KeySettings};
use crate::yaml::Scalar;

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

/// Another stack's config, with its secrets open.
pub(in crate::automation) struct CopiedConfig {
    changes: Vec<(ConfigPath, Setting)>,
    environment: Option<Json>,
}

impl Stack {
    /// Sets all of the values, or none.
    pub async fn set_config(&self, values: Vec<(ConfigKey, NewValue)>) -> Result<()> {
        let mut changes = Vec::new();
        for (key, value) in values {
            let path = self.config_place(&key)?;
            let setting = match value {
                NewValue::Text(text) if path.below.is_empty() => Setting::Plain(text.into()),
                NewValue::Text(text) => Setting::guess(&text),
                NewValue::Secret(text) => Setting::secret(&text),
                NewValue::Data(json) => match json.as_f64() {
                    Some(float) if json.is_f64() => Setting::from_float(float, &path)?,
                    _ => Setting::from_data(&json),
                },
            };
            changes.push((path, setting));
        }
        if let Some(environment) = self.config_environment() {
            let changes = changes.into_iter().map(|(path, value)| ConfigChange::Set(path, value));
            return self.change_config_in(&environment, &Vec::from_iter(changes)).await;
        }
        self.store_config(changes, |_| Ok(())).await
    }

    /// A key that the stack file does not have is passed over.
    pub fn remove_config(&self, keys: &[ConfigKey]) -> Result<()> {
        let paths = keys.iter().map(|key| self.config_place(key)).collect::<Result<Vec<_>>>()?;
        self.update_stack_file(|file| file.remove_config(&paths))
    }

    /// Copies one value from another stack's file, or else all of them and its environments.
    /// Secrets are encrypted anew with this stack's key.
    pub async fn copy_config_from(&self, source: &Stack, key: Option<&ConfigKey>) -> Result<()> {
        self.store_copied_config(self.read_config_of(source, key).await?).await
    }

    pub(in crate::automation) async fn read_config_of(
        &self,
        source: &Stack,
        key: Option<&ConfigKey>,
    ) -> Result<CopiedConfig> {
        if source.config_path()? == self.config_path()? {
            return Err(Error::other("the config would be copied onto itself"));
        }
        let file = source.stack_file()?;
        let path = key.map(|key| self.config_place(key)).transpose()?;
        let mut settings = match &path {
            None => file.config().clone(),
            Some(path) => {
                let found = file.config().get(path).ok_or_else(|| {
                    Error::other(format!("{} has no key {path}", file.document().name))
                })?;
                Settings([(path.key.clone(), found.clone())].into())
            }
        };
        source.decrypt_settings(&mut settings, &file).await?;
        let environment = file.environment().filter(|_| path.is_none());
        let environment = environment.map(|node| node.to_json_with(&Scalar::to_lossless_json));
        let place = |key| path.clone().unwrap_or(ConfigPath::whole(key));
        let changes = settings.0.into_iter().map(|(key, value)| (place(key), value)).collect();
        Ok(CopiedConfig { changes, environment })
    }

    pub(in crate::automation) async fn store_copied_config(
        &self,
        copy: CopiedConfig,
    ) -> Result<()> {
        let stored = self.store_config(copy.changes, |file| match copy.environment {
            Some(environment) => file.set_environment(Some(environment)),
            None => Ok(()),
        });
        stored.await.map_err(|error| error.during("no config was copied"))
    }

    /// Encrypts the secrets among `changes`, and writes those together with whatever `also` does.
    async fn store_config(
        &self,
        mut changes: Vec<(ConfigPath, Setting)>,
        also: impl FnOnce(&mut StackFile) -> Result<()>,
    ) -> Result<()> {
        self.workspace().check_writable()?;
        let mut key = None;
        if changes.iter().any(|(_, value)| value.is_secret()) {
            let cipher = self.config_key().await?;
            Setting::encrypt_all(
                changes.iter_mut().map(|(_, value)| value).collect(),
                cipher.as_ref(),
            )
            .await?;
            key = Some(cipher.provider());
        }
        self.update_stack_file(|file| {
            match (&key, file.key_settings().provider()) {
                (Some(key), None) => file.set_secrets(key)?,
                (Some(key), Some(named))
                    if !KeySettings::of(key).is_same_key(&KeySettings::of(&named)) =>
                {
                    return Err(
                        Error::other("the stack's key has just changed").with_hint("try again")
                    );
                }
                _ => {}
            }
            file.set_config(&changes)?;
            also(file)
        })
    }

    /// The key of the stack file's secrets. The state is read only if the file names none.
    pub(super) async fn config_key(&self) -> Result<Arc<dyn Cipher>> {
        match self.declared_key()? {
            Some(provider) => self.workspace().keyring().cipher(&provider),
            None => self.key_for(&self.state().await?).await,
        }
    }

    pub(super) fn update_stack_file<T>(
        &self,
        change: impl FnOnce(&mut StackFile) -> Result<T>,
    ) -> Result<T> {
        self.workspace().check_writable()?;
        self.refuse_ignored_edit()?;
        StackFile::update(&self.config_path()?, &self.project()?.name, change)
    }
}

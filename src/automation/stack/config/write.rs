//! Sets, removes and copies config.

use serde_json::Value as Json;

use super::service::{self, ConfigChange};
use super::{ConfigFile, ConfigKey, NewValue};
use crate::automation::stack::keys::Keys;
use crate::cloud::EnvironmentRef;
use crate::model::{Context, Error, Result, SecretsProvider};
use crate::project::{ConfigPath, Setting, Settings, StackFile};
use crate::secrets::KeySettings;
use crate::store::Environments;
use crate::yaml::Scalar;

#[derive(Clone, Copy)]
pub struct ConfigWriter<'a> {
    pub file: ConfigFile<'a>,
    pub keys: Keys<'a>,
}

/// What to put into a stack file, with its secrets open.
pub struct NewConfig {
    values: Vec<(ConfigPath, Setting)>,
    environment: Option<Json>,
}

impl ConfigWriter<'_> {
    pub async fn set(self, given: Vec<(ConfigKey, NewValue)>) -> Result<()> {
        let mut values = Vec::new();
        for (key, value) in given {
            let path = self.file.parse_key(&key)?;
            let setting = setting_of(value, &path)?;
            values.push((path, setting));
        }
        let Some(environment) = self.file.cloud_environment() else {
            return self.write(NewConfig { values, environment: None }).await;
        };
        let changes = values.into_iter().map(|(path, value)| ConfigChange::Set(path, value));
        self.change_in_cloud(&environment, changes.collect()).await
    }

    pub async fn unset(self, keys: &[ConfigKey]) -> Result<()> {
        let paths = self.file.parse_keys(keys)?;
        let Some(environment) = self.file.cloud_environment() else {
            return self.file.update(move |file| file.remove_config(&paths)).await;
        };
        self.change_in_cloud(&environment, paths.into_iter().map(ConfigChange::Remove).collect())
            .await
    }

    /// One value from the file of the stack that `source` opens, or all of them and its environments.
    pub async fn read_copy(self, source: Keys<'_>, key: Option<&ConfigKey>) -> Result<NewConfig> {
        if source.file.path()? == self.file.path()? {
            return Err(Error::other("the config would be copied onto itself"));
        }
        let file = source.file.load()?;
        let Some(key) = key else {
            let mut settings = file.config().clone();
            source.decrypt_config(&mut settings, &file).await?;
            let environment =
                file.environment().map(|node| node.to_json_with(&Scalar::to_lossless_json));
            return Ok(NewConfig { values: by_path(settings), environment });
        };
        let path = self.file.parse_key(key)?;
        let Some(found) = file.config().get(&path) else {
            return Err(Error::other(format!("{} has no key {path}", file.document().name)));
        };
        let mut only = Settings([(path.key.clone(), found.clone())].into());
        source.decrypt_config(&mut only, &file).await?;
        let values = only.0.into_values().map(|value| (path.clone(), value)).collect();
        Ok(NewConfig { values, environment: None })
    }

    pub async fn write_copy(self, copy: NewConfig) -> Result<()> {
        self.write(copy).await.map_err(|error| error.during("no config was copied"))
    }

    async fn write(self, config: NewConfig) -> Result<()> {
        let NewConfig { mut values, environment } = config;
        self.file.store.check_writable()?;
        let mut key = None;
        if values.iter().any(|(_, value)| value.is_secret()) {
            let cipher = self.keys.for_config().await?;
            let settings = values.iter_mut().map(|(_, value)| value).collect();
            Setting::encrypt_all(settings, cipher.as_ref()).await?;
            key = Some(cipher.provider());
        }
        self.file
            .update(move |file| {
                if let Some(key) = &key {
                    require_key(file, key)?;
                }
                file.set_config(&values)?;
                if environment.is_some() {
                    file.set_environment(environment)?;
                }
                Ok(())
            })
            .await
    }

    async fn change_in_cloud(self, environment: &str, changes: Vec<ConfigChange>) -> Result<()> {
        let store = self.file.store;
        store.check_writable()?;
        let Environments::Service(client) = store.backend.environments() else {
            return self.file.refuse_if_in_cloud();
        };
        let reference = EnvironmentRef::parse(&store.identity.organization, environment)?;
        service::change_config(&client, &reference, &self.file.project()?.name, &changes)
            .await
            .with_context(|| format!("cannot change the environment {environment}"))
    }
}

fn setting_of(value: NewValue, path: &ConfigPath) -> Result<Setting> {
    Ok(match value {
        NewValue::Text(text) if path.below.is_empty() => Setting::Plain(text.into()),
        NewValue::Text(text) => Setting::guess(&text),
        NewValue::Secret(text) => Setting::secret(&text),
        NewValue::Data(json) => match json.as_f64() {
            Some(float) if json.is_f64() => Setting::from_float(float, path)?,
            _ => Setting::from_data(&json),
        },
    })
}

/// Names `key` in a file that names none, and refuses a file that names another.
fn require_key(file: &mut StackFile, key: &SecretsProvider) -> Result<()> {
    match file.key_settings().provider() {
        None => file.set_secrets(key),
        Some(named) if KeySettings::of(key).is_same_key(&KeySettings::of(&named)) => Ok(()),
        Some(_) => Err(Error::other("the stack's key has just changed").with_hint("try again")),
    }
}

pub fn by_path(settings: Settings) -> Vec<(ConfigPath, Setting)> {
    settings.0.into_iter().map(|(key, value)| (ConfigPath::whole(key), value)).collect()
}

//! A stack's config: the stack file, over its environments, over the project's defaults.

mod change;
mod imports;
mod pinned;
mod refresh;
mod service;

use std::collections::BTreeMap;

use serde_json::Value as Json;

pub use self::change::NewValue;
pub(super) use self::refresh::environments_entry;
use super::Stack;
use crate::environment::{self, Access, Exported, Opened};
use crate::model::{Config, ConfigValue, Context, Result, Scrubber};
use crate::project::{ConfigPath, Layers, Origin, Setting, Settings, StackFile};

/// A config key as a user types it. Without a namespace, it is the project's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigKey {
    /// Dots and brackets are part of the name.
    Name(String),
    /// A place inside a map or list, such as `aws:tags.team` or `zones[0]`.
    Path(String),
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

/// Keep it until the run ends: it owns the environments' `files`.
#[derive(Default)]
pub(super) struct RunConfig {
    pub config: Config,
    pub exported: Exported,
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
        self.setting.is_structured().then(|| self.setting.reveal_json())
    }
}

impl Stack {
    /// Everything that a run would get, with where it was set. Missing keys are no error here.
    pub async fn config(&self, access: Access) -> Result<StackConfig> {
        let (layers, environment) = self.layers(&self.stack_file()?, access).await?;
        let Layers { settings, mut origins } = layers;
        let entry = |(key, setting): (String, Setting)| ConfigEntry {
            origins: origins.remove(&key).unwrap_or_default(),
            setting: if access.decrypt { setting } else { setting.masked() },
            key,
        };
        let mut entries: Vec<_> = settings.0.into_iter().map(entry).collect();
        entries.sort_by(|a, b| a.key.split_once(':').cmp(&b.key.split_once(':')));
        Ok(StackConfig { entries, variables: environment.describe_variables(access.decrypt)? })
    }

    /// One value, decrypted. The stack's key is needed only if this value is secret, and its
    /// environments only if they could add to it. `open` is as in [`Access`].
    pub async fn config_value(&self, key: &ConfigKey, open: bool) -> Result<Option<ConfigEntry>> {
        let (file, path) = (self.stack_file()?, self.config_place(key)?);
        let mut layers = Layers::of_stack_file(file.config().clone());
        if matches!(file.config().get(&path), None | Some(Setting::Map(_))) {
            let environment = self.environment_of(&file, Access { decrypt: true, open }).await?;
            self.add_lower_layers(&mut layers, &environment)?;
        }
        let Some(found) = layers.settings.get(&path).cloned() else { return Ok(None) };
        let mut only = Settings([(path.key.clone(), found)].into());
        self.decrypt_settings(&mut only, &file).await?;
        let origins = layers.origins.remove(&path.key).unwrap_or_default();
        Ok(only.0.pop_first().map(|(key, setting)| ConfigEntry { key, origins, setting }))
    }

    /// Opens everything. Only a run that starts the program needs the config to be `complete`.
    pub(super) async fn config_for_run(
        &self,
        complete: bool,
        scrubber: &Scrubber,
    ) -> Result<RunConfig> {
        self.project()?.check_required_version()?;
        let (layers, environment) = self.layers(&self.stack_file()?, Access::EVERYTHING).await?;
        if complete {
            layers.validate(self.project()?, self.name())?;
        }
        environment.teach(scrubber);
        layers.settings.0.values().for_each(|setting| scrubber.learn(&setting.to_value()));
        Ok(RunConfig { config: layers.settings.to_config(), exported: environment.export()? })
    }

    async fn layers(&self, file: &StackFile, access: Access) -> Result<(Layers, Opened)> {
        let mut own = file.config().clone();
        let decrypting = async {
            if access.decrypt { self.decrypt_settings(&mut own, file).await } else { Ok(()) }
        };
        // Neither may be dropped half-way, since either may be asking for a passphrase.
        let (decrypted, environment) = tokio::join!(decrypting, self.environment_of(file, access));
        let (environment, mut layers) = (decrypted.and(environment)?, Layers::of_stack_file(own));
        self.add_lower_layers(&mut layers, &environment)?;
        Ok((layers, environment))
    }

    fn add_lower_layers(&self, layers: &mut Layers, environment: &Opened) -> Result<()> {
        let project = self.project()?;
        for (key, value, origins) in environment.config(&project.name)? {
            layers.add_beneath(key, value, origins);
        }
        layers.add_defaults(project)
    }

    async fn environment_of(&self, file: &StackFile, access: Access) -> Result<Opened> {
        let Some(node) = file.environment() else { return Ok(Opened::default()) };
        let (backend, keyring) = (self.backend().as_ref(), self.workspace().keyring());
        let (organization, definition) = (&self.identity().organization, (file.document(), node));
        environment::evaluate_inline(backend, keyring, organization, definition, access).await
    }

    async fn decrypt_settings(&self, settings: &mut Settings, file: &StackFile) -> Result<()> {
        if !settings.has_encrypted_values() {
            return Ok(());
        }
        let decrypted = settings.decrypt(self.config_key().await?.as_ref()).await;
        decrypted.context(format_args!("cannot decrypt {}", file.document().name))
    }

    fn config_place(&self, key: &ConfigKey) -> Result<ConfigPath> {
        let (ConfigKey::Name(text) | ConfigKey::Path(text)) = key;
        ConfigPath::parse(text, &self.project()?.name, matches!(key, ConfigKey::Path(_)))
    }
}

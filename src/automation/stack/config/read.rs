//! Lays the stack file over its environments and the project's defaults.

use std::collections::BTreeMap;

use super::{ConfigEntry, ConfigFile, ConfigKey, StackConfig};
use crate::automation::stack::keys::Keys;
use crate::environment::{self, Access, Exported, Opened};
use crate::model::{self, Config, PropertyMap, Result, Scrubber, Value};
use crate::project::{Layers, Origin, Setting, Settings, StackFile};

#[derive(Clone, Copy)]
pub struct ConfigReader<'a> {
    pub file: ConfigFile<'a>,
    pub keys: Keys<'a>,
}

/// Keep it until the run ends: it owns the environments' `files`.
#[derive(Default)]
pub struct RunConfig {
    pub config: Config,
    pub origins: BTreeMap<String, Vec<Origin>>,
    pub exported: Exported,
}

impl ConfigReader<'_> {
    pub async fn all(self, access: Access) -> Result<StackConfig> {
        let (mut layers, environment) = self.layers(self.file.load()?.as_ref(), access).await?;
        let mut entries = Vec::new();
        for (key, setting) in layers.settings.0 {
            entries.push(ConfigEntry {
                origins: layers.origins.remove(&key).unwrap_or_default(),
                setting: if access.decrypt { setting } else { setting.masked() },
                key,
            });
        }
        entries.sort_by(|a, b| a.key.split_once(':').cmp(&b.key.split_once(':')));
        Ok(StackConfig { entries, variables: environment.describe_variables(access.decrypt)? })
    }

    pub async fn one(self, key: &ConfigKey, access: Access) -> Result<Option<ConfigEntry>> {
        let file = self.file.load()?;
        let path = self.file.parse_key(key)?;
        let mut layers = Layers::of_stack_file(file.config().clone());
        if matches!(file.config().get(&path), None | Some(Setting::Map(_))) {
            let environment = self.environment_of(&file, access).await?;
            self.add_lower_layers(&mut layers, &environment)?;
        }
        let Some(found) = layers.settings.get(&path).cloned() else { return Ok(None) };
        let mut only = Settings([(path.key.clone(), found)].into());
        self.keys.decrypt_config(&mut only, &file).await?;
        let origins = layers.origins.remove(&path.key).unwrap_or_default();
        Ok(only.0.pop_first().map(|(key, setting)| ConfigEntry { key, origins, setting }))
    }

    /// Opens everything. Only a run that starts the program needs the config to be `complete`.
    pub async fn for_run(self, complete: bool, scrubber: &Scrubber) -> Result<RunConfig> {
        let project = self.file.project()?;
        project.check_required_version()?;
        let file = self.file.load()?;
        let (layers, environment) = self.layers(&file, Access::EVERYTHING).await?;
        if complete {
            layers.validate(project, self.file.store.name())?;
        }
        environment.teach(scrubber);
        for setting in layers.settings.0.values() {
            scrubber.learn(&setting.to_value());
        }
        Ok(RunConfig {
            config: layers.settings.to_config(),
            origins: layers.origins,
            exported: environment.export()?,
        })
    }

    /// The config and the environment variables as a plan pins them. `config` is what the run gets.
    pub async fn for_plan(self, config: &Config) -> Result<model::Settings> {
        let file = self.file.load()?;
        if file.environment().is_none() {
            return Ok(model::Settings { config: as_text(config), ..Default::default() });
        }
        // Unopened, an environment has what its definitions say, and nothing that it fetches.
        let (layers, environment) =
            self.layers(&file, Access { decrypt: true, open: false }).await?;
        let variables = environment.digests()?.into_iter();
        Ok(model::Settings {
            baseline: None,
            config: as_text(&layers.settings.to_config()),
            variables: variables.map(|(name, digest)| (name, Value::secret(digest))).collect(),
        })
    }

    pub(super) async fn layers(self, file: &StackFile, access: Access) -> Result<(Layers, Opened)> {
        let mut own = file.config().clone();
        let decrypting = async {
            if access.decrypt { self.keys.decrypt_config(&mut own, file).await } else { Ok(()) }
        };
        // Neither may be dropped half-way, since either may be asking for a passphrase.
        let (decrypted, environment) = tokio::join!(decrypting, self.environment_of(file, access));
        decrypted?;
        let environment = environment?;
        let mut layers = Layers::of_stack_file(own);
        self.add_lower_layers(&mut layers, &environment)?;
        Ok((layers, environment))
    }

    fn add_lower_layers(self, layers: &mut Layers, environment: &Opened) -> Result<()> {
        let project = self.file.project()?;
        for (key, value, origins) in environment.config(&project.name)? {
            layers.add_beneath(key, value, origins);
        }
        layers.add_defaults(project)
    }

    async fn environment_of(self, file: &StackFile, access: Access) -> Result<Opened> {
        let Some(node) = file.environment() else { return Ok(Opened::default()) };
        let store = self.file.store;
        let organization = &store.identity.organization;
        let definition = (file.document(), node);
        environment::evaluate_inline(
            store.backend.as_ref(),
            self.keys.keyring,
            organization,
            definition,
            access,
        )
        .await
    }
}

fn as_text(config: &Config) -> PropertyMap {
    config.iter().map(|(key, value)| (key.clone(), value.to_text_value())).collect()
}

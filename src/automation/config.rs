//! A stack's config.

use std::collections::BTreeMap;

use super::Stack;
use crate::model::{Config, Error, Result};
use crate::project::Layers;

#[derive(Default)]
pub(super) struct RunConfig {
    pub config: Config,
    pub variables: BTreeMap<String, String>,
}

impl Stack {
    /// The config that a run would get. Secure values stay encrypted unless `decrypt` is set.
    pub async fn resolved_config(&self, decrypt: bool) -> Result<Config> {
        Ok(self.layers(decrypt).await?.settings.to_config())
    }

    pub(super) async fn config_for_run(&self, validate: bool) -> Result<RunConfig> {
        let layers = self.layers(true).await?;
        if validate {
            layers.validate(self.project()?, self.name())?;
        }
        Ok(RunConfig { config: layers.settings.to_config(), variables: BTreeMap::new() })
    }

    async fn layers(&self, decrypt: bool) -> Result<Layers> {
        let mut settings = self.stack_file()?.config().clone();
        if decrypt && settings.has_encrypted_values() {
            settings.decrypt(self.key_for(&self.state().await?).await?.as_ref()).await?;
        }
        let mut layers = Layers::of_stack_file(settings);
        layers.add_defaults(self.project()?)?;
        Ok(layers)
    }

    pub async fn copy_config_from(&self, _other: &Stack) -> Result<()> {
        Err(Error::other("copying config is not connected yet"))
    }
}

//! A stack's config and environment variables, as a plan pins them.

use crate::automation::Stack;
use crate::environment::Access;
use crate::model::{Config, PropertyMap, Result, Settings, Value};

impl Stack {
    /// `config` is what the run gets.
    pub(in crate::automation) async fn settings_for_plan(
        &self,
        config: &Config,
    ) -> Result<Settings> {
        let file = self.stack_file()?;
        if file.environment().is_none() {
            return Ok(Settings { config: values(config), variables: PropertyMap::new() });
        }
        // Unopened, an environment has what its definitions say, and nothing that it fetches.
        let (layers, environment) =
            self.layers(&file, Access { decrypt: true, open: false }).await?;
        let variables = environment.digests()?.into_iter();
        Ok(Settings {
            config: values(&layers.settings.to_config()),
            variables: variables.map(|(name, digest)| (name, Value::secret(digest))).collect(),
        })
    }
}

fn values(config: &Config) -> PropertyMap {
    config.iter().map(|(key, value)| (key.clone(), value.to_text_value())).collect()
}

//! Config that Pulumi Cloud keeps. Such a stack names an environment, which takes the place of its
//! stack file.

mod edit;

use serde_json::json;

pub(super) use self::edit::ConfigChange;
use super::ConfigKey;
use crate::automation::Stack;
use crate::cloud::EnvironmentRef;
use crate::model::{Context, Error, Result};
use crate::project::StackFile;
use crate::store::Environments;
use crate::yaml::Document;

impl Stack {
    /// Removes keys from where [`Self::set_config`] puts them: the stack file, or the environment
    /// in which Pulumi Cloud keeps the stack's config. A key that is not there is passed over.
    pub async fn unset_config(&self, keys: &[ConfigKey]) -> Result<()> {
        let Some(environment) = self.config_environment() else { return self.remove_config(keys) };
        let changes = keys.iter().map(|key| self.config_place(key).map(ConfigChange::Remove));
        self.change_config_in(&environment, &changes.collect::<Result<Vec<_>>>()?).await
    }

    /// `None` for a stack whose config is in a file, as it is with `--config-file` too.
    pub(in crate::automation) fn config_environment(&self) -> Option<String> {
        if self.workspace().config_file().is_some() {
            return None;
        }
        match self.backend().environments() {
            Environments::Service(client) => client.config_environment(self.identity()),
            Environments::Stored(_) => None,
        }
    }

    /// A stack file that only imports `environment`. It names no key, so the state's own is used.
    pub(in crate::automation) fn importer_of(&self, environment: &str) -> Result<StackFile> {
        let text = json!({"environment": [environment]}).to_string();
        let document = Document::parse(&format!("the config of stack {}", self.name()), &text)?;
        StackFile::from_document(document, &self.config_path()?, &self.project()?.name)
    }

    /// A warning, if there is a stack file that counts for nothing.
    pub(in crate::automation) fn ignored_stack_file(&self) -> Option<String> {
        let environment = self.config_environment()?;
        let path = self.config_path().ok().filter(|path| path.exists())?;
        Some(format!(
            "{} is ignored: the stack's config is in the environment {environment}",
            path.display()
        ))
    }

    pub(super) fn refuse_ignored_edit(&self) -> Result<()> {
        let Some(environment) = self.config_environment() else { return Ok(()) };
        let stack = self.name();
        Err(Error::other(format!(
            "stack {stack} has no stack file: its config is in the environment {environment}"
        ))
        .with_hint("use `plumb config set KEY VALUE` and `plumb config rm KEY`, or Pulumi Cloud"))
    }

    pub(super) async fn change_config_in(
        &self,
        environment: &str,
        changes: &[ConfigChange],
    ) -> Result<()> {
        self.workspace().check_writable()?;
        let Environments::Service(client) = self.backend().environments() else {
            return self.refuse_ignored_edit();
        };
        let reference = EnvironmentRef::parse(&self.identity().organization, environment)?;
        edit::change_config(&client, &reference, &self.project()?.name, changes)
            .await
            .with_context(|| format!("cannot change the environment {environment}"))
    }
}

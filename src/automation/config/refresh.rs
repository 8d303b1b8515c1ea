//! Restores a stack file from the history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::imports::{imports, name_of, set_imports};
use crate::automation::Stack;
use crate::model::{Context, Error, Result, SecretsProvider};
use crate::project::{ConfigPath, Setting, Settings, StackFile, write_atomically};
use crate::secrets::is_same_key;
use crate::store::Update;

/// Where Pulumi's history has the imports, as JSON: `[{"id": "<name>"}]`.
const ENVIRONMENTS: &str = "stack.environments";
/// The last of them, if the stack file has `values` of its own under `environment`.
const INLINE: &str = "yaml";

/// The history's entry for the environments of `file`. Inline values may be secret, and stay out.
pub(in crate::automation) fn environments_entry(file: &StackFile) -> (String, String) {
    let mut recorded = Vec::new();
    for import in imports(file) {
        let Some(name) = name_of(&import) else { continue };
        recorded.push(match import.get(name) {
            Some(options) => json!({"id": name, "options": options}),
            None => json!({"id": name}),
        });
    }
    if has_inline_values(file) {
        recorded.push(json!({"id": INLINE}));
    }
    (ENVIRONMENTS.to_owned(), Json::from(recorded).to_string())
}

fn has_inline_values(file: &StackFile) -> bool {
    let values = file.environment().and_then(|node| node.get("values"));
    values.is_some_and(|values| values.to_json().as_object().is_some_and(|map| !map.is_empty()))
}

/// As a stack file has them. `None` if the update did not record them.
fn recorded_imports(facts: &BTreeMap<String, String>) -> Option<Vec<Json>> {
    let recorded: Vec<Json> = serde_json::from_str(facts.get(ENVIRONMENTS)?).ok()?;
    let import = |entry: &Json| {
        // Older releases of Pulumi wrote bare names.
        let name = entry.get("id").unwrap_or(entry).as_str()?;
        Some(match entry.get("options") {
            Some(options) => json!({name: options}),
            None => json!(name),
        })
    };
    recorded.iter().map(import).collect()
}

/// What [`Stack::restore_config`] did.
pub(crate) struct RestoredConfig {
    pub backup: Option<PathBuf>,
    /// The update had `values` under `environment`, and the file has none.
    pub lacks_inline_values: bool,
}

impl Stack {
    /// Puts the config and the environments of the latest update, and the state's key, into the
    /// stack file. With `back_up`, a file that exists is first copied, and the copy's path is returned.
    pub async fn refresh_config(&self, back_up: bool) -> Result<Option<PathBuf>> {
        Ok(self.restore_config(back_up).await?.backup)
    }

    pub(crate) async fn restore_config(&self, back_up: bool) -> Result<RestoredConfig> {
        let latest = self.latest_run().await?;
        let key = self.state().await?.secrets_providers;
        let settings = self.recorded_config_under(&latest, key.as_ref()).await?;
        let project = &self.project()?.name;
        let mut values = Vec::new();
        for (name, value) in settings.0 {
            values.push((ConfigPath::parse(&name, project, false)?, value));
        }
        let mut environments = recorded_imports(&latest.environment);
        let inline = environments.as_mut().and_then(|list| list.pop_if(|last| *last == INLINE));

        let path = self.config_path()?;
        self.update_stack_file(|file| {
            let mut backup = None;
            if back_up && path.exists() {
                let names =
                    std::iter::successors(Some(path), |it| Some(it.with_added_extension("bak")));
                backup = names.skip(1).find(|name| !name.exists());
            }
            if let Some(backup) = &backup {
                write_atomically(backup, file.document().text.as_bytes(), 0o666)?;
            }
            let mut stale: Vec<_> =
                file.config().0.keys().cloned().map(ConfigPath::whole).collect();
            stale.retain(|path| !latest.config.contains_key(&path.key));
            file.set_config(&values)?;
            file.remove_config(&stale)?;
            if let Some(key) = &key {
                file.set_secrets(key)?;
            }
            if let Some(environments) = environments {
                restore_imports(file, environments)?;
            }
            let lacks_inline_values = inline.is_some() && !has_inline_values(file);
            Ok(RestoredConfig { backup, lacks_inline_values })
        })
    }

    /// An edit of the state is in the history too, but has no config of its own.
    async fn latest_run(&self) -> Result<Update> {
        let is_run =
            |kind: &str| ["update", "refresh", "destroy", "resource-import"].contains(&kind);
        let history = self.backend().history(self.identity(), None).await?;
        let may_be_run =
            |update: &Update| is_run(&update.kind) || update.kind == Update::UNREADABLE;
        match history.into_iter().find(may_be_run) {
            Some(update) if is_run(&update.kind) => Ok(update),
            Some(unreadable) => Err(Error::other(unreadable.message).during(format_args!(
                "the latest config may be that of version {}",
                unreadable.version
            ))),
            None => Err(Error::other(format!("stack {} has not been deployed yet", self.name()))),
        }
    }

    /// No key is needed unless it has changed since the update.
    async fn recorded_config_under(
        &self,
        update: &Update,
        key: Option<&SecretsProvider>,
    ) -> Result<Settings> {
        let stored = update.config.iter();
        let mut settings = Settings(
            stored.map(|(name, json)| (name.clone(), Setting::from_stored(json))).collect(),
        );
        let Some(key) = key else { return Ok(settings) };
        if !settings.has_encrypted_values() {
            return Ok(settings);
        }
        let then = self.state_at(update.version).await.ok().and_then(|it| it.secrets_providers);
        if then.as_ref().is_some_and(|then| is_same_key(then, key)) {
            return Ok(settings);
        }
        let cipher = self.cipher_for(key).await?;
        if settings.clone().decrypt(cipher.as_ref()).await.is_err() {
            let opened = self.decrypt_recorded_config(update.version, &mut settings).await;
            opened.context("cannot decrypt the config of the latest update")?;
            settings.encrypt(cipher.as_ref()).await?;
        }
        Ok(settings)
    }
}

/// Pulumi records no options, so an import that the file has keeps its own.
fn restore_imports(file: &mut StackFile, recorded: Vec<Json>) -> Result<()> {
    let present = imports(file);
    let with_options = |import: Json| {
        let same = present.iter().find(|it| import.is_string() && name_of(it) == name_of(&import));
        same.cloned().unwrap_or(import)
    };
    let restored: Vec<_> = recorded.into_iter().map(with_options).collect();
    if restored == present { Ok(()) } else { set_imports(file, restored) }
}

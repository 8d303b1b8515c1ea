//! The config that the history has, and restoring a stack file from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::imports::{imports, name_of, set_imports};
use crate::automation;
use crate::automation::stack::keys::Keys;
use crate::automation::stack::store::StackStore;
use crate::model::{Config, Context, Error, ErrorKind, Result, SecretsProvider};
use crate::project::{ConfigPath, SHARED, Setting, Settings, StackFile, write_atomically};
use crate::secrets::is_same_key;
use crate::store::{StoredConfig, Update};

/// Where Pulumi's history has the imports, as JSON: `[{"id": "<name>"}]`.
const ENVIRONMENTS: &str = "stack.environments";
/// The last of them, if the stack file has `values` of its own under `environment`.
const INLINE: &str = "yaml";

/// The history's entry for the environments of `file`. Inline values may be secret, and stay out.
pub fn environments_entry(file: &StackFile) -> (String, String) {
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

/// What [`restore`] did.
pub struct RestoredConfig {
    pub backup: Option<PathBuf>,
    /// The update had `values` under `environment`, and the file has none.
    pub lacks_inline_values: bool,
}

pub fn decode_recorded(config: &StoredConfig) -> Settings {
    Settings(config.iter().map(|(key, json)| (key.clone(), Setting::from_stored(json))).collect())
}

pub async fn config_at(
    update: &automation::Update,
    decrypt: bool,
    keys: Keys<'_>,
) -> Result<Config> {
    let mut settings = decode_recorded(&update.config);
    if !decrypt || !settings.has_encrypted_values() {
        return Ok(settings.to_config());
    }
    let cipher = keys.for_writing(&keys.store.state().await?).await?;
    cipher.prove().await?;
    if settings.decrypt(cipher.as_ref()).await.is_err() {
        match keys.decrypt_recorded_config(update.version, &mut settings).await {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            // Under a former key that is out of reach, they stay encrypted.
            _ => {}
        }
    }
    Ok(settings.to_config())
}

pub async fn restore(keys: Keys<'_>, back_up: bool) -> Result<RestoredConfig> {
    keys.store.check_writable()?;
    restore_from(keys, &latest_run(keys.store).await?.into(), back_up).await
}

/// The same for any update. Returns whether the file lacks values under `environment` that it had.
pub async fn restore_update(keys: Keys<'_>, update: &automation::Update) -> Result<bool> {
    Ok(restore_from(keys, update, false).await?.lacks_inline_values)
}

async fn restore_from(
    keys: Keys<'_>,
    latest: &automation::Update,
    back_up: bool,
) -> Result<RestoredConfig> {
    let latest = latest.clone();
    let key = keys.store.state().await?.secrets_providers;
    let mut settings = decode_recorded(&latest.config);
    if let Some(key) = &key
        && settings.has_encrypted_values()
    {
        move_under_key(&mut settings, latest.version, key, keys).await?;
    }
    let project = &keys.file.project()?.name;
    let mut values = Vec::new();
    for (name, value) in settings.0 {
        values.push((ConfigPath::parse(&name, project, false)?, value));
    }
    let mut environments = recorded_imports(&latest.environment);
    let inline = environments.as_mut().and_then(|list| list.pop_if(|last| *last == INLINE));

    let path = keys.file.path()?;
    keys.file
        .update_even_if_read_only(move |file| {
            let mut backup = None;
            if back_up && path.exists() {
                backup = Some(write_backup(&path, file)?);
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
        .await
}

/// Overwrites no earlier backup.
fn write_backup(path: &Path, file: &StackFile) -> Result<PathBuf> {
    let mut backup = path.with_added_extension("bak");
    while backup.exists() {
        backup.add_extension("bak");
    }
    write_atomically(&backup, file.document().text.as_bytes(), SHARED)?;
    Ok(backup)
}

/// An edit of the state is in the history too, but has no config of its own.
async fn latest_run(store: StackStore<'_>) -> Result<Update> {
    let is_run = |kind: &str| ["update", "refresh", "destroy", "resource-import"].contains(&kind);
    let history = store.backend.history(store.identity, None).await?;
    let may_be_run = |update: &Update| is_run(&update.kind) || update.kind == Update::UNREADABLE;
    match history.into_iter().find(may_be_run) {
        Some(update) if is_run(&update.kind) => Ok(update),
        Some(unreadable) => Err(Error::other(unreadable.message).during(format_args!(
            "the latest config may be that of version {}",
            unreadable.version
        ))),
        None => Err(Error::other(format!("stack {} has not been deployed yet", store.name()))),
    }
}

/// `settings` are those of `version`. No key is needed unless it has changed since.
async fn move_under_key(
    settings: &mut Settings,
    version: u64,
    key: &SecretsProvider,
    keys: Keys<'_>,
) -> Result<()> {
    let then = keys.store.history().state_at(version).await;
    if then.is_ok_and(|state| state.secrets_providers.is_some_and(|it| is_same_key(&it, key))) {
        return Ok(());
    }
    let cipher = keys.cipher_for(key).await?;
    if settings.clone().decrypt(cipher.as_ref()).await.is_err() {
        let opened = keys.decrypt_recorded_config(version, settings).await;
        opened.context("cannot decrypt the config of that update")?;
        settings.encrypt(cipher.as_ref()).await?;
    }
    Ok(())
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

//! Changes a stack's key, in an order that leaves one key to open everything at each point: the old
//! key is stored under the new one, then the stack file changes, and the state's write decides it.

use std::sync::Arc;

use super::Keys;
use crate::automation::stack::config::{ConfigFile, by_path, decode_recorded};
use crate::automation::stack::unfinished::{self, PendingChange, Settlement};
use crate::automation::{EditPreview, Stack};
use crate::blocking;
use crate::model::{Error, Result, SecretsProvider};
use crate::project::{Settings, StackFile, check_replaceable};
use crate::secrets::{KeySettings, is_same_key};
use crate::store::{StackChange, StoredConfig};

/// Returns whether the new key opens the history too.
pub async fn change_key(
    stack: &Stack,
    provider: &str,
    new_passphrase: Option<String>,
) -> Result<bool> {
    let keys = stack.keys();
    keys.store.check_writable()?;
    unfinished::resume(stack, |note| matches!(note.change, StackChange::NewKey { .. })).await?;
    // Everything is opened first, so that a key that is missing changes nothing.
    let stored = keys.store.load().await?;
    let opened = keys.decrypt_state(stored.snapshot.clone()).await?;
    let file = keys.file.load()?;
    let mut secrets = secrets_in(&file);
    if secrets.has_encrypted_values() {
        secrets.decrypt(keys.for_writing(&stored.snapshot).await?.as_ref()).await?;
    }
    if keys.file.cloud_environment().is_none() {
        check_replaceable(&keys.file.path()?).map_err(Error::with_nothing_changed)?;
    }

    let cipher = match new_passphrase {
        Some(new) => keys.keyring.create_for_passphrase(new).await?,
        None => keys.create(Some(provider)).await?,
    };
    let key = cipher.provider();
    let after = keys.reseal(opened, cipher.as_ref()).await?;
    secrets.encrypt(cipher.as_ref()).await?;
    let description = format!("Change the secrets provider to {}", key.kind);
    let edit = blocking::run(|| EditPreview::checked(description, stored, after)).await?;
    let of_state = edit.before.secrets_providers.as_ref();

    let change = StackChange::NewKey {
        key: key.clone(),
        secrets: secrets.to_stored()?,
        former_key: file.key_settings().provider(),
        former_secrets: secrets_in(&file).to_stored()?,
    };
    let change = PendingChange::begin(stack, stack, change).await?;
    let writer = stack.edit_writer();
    let lease = match writer.lease_for(&edit).await {
        Ok(lease) => lease,
        Err(error) => return Err(change.abandon(error).await),
    };
    let prepared = async {
        let opens_history = keys.keep_former_keys(of_state, cipher.as_ref()).await?;
        put_key_in_file(keys.file, file, key.clone(), secrets).await?;
        Ok(opens_history)
    };
    match prepared.await {
        Ok(opens_history) => {
            change.end(writer.commit(lease, edit.after).await).await?;
            Ok(opens_history)
        }
        Err(error) => {
            // A lock that stays is noticed when the change ends, and a former key does no harm.
            lease.release(None).await.ok();
            keys.forget_former_keys(of_state, &key).await.ok();
            change.end(Err(error)).await?;
            Ok(false)
        }
    }
}

/// `secrets` take the place of those that the file had when it was `read`.
async fn put_key_in_file(
    config: ConfigFile<'_>,
    read: Arc<StackFile>,
    key: SecretsProvider,
    secrets: Settings,
) -> Result<()> {
    if config.cloud_environment().is_some() {
        return Ok(());
    }
    config
        .update(move |file| {
            if secrets_in(file) != secrets_in(&read) || file.key_settings() != read.key_settings() {
                return Err(Error::other("someone has just changed the stack file's secrets")
                    .with_hint("try again"));
            }
            file.set_secrets(&key)?;
            file.set_config(&by_path(secrets))
        })
        .await
}

/// What the note of a change of key records.
pub struct KeyChange<'a> {
    pub key: &'a SecretsProvider,
    pub secrets: &'a StoredConfig,
    pub former_key: Option<&'a SecretsProvider>,
    pub former_secrets: &'a StoredConfig,
}

impl KeyChange<'_> {
    /// Unless the state is under the new key, puts back what the stack file had. It needs neither key.
    pub async fn settle(self, keys: Keys<'_>) -> Result<Settlement> {
        if !keys.store.exists().await? {
            return Ok(Settlement::Undone);
        }
        let of_state = keys.store.state().await?.secrets_providers;
        if of_state.as_ref().is_some_and(|it| is_same_key(it, self.key)) {
            return Ok(Settlement::Finished);
        }
        // Another checkout's file is as it was.
        let is_changed_here = keys.file.cloud_environment().is_none()
            && keys.file.project().is_ok()
            && keys.file.load()?.key_settings().is_same_key(&KeySettings::of(self.key));
        if !is_changed_here {
            return Ok(Settlement::Undone);
        }
        let Some(former_key) = self.former_key.or(of_state.as_ref()).cloned() else {
            return Ok(Settlement::Undone);
        };
        let former_secrets = decode_recorded(self.former_secrets);
        let written = self.secrets.clone();
        let settlement = keys
            .file
            .update(move |file| {
                // Only the new key opens a secret that was set since.
                if secrets_in(file).to_stored()? != written {
                    return Ok(Settlement::Conflict);
                }
                file.set_secrets(&former_key)?;
                file.set_config(&by_path(former_secrets))?;
                Ok(Settlement::Undone)
            })
            .await?;
        if settlement == Settlement::Undone {
            keys.forget_former_keys(of_state.as_ref(), self.key).await.ok();
        }
        Ok(settlement)
    }
}

fn secrets_in(file: &StackFile) -> Settings {
    let mut settings = file.config().clone();
    settings.0.retain(|_, setting| setting.is_secret());
    settings
}

//! Changes a stack's key, in an order that leaves one key to open everything at each point: the old
//! key is stored under the new one, then the stack file changes, and the state's write decides it.

use crate::automation::unfinished::{Change, Ending};
use crate::automation::{EditPreview, Stack};
use crate::model::{Error, Result, SecretsProvider};
use crate::project::{ConfigPath, Setting, Settings, StackFile, check_replaceable};
use crate::secrets::{Cipher, KeySettings, is_same_key};
use crate::store::{StackChange, StoredConfig};

impl Stack {
    /// Encrypts the state and the stack file anew, under `default`, `passphrase` or the URL of a
    /// key service. With `new_passphrase`, that is the new key.
    pub async fn change_secrets_provider(
        &self,
        provider: &str,
        new_passphrase: Option<String>,
    ) -> Result<()> {
        self.change_key(provider, new_passphrase).await.map(drop)
    }

    /// Returns whether the new key opens the history too.
    pub(crate) async fn change_key(
        &self,
        provider: &str,
        new_passphrase: Option<String>,
    ) -> Result<bool> {
        self.workspace().check_writable()?;
        self.resume_interrupted(|note| matches!(note.change, StackChange::NewKey { .. })).await?;
        // Everything is opened first, so that a key that is missing changes nothing.
        let stored = self.load().await?;
        let opened = self.decrypt(stored.snapshot.clone()).await?;
        let file = self.stack_file()?;
        let mut secrets = secrets_in(&file);
        if secrets.has_encrypted_values() {
            secrets.decrypt(self.key_for(&stored.snapshot).await?.as_ref()).await?;
        }
        if self.config_environment().is_none() {
            check_replaceable(&self.config_path()?).map_err(Error::with_nothing_changed)?;
        }

        let cipher = match new_passphrase {
            Some(new) => self.workspace().keyring().create_for_passphrase(new).await?,
            None => self.new_cipher(Some(provider)).await?,
        };
        let after = self.reseal(opened, cipher.as_ref()).await?;
        secrets.encrypt(cipher.as_ref()).await?;
        let description = format!("Change the secrets provider to {}", cipher.provider().kind);
        let edit = EditPreview::checked(description, stored, after)?;

        let change = StackChange::NewKey {
            key: cipher.provider(),
            secrets: secrets.to_stored()?,
            former_key: file.key_settings().provider(),
            former_secrets: secrets_in(&file).to_stored()?,
        };
        let change = Change::begin(self, self, change).await?;
        let lease = match self.lease_for(&edit).await {
            Ok(lease) => lease,
            Err(error) => return Err(change.abandon(error).await),
        };
        let prepared = async {
            let opens_history = self.keep_former_keys(&edit, cipher.as_ref()).await?;
            self.put_key_in_file(&file, &cipher.provider(), secrets)?;
            Ok(opens_history)
        };
        match prepared.await {
            Ok(opens_history) => {
                change.end(self.commit(lease, edit.after).await).await.map(|()| opens_history)
            }
            Err(error) => {
                // A lock that stays is noticed when the change ends, and a former key does no harm.
                lease.release(None).await.ok();
                self.forget_former_keys(edit.before.secrets_providers.as_ref(), &cipher.provider())
                    .await
                    .ok();
                change.end(Err(error)).await.map(|()| false)
            }
        }
    }

    /// Returns whether the new key opens all that the stack's keys did.
    async fn keep_former_keys(&self, edit: &EditPreview, successor: &dyn Cipher) -> Result<bool> {
        let of_state = edit.before.secrets_providers.as_ref();
        let mut are_kept = true;
        if let Some(key) = of_state {
            are_kept &= self.keep_former_key(key, successor).await?;
        }
        // A stack file that is out of date has a key which leads to the state's already.
        if let Some(key) = self.declared_key()?
            && !of_state.is_some_and(|it| is_same_key(it, &key))
            && !self.is_former_key(&key).await?
        {
            are_kept &= self.keep_former_key(&key, successor).await?;
        }
        Ok(are_kept)
    }

    /// So that a key which was given up opens nothing.
    async fn forget_former_keys(
        &self,
        of_state: Option<&SecretsProvider>,
        successor: &SecretsProvider,
    ) -> Result<()> {
        let Some(kept) = self.backend().former_keys() else { return Ok(()) };
        let declared = self.declared_key()?;
        for key in of_state.into_iter().chain(&declared) {
            if kept.get(key).await?.is_some_and(|it| is_same_key(&it.successor, successor)) {
                kept.remove(key).await?;
            }
        }
        Ok(())
    }

    /// `secrets` take the place of those that the file had when it was `read`.
    fn put_key_in_file(
        &self,
        read: &StackFile,
        key: &SecretsProvider,
        secrets: Settings,
    ) -> Result<()> {
        if self.config_environment().is_some() {
            return Ok(());
        }
        StackFile::update(&self.config_path()?, &self.project()?.name, |file| {
            if secrets_in(file) != secrets_in(read) || file.key_settings() != read.key_settings() {
                return Err(Error::other("someone has just changed the stack file's secrets")
                    .with_hint("try again"));
            }
            file.set_secrets(key)?;
            file.set_config(&by_path(secrets))
        })
    }

    /// Unless the state is under `key`, puts back what the stack file had. It needs neither key.
    pub(in crate::automation) async fn settle_new_key(
        &self,
        (key, secrets): (&SecretsProvider, &StoredConfig),
        (former_key, former_secrets): (Option<&SecretsProvider>, &StoredConfig),
    ) -> Result<Ending> {
        if !self.exists().await? {
            return Ok(Ending::Undone);
        }
        let of_state = self.state().await?.secrets_providers;
        if of_state.as_ref().is_some_and(|it| is_same_key(it, key)) {
            return Ok(Ending::Done);
        }
        // Another checkout's file is as it was, and the one that changed needs the former key.
        let is_changed_here = self.config_environment().is_none()
            && self.project().is_ok()
            && self.stack_file()?.key_settings().is_same_key(&KeySettings::of(key));
        let (true, Some(former_key)) = (is_changed_here, former_key.or(of_state.as_ref())) else {
            return Ok(Ending::Undone);
        };
        let former =
            former_secrets.iter().map(|(name, json)| (name.clone(), Setting::from_stored(json)));
        let ending = StackFile::update(&self.config_path()?, &self.project()?.name, |file| {
            // Only the new key opens a secret that was set since.
            if secrets_in(file).to_stored()? != *secrets {
                return Ok(Ending::Overtaken);
            }
            file.set_secrets(former_key)?;
            file.set_config(&by_path(Settings(former.collect())))?;
            Ok(Ending::Undone)
        })?;
        if ending == Ending::Undone {
            self.forget_former_keys(of_state.as_ref(), key).await.ok();
        }
        Ok(ending)
    }
}

fn secrets_in(file: &StackFile) -> Settings {
    let mut settings = file.config().clone();
    settings.0.retain(|_, setting| setting.is_secret());
    settings
}

fn by_path(settings: Settings) -> Vec<(ConfigPath, Setting)> {
    settings.0.into_iter().map(|(key, value)| (ConfigPath::whole(key), value)).collect()
}

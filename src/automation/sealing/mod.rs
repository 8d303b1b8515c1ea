//! Which key opens a state, and which one seals it.

mod former;

use std::sync::Arc;

use super::{EditPreview, Stack};
use crate::model::{Error, HoldsSecrets, Result, SecretsProvider, Snapshot};
use crate::project::{ConfigPath, StackFile};
use crate::secrets::{self, Cipher, KeySettings};

impl Stack {
    /// Decrypts the secrets in a state of this stack. A state without any needs no key.
    pub async fn decrypt(&self, mut state: Snapshot) -> Result<Snapshot> {
        let provider = state.secrets_providers.clone();
        self.open(&mut state, provider.as_ref()).await?;
        Ok(state)
    }

    pub(super) async fn open(
        &self,
        holder: &mut (impl HoldsSecrets + Send),
        provider: Option<&SecretsProvider>,
    ) -> Result<()> {
        let mut is_sealed = false;
        holder.for_each_secret(&mut |secret| is_sealed |= secret.reveal().is_none());
        if !is_sealed {
            return Ok(());
        }
        let provider = provider.ok_or_else(|| {
            Error::other("the state has secrets, but does not say how they are encrypted")
        })?;
        secrets::open(holder, self.cipher_for(provider).await?.as_ref()).await
    }

    /// What the stack file says about the key, if there is a project and a file that does.
    pub(super) fn declared_key(&self) -> Result<Option<SecretsProvider>> {
        if self.project().is_err() {
            return Ok(None);
        }
        Ok(self.declared_settings()?.provider())
    }

    fn declared_settings(&self) -> Result<KeySettings> {
        let settings = self.stack_file()?.key_settings().clone();
        Ok(settings.overridden(self.workspace().keyring().variables()))
    }

    /// The key for what is written from now on: the stack file's, else the one that `state` has,
    /// else a new one. It is not proved yet.
    pub(super) async fn key_for(&self, state: &Snapshot) -> Result<Arc<dyn Cipher>> {
        let has_file = self.project().is_ok();
        let declared = if has_file { self.declared_settings()? } else { KeySettings::default() };
        let inherited = state.secrets_providers.clone().filter(|it| declared.admits(it));
        if let Some(provider) = declared.provider().or(inherited) {
            return self.workspace().keyring().cipher(&provider);
        }
        let backend_has_key =
            declared.url.is_none() && self.backend().cipher(self.identity()).is_some();
        if has_file && !backend_has_key {
            self.stack_file()?.refuse_new_key()?;
        }
        let cipher = self.new_cipher(declared.url.as_deref()).await?;
        self.declare_key(cipher.as_ref())?;
        Ok(cipher)
    }

    /// `default` is the backend's own encryption where it has one, and else a passphrase.
    pub(super) async fn new_cipher(&self, provider: Option<&str>) -> Result<Arc<dyn Cipher>> {
        let chosen = provider.filter(|name| !["default", ""].contains(name));
        match (chosen, self.backend().cipher(self.identity())) {
            (None, Some(cipher)) => Ok(cipher),
            _ => self.workspace().keyring().create(chosen.unwrap_or("passphrase")).await,
        }
    }

    /// Names the key in the stack file, if the stack has its project at hand.
    pub(super) fn declare_key(&self, cipher: &dyn Cipher) -> Result<()> {
        let Ok(project) = self.project() else { return Ok(()) };
        if self.config_environment().is_some() {
            return Ok(());
        }
        let declare = |file: &mut StackFile| file.set_secrets(&cipher.provider());
        StackFile::update(&self.config_path()?, &project.name, declare)
    }

    /// Moves a state's secrets, be they open or sealed under its own key, under `cipher`.
    pub(super) async fn reseal(&self, state: Snapshot, cipher: &dyn Cipher) -> Result<Snapshot> {
        let provider = Some(cipher.provider());
        let is_foreign = state.secrets_providers != provider;
        let mut state = if is_foreign { self.decrypt(state).await? } else { state };
        secrets::seal(&mut state, cipher).await?;
        state.secrets_providers = provider;
        Ok(state)
    }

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
        // Everything is opened first, so that a key that is missing changes nothing.
        let stored = self.load().await?;
        let opened = self.decrypt(stored.snapshot.clone()).await?;
        let mut config = self.stack_file()?.config().clone();
        if config.has_encrypted_values() {
            config.decrypt(self.key_for(&stored.snapshot).await?.as_ref()).await?;
        }
        config.0.retain(|_, setting| setting.is_secret());

        let cipher = match new_passphrase {
            Some(new) => self.workspace().keyring().create_for_passphrase(new).await?,
            None => self.new_cipher(Some(provider)).await?,
        };
        let after = self.reseal(opened, cipher.as_ref()).await?;
        config.encrypt(cipher.as_ref()).await?;

        let mut old_keys = Vec::from_iter(stored.snapshot.secrets_providers.clone());
        old_keys.extend(self.declared_key()?);
        old_keys.dedup_by(|a, b| secrets::is_same_key(a, b));
        let mut opens_history = true;
        for key in &old_keys {
            opens_history &= self.keep_former_key(key, cipher.as_ref()).await?;
        }

        // The state and the file each name their own key, so either can be read if only one changes.
        let description = format!("Change the secrets provider to {}", cipher.provider().kind);
        self.apply(EditPreview::checked(description, stored, after)?).await?;
        if self.config_environment().is_some() {
            return Ok(opens_history);
        }
        let values = config.0.into_iter();
        let values: Vec<_> = values.map(|(key, value)| (ConfigPath::whole(key), value)).collect();
        StackFile::update(&self.config_path()?, &self.project()?.name, |file| {
            file.set_secrets(&cipher.provider())?;
            file.set_config(&values)
        })?;
        Ok(opens_history)
    }
}

//! Which key opens a state, and which one seals it.

mod former;
mod new_key;

use std::sync::Arc;

use super::Stack;
use crate::model::{Error, HoldsSecrets, Result, SecretsProvider, Snapshot};
use crate::project::StackFile;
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
        match self.declare_key(cipher.as_ref())? {
            Some(earlier) => self.workspace().keyring().cipher(&earlier),
            None => Ok(cipher),
        }
    }

    /// `default` is the backend's own encryption where it has one, and else a passphrase.
    pub(super) async fn new_cipher(&self, provider: Option<&str>) -> Result<Arc<dyn Cipher>> {
        let chosen = provider.filter(|name| !["default", ""].contains(name));
        match (chosen, self.backend().cipher(self.identity())) {
            (None, Some(cipher)) => Ok(cipher),
            _ => self.workspace().keyring().create(chosen.unwrap_or("passphrase")).await,
        }
    }

    /// Names the key in the stack file, if the stack has its project at hand. A key that the file
    /// names by now stays, since it may have encrypted a value, and is returned.
    pub(super) fn declare_key(&self, cipher: &dyn Cipher) -> Result<Option<SecretsProvider>> {
        let Ok(project) = self.project() else { return Ok(None) };
        if self.config_environment().is_some() {
            return Ok(None);
        }
        StackFile::update(&self.config_path()?, &project.name, |file| {
            let earlier = file.key_settings().provider();
            if earlier.is_none() {
                file.set_secrets(&cipher.provider())?;
            }
            Ok(earlier)
        })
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
}

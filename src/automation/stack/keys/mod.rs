//! Which key opens a stack's secrets, and which one seals them.

pub mod change;
mod former;

use std::sync::Arc;

use super::config::ConfigFile;
use super::store::StackStore;
use crate::model::{Context, Error, HoldsSecrets, Result, SecretsProvider, Snapshot};
use crate::project::{Settings, StackFile};
use crate::secrets::{self, Cipher, KeySettings, Keyring, is_same_key};

/// The state and the stack file each name a key, and the keyring gets it.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub store: StackStore<'a>,
    pub file: ConfigFile<'a>,
    pub keyring: &'a Keyring,
}

impl Keys<'_> {
    /// What the stack file says about the key, if there is a project and a file that does.
    pub fn declared(self) -> Result<Option<SecretsProvider>> {
        Ok(self.declared_settings()?.provider())
    }

    fn declared_settings(self) -> Result<KeySettings> {
        if self.file.project().is_err() {
            return Ok(KeySettings::default());
        }
        Ok(self.file.load()?.key_settings().clone().overridden(self.keyring.variables()))
    }

    /// Names the key in the stack file, if the stack has its project at hand. A key that the file
    /// names by now stays, since it may have encrypted a value, and is returned.
    pub async fn declare(self, key: SecretsProvider) -> Result<Option<SecretsProvider>> {
        if self.file.project().is_err() || self.file.cloud_environment().is_some() {
            return Ok(None);
        }
        self.file
            .update_even_if_read_only(move |file| {
                let earlier = file.key_settings().provider();
                if earlier.is_none() {
                    file.set_secrets(&key)?;
                }
                Ok(earlier)
            })
            .await
    }

    /// A new key. `default` is the backend's own encryption where it has one, and else a passphrase.
    pub async fn create(self, provider: Option<&str>) -> Result<Arc<dyn Cipher>> {
        let chosen = provider.filter(|name| !["default", ""].contains(name));
        if chosen.is_none()
            && let Some(cipher) = self.of_backend()
        {
            return Ok(cipher);
        }
        self.keyring.create(chosen.unwrap_or("passphrase")).await
    }

    pub fn of_backend(self) -> Option<Arc<dyn Cipher>> {
        self.store.backend.cipher(self.store.identity)
    }

    /// The key for what is written from now on: the stack file's, else the one that `state` has,
    /// else a new one. It is not proved yet.
    pub async fn for_writing(self, state: &Snapshot) -> Result<Arc<dyn Cipher>> {
        let declared = self.declared_settings()?;
        let inherited = state.secrets_providers.clone().filter(|it| declared.admits(it));
        if let Some(provider) = declared.provider().or(inherited) {
            return self.keyring.cipher(&provider);
        }
        let backend_has_key = declared.url.is_none() && self.of_backend().is_some();
        if self.file.project().is_ok() && !backend_has_key {
            self.file.load()?.refuse_new_key()?;
        }
        let cipher = self.create(declared.url.as_deref()).await?;
        match self.declare(cipher.provider()).await? {
            Some(earlier) => self.keyring.cipher(&earlier),
            None => Ok(cipher),
        }
    }

    /// The key of the stack file's secrets. The state is read only if the file names none.
    pub async fn for_config(self) -> Result<Arc<dyn Cipher>> {
        match self.declared()? {
            Some(provider) => self.keyring.cipher(&provider),
            None => self.for_writing(&self.store.state().await?).await,
        }
    }

    /// `settings` are from `file`.
    pub async fn decrypt_config(self, settings: &mut Settings, file: &StackFile) -> Result<()> {
        if !settings.has_encrypted_values() {
            return Ok(());
        }
        let decrypted = settings.decrypt(self.for_config().await?.as_ref()).await;
        decrypted.context(format_args!("cannot decrypt {}", file.document().name))
    }

    pub async fn decrypt_state(self, mut state: Snapshot) -> Result<Snapshot> {
        let key = state.secrets_providers.clone();
        self.decrypt(&mut state, key.as_ref()).await?;
        Ok(state)
    }

    /// Needs no key unless something is sealed.
    pub async fn decrypt(
        self,
        holder: &mut (impl HoldsSecrets + Send),
        key: Option<&SecretsProvider>,
    ) -> Result<()> {
        let mut is_sealed = false;
        holder.for_each_secret(&mut |secret| is_sealed |= secret.reveal().is_none());
        if !is_sealed {
            return Ok(());
        }
        let key = key.ok_or_else(|| {
            Error::other("the state has secrets, but does not say how they are encrypted")
        })?;
        secrets::open(holder, self.cipher_for(key).await?.as_ref()).await
    }

    /// Moves a state's secrets, be they open or sealed under its own key, under `cipher`.
    pub async fn reseal(self, mut state: Snapshot, cipher: &dyn Cipher) -> Result<Snapshot> {
        let key = Some(cipher.provider());
        if state.secrets_providers != key {
            state = self.decrypt_state(state).await?;
        }
        secrets::seal(&mut state, cipher).await?;
        state.secrets_providers = key;
        Ok(state)
    }

    /// Moves a state that is to replace `before` under the stack's key, so that it opens as that did.
    pub async fn under_current_key(self, state: Snapshot, before: &Snapshot) -> Result<Snapshot> {
        let Some(key) = self.declared()?.or(before.secrets_providers.clone()) else {
            return Ok(state);
        };
        if state.secrets_providers.as_ref().is_some_and(|own| is_same_key(own, &key)) {
            return Ok(state);
        }
        let cipher = self.keyring.cipher(&key)?;
        let moved = self.reseal(state, cipher.as_ref()).await;
        moved.map_err(|error| error.during("cannot move that state under the stack's key"))
    }
}

//! The keys that a stack had before, which open its history and old exports.

use std::sync::Arc;

use super::Keys;
use crate::automation::stack::config::ConfigFile;
use crate::automation::stack::store::StackStore;
use crate::model::{Error, ErrorKind, Result, SecretsProvider};
use crate::project::Settings;
use crate::secrets::{Cipher, is_same_key, lacks_passphrase};

impl Keys<'_> {
    /// The cipher of any key that this stack has or had.
    pub async fn cipher_for(self, key: &SecretsProvider) -> Result<Arc<dyn Cipher>> {
        let cipher = self.keyring.cipher(key)?;
        let declared = self.declared().unwrap_or_default();
        if declared.as_ref().is_some_and(|declared| is_same_key(declared, key)) {
            return Ok(cipher);
        }
        let Err(error) = self.keyring.unlock(key).await else { return Ok(cipher) };
        let of_state = self.store.key_of_state().await;
        let current: Vec<_> = declared.into_iter().chain(of_state).collect();
        if self.recover_key(key, &current).await? {
            return Ok(cipher);
        }
        if !lacks_passphrase(&error) {
            return Err(error);
        }
        if !current.is_empty() && !current.iter().any(|it| is_same_key(it, key)) {
            self.keyring.ask_for_former(key).await?;
        }
        Ok(cipher)
    }

    /// Follows the changes of key from `wanted` to one that is at hand, and decrypts its way back.
    async fn recover_key(
        self,
        wanted: &SecretsProvider,
        current: &[SecretsProvider],
    ) -> Result<bool> {
        let Some(kept) = self.store.backend.former_keys() else { return Ok(false) };
        let mut changes = Vec::new();
        let mut key = wanted.clone();
        loop {
            let Some(former) = kept.get(&key).await? else { return Ok(false) };
            let successor = former.successor.clone();
            changes.push((key, former));
            if changes.iter().any(|(earlier, _)| is_same_key(earlier, &successor)) {
                return Ok(false);
            }
            let is_current = current.iter().any(|it| is_same_key(it, &successor));
            if is_current || self.keyring.unlock(&successor).await.is_ok() {
                break;
            }
            key = successor;
        }
        for (key, former) in changes.into_iter().rev() {
            let successor = self.keyring.cipher(&former.successor)?;
            self.keyring.decrypt_key(&key, former.ciphertext, successor.as_ref()).await?;
        }
        Ok(true)
    }

    /// Decrypts the config that the history has for `version`. It does not name its key, which is
    /// that of the state after that update or, if the update changed the key, before it.
    pub async fn decrypt_recorded_config(
        self,
        version: u64,
        settings: &mut Settings,
    ) -> Result<()> {
        let mut failure = Error::other("the history does not say how it is encrypted");
        for version in [version, version.saturating_sub(1)] {
            let state = self.store.history().state_at(version).await;
            let Some(key) = state.ok().and_then(|state| state.secrets_providers) else { continue };
            let attempt = async { settings.decrypt(self.cipher_for(&key).await?.as_ref()).await };
            match attempt.await {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Other => failure = error,
                Err(error) => return Err(error),
            }
        }
        Err(failure)
    }

    /// Returns whether the new key opens all that the stack's keys did.
    pub(super) async fn keep_former_keys(
        self,
        of_state: Option<&SecretsProvider>,
        successor: &dyn Cipher,
    ) -> Result<bool> {
        let mut are_kept = true;
        if let Some(key) = of_state {
            are_kept &= self.keep_former_key(key, successor).await?;
        }
        // A stack file that is out of date has a key which leads to the state's already.
        if let Some(key) = self.declared()?
            && !of_state.is_some_and(|it| is_same_key(it, &key))
            && !self.is_former_key(&key).await?
        {
            are_kept &= self.keep_former_key(&key, successor).await?;
        }
        Ok(are_kept)
    }

    /// So that a key which was given up opens nothing.
    pub(super) async fn forget_former_keys(
        self,
        of_state: Option<&SecretsProvider>,
        successor: &SecretsProvider,
    ) -> Result<()> {
        let Some(kept) = self.store.backend.former_keys() else { return Ok(()) };
        let declared = self.declared()?;
        for key in of_state.into_iter().chain(&declared) {
            if kept.get(key).await?.is_some_and(|it| is_same_key(&it.successor, successor)) {
                kept.remove(key).await?;
            }
        }
        Ok(())
    }

    /// Stores `key` under its successor. Returns whether it did: not if the key is out of reach, and
    /// not if another stack has it, which whoever gets the new key must not be able to open.
    async fn keep_former_key(self, key: &SecretsProvider, successor: &dyn Cipher) -> Result<bool> {
        let Some(kept) = self.store.backend.former_keys() else { return Ok(false) };
        if self.keyring.unlock(key).await.is_err() || self.shares_key(key).await? {
            return Ok(false);
        }
        let ciphertext = self.keyring.encrypt_key(key, successor).await?;
        kept.put(key, successor.provider(), ciphertext).await?;
        Ok(true)
    }

    async fn is_former_key(self, key: &SecretsProvider) -> Result<bool> {
        let Some(kept) = self.store.backend.former_keys() else { return Ok(false) };
        Ok(kept.get(key).await?.is_some())
    }

    async fn shares_key(self, key: &SecretsProvider) -> Result<bool> {
        let ours = self.store.identity;
        for summary in self.store.backend.list(None).await? {
            let other = &summary.stack;
            if other.stack == ours.stack
                && (other.project.is_empty() || other.project == ours.project)
            {
                continue;
            }
            let store = StackStore { identity: other, ..self.store };
            let of_state = store.key_of_state().await;
            // With --config-file, the file at hand is this stack's whichever stack is asked.
            let mut declared = None;
            if self.file.path_override.is_none() {
                let file = ConfigFile { store, ..self.file };
                declared = Keys { store, file, ..self }.declared().unwrap_or_default();
            }
            if of_state.iter().chain(&declared).any(|it| is_same_key(it, key)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

//! Opens what was encrypted before a change of key: history, and old exports.

use std::sync::Arc;

use crate::automation::Stack;
use crate::model::{Error, ErrorKind, Result, SecretsProvider, Snapshot};
use crate::project::Settings;
use crate::secrets::{Cipher, is_same_key, lacks_passphrase};

impl Stack {
    /// The cipher of any key that this stack has or had.
    pub(in crate::automation) async fn cipher_for(
        &self,
        key: &SecretsProvider,
    ) -> Result<Arc<dyn Cipher>> {
        let keyring = self.workspace().keyring();
        let cipher = keyring.cipher(key)?;
        let declared = self.declared_key().unwrap_or_default();
        if declared.as_ref().is_some_and(|declared| is_same_key(declared, key)) {
            return Ok(cipher);
        }
        let Err(error) = keyring.unlock(key).await else { return Ok(cipher) };
        let of_state = self.state().await.ok().and_then(|state| state.secrets_providers);
        let current: Vec<_> = declared.into_iter().chain(of_state).collect();
        if self.recover_key(key, &current).await? {
            return Ok(cipher);
        }
        if !lacks_passphrase(&error) {
            return Err(error);
        }
        if !current.is_empty() && !current.iter().any(|it| is_same_key(it, key)) {
            keyring.ask_for_former(key).await?;
        }
        Ok(cipher)
    }

    /// Follows the changes of key from `wanted` to one that is at hand, and decrypts its way back.
    async fn recover_key(
        &self,
        wanted: &SecretsProvider,
        current: &[SecretsProvider],
    ) -> Result<bool> {
        let Some(kept) = self.backend().former_keys() else { return Ok(false) };
        let keyring = self.workspace().keyring();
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
            if is_current || keyring.unlock(&successor).await.is_ok() {
                break;
            }
            key = successor;
        }
        for (key, former) in changes.into_iter().rev() {
            let successor = keyring.cipher(&former.successor)?;
            keyring.decrypt_key(&key, former.ciphertext, successor.as_ref()).await?;
        }
        Ok(true)
    }

    /// Stores `key` under its successor. Returns whether it did: not if the key is out of reach, and
    /// not if another stack has it, which whoever gets the new key must not be able to open.
    pub(super) async fn keep_former_key(
        &self,
        key: &SecretsProvider,
        successor: &dyn Cipher,
    ) -> Result<bool> {
        let Some(kept) = self.backend().former_keys() else { return Ok(false) };
        let keyring = self.workspace().keyring();
        if keyring.unlock(key).await.is_err() || self.shares_key(key).await? {
            return Ok(false);
        }
        let ciphertext = keyring.encrypt_key(key, successor).await?;
        kept.put(key, successor.provider(), ciphertext).await?;
        Ok(true)
    }

    pub(super) async fn is_former_key(&self, key: &SecretsProvider) -> Result<bool> {
        let Some(kept) = self.backend().former_keys() else { return Ok(false) };
        Ok(kept.get(key).await?.is_some())
    }

    async fn shares_key(&self, key: &SecretsProvider) -> Result<bool> {
        for summary in self.backend().list(None).await? {
            let other = Stack::new(self.workspace().clone(), summary.stack);
            let is_this = other.name() == self.name()
                && ["", &self.identity().project].contains(&other.identity().project.as_str());
            if is_this {
                continue;
            }
            let of_state = other.state().await.ok().and_then(|state| state.secrets_providers);
            // With --config-file, the file at hand is this stack's whichever stack is asked.
            let declared = match self.workspace().config_file() {
                None => other.declared_key().unwrap_or_default(),
                Some(_) => None,
            };
            if of_state.iter().chain(&declared).any(|it| is_same_key(it, key)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves a state that is to replace `before` under the stack's key, so that it opens as that did.
    pub(in crate::automation) async fn under_current_key(
        &self,
        state: Snapshot,
        before: &Snapshot,
    ) -> Result<Snapshot> {
        let Some(key) = self.declared_key()?.or(before.secrets_providers.clone()) else {
            return Ok(state);
        };
        if state.secrets_providers.as_ref().is_some_and(|own| is_same_key(own, &key)) {
            return Ok(state);
        }
        let cipher = self.workspace().keyring().cipher(&key)?;
        let moved = self.reseal(state, cipher.as_ref()).await;
        moved.map_err(|error| error.during("cannot move that state under the stack's key"))
    }

    /// Decrypts the config that the history has for `version`. It does not name its key, which is
    /// that of the state after that update or, if the update changed the key, before it.
    pub(in crate::automation) async fn decrypt_recorded_config(
        &self,
        version: u64,
        settings: &mut Settings,
    ) -> Result<()> {
        let mut failure = Error::other("the history does not say how it is encrypted");
        for version in [version, version.saturating_sub(1)] {
            let state = self.state_at(version).await;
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
}

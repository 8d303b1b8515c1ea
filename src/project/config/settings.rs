//! Config values by full key, encrypted and decrypted in one batch.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::{ConfigPath, Setting};
use crate::model::{Config, Result};
use crate::secrets::{Cipher, expect_answers};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(pub BTreeMap<String, Setting>);

impl Settings {
    pub fn get(&self, path: &ConfigPath) -> Option<&Setting> {
        self.0.get(&path.key)?.get(&path.below)
    }

    pub fn has_encrypted_values(&self) -> bool {
        self.0.values().any(|value| value.any(&|leaf| matches!(leaf, Setting::Encrypted(_))))
    }

    /// In the shape of a stack file, as history keeps it.
    pub fn to_stored(&self) -> Result<Map<String, Json>> {
        self.0.iter().map(|(key, value)| Ok((key.clone(), value.to_stored()?))).collect()
    }

    pub fn to_config(&self) -> Config {
        self.0.iter().map(|(key, value)| (key.clone(), value.to_config_value())).collect()
    }

    /// If nothing is encrypted, the cipher is not used.
    pub async fn decrypt(&mut self, cipher: &dyn Cipher) -> Result<()> {
        let (places, ciphertexts) = pick(self.0.values_mut(), |leaf| match leaf {
            Setting::Encrypted(text) => Some(text.clone()),
            _ => None,
        });
        if !places.is_empty() {
            let plaintexts = expect_answers(cipher.decrypt(ciphertexts).await?, places.len())?;
            for (place, text) in places.into_iter().zip(plaintexts) {
                *place = Setting::secret(&text);
            }
        }
        Ok(())
    }

    pub async fn encrypt(&mut self, cipher: &dyn Cipher) -> Result<()> {
        Setting::encrypt_all(self.0.values_mut().collect(), cipher).await
    }
}

impl Setting {
    /// If there is no open secret, the cipher is not used.
    pub async fn encrypt_all(values: Vec<&mut Self>, cipher: &dyn Cipher) -> Result<()> {
        let (places, plaintexts) = pick(values, |leaf| match leaf {
            Self::Secret(_) => Some(leaf.reveal_text()),
            _ => None,
        });
        if !places.is_empty() {
            let ciphertexts = expect_answers(cipher.encrypt(plaintexts).await?, places.len())?;
            for (place, text) in places.into_iter().zip(ciphertexts) {
                *place = Self::Encrypted(text);
            }
        }
        Ok(())
    }
}

/// The leaves that have a text, and those texts.
fn pick<'s>(
    values: impl IntoIterator<Item = &'s mut Setting>,
    text: fn(&Setting) -> Option<String>,
) -> (Vec<&'s mut Setting>, Vec<String>) {
    let mut leaves = Vec::new();
    for value in values {
        value.collect_leaves(&mut leaves);
    }
    leaves.into_iter().filter_map(|leaf| text(leaf).map(|text| (leaf, text))).unzip()
}

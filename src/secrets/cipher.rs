//! Seals and opens every secret inside something, in one batch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Weak;

use async_trait::async_trait;

use crate::model::{Error, HoldsSecrets, Result, Secret, SecretsProvider, Value};

/// Answers come in the order of the request.
#[async_trait]
pub trait Cipher: Send + Sync {
    /// What a state stores in order to find this cipher again.
    fn provider(&self) -> SecretsProvider;

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>>;

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>>;

    /// Fails unless the key is at hand and right, so that a secret can be stored later.
    async fn prove(&self) -> Result<()> {
        self.encrypt(vec!["pulumi".to_owned()]).await.map(drop)
    }
}

/// Guards the pairing of answers with questions by position.
pub fn expect_answers<T>(answers: Vec<T>, expected: usize) -> Result<Vec<T>> {
    match answers.len() {
        count if count == expected => Ok(answers),
        count => {
            Err(Error::other(format!("the key service answered {count} of {expected} values")))
        }
    }
}

/// Encrypts each open secret. Those that are sealed already stay as they are.
pub async fn seal(holder: &mut (impl HoldsSecrets + Send), cipher: &dyn Cipher) -> Result<()> {
    Ciphertexts::default().seal(holder, cipher).await
}

/// What one cipher has made of each secret, by the address that its clones share. Secrets that are
/// merely equal are encrypted apart, so that the state does not show them to be.
#[derive(Default)]
pub(super) struct Ciphertexts(HashMap<usize, Encrypted>);

struct Encrypted {
    /// While this is held, no other secret gets the address.
    original: Weak<Value>,
    sealed: Secret,
}

fn address(value: &Weak<Value>) -> usize {
    value.as_ptr().addr()
}

impl Ciphertexts {
    pub async fn seal(
        &mut self,
        holder: &mut (impl HoldsSecrets + Send),
        cipher: &dyn Cipher,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let mut originals = Vec::new();
        let mut plaintexts = Vec::new();
        holder.for_each_secret(&mut |secret| {
            if let Some(original) = secret.reveal_weakly()
                && !self.0.contains_key(&address(&original))
                && seen.insert(address(&original))
            {
                originals.push(original);
                plaintexts.push(secret.reveal_json());
            }
        });
        if !plaintexts.is_empty() {
            let plaintexts: Option<Vec<_>> = plaintexts.into_iter().collect();
            let plaintexts =
                plaintexts.ok_or_else(|| Error::other("a secret cannot be encoded"))?;
            let answers = expect_answers(cipher.encrypt(plaintexts).await?, originals.len())?;
            for (original, ciphertext) in originals.into_iter().zip(answers) {
                let sealed = Secret::sealed(&ciphertext);
                self.0.insert(address(&original), Encrypted { original, sealed });
            }
        }
        holder.for_each_secret(&mut |secret| {
            if let Some(original) = secret.reveal_weakly()
                && let Some(encrypted) = self.0.get(&address(&original))
            {
                *secret = encrypted.sealed.clone();
            }
        });
        // A secret that only `holder` had cannot come again.
        for address in seen {
            if self.0[&address].original.strong_count() == 0 {
                self.0.remove(&address);
            }
        }
        Ok(())
    }
}

/// Decrypts each sealed secret, and a ciphertext that is repeated only once. If there is none, the
/// cipher is not used.
pub async fn open(holder: &mut (impl HoldsSecrets + Send), cipher: &dyn Cipher) -> Result<()> {
    // Ordered, since ciphertexts differ in their first bytes, and hashing would read them whole.
    let mut position_of = BTreeMap::new();
    let mut positions = Vec::new();
    let mut ciphertexts = Vec::new();
    holder.for_each_secret(&mut |secret| {
        let Some(ciphertext) = secret.shared_ciphertext() else { return };
        let position = position_of.entry(ciphertext.clone()).or_insert_with(|| {
            ciphertexts.push(ciphertext.to_string());
            ciphertexts.len() - 1
        });
        positions.push(*position);
    });
    if ciphertexts.is_empty() {
        return Ok(());
    }
    let expected = ciphertexts.len();
    let mut opened = Vec::new();
    for json in expect_answers(cipher.decrypt(ciphertexts).await?, expected)? {
        opened.push(Secret::from_json(&json)?);
    }
    let mut positions = positions.into_iter();
    holder.for_each_secret(&mut |secret| {
        if secret.ciphertext().is_some()
            && let Some(position) = positions.next()
        {
            *secret = opened[position].clone();
        }
    });
    Ok(())
}

//! Seals and opens every secret inside something, in one batch.

use async_trait::async_trait;

use crate::model::{Error, HoldsSecrets, Result, Secret, SecretsProvider};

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
    let mut plaintexts = Vec::new();
    holder.for_each_secret(&mut |secret| {
        plaintexts.extend(secret.reveal().map(|_| secret.reveal_json()))
    });
    if plaintexts.is_empty() {
        return Ok(());
    }
    let plaintexts: Option<Vec<_>> = plaintexts.into_iter().collect();
    let plaintexts = plaintexts.ok_or_else(|| Error::other("a secret cannot be encoded"))?;
    let expected = plaintexts.len();
    let sealed =
        cipher.encrypt(plaintexts).await?.iter().map(|text| Secret::sealed(text)).collect();
    replace(holder, |secret| secret.reveal().is_some(), sealed, expected)
}

/// Decrypts each sealed secret. If there is none, the cipher is not used.
pub async fn open(holder: &mut (impl HoldsSecrets + Send), cipher: &dyn Cipher) -> Result<()> {
    let mut ciphertexts = Vec::new();
    holder
        .for_each_secret(&mut |secret| ciphertexts.extend(secret.ciphertext().map(str::to_owned)));
    if ciphertexts.is_empty() {
        return Ok(());
    }
    let expected = ciphertexts.len();
    let plaintexts = cipher.decrypt(ciphertexts).await?;
    let opened = plaintexts.iter().map(|json| Secret::from_json(json)).collect::<Result<_>>()?;
    replace(holder, |secret| secret.ciphertext().is_some(), opened, expected)
}

fn replace(
    holder: &mut impl HoldsSecrets,
    was_sent: fn(&Secret) -> bool,
    answers: Vec<Secret>,
    expected: usize,
) -> Result<()> {
    let mut answers = expect_answers(answers, expected)?.into_iter();
    holder.for_each_secret(&mut |secret| {
        if was_sent(secret)
            && let Some(answer) = answers.next()
        {
            *secret = answer;
        }
    });
    Ok(())
}

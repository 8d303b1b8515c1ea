//! Seals and opens every secret inside something, in one batch.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use crate::blocking;
use crate::model::{Error, HoldsSecrets, Result, Secret, SecretsProvider};

/// Past either of these, a batch leaves the async runtime. A step's few secrets are not worth that.
const MANY_SECRETS: usize = 256;
const MANY_BYTES: usize = 256 << 10;

/// Answers come in the order of the request.
#[async_trait]
pub trait Cipher: Send + Sync {
    /// What a state stores in order to find this cipher again. It differs for each key.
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

/// Converts each of `texts`, off the async runtime if they are long.
pub(super) async fn map_texts<T: Send + 'static>(
    texts: Vec<String>,
    convert: impl Fn(String) -> Result<T> + Send + 'static,
) -> Result<Vec<T>> {
    let bytes: usize = texts.iter().map(String::len).sum();
    let work = move || texts.into_iter().map(convert).collect();
    if bytes > MANY_BYTES { blocking::run(work).await } else { work() }
}

async fn reveal_all(secrets: &[&Secret]) -> Result<Vec<String>> {
    let secrets: Vec<Secret> = secrets.iter().copied().cloned().collect();
    let count = secrets.len();
    let work = move || secrets.iter().map(Secret::reveal_json).collect::<Option<Vec<_>>>();
    let texts = if count > MANY_SECRETS { blocking::run(work).await } else { work() };
    texts.ok_or_else(|| Error::other("a secret cannot be encoded"))
}

/// Encrypts each open secret. Those that are sealed already stay as they are.
///
/// A secret and its clones are encrypted once, and not at all if this cipher decrypted them.
/// Secrets that are merely equal are encrypted apart, so that the state does not show them to be.
pub async fn seal(holder: &mut (impl HoldsSecrets + Send), cipher: &dyn Cipher) -> Result<()> {
    let key = Arc::new(cipher.provider());
    let mut open = Vec::new();
    holder.for_each_secret(&mut |secret| {
        if let Some(sealed) = secret.as_sealed_with(&key) {
            *secret = sealed;
        } else if secret.reveal().is_some() {
            open.push(secret.clone());
        }
    });
    if open.is_empty() {
        return Ok(());
    }
    let address = |secret: &Secret| secret.reveal().map(|value| std::ptr::from_ref(value).addr());
    let batch = Batch::new(&open, address);
    let plaintexts = reveal_all(&batch.distinct).await?;
    let ciphertexts = expect_answers(cipher.encrypt(plaintexts).await?, batch.distinct.len())?;
    let mut answers = Vec::new();
    for (secret, ciphertext) in batch.distinct.iter().zip(ciphertexts) {
        let sealed = Secret::sealed(&ciphertext);
        secret.note_sealed(&key, &sealed);
        answers.push(sealed);
    }
    batch.replace(holder, |secret| secret.reveal().is_some(), &answers);
    Ok(())
}

/// Decrypts each sealed secret, and a repeated one once. If there is none, the cipher is not used.
pub async fn open(holder: &mut (impl HoldsSecrets + Send), cipher: &dyn Cipher) -> Result<()> {
    let mut sealed = Vec::new();
    holder.for_each_secret(&mut |secret| {
        if secret.ciphertext().is_some() {
            sealed.push(secret.clone());
        }
    });
    if sealed.is_empty() {
        return Ok(());
    }
    let batch = Batch::new(&sealed, Secret::ciphertext);
    let ciphertexts =
        batch.distinct.iter().filter_map(|it| it.ciphertext()).map(str::to_owned).collect();
    let plaintexts = expect_answers(cipher.decrypt(ciphertexts).await?, batch.distinct.len())?;
    let key = Arc::new(cipher.provider());
    let answers = map_texts(plaintexts, |json| Secret::from_json(&json)).await?;
    for (secret, opened) in batch.distinct.iter().zip(&answers) {
        opened.note_sealed(&key, secret);
    }
    batch.replace(holder, |secret| secret.ciphertext().is_some(), &answers);
    Ok(())
}

/// The secrets that go to a cipher.
struct Batch<'s> {
    distinct: Vec<&'s Secret>,
    /// For each secret, repeats included, its position in `distinct`.
    positions: Vec<usize>,
}

impl<'s> Batch<'s> {
    fn new<I: Ord>(secrets: &'s [Secret], identity: impl Fn(&'s Secret) -> I) -> Self {
        // Ciphertexts differ in their first bytes, and a hash would read them whole.
        let mut position_of = BTreeMap::new();
        let mut distinct = Vec::new();
        let mut positions = Vec::new();
        for secret in secrets {
            let position = *position_of.entry(identity(secret)).or_insert(distinct.len());
            if position == distinct.len() {
                distinct.push(secret);
            }
            positions.push(position);
        }
        Self { distinct, positions }
    }

    /// `answers` has one for each distinct secret.
    fn replace(
        &self,
        holder: &mut impl HoldsSecrets,
        was_sent: fn(&Secret) -> bool,
        answers: &[Secret],
    ) {
        let mut positions = self.positions.iter();
        holder.for_each_secret(&mut |secret| {
            if was_sent(secret)
                && let Some(position) = positions.next()
            {
                *secret = answers[*position].clone();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;
    use crate::model::Value;

    /// Puts its key and a serial number before a text, and counts the values that it is given.
    struct Counting {
        key: &'static str,
        values: AtomicUsize,
    }

    fn counting(key: &'static str) -> Counting {
        Counting { key, values: AtomicUsize::new(0) }
    }

    #[async_trait]
    impl Cipher for Counting {
        fn provider(&self) -> SecretsProvider {
            SecretsProvider { kind: "counting".into(), state: self.key.into() }
        }

        async fn encrypt(&self, texts: Vec<String>) -> Result<Vec<String>> {
            let encrypt =
                |text: String| format!("{}{}:{text}", self.key, self.values.fetch_add(1, Relaxed));
            Ok(texts.into_iter().map(encrypt).collect())
        }

        async fn decrypt(&self, texts: Vec<String>) -> Result<Vec<String>> {
            self.values.fetch_add(texts.len(), Relaxed);
            Ok(texts.iter().map(|text| text.split_once(':').unwrap().1.to_owned()).collect())
        }
    }

    fn stored(ciphertexts: &[&str]) -> Vec<Value> {
        ciphertexts.iter().map(|text| Value::Secret(Secret::sealed(text))).collect()
    }

    async fn sealed(values: &[Value], cipher: &Counting) -> Vec<Value> {
        let mut values = values.to_vec();
        seal(&mut values, cipher).await.unwrap();
        values
    }

    #[tokio::test]
    async fn a_secret_and_its_clones_are_encrypted_once_and_an_equal_one_apart() {
        let (secret, cipher) = (Value::secret(7), counting("a"));
        let values = [secret.clone(), Value::secret(7), secret];
        for _ in 0..2 {
            assert_eq!(sealed(&values, &cipher).await, stored(&["a0:7", "a1:7", "a0:7"]));
        }
    }

    #[tokio::test]
    async fn a_batch_that_leaves_the_runtime_keeps_its_order() {
        let long = |number| Value::secret(format!("{number:2000}"));
        let values: Vec<_> = (0..=MANY_SECRETS).map(long).collect();
        let cipher = counting("a");
        let mut stored = sealed(&values, &cipher).await;
        open(&mut stored, &cipher).await.unwrap();
        assert_eq!(stored, values);
    }

    #[tokio::test]
    async fn what_was_decrypted_keeps_its_ciphertext_under_that_key_alone() {
        let (before, cipher) = (stored(&["a5:7", "a6:8", "a5:7"]), counting("a"));
        let mut values = before.clone();
        open(&mut values, &cipher).await.unwrap();
        assert_eq!(values, [7, 8, 7].map(Value::secret));
        assert_eq!(sealed(&values, &counting("b")).await, stored(&["b0:7", "b1:8", "b0:7"]));
        assert_eq!(sealed(&values, &cipher).await, before);
        assert_eq!(cipher.values.load(Relaxed), 2);
    }
}

//! Hands out ciphers, and gets each one's key once, when it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::cipher::map_texts;
use super::data_key::DataKey;
use super::key_service::KeyService;
use super::passphrase::{self, Salt, lacks_passphrase};
use super::settings::{KEY_SERVICE, PASSPHRASE};
use super::{Cipher, KeySettings, Variables};
use crate::blocking;
use crate::model::{Error, Result, SecretsProvider};

/// Clones share their keys and passphrases.
#[derive(Clone, Default)]
pub struct Keyring {
    shared: Arc<Shared>,
    prompt: Arc<Mutex<Option<Arc<Prompt>>>>,
}

#[derive(Default)]
struct Shared {
    variables: Variables,
    offered: Mutex<Vec<String>>,
    /// Tried last, and never used for a new key.
    former: Mutex<Vec<String>>,
    slots: Mutex<HashMap<KeySettings, Arc<tokio::sync::Mutex<Slot>>>>,
    adopted: Mutex<Vec<Arc<dyn Cipher>>>,
    services: OnceLock<Box<ReachService>>,
    /// Held while a question is on the screen.
    asking: tokio::sync::Mutex<()>,
}

type ReachService = dyn Fn(&SecretsProvider) -> Option<Arc<dyn Cipher>> + Send + Sync;
type Prompt = dyn Fn(Question) -> Result<String> + Send + Sync;

/// What a prompt is to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Question {
    Passphrase,
    /// The last answer was wrong.
    PassphraseAgain,
    /// For a key that is about to be made.
    NewPassphrase,
    /// For secrets that are under another key than the stack's.
    FormerPassphrase,
}

#[derive(Default)]
struct Slot {
    key: Option<Arc<DataKey>>,
    /// Finding a passphrase wrong takes as long as finding it right.
    wrong: Vec<String>,
}

impl Keyring {
    /// Takes passphrases and the key services' credentials from the process's environment.
    pub fn from_env() -> Self {
        Self::default()
    }

    #[cfg(test)]
    pub fn with_variables(variables: Variables) -> Self {
        Self { shared: Arc::new(Shared { variables, ..Shared::default() }), prompt: Arc::default() }
    }

    /// The same keys, for a stack whose questions have to name it.
    pub fn with_own_prompt(&self) -> Self {
        Self { shared: self.shared.clone(), prompt: Arc::default() }
    }

    pub fn variables(&self) -> &Variables {
        &self.shared.variables
    }

    /// Adds a passphrase to try. Ciphers that were handed out earlier get it too.
    pub fn offer(&self, passphrase: impl Into<String>) {
        self.shared.offered.lock().push(passphrase.into());
    }

    /// Sets a way to ask for a passphrase that the environment does not give. It may block.
    pub fn ask_with(&self, prompt: impl Fn(Question) -> Result<String> + Send + Sync + 'static) {
        *self.prompt.lock() = Some(Arc::new(prompt));
    }

    /// Adds a cipher whose key a backend holds.
    pub fn adopt(&self, cipher: Arc<dyn Cipher>) {
        let mut adopted = self.shared.adopted.lock();
        adopted.retain(|known| !names_same_key(&known.provider(), &cipher.provider()));
        adopted.push(cipher);
    }

    /// Sets a way to the keys that Pulumi Cloud holds for other stacks than those that are open.
    pub fn reach_services_with(&self, reach: Box<ReachService>) {
        self.shared.services.get_or_init(|| reach);
    }

    /// Its key is not touched until it is used.
    pub fn cipher(&self, provider: &SecretsProvider) -> Result<Arc<dyn Cipher>> {
        let adopted = self.shared.adopted.lock();
        if let Some(cipher) = adopted.iter().find(|it| names_same_key(&it.provider(), provider)) {
            return Ok(cipher.clone());
        }
        let reach = self.shared.services.get().filter(|_| provider.kind == "service");
        if let Some(cipher) = reach.and_then(|reach| reach(provider)) {
            return Ok(cipher);
        }
        if KeySettings::of(provider).provider().is_none() {
            return Err(Error::other(match provider.kind.as_str() {
                PASSPHRASE | KEY_SERVICE => "the secrets provider's settings are incomplete".into(),
                "service" => {
                    "these secrets can only be opened through Pulumi Cloud, with a saved login"
                        .into()
                }
                other => format!("unknown kind of secrets provider {other:?}"),
            }));
        }
        Ok(Arc::new(LocalCipher { keyring: self.clone(), provider: provider.clone() }))
    }

    /// Gets the key in the background, asking nobody. A failure shows when the key is used.
    pub fn start_unlocking(&self, provider: &SecretsProvider) {
        if KeySettings::of(provider).provider().is_some() {
            let keyring = self.clone();
            let provider = provider.clone();
            tokio::spawn(async move { keyring.key(&provider).await });
        }
    }

    /// Gets the key, asking nobody. A key that a backend holds is taken to be at hand.
    pub async fn unlock(&self, provider: &SecretsProvider) -> Result<()> {
        if KeySettings::of(provider).provider().is_some() {
            self.key(provider).await?;
        }
        Ok(())
    }

    /// Asks once for the passphrase of a key that is not the stack's, whatever the environment has.
    pub async fn ask_for_former(&self, provider: &SecretsProvider) -> Result<()> {
        let _turn = self.shared.asking.lock().await;
        let prompt = self.prompt.lock().clone();
        if let Some(prompt) = prompt
            && self.key(provider).await.is_err()
        {
            let answer = blocking::run(move || prompt(Question::FormerPassphrase)).await?;
            self.shared.former.lock().push(answer);
        }
        match self.unlock(provider).await {
            Err(error) if lacks_passphrase(&error) => Err(passphrase::former_missing()),
            outcome => outcome,
        }
    }

    /// The key itself, encrypted by `cipher`.
    pub async fn encrypt_key(
        &self,
        provider: &SecretsProvider,
        cipher: &dyn Cipher,
    ) -> Result<String> {
        let key = hex::encode(self.key(provider).await?.reveal_bytes());
        Ok(cipher.encrypt(vec![key]).await?.concat())
    }

    /// Takes in a key that [`Self::encrypt_key`] gave.
    pub async fn decrypt_key(
        &self,
        provider: &SecretsProvider,
        ciphertext: String,
        cipher: &dyn Cipher,
    ) -> Result<()> {
        let text = cipher.decrypt(vec![ciphertext]).await?.concat();
        let bytes = hex::decode(text).map_err(|_| Error::other("a former key is damaged"))?;
        self.keep(KeySettings::of(provider), DataKey::new(&bytes)?).await.map(drop)
    }

    /// A new key, for `passphrase` (or `default`) or a key service's URL.
    pub async fn create(&self, url: &str) -> Result<Arc<dyn Cipher>> {
        let mut settings = KeySettings { url: Some(url.to_owned()), ..KeySettings::default() };
        if settings.key_service().is_none() {
            let newest = match self.passphrases()?.pop() {
                Some(passphrase) => passphrase,
                None => self.ask(Question::NewPassphrase).await?.ok_or_else(passphrase::missing)?,
            };
            return self.create_for_passphrase(newest).await;
        }
        let service = KeyService::parse(url)?;
        let wrapped = service.generate_key(self.variables()).await?;
        // Whoever may only encrypt would be locked out of the stack from its first secret on.
        let key = service.unwrap_key(&wrapped, self.variables()).await?;
        settings.encrypted_key = Some(wrapped);
        self.keep(settings, key).await
    }

    pub async fn create_for_passphrase(&self, passphrase: String) -> Result<Arc<dyn Cipher>> {
        let (salt, key) = Salt::generate(passphrase).await?;
        self.keep(KeySettings { salt: Some(salt), ..KeySettings::default() }, key).await
    }

    async fn keep(&self, settings: KeySettings, key: DataKey) -> Result<Arc<dyn Cipher>> {
        self.slot(&settings).lock().await.key = Some(Arc::new(key));
        self.cipher(
            &settings.provider().ok_or_else(|| Error::other("the new key has no settings"))?,
        )
    }

    fn slot(&self, settings: &KeySettings) -> Arc<tokio::sync::Mutex<Slot>> {
        self.shared.slots.lock().entry(settings.clone()).or_default().clone()
    }

    /// The oldest first.
    fn passphrases(&self) -> Result<Vec<String>> {
        let offered = self.shared.offered.lock().clone();
        Ok(passphrase::from_variables(self.variables())?.into_iter().chain(offered).collect())
    }

    /// `None` if there is no prompt, or the environment has the say.
    async fn ask(&self, question: Question) -> Result<Option<String>> {
        let Some(prompt) = self.prompt.lock().clone() else { return Ok(None) };
        if passphrase::from_variables(self.variables())?.is_some() {
            return Ok(None);
        }
        let answer = blocking::run(move || prompt(question)).await?;
        self.offer(&answer);
        Ok(Some(answer))
    }

    async fn key_or_ask(&self, provider: &SecretsProvider) -> Result<Arc<DataKey>> {
        match self.key(provider).await {
            Err(error) if lacks_passphrase(&error) => {}
            outcome => return outcome,
        }
        let _turn = self.shared.asking.lock().await;
        let mut question = Question::Passphrase;
        loop {
            // Whoever had the turn before may have been given the same passphrase.
            let error = match self.key(provider).await {
                Err(error) if lacks_passphrase(&error) => error,
                outcome => return outcome,
            };
            if self.ask(question).await?.is_none() {
                return Err(error);
            }
            question = Question::PassphraseAgain;
        }
    }

    async fn key(&self, provider: &SecretsProvider) -> Result<Arc<DataKey>> {
        let settings = KeySettings::of(provider);
        let slot = self.slot(&settings);
        let mut slot = slot.lock().await;
        if let Some(key) = &slot.key {
            return Ok(key.clone());
        }
        let key = match (settings.key_service(), &settings.encrypted_key) {
            (Some(url), Some(wrapped)) => {
                KeyService::parse(url)?.unwrap_key(wrapped, self.variables()).await?
            }
            _ => self.try_passphrases(&settings.salt.unwrap_or_default(), &mut slot.wrong).await?,
        };
        Ok(slot.key.insert(Arc::new(key)).clone())
    }

    async fn try_passphrases(&self, salt: &str, wrong: &mut Vec<String>) -> Result<DataKey> {
        let salt = Salt::parse(salt)?;
        let current = self.passphrases()?;
        let mut former = self.shared.former.lock().clone();
        former.extend(self.variables().get_even_if_empty(passphrase::FORMER_VARIABLE));
        for passphrase in current.iter().rev().cloned().chain(former) {
            if !wrong.contains(&passphrase) {
                match salt.unlock(passphrase.clone()).await? {
                    Some(key) => return Ok(key),
                    None => wrong.push(passphrase),
                }
            }
        }
        Err(if current.is_empty() {
            passphrase::missing()
        } else {
            passphrase::wrong(self.variables())
        })
    }
}

/// A state may spell the service's address in another way than the login did.
fn names_same_key(a: &SecretsProvider, b: &SecretsProvider) -> bool {
    a.kind == b.kind && ["owner", "project", "stack"].iter().all(|it| a.state[it] == b.state[it])
}

/// Encrypts in this process, with a key from the keyring.
struct LocalCipher {
    keyring: Keyring,
    provider: SecretsProvider,
}

#[async_trait]
impl Cipher for LocalCipher {
    fn provider(&self) -> SecretsProvider {
        self.provider.clone()
    }

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        let key = self.keyring.key_or_ask(&self.provider).await?;
        map_texts(plaintexts, move |text| key.encrypt(text)).await
    }

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        let key = self.keyring.key_or_ask(&self.provider).await?;
        map_texts(ciphertexts, move |text| key.decrypt(&text)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ErrorKind;

    /// Made by Pulumi for the passphrase `password`.
    const SALT: &str = "v1:fozI5u6B030=:v1:F+6ZduKKd8G0/V7L:PGMFeIzwobWRKmEAzUdaQHqC5mMRIQ==";

    fn cipher(keyring: &Keyring, salt: &str) -> Arc<dyn Cipher> {
        let settings = KeySettings { salt: Some(salt.into()), ..KeySettings::default() };
        keyring.cipher(&settings.provider().unwrap()).unwrap()
    }

    #[tokio::test]
    async fn a_passphrase_can_be_offered_after_a_refusal() {
        let keyring = Keyring::with_variables(Variables::only([]));
        let cipher = cipher(&keyring, SALT);
        assert_eq!(cipher.prove().await.unwrap_err().kind(), ErrorKind::PassphraseMissing);
        keyring.offer("Password");
        assert_eq!(cipher.prove().await.unwrap_err().kind(), ErrorKind::PassphraseWrong);
        keyring.offer("password");
        let proof = SALT.splitn(3, ':').last().unwrap().to_owned();
        assert_eq!(cipher.decrypt(vec![proof]).await.unwrap(), ["pulumi"]);
    }

    #[tokio::test]
    async fn two_callers_share_one_round_of_questions() {
        let (keyring, asked) =
            (Keyring::with_variables(Variables::only([])), Arc::new(Mutex::new(vec![])));
        let log = asked.clone();
        keyring.ask_with(move |question| {
            log.lock().push(question);
            Ok(if question == Question::Passphrase { "typo" } else { "password" }.into())
        });
        let cipher = cipher(&keyring, SALT);
        assert_eq!(tokio::join!(cipher.prove(), cipher.prove()), (Ok(()), Ok(())));
        assert_eq!(*asked.lock(), [Question::Passphrase, Question::PassphraseAgain]);
    }

    #[tokio::test]
    async fn a_passphrase_file_is_trimmed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "password\r\n").unwrap();
        let path = file.path().to_str().unwrap();
        let variables = Variables::only([("PULUMI_CONFIG_PASSPHRASE_FILE", path)]);
        assert_eq!(cipher(&Keyring::with_variables(variables), SALT).prove().await, Ok(()));
    }

    #[tokio::test]
    async fn a_damaged_salt_is_not_blamed_on_the_passphrase() {
        let error = cipher(&Keyring::from_env(), &SALT[..40]).prove().await.unwrap_err();
        assert_eq!(error.message(), "the stack's encryption salt is damaged");
    }
}

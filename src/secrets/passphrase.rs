//! Keys that are derived from a passphrase and a salt.

use base64::prelude::*;
use pbkdf2::{Algorithm, Params, pbkdf2_hmac_with_params};

use super::Variables;
use super::data_key::{self, DataKey, KEY_LEN, random_bytes};
use crate::input::Limit;
use crate::model::{Context, Error, ErrorKind, Result};

const ROUNDS: u32 = 1_000_000;
/// A salt string ends with this word, encrypted, so that a passphrase can be told to be right.
const PROOF: &str = "pulumi";
const VARIABLE: &str = "PULUMI_CONFIG_PASSPHRASE";
const FILE_VARIABLE: &str = "PULUMI_CONFIG_PASSPHRASE_FILE";
/// For secrets from before a change of key.
pub(super) const FORMER_VARIABLE: &str = "PLUMB_FORMER_PASSPHRASE";

/// `v1:<salt>:<proof>`, read.
pub(super) struct Salt {
    bytes: Vec<u8>,
    proof: String,
}

impl Salt {
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let (salt, proof) = text.strip_prefix("v1:")?.split_once(':')?;
            data_key::split(proof)?;
            Some(Self { bytes: BASE64_STANDARD.decode(salt).ok()?, proof: proof.to_owned() })
        };
        read().ok_or_else(|| {
            Error::other("the stack's encryption salt is damaged")
                .with_hint("restore `encryptionsalt` in the stack file from version control")
        })
    }

    /// A new salt string and its key.
    pub async fn generate(passphrase: String) -> Result<(String, DataKey)> {
        let bytes = random_bytes::<8>()?;
        let key = derive(passphrase, bytes.to_vec()).await?;
        Ok((format!("v1:{}:{}", BASE64_STANDARD.encode(bytes), key.encrypt(PROOF.into())?), key))
    }

    /// The key, if this is its passphrase.
    pub async fn unlock(&self, passphrase: String) -> Result<Option<DataKey>> {
        let key = derive(passphrase, self.bytes.clone()).await?;
        match key.decrypt(&self.proof) {
            Ok(word) if word == PROOF => Ok(Some(key)),
            _ => Ok(None),
        }
    }
}

/// On a thread of its own: the runtime would wait for one of its blocking tasks before exiting,
/// even when nobody needs the key after all.
async fn derive(passphrase: String, salt: Vec<u8>) -> Result<DataKey> {
    let (done, derived) = tokio::sync::oneshot::channel();
    let rounds = Params::new(ROUNDS).context("cannot derive the key")?;
    let work = move || {
        let mut key = [0; KEY_LEN];
        // The generic functions would be compiled here, and so unoptimised in a debug build.
        pbkdf2_hmac_with_params(
            passphrase.as_bytes(),
            &salt,
            Algorithm::Pbkdf2Sha256,
            rounds,
            &mut key,
        );
        done.send(key).ok()
    };
    std::thread::Builder::new().spawn(work).context("cannot derive the key")?;
    DataKey::new(&derived.await.context("cannot derive the key")?)
}

/// An empty variable is the empty passphrase.
pub(super) fn from_variables(variables: &Variables) -> Result<Option<String>> {
    if let Some(passphrase) = variables.get_even_if_empty(VARIABLE) {
        return Ok(Some(passphrase));
    }
    let Some(path) = variables.get(FILE_VARIABLE) else { return Ok(None) };
    let file =
        std::fs::File::open(&path).context(format!("cannot read {FILE_VARIABLE}, {path}"))?;
    // Pulumi takes a byte order mark for part of the passphrase, so it has to stay.
    let text = std::io::read_to_string(std::io::Read::take(file, Limit::WRITTEN.bytes() as u64));
    Ok(Some(text.context(format!("cannot read {FILE_VARIABLE}, {path}"))?.trim().to_owned()))
}

pub fn lacks_passphrase(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::PassphraseMissing | ErrorKind::PassphraseWrong)
}

pub(super) fn former_missing() -> Error {
    let message = "these secrets are from before a change of key, or from another stack, and need \
                   the passphrase that they were encrypted with";
    Error::new(ErrorKind::PassphraseWrong, message)
        .with_hint(format!("give it in {FORMER_VARIABLE}"))
}

pub(super) fn missing() -> Error {
    Error::new(ErrorKind::PassphraseMissing, "this stack's secrets need its passphrase")
        .with_hint(format!("set {VARIABLE} or {FILE_VARIABLE}"))
}

pub(super) fn wrong(variables: &Variables) -> Error {
    let error = Error::new(ErrorKind::PassphraseWrong, "incorrect passphrase");
    match (variables.get_even_if_empty(VARIABLE), variables.get(FILE_VARIABLE)) {
        (Some(text), _) if text.is_empty() => {
            error.with_hint(format!("{VARIABLE} is set, but empty"))
        }
        (Some(_), _) => error.with_hint(format!("check {VARIABLE}")),
        (None, Some(path)) => error.with_hint(format!("check {path}, which {FILE_VARIABLE} names")),
        (None, None) => error,
    }
}

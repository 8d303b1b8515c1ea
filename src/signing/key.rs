//! A reviewer's key, in a file or in ssh-agent.

use std::path::Path;
use std::sync::Arc;

use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use super::{NAMESPACE, agent};
use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Result};

/// In `~/.ssh`, as ssh itself looks for them.
const DEFAULT_FILES: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

/// Every method may block, on a file, a passphrase or the agent.
#[derive(Clone)]
pub struct SigningKey(Arc<Holder>);

enum Holder {
    File(Box<PrivateKey>),
    Agent(Box<PublicKey>),
}

impl SigningKey {
    /// A private key in OpenSSH's format, or the public half of one that ssh-agent has.
    /// `passphrase` is called for an encrypted key that the agent lacks.
    pub fn read(path: &Path, passphrase: impl FnOnce(&Path) -> Result<String>) -> Result<Self> {
        let text = input::read_text(path, Limit::WRITTEN)?;
        let key = match PrivateKey::from_openssh(text.trim()) {
            Ok(private) => Self::of_private(private, || passphrase(path)),
            Err(_) => Self::of_public(&text),
        };
        key.with_context(|| format!("cannot sign with {}", path.display()))
    }

    /// The first of `fingerprints` that ssh-agent has, or else that is a default key in `~/.ssh`.
    pub fn find(
        fingerprints: &[String],
        passphrase: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<Self> {
        let in_agent = agent::keys();
        for wanted in fingerprints {
            if let Some(key) = in_agent.iter().find(|key| fingerprint(key) == *wanted) {
                return Ok(Self(Arc::new(Holder::Agent(key.clone().into()))));
            }
        }
        let folder = std::env::home_dir().unwrap_or_default().join(".ssh");
        for path in DEFAULT_FILES.map(|name| folder.join(name)) {
            if let Ok(key) = PrivateKey::read_openssh_file(&path)
                && fingerprints.contains(&fingerprint(key.public_key()))
            {
                return Self::read(&path, passphrase);
            }
        }
        let message = "the run takes only signed answers, and neither ssh-agent nor ~/.ssh has \
                       the key of one of its approvers";
        Err(Error::new(ErrorKind::Usage, message)
            .with_hint("pass --key FILE, or add your key with ssh-add"))
    }

    fn of_private(key: PrivateKey, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        let public = key.public_key().key_data();
        let is_on_token = public.is_sk_ed25519() || public.is_sk_ecdsa_p256();
        if !is_on_token && !key.is_encrypted() {
            return Ok(Self(Arc::new(Holder::File(key.into()))));
        }
        match Self::in_agent(key.public_key()) {
            Err(_) if !is_on_token => {
                let opened = key.decrypt(passphrase()?);
                let key = opened.map_err(|_| Error::other("that is not its passphrase"))?;
                Ok(Self(Arc::new(Holder::File(key.into()))))
            }
            found => found,
        }
    }

    fn of_public(text: &str) -> Result<Self> {
        let key = PublicKey::from_openssh(text.trim()).map_err(|_| {
            Error::other("it is no key in OpenSSH's format")
                .with_hint("ssh-keygen -p -f FILE converts an older private key")
        })?;
        Self::in_agent(&key)
    }

    fn in_agent(key: &PublicKey) -> Result<Self> {
        if agent::keys().iter().any(|held| held.key_data() == key.key_data()) {
            return Ok(Self(Arc::new(Holder::Agent(key.clone().into()))));
        }
        Err(Error::other("only ssh-agent can sign with it, and does not have it")
            .with_hint("add the key with ssh-add, or name its private file"))
    }

    /// The signature in its armoured form.
    pub(crate) fn sign(&self, message: &[u8]) -> Result<String> {
        let hash = HashAlg::Sha512;
        let signature = match &*self.0 {
            Holder::File(key) => key.sign(NAMESPACE, hash, message),
            Holder::Agent(key) => {
                let data = SshSig::signed_data(NAMESPACE, hash, message).context("cannot sign")?;
                SshSig::new(key.key_data().clone(), NAMESPACE, hash, agent::sign(key, &data)?)
            }
        };
        signature.and_then(|it| it.to_pem(LineEnding::LF)).context("cannot sign")
    }

    /// With its public half as a line of an allowed_signers file has it.
    #[cfg(test)]
    pub(crate) fn from_seed(seed: u8) -> (Self, String) {
        let key = PrivateKey::from(ssh_key::private::Ed25519Keypair::from_seed(&[seed; 32]));
        let public = key.public_key().to_openssh().unwrap();
        (Self(Arc::new(Holder::File(key.into()))), public)
    }
}

pub(super) fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

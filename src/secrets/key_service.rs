//! Envelope encryption: a key service wraps the one data key that a stack's secrets use.

use std::collections::BTreeMap;

use base64::prelude::*;
use percent_encoding::percent_decode_str;

use super::data_key::{DataKey, KEY_LEN, random_bytes};
use super::{Variables, aws, azure, gcp, vault};
use crate::model::{Context, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Encrypt,
    Decrypt,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        if self == Self::Encrypt { "encrypt" } else { "decrypt" }
    }
}

/// A URL's query. Each service takes out what it knows.
pub(super) type Parameters = BTreeMap<String, String>;

pub(super) struct KeyService {
    /// Without its query.
    name: String,
    key: Key,
}

enum Key {
    Aws(aws::KmsKey),
    Azure(azure::Key),
    Gcp(gcp::Key),
    Vault(vault::TransitKey),
}

impl KeyService {
    /// An ARN has colons where a URL has its port, so this is not a job for a URL parser.
    pub fn parse(url: &str) -> Result<Self> {
        let (name, query) = url.split_once('?').unwrap_or((url, ""));
        let (scheme, path) = name.split_once("://").unwrap_or_default();
        let path = percent_decode_str(path.trim_matches('/')).decode_utf8_lossy();
        let mut parameters = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let key = match scheme {
            "awskms" | "hashivault" if path.is_empty() => Err(Error::other("it names no key")),
            "awskms" => Ok(Key::Aws(aws::KmsKey::new(&path, &mut parameters))),
            "azurekeyvault" => azure::Key::new(&path, &mut parameters).map(Key::Azure),
            "gcpkms" => gcp::Key::new(&path, &mut parameters).map(Key::Gcp),
            "hashivault" => Ok(Key::Vault(vault::TransitKey::new(&path, &mut parameters))),
            _ => Err(Error::other("it is of no known kind").with_hint(
                "use passphrase, or a URL with awskms://, azurekeyvault://, gcpkms:// or hashivault://",
            )),
        };
        let key = key.and_then(|key| match parameters.keys().next() {
            Some(unknown) => Err(Error::other(format!("it has no parameter {unknown:?}"))),
            None => Ok(key),
        });
        let key = key.context(format_args!("cannot use the secrets provider {name:?}"))?;
        Ok(Self { name: name.to_owned(), key })
    }

    /// A new data key, as `encryptedkey` holds it.
    pub async fn generate_key(&self, variables: &Variables) -> Result<String> {
        let wrapped = self.call(Direction::Encrypt, &random_bytes::<KEY_LEN>()?, variables).await?;
        Ok(BASE64_STANDARD.encode(wrapped))
    }

    pub async fn unwrap_key(&self, encrypted_key: &str, variables: &Variables) -> Result<DataKey> {
        let wrapped = BASE64_STANDARD.decode(encrypted_key).map_err(|_| {
            Error::other("the stack's encrypted key is damaged")
                .with_hint("restore `encryptedkey` in the stack file from version control")
        })?;
        DataKey::new(&self.call(Direction::Decrypt, &wrapped, variables).await?)
    }

    async fn call(
        &self,
        direction: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        match &self.key {
            Key::Aws(key) => key.call(direction, bytes, variables).await,
            Key::Azure(key) => key.call(direction, bytes, variables).await,
            Key::Gcp(key) => key.call(direction, bytes, variables).await,
            Key::Vault(key) => key.call(direction, bytes, variables).await,
        }
        .context(format_args!(
            "cannot {} the stack's key with {}",
            direction.verb(),
            self.name
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_would_be_misread_is_refused() {
        for (url, why) in [
            ("kms://a", "it is of no known kind"),
            ("awskms://?region=a", "it names no key"),
            ("awskms://alias/a?regoin=b", r#"it has no parameter "regoin""#),
            ("gcpkms://projects/p/keys/k", "expected gcpkms://projects/"),
            ("azurekeyvault://example.com/keys/k", "expected azurekeyvault://"),
        ] {
            let error = KeyService::parse(url).err().unwrap();
            assert!(error.message().contains(why), "{error}");
        }
    }
}

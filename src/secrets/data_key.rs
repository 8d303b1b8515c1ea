//! AES-256-GCM in Pulumi's text form, `v1:<nonce>:<ciphertext and tag>`.

use base64::prelude::*;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::model::{Error, Result};

pub(super) const KEY_LEN: usize = 32;

pub(super) struct DataKey {
    key: LessSafeKey,
    bytes: Vec<u8>,
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::other("no random numbers to be had"))?;
    Ok(bytes)
}

impl DataKey {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, bytes)
            .map_err(|_| Error::other(format!("the data key is not {KEY_LEN} bytes long")))?;
        Ok(Self { key: LessSafeKey::new(key), bytes: bytes.to_vec() })
    }

    pub fn reveal_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn encrypt(&self, plaintext: String) -> Result<String> {
        let nonce = random_bytes::<NONCE_LEN>()?;
        let mut bytes = plaintext.into_bytes();
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .map_err(|_| Error::other("a secret is too large to encrypt"))?;
        let mut ciphertext = format!("v1:{}:", BASE64_STANDARD.encode(nonce));
        ciphertext.reserve(bytes.len().div_ceil(3) * 4);
        BASE64_STANDARD.encode_string(bytes, &mut ciphertext);
        Ok(ciphertext)
    }

    pub fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let (nonce, mut bytes) = split(ciphertext).ok_or_else(|| {
            Error::other("an encrypted value is damaged, or belongs to another secrets provider")
        })?;
        let plaintext = self.key.open_in_place(nonce, Aad::empty(), &mut bytes).map_err(|_| {
            Error::other("an encrypted value does not open with this stack's key").with_hint(
                "a value copied from another stack must be set again, or copied with \
                 `plumb config cp KEY --stack SOURCE --dest STACK`",
            )
        })?;
        let length = plaintext.len();
        bytes.truncate(length);
        String::from_utf8(bytes).map_err(|_| Error::other("a secret is not UTF-8 text"))
    }
}

pub(super) fn split(ciphertext: &str) -> Option<(Nonce, Vec<u8>)> {
    let (nonce, sealed) = ciphertext.trim().strip_prefix("v1:")?.split_once(':')?;
    let nonce = Nonce::try_assume_unique_for_key(&BASE64_STANDARD.decode(nonce).ok()?).ok()?;
    let bytes = BASE64_STANDARD.decode(sealed).ok()?;
    if bytes.len() < AES_256_GCM.tag_len() { None } else { Some((nonce, bytes)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_whole_and_with_its_own_key() {
        let [ours, theirs] = [1, 2].map(|byte| DataKey::new(&[byte; KEY_LEN]).unwrap());
        let sealed = ours.encrypt("é".into()).unwrap();
        assert_ne!(sealed, ours.encrypt("é".into()).unwrap());
        assert_eq!(ours.decrypt(&sealed).unwrap(), "é");
        assert!(theirs.decrypt(&sealed).unwrap_err().message().contains("does not open"));
        for damaged in ["", "v1:", "v2:a:b", "v1:AAAA:AAAA", &sealed[..sealed.len() - 1]] {
            assert!(ours.decrypt(damaged).unwrap_err().message().contains("damaged"), "{damaged}");
        }
    }
}

//! Verifies the OpenPGP signature of a release's checksums, with the keys that a registry gives.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp};

use crate::model::{Context, Error, Result};

/// Of a signature that is right, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Validity {
    Current,
    /// The key or the signature.
    Expired,
}

/// `keys` are in ASCII armor.
pub fn verify(document: &[u8], signatures: &[u8], keys: &[&str]) -> Result<Validity> {
    let unreadable = "cannot read the signature";
    let (signatures, _) = DetachedSignature::from_reader_many(signatures).context(unreadable)?;
    let signatures: Vec<_> = signatures.collect::<Result<_, _>>().context(unreadable)?;
    let mut found = Vec::new();
    for armor in keys {
        let unreadable = "cannot read the registry's signing key";
        for key in SignedPublicKey::from_string_many(armor.trim()).context(unreadable)?.0 {
            let key = key.context(unreadable)?;
            found
                .extend(signatures.iter().filter_map(|it| validity(document, &it.signature, &key)));
        }
    }
    found.into_iter().min().ok_or_else(|| {
        Error::other("the release's checksums are not signed by a key that the registry gives")
            .with_hint("nothing was installed; the key may be revoked, or the files altered")
    })
}

/// `None` unless this key, or a subkey of it, made the signature and may sign.
fn validity(document: &[u8], signature: &Signature, key: &SignedPublicKey) -> Option<Validity> {
    let primary = &key.primary_key;
    let is_revoked =
        key.details.revocation_signatures.iter().any(|it| it.verify_key(primary).is_ok());
    if is_revoked || signature.hash_alg() == Some(HashAlgorithm::Md5) {
        return None;
    }
    let self_signature = newest_self_signature(key)?;
    let mut has_expired = has_key_expired(primary, self_signature)
        || is_past(signature.created()?, signature.signature_expiration_time());
    if signature.verify(primary, document).is_ok() {
        if !may_sign(self_signature) {
            return None;
        }
    } else {
        let mut subkeys = key.public_subkeys.iter();
        let subkey = subkeys.find(|subkey| signature.verify(&subkey.key, document).is_ok())?;
        has_expired |= has_key_expired(&subkey.key, signing_binding(key, subkey)?);
    }
    Some(if has_expired { Validity::Expired } else { Validity::Current })
}

/// It says what the primary key may do, and until when. Others' certifications are passed over.
fn newest_self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let of_users = key.details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.typ() != Some(SignatureType::CertRevocation)
                && signature.verify_certification(primary, Tag::UserId, &user.id).is_ok()
        })
    });
    let direct = key.details.direct_signatures.iter().filter(|it| it.verify_key(primary).is_ok());
    newest(of_users).or_else(|| newest(direct))
}

/// `None` if the subkey is revoked, is not for signing, or has not agreed to belong to the key.
fn signing_binding<'a>(
    key: &SignedPublicKey,
    subkey: &'a SignedPublicSubKey,
) -> Option<&'a Signature> {
    let primary = &key.primary_key;
    let is_genuine = |it: &&Signature| it.verify_subkey_binding(primary, &subkey.key).is_ok();
    let genuine: Vec<_> = subkey.signatures.iter().filter(is_genuine).collect();
    if genuine.iter().any(|it| it.typ() == Some(SignatureType::SubkeyRevocation)) {
        return None;
    }
    let binding = newest(genuine.into_iter())?;
    binding.embedded_signature()?.verify_primary_key_binding(&subkey.key, primary).ok()?;
    if may_sign(binding) { Some(binding) } else { None }
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

/// A key that says nothing of its uses may do anything.
fn may_sign(self_signature: &Signature) -> bool {
    let flags = self_signature.key_flags();
    flags.sign() || !(flags.certify() || flags.encrypt_comms() || flags.authentication())
}

fn has_key_expired(key: &impl KeyDetails, self_signature: &Signature) -> bool {
    is_past(key.created_at(), self_signature.key_expiration_time())
}

fn is_past(start: Timestamp, lifetime: Option<ExpirationDuration>) -> bool {
    let seconds = lifetime.and_then(|lifetime| lifetime.as_secs());
    seconds.is_some_and(|it| start.as_secs().saturating_add(it) < Timestamp::now().as_secs())
}

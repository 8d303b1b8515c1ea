//! A value that prints as `[secret]` and cannot be serialised until it is sealed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{Error, PropertyMap, Result, SecretsProvider, Value, go_json};

pub(crate) const MASK: &str = "[secret]";
/// Ends the JSON of an inferred secret. White space means nothing to other readers of the state.
const INFERRED: char = '\t';
/// Ends the mask of an inferred secret.
const UNMARKED: &str = " unmarked";
/// How many lists and maps inside one another `serde_json` reads.
pub(crate) const DEEPEST_JSON: usize = 127;

#[derive(Clone, PartialEq)]
pub struct Secret(pub(super) Form);

#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Open(Arc<Plain>),
    /// Open too. Nobody marked it, and it is encrypted because it holds a known secret.
    Inferred(Arc<Plain>),
    /// Ciphertext, as stored.
    Sealed(Arc<str>),
    /// JSON text on its way into an export that was asked to show secrets.
    Exported(Arc<str>),
}

/// What the clones of an open secret share.
pub(super) struct Plain {
    value: Value,
    /// The first key that it was encrypted or decrypted with, and its ciphertext under that key.
    stored: OnceLock<(Arc<SecretsProvider>, Arc<str>)>,
}

impl Plain {
    fn new(value: Value) -> Arc<Self> {
        Arc::new(Self { value, stored: OnceLock::new() })
    }
}

impl PartialEq for Plain {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Secret {
    pub fn new(value: Value) -> Self {
        Self(Form::Open(Plain::new(value)))
    }

    /// The plain value, unless the secret is still encrypted.
    pub fn reveal(&self) -> Option<&Value> {
        self.plain().map(|plain| &plain.value)
    }

    fn plain(&self) -> Option<&Plain> {
        match &self.0 {
            Form::Open(plain) | Form::Inferred(plain) => Some(plain),
            Form::Sealed(_) | Form::Exported(_) => None,
        }
    }

    pub(crate) fn inferred(value: Value) -> Self {
        Self(Form::Inferred(Plain::new(value)))
    }

    pub(crate) fn is_inferred(&self) -> bool {
        matches!(self.0, Form::Inferred(_))
    }

    pub(crate) fn sealed(ciphertext: &str) -> Self {
        Self(Form::Sealed(ciphertext.into()))
    }

    /// Stands for a secret in a run's log.
    pub(crate) fn masked(number: usize, is_inferred: bool) -> Self {
        let ending = if is_inferred { UNMARKED } else { "" };
        Self::sealed(&format!("{MASK} {number}{ending}"))
    }

    /// Equal for the equal values of one resource, if this is [masked](Self::masked).
    pub(crate) fn mask_number(&self) -> Option<&str> {
        self.ciphertext()?.strip_prefix(MASK)?.split_whitespace().next()
    }

    /// False for the mask of a value that only holds a known secret.
    pub(super) fn was_marked(&self) -> bool {
        self.mask_number().is_none() || !self.ciphertext().is_some_and(|it| it.ends_with(UNMARKED))
    }

    pub(crate) fn ciphertext(&self) -> Option<&str> {
        if let Form::Sealed(text) = &self.0 { Some(text) } else { None }
    }

    /// Notes that `sealed` is this open secret under `key`, for all of its clones.
    pub(crate) fn note_sealed(&self, key: &Arc<SecretsProvider>, sealed: &Self) {
        if let (Some(plain), Form::Sealed(ciphertext)) = (self.plain(), &sealed.0) {
            plain.stored.get_or_init(|| (key.clone(), ciphertext.clone()));
        }
    }

    /// This open secret under `key`, if that has been noted.
    pub(crate) fn as_sealed_with(&self, key: &SecretsProvider) -> Option<Self> {
        let (its_key, ciphertext) = self.plain()?.stored.get()?;
        if **its_key == *key { Some(Self(Form::Sealed(ciphertext.clone()))) } else { None }
    }

    /// The text that gets encrypted. Only the outermost secret is: one inside it keeps plain JSON
    /// in the place of its ciphertext. `None` also for a value that could not be read back.
    pub(crate) fn reveal_json(&self) -> Option<String> {
        let mut value = Cow::Borrowed(self.reveal()?);
        if value.contains_secret() {
            value.to_mut().for_each_secret(&mut |inner| {
                if let Some(json) = inner.reveal_json() {
                    *inner = Self::sealed(&json);
                }
            });
        }
        if value.is_deeper_than(DEEPEST_JSON) {
            return None;
        }
        let mut json = go_json(&value).ok()?;
        if self.is_inferred() {
            json.push(INFERRED);
        }
        Some(json)
    }

    /// The inverse of [`Self::reveal_json`].
    pub(crate) fn from_json(text: &str) -> Result<Self> {
        // The parser's own message would quote the text.
        let mut value: Value = serde_json::from_str(text).map_err(|_| {
            Error::other("a decrypted secret is not a valid value").with_hint(
                "`plumb state restore VERSION` or `plumb stack import --file FILE` replaces the \
                 state that holds it",
            )
        })?;
        let mut outcome = Ok(());
        value.for_each_secret(&mut |inner| match inner.ciphertext().map(Self::from_json) {
            Some(Ok(opened)) => *inner = opened,
            Some(Err(error)) => outcome = Err(error),
            None => {}
        });
        outcome?;
        Ok(if text.ends_with(INFERRED) { Self::inferred(value) } else { Self::new(value) })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Anything with secrets inside, so that one function can seal, open or mask it.
pub(crate) trait HoldsSecrets {
    /// Visits each outermost secret, always in the same order.
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret));

    /// Puts `[secret]` in the place of each ciphertext, as Pulumi's events have it.
    fn mask_secrets(&mut self) {
        self.for_each_secret(&mut |secret| *secret = Secret::sealed(MASK));
    }

    /// Makes open secrets serialise in plain text, for `--show-secrets`.
    fn reveal_for_export(&mut self) {
        self.for_each_secret(&mut |secret| {
            if let Some(json) = secret.reveal_json() {
                secret.0 = Form::Exported(json.into());
            }
        });
    }
}

impl HoldsSecrets for Value {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        match self {
            Value::Secret(secret) => visit(secret),
            Value::Array(items) => items.for_each_secret(visit),
            Value::Object(map) => map.for_each_secret(visit),
            Value::Output(output) => output.value.for_each_secret(visit),
            _ => {}
        }
    }
}

impl HoldsSecrets for PropertyMap {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        // Most maps hold no secret, and stay shared.
        if !self.is_shared() || self.values().any(Value::contains_secret) {
            self.values_mut().for_each(|value| value.for_each_secret(visit));
        }
    }
}

impl<K, T: HoldsSecrets> HoldsSecrets for BTreeMap<K, T> {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        for item in self.values_mut() {
            item.for_each_secret(visit);
        }
    }
}

impl<T: HoldsSecrets> HoldsSecrets for Vec<T> {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        for item in self {
            item.for_each_secret(visit);
        }
    }
}

impl<T: HoldsSecrets> HoldsSecrets for Option<T> {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        if let Some(item) = self {
            item.for_each_secret(visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_secret_neither_prints_nor_serialises() {
        let value = Value::Array(vec![Value::secret("hunter2")]);
        assert_eq!(format!("{value:?}"), "Array([Secret([secret])])");
        assert!(serde_json::to_string(&value).is_err());
    }

    #[test]
    fn only_what_can_be_read_back_is_encoded() {
        let nested = |depth: usize| (0..depth).fold(Value::Null, |inner, _| vec![inner].into());
        let deepest = Secret::new(nested(DEEPEST_JSON));
        assert_eq!(Secret::from_json(&deepest.reveal_json().unwrap()).unwrap(), deepest);
        assert_eq!(Secret::new(nested(DEEPEST_JSON + 1)).reveal_json(), None);
    }

    #[test]
    fn a_secret_inside_a_secret_is_encrypted_once() {
        let outer = Secret::new(Value::Array(vec![Value::secret("in")]));
        let json = outer.reveal_json().unwrap();
        assert!(json.contains(r#""ciphertext":"\"in\"""#), "{json}");
        assert_eq!(Secret::from_json(&json).unwrap(), outer);
    }
}

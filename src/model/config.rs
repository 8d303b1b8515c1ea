//! A stack's config, resolved and decrypted, as programs and providers get it.

use std::collections::BTreeMap;

use super::{Value, go_json};

/// Values by full key, `<namespace>:<name>`.
pub type Config = BTreeMap<String, ConfigValue>;

/// A scalar, held as its text, or a map or list. Secure parts are [`Value::Secret`].
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigValue(pub Value);

impl ConfigValue {
    /// One secure leaf makes the whole key secret.
    pub fn is_secret(&self) -> bool {
        self.0.contains_secret()
    }

    pub fn is_structured(&self) -> bool {
        matches!(self.0.reveal(), Value::Object(_) | Value::Array(_))
    }

    /// A scalar's text, or JSON, with secure parts in plain text.
    pub fn reveal_text(&self) -> String {
        match self.0.reveal_deeply() {
            Value::String(text) => text,
            other => go_json(&other.to_masked_json()).unwrap_or_default(),
        }
    }

    /// The text as a value, secret if any part is.
    pub fn to_text_value(&self) -> Value {
        let text = self.reveal_text();
        if self.is_secret() { Value::secret(text) } else { text.into() }
    }
}

//! The same facts about a key, as a stack file and as a state keep them.

use serde_json::json;

use super::Variables;
use crate::model::SecretsProvider;
use crate::yaml::{Fault, Node};

pub(super) const PASSPHRASE: &str = "passphrase";
pub(super) const KEY_SERVICE: &str = "cloud";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeySettings {
    /// A key service's URL, `passphrase` or `default`.
    pub url: Option<String>,
    pub encrypted_key: Option<String>,
    pub salt: Option<String>,
}

impl KeySettings {
    pub fn from_node(map: &Node) -> Result<Self, Fault> {
        Ok(Self {
            url: map.text_at("secretsprovider")?,
            encrypted_key: map.text_at("encryptedkey")?,
            salt: map.text_at("encryptionsalt")?,
        })
    }

    /// The inverse of [`Self::from_node`].
    pub fn fields(self) -> [(&'static str, Option<String>); 3] {
        let Self { url, encrypted_key, salt } = self;
        [("secretsprovider", url), ("encryptedkey", encrypted_key), ("encryptionsalt", salt)]
    }

    /// Pulumi Cloud's own key leaves no trace in a stack file.
    pub fn of(provider: &SecretsProvider) -> Self {
        let field = |kind, name| {
            if provider.kind != kind {
                return None;
            }
            provider.state[name].as_str().map(str::to_owned)
        };
        Self {
            url: field(KEY_SERVICE, "url"),
            encrypted_key: field(KEY_SERVICE, "encryptedkey"),
            salt: field(PASSPHRASE, "salt"),
        }
    }

    /// The URL, unless it is one of the words that name no key service.
    pub fn key_service(&self) -> Option<&str> {
        self.url.as_deref().filter(|url| !matches!(*url, PASSPHRASE | "default"))
    }

    /// `PULUMI_CLOUD_SECRET_OVERRIDE` gives another URL for the same key service's key.
    #[must_use]
    pub fn overridden(mut self, variables: &Variables) -> Self {
        if self.key_service().is_some() {
            self.url = variables.get("PULUMI_CLOUD_SECRET_OVERRIDE").or(self.url);
        }
        self
    }

    /// Whether a key is of the provider that is named here, if any is.
    pub fn admits(&self, key: &SecretsProvider) -> bool {
        match self.url.as_deref() {
            None | Some("default") => true,
            Some(PASSPHRASE) => key.kind == PASSPHRASE,
            url => Self::of(key).url.as_deref() == url,
        }
    }

    /// A key service may be reached under more than one URL.
    pub fn is_same_key(&self, other: &Self) -> bool {
        self.salt == other.salt && self.encrypted_key == other.encrypted_key
    }

    /// `None` while there is no key yet, or the backend holds it.
    pub fn provider(&self) -> Option<SecretsProvider> {
        let (kind, state) = match self.key_service() {
            Some(url) => {
                (KEY_SERVICE, json!({"url": url, "encryptedkey": self.encrypted_key.as_ref()?}))
            }
            None => (PASSPHRASE, json!({"salt": self.salt.as_ref()?})),
        };
        Some(SecretsProvider { kind: kind.to_owned(), state })
    }
}

/// A backend's own keys all count as one.
pub fn is_same_key(a: &SecretsProvider, b: &SecretsProvider) -> bool {
    a.kind == b.kind && KeySettings::of(a).is_same_key(&KeySettings::of(b))
}

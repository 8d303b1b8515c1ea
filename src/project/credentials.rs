//! The content of `credentials.json`. Nothing here implements `Debug`, since it holds tokens.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::model::{Error, ErrorKind, Result};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credentials {
    /// The backend of the last login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    access_tokens: BTreeMap<String, String>,
    accounts: BTreeMap<String, Account>,
    #[serde(flatten)]
    other: Map<String, Json>,
}

/// Empty for a self-managed backend.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub access_token: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub refresh_token: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub username: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub organizations: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
    #[serde(flatten)]
    pub other: Map<String, Json>,
}

impl Credentials {
    pub fn account(&self, url: &str) -> Option<Account> {
        self.accounts.get(url).cloned().or_else(|| {
            let access_token = self.access_tokens.get(url)?.clone();
            Some(Account { access_token, ..Account::default() })
        })
    }

    pub(super) fn readable(mut self, path: &Path) -> Result<Self> {
        if self.other.contains_key("$pulumiSecureStore") {
            let message = format!("{} is locked with the system's keychain", path.display());
            return Err(Error::new(ErrorKind::Authentication, message).with_hint(
                "set PULUMI_BACKEND_URL and, for Pulumi Cloud, PULUMI_ACCESS_TOKEN; or set \
                 PULUMI_CREDENTIALS_PATH to another folder and log in",
            ));
        }
        self.current.take_if(|url| url.is_empty());
        Ok(self)
    }

    pub(super) fn add(&mut self, url: &str, account: Account) {
        self.access_tokens.insert(url.to_owned(), account.access_token.clone());
        self.accounts.insert(url.to_owned(), account);
    }

    pub(super) fn remove(&mut self, url: &str) {
        self.current.take_if(|current| current == url);
        self.access_tokens.remove(url);
        self.accounts.remove(url);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.access_tokens.is_empty() && self.accounts.is_empty() && self.current.is_none()
    }
}

//! The `service` secrets provider: Pulumi Cloud holds the key and does the work.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use crate::cloud::{Client, EncryptionClient};
use crate::model::{Context, Result, SecretsProvider, StackIdentity, is_name};
use crate::retry::Retry;
use crate::secrets::Cipher;

pub struct CloudCipher(pub EncryptionClient);

/// The key of the stack that a state names as its secrets provider. `token_for` has the login that
/// is saved for a service's URL: no other token goes to an address that a state has named.
pub fn service_cipher(
    provider: &SecretsProvider,
    token_for: impl Fn(&str) -> Option<String>,
) -> Option<Arc<dyn Cipher>> {
    let field = |key: &str| provider.state[key].as_str().map(String::from);
    let name = |key: &str| field(key).filter(|name| is_name(name));
    let url = field("url")?;
    let client = Client::new(&url, &token_for(url.trim_end_matches('/'))?, None, Retry::default());
    let stack = StackIdentity {
        organization: name("owner")?,
        project: name("project")?,
        stack: name("stack")?,
    };
    Some(Arc::new(CloudCipher(EncryptionClient { client, stack })))
}

#[async_trait]
impl Cipher for CloudCipher {
    fn provider(&self) -> SecretsProvider {
        let StackIdentity { organization, project, stack } = &self.0.stack;
        let url = self.0.client.url();
        let state = json!({"url": url, "owner": organization, "project": project, "stack": stack});
        SecretsProvider { kind: "service".into(), state }
    }

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        let answer = self.0.encrypt(&plaintexts).await;
        answer.with_context(|| format!("cannot encrypt with the key of {}", self.0.stack))
    }

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        let answer = self.0.decrypt(ciphertexts).await;
        answer.with_context(|| format!("cannot decrypt with the key of {}", self.0.stack))
    }
}

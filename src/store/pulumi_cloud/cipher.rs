//! The `service` secrets provider: Pulumi Cloud holds the key and does the work.

use async_trait::async_trait;
use serde_json::json;

use crate::cloud::EncryptionClient;
use crate::model::{Context, Result, SecretsProvider, StackIdentity};
use crate::secrets::Cipher;

pub struct CloudCipher(pub EncryptionClient);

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

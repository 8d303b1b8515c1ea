//! The `service` secrets provider: Pulumi Cloud holds the key and does the work.

use async_trait::async_trait;
use serde_json::json;

use crate::cloud::Client;
use crate::model::{Context, Result, SecretsProvider, StackIdentity};
use crate::secrets::Cipher;

pub struct ServiceCipher {
    pub client: Client,
    pub stack: StackIdentity,
}

#[async_trait]
impl Cipher for ServiceCipher {
    fn provider(&self) -> SecretsProvider {
        let StackIdentity { organization, project, stack } = &self.stack;
        let url = self.client.url();
        let state = json!({"url": url, "owner": organization, "project": project, "stack": stack});
        SecretsProvider { kind: "service".into(), state }
    }

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        (self.client.encrypt(&self.stack, &plaintexts).await)
            .with_context(|| format!("cannot encrypt with the key of {}", self.stack))
    }

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        (self.client.decrypt(&self.stack, ciphertexts).await)
            .with_context(|| format!("cannot decrypt with the key of {}", self.stack))
    }
}

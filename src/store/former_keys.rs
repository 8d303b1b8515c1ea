//! The keys that stacks had before a change of key, each encrypted under the one that followed it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blob::Blobs;
use super::format::sha256;
use crate::model::{Context, Error, Result, SecretsProvider};
use crate::secrets::KeySettings;

const FOLDER: &str = ".pulumi/plumb/keys";
const VERSION: u32 = 1;

/// A key is found by its own settings, so it outlasts a rename of its stack.
pub struct FormerKeys(pub(super) Arc<dyn Blobs>);

#[derive(Serialize, Deserialize)]
pub struct FormerKey {
    version: u32,
    pub successor: SecretsProvider,
    pub ciphertext: String,
}

impl FormerKeys {
    pub async fn get(&self, key: &SecretsProvider) -> Result<Option<FormerKey>> {
        let name = name_of(key);
        let Some(blob) = self.0.get(&name).await? else { return Ok(None) };
        let parse = || match serde_json::from_slice(&blob.bytes).map_err(Error::other)? {
            former @ FormerKey { version: VERSION, .. } => Ok(Some(former)),
            FormerKey { version, .. } => Err(Error::other(format!("version {version} is unknown"))),
        };
        parse().with_context(|| format!("cannot read {}", self.0.locate(&name)))
    }

    pub async fn put(
        &self,
        key: &SecretsProvider,
        successor: SecretsProvider,
        ciphertext: String,
    ) -> Result<()> {
        let former = FormerKey { version: VERSION, successor, ciphertext };
        let json = serde_json::to_vec(&former).context("cannot encode the former key")?;
        self.0.put(&name_of(key), json.into()).await
    }

    pub async fn remove(&self, key: &SecretsProvider) -> Result<()> {
        self.0.delete_one(&name_of(key)).await
    }
}

fn name_of(key: &SecretsProvider) -> String {
    let KeySettings { salt, encrypted_key, .. } = KeySettings::of(key);
    format!("{FOLDER}/{}.json", sha256(salt.or(encrypted_key).unwrap_or_default().as_bytes()))
}

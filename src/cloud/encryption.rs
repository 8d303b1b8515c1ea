//! Encryption with the key that the service keeps for each stack. Ciphertexts are in base64.

use std::collections::HashMap;

use base64::prelude::*;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::request::Request;
use super::{Client, GzippedJson};
use crate::model::{Error, Result, StackIdentity};

const BATCH: usize = 1000;
/// For a service that takes only one value at a time.
const PARALLEL: usize = 8;

pub struct EncryptionClient {
    pub client: Client,
    pub stack: StackIdentity,
}

impl EncryptionClient {
    fn request(&self, action: &str) -> Request {
        self.client.post(format!("stacks/{}/{action}", self.stack)).repeatable()
    }

    async fn takes_batches(&self) -> Result<bool> {
        Ok(self.client.capability("batch-encrypt").await?.is_some())
    }

    pub async fn encrypt(&self, plaintexts: &[String]) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Answer {
            ciphertexts: Vec<String>,
        }
        let encoded: Vec<_> = plaintexts.iter().map(|text| BASE64_STANDARD.encode(text)).collect();
        if !self.takes_batches().await? {
            return self.one_by_one("encrypt", ("plaintext", "ciphertext"), encoded).await;
        }
        let mut ciphertexts = Vec::with_capacity(encoded.len());
        for batch in encoded.chunks(BATCH) {
            let body = GzippedJson::encode(json!({"plaintexts": batch})).await?;
            let answer: Answer = self.request("batch-encrypt").gzipped(body).fetch().await?;
            ciphertexts.extend(answer.ciphertexts);
        }
        Ok(ciphertexts)
    }

    pub async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        let encoded = if self.takes_batches().await? {
            self.decrypt_in_batches(&ciphertexts).await?
        } else {
            self.one_by_one("decrypt", ("ciphertext", "plaintext"), ciphertexts).await?
        };
        let decode = |text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
        encoded.into_iter().map(|text| decode(text).ok_or_else(incomplete)).collect()
    }

    async fn decrypt_in_batches(&self, ciphertexts: &[String]) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Answer {
            plaintexts: HashMap<String, String>,
        }
        let mut encoded = Vec::with_capacity(ciphertexts.len());
        for batch in ciphertexts.chunks(BATCH) {
            let body = GzippedJson::encode(json!({"ciphertexts": batch})).await?;
            let answer: Answer = self.request("batch-decrypt").gzipped(body).fetch().await?;
            for ciphertext in batch {
                encoded.push(answer.plaintexts.get(ciphertext).cloned().ok_or_else(incomplete)?);
            }
        }
        Ok(encoded)
    }

    async fn one_by_one(
        &self,
        action: &str,
        (sent, received): (&str, &str),
        values: Vec<String>,
    ) -> Result<Vec<String>> {
        let answers = stream::iter(values).map(|value| async move {
            let request = self.request(action).json(&json!({sent: value}));
            let answer: serde_json::Value = request.fetch().await?;
            answer[received].as_str().map(String::from).ok_or_else(incomplete)
        });
        answers.buffered(PARALLEL).try_collect().await
    }
}

fn incomplete() -> Error {
    Error::other("Pulumi Cloud did not answer with every value")
}

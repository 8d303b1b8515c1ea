//! Encryption with the key that the service keeps for each stack. Ciphertexts are in base64.

use std::collections::HashMap;

use base64::prelude::*;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::Client;
use super::client::Call;
use crate::model::{Error, Result, StackIdentity};

const BATCH: usize = 1000;
/// For a service that takes only one value at a time.
const PARALLEL: usize = 8;

impl Client {
    fn cipher_call(&self, stack: &StackIdentity, verb: &str, body: &serde_json::Value) -> Call {
        self.post(format!("stacks/{stack}/{verb}")).json(body).repeatable()
    }

    pub async fn encrypt(
        &self,
        stack: &StackIdentity,
        plaintexts: &[String],
    ) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Answer {
            ciphertexts: Vec<String>,
        }
        let encoded: Vec<_> = plaintexts.iter().map(|text| BASE64_STANDARD.encode(text)).collect();
        if self.capability("batch-encrypt").await?.is_none() {
            return self.one_by_one(stack, "encrypt", ("plaintext", "ciphertext"), encoded).await;
        }
        let mut ciphertexts = Vec::with_capacity(encoded.len());
        for batch in encoded.chunks(BATCH) {
            let call = self.cipher_call(stack, "batch-encrypt", &json!({"plaintexts": batch}));
            ciphertexts.extend(call.gzipped().fetch::<Answer>().await?.ciphertexts);
        }
        Ok(ciphertexts)
    }

    pub async fn decrypt(
        &self,
        stack: &StackIdentity,
        ciphertexts: Vec<String>,
    ) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Answer {
            plaintexts: HashMap<String, String>,
        }
        let mut encoded = Vec::with_capacity(ciphertexts.len());
        if self.capability("batch-encrypt").await?.is_none() {
            encoded =
                self.one_by_one(stack, "decrypt", ("ciphertext", "plaintext"), ciphertexts).await?;
        } else {
            for batch in ciphertexts.chunks(BATCH) {
                let call = self.cipher_call(stack, "batch-decrypt", &json!({"ciphertexts": batch}));
                let Answer { plaintexts } = call.gzipped().fetch().await?;
                for ciphertext in batch {
                    encoded.push(plaintexts.get(ciphertext).cloned().ok_or_else(incomplete)?);
                }
            }
        }
        let decode = |text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
        encoded.into_iter().map(|text| decode(text).ok_or_else(incomplete)).collect()
    }

    async fn one_by_one(
        &self,
        stack: &StackIdentity,
        verb: &str,
        (sent, received): (&str, &str),
        values: Vec<String>,
    ) -> Result<Vec<String>> {
        let answers = stream::iter(values).map(|value| async move {
            let call = self.cipher_call(stack, verb, &json!({sent: value}));
            let answer: serde_json::Value = call.fetch().await?;
            answer[received].as_str().map(String::from).ok_or_else(incomplete)
        });
        answers.buffered(PARALLEL).try_collect().await
    }
}

fn incomplete() -> Error {
    Error::other("Pulumi Cloud did not answer with every value")
}

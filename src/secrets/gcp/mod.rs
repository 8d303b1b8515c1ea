//! Google's credentials, and Cloud KMS as a key service.

mod tokens;

use base64::prelude::*;
use serde_json::json;

pub use self::tokens::TokenSource;
use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Context, Error, Result};
use crate::retry::Retry;

/// The variable that `gcloud` reads for the same purpose.
const ENDPOINT_VARIABLE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS";

/// `gcpkms://projects/<project>/locations/<location>/keyRings/<ring>/cryptoKeys/<key>`
pub(super) struct Key {
    name: String,
    authenticated_data: Vec<u8>,
}

impl Key {
    pub fn new(name: &str, parameters: &mut Parameters) -> Result<Self> {
        let parts: Vec<_> = name.split('/').collect();
        let ["projects", _, "locations", _, "keyRings", _, "cryptoKeys", _] = parts[..] else {
            return Err(Error::other(
                "expected gcpkms://projects/<project>/locations/<location>/keyRings/<ring>/cryptoKeys/<key>",
            ));
        };
        let data = parameters.remove("additional_authenticated_data").unwrap_or_default();
        let authenticated_data =
            BASE64_URL_SAFE.decode(data).context("additional_authenticated_data is not base64")?;
        Ok(Self { name: name.to_owned(), authenticated_data })
    }

    pub async fn call(
        &self,
        direction: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let (sent, answered, permission) = match direction {
            Direction::Encrypt => ("plaintext", "/ciphertext", "useToEncrypt"),
            Direction::Decrypt => ("ciphertext", "/plaintext", "useToDecrypt"),
        };
        let mut body = json!({sent: BASE64_STANDARD.encode(bytes)});
        if !self.authenticated_data.is_empty() {
            let data = BASE64_STANDARD.encode(&self.authenticated_data);
            body["additionalAuthenticatedData"] = data.into();
        }
        let endpoint = variables.get(ENDPOINT_VARIABLE);
        let endpoint = endpoint.as_deref().unwrap_or("https://cloudkms.googleapis.com");
        let url = request::url_below(endpoint, &format!("v1/{}:{}", self.name, direction.verb()))?;
        let token = TokenSource::new(variables, Retry::default())?.token().await?;
        let request = crate::http::client()?.post(url).bearer_auth(token).json(&body);
        let permission = format!("cloudkms.cryptoKeyVersions.{permission}");
        let answer = request::send("Cloud KMS", &permission, request).await?;
        request::bytes_field(&answer, answered, &BASE64_STANDARD)
    }
}

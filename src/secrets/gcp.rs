//! Google Cloud KMS as a key service.

use base64::prelude::*;
use object_store::gcp::GoogleCloudStorageBuilder;
use serde_json::json;

use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Context, Error, ErrorKind, Result};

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
        way: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let (sent, answered, permission) = match way {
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
        let url = request::url_below(endpoint, &format!("v1/{}:{}", self.name, way.verb()))?;
        let client = crate::http::client()?;
        let token = access_token(variables).await.map_err(|error| {
            Error::new(ErrorKind::Authentication, error).with_hint(
                "run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN",
            )
        })?;
        let request = client.post(url).bearer_auth(token).json(&body);
        let permission = format!("cloudkms.cryptoKeyVersions.{permission}");
        let answer = request::send("Cloud KMS", &permission, request).await?;
        request::bytes_field(&answer, answered, &BASE64_STANDARD)
    }
}

/// The storage client knows Google's default credentials, and its tokens are good for any service.
async fn access_token(variables: &Variables) -> Result<String> {
    const FAILURE: &str = "no Google credentials";
    let mut builder = GoogleCloudStorageBuilder::new().with_bucket_name("none");
    builder = builder.with_http_connector(crate::http::StorageConnector);
    if let Some(key) = variables.get("GOOGLE_CREDENTIALS") {
        builder = builder.with_service_account_key(key);
    } else if let Some(token) = variables.get("GOOGLE_OAUTH_ACCESS_TOKEN") {
        return Ok(token.trim().to_owned());
    } else if let Some(path) = variables.get("GOOGLE_APPLICATION_CREDENTIALS") {
        builder = builder.with_application_credentials(path);
    }
    let storage = builder.build().context(FAILURE)?;
    Ok(storage.credentials().get_credential().await.context(FAILURE)?.bearer.clone())
}

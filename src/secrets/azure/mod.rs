//! Azure's credentials, and Key Vault as a key service.

mod application;
mod certificate;
mod identity;
mod library;
mod managed;

use base64::prelude::*;
use reqwest::header::{CONTENT_LENGTH, WWW_AUTHENTICATE};
use serde_json::json;

pub use self::identity::Identity;
use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Error, Result};

/// Takes the place of `https://<vault host>`, for an emulator or a proxy.
const ENDPOINT_VARIABLE: &str = "PLUMB_AZURE_KEY_VAULT_ENDPOINT";

/// `azurekeyvault://<vault host>/keys/<name>[/<version>]`
pub(super) struct Key {
    host: String,
    path: String,
    /// Whom a token is for: `https://vault.azure.net`, or its like in another Azure cloud.
    audience: String,
    algorithm: String,
}

impl Key {
    pub fn new(location: &str, parameters: &mut Parameters) -> Result<Self> {
        let read = || {
            let (host, path) = location.split_once('/')?;
            let (_, domain) = host.split_once(".vault.")?;
            let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            if is_plain && path.starts_with("keys/") { Some((host, path, domain)) } else { None }
        };
        let (host, path, domain) = read().ok_or_else(|| {
            Error::other("expected azurekeyvault://<vault>.vault.azure.net/keys/<key>")
        })?;
        Ok(Self {
            host: host.to_owned(),
            path: path.to_owned(),
            audience: format!("https://vault.{domain}"),
            algorithm: parameters.remove("algorithm").unwrap_or_else(|| "RSA-OAEP-256".to_owned()),
        })
    }

    /// Pulumi stores the wrapped key as the base64url text that Key Vault sent. A few of its
    /// releases stored the bytes instead.
    pub async fn call(
        &self,
        direction: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let value = match (direction, BASE64_URL_SAFE_NO_PAD.decode(bytes)) {
            (Direction::Decrypt, Ok(_)) => String::from_utf8_lossy(bytes).into_owned(),
            _ => BASE64_URL_SAFE_NO_PAD.encode(bytes),
        };
        let endpoint = variables.get(ENDPOINT_VARIABLE).unwrap_or(format!("https://{}", self.host));
        let url = request::url_below(&endpoint, &format!("{}/{}", self.path, direction.verb()))?;
        let identity = Identity::new(&self.audience, variables.clone());
        let token = identity.in_tenant(tenant_of(&url).await).token().await?;
        let request = crate::http::client()?
            .post(url)
            .query(&[("api-version", "7.4")])
            .bearer_auth(token)
            .json(&json!({"alg": self.algorithm, "value": value}));
        let permission = format!("the permission keys/{}", direction.verb());
        let answer = request::send("Key Vault", &permission, request).await?;
        match direction {
            Direction::Encrypt => Ok(request::field(&answer, "/value")?.into()),
            Direction::Decrypt => request::bytes_field(&answer, "/value", &BASE64_URL_SAFE_NO_PAD),
        }
    }
}

/// A vault answers a call without a token with the address of its tenant's authority.
async fn tenant_of(url: &url::Url) -> Option<String> {
    let request = crate::http::client().ok()?.post(url.clone()).query(&[("api-version", "7.4")]);
    let refusal = request.header(CONTENT_LENGTH, 0).send().await.ok()?;
    let challenge = refusal.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?;
    let mut parameters =
        challenge.trim_start_matches("Bearer ").split(',').filter_map(|it| it.split_once('='));
    let (_, authority) = parameters.find(|(name, _)| name.trim().starts_with("authorization"))?;
    let tenant = authority.trim_matches(['"', ' ']).split('/').nth(3)?;
    // It becomes a tool's argument.
    let is_plain = tenant.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    (is_plain && tenant.starts_with(|c: char| c.is_ascii_alphanumeric())).then(|| tenant.to_owned())
}

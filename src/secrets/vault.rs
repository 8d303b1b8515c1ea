//! HashiCorp Vault: its transit engine as a key service, and reading its secrets.

use base64::prelude::*;
use reqwest::{Certificate, Client, Method};
use serde_json::{Value as Json, json};

use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Context, Error, ErrorKind, Result};

pub const ADDRESS: &str = "VAULT_SERVER_URL";
pub const TOKEN: &str = "VAULT_SERVER_TOKEN";
pub const NAMESPACE: &str = "VAULT_NAMESPACE";

/// The `data` of the secret at a path below `/v1/`.
pub async fn read(path: &str, variables: &Variables) -> Result<Json> {
    Ok(call(path, None, variables).await?["data"].clone())
}

/// The whole answer to a write at a path below `/v1/`.
pub async fn write(path: &str, body: Json, variables: &Variables) -> Result<Json> {
    call(path, Some(body), variables).await
}

async fn call(path: &str, body: Option<Json>, variables: &Variables) -> Result<Json> {
    let address = variables
        .first_of(&[ADDRESS, "VAULT_ADDR"])
        .ok_or_else(|| Error::other("Vault's address is not known").with_hint("set VAULT_ADDR"))?;
    let (method, capability) =
        if body.is_some() { (Method::POST, "update") } else { (Method::GET, "read") };
    let url = request::url_below(&address, &format!("v1/{path}"))?;
    let mut request = client(variables)?.request(method, url).header("X-Vault-Request", "true");
    // A Vault agent adds the token itself.
    let token = variables.first_of(&[TOKEN, "VAULT_TOKEN"]);
    for (name, value) in
        [("X-Vault-Token", &token), ("X-Vault-Namespace", &variables.get(NAMESPACE))]
    {
        if let Some(value) = value {
            request = request.header(name, value.trim());
        }
    }
    if let Some(body) = &body {
        request = request.json(body);
    }
    let permission = format!("the capability \"{capability}\" on {path}");
    request::send("Vault", &permission, request).await.map_err(|error| match error.hint() {
        Some(_) if token.is_none() => {
            Error::new(ErrorKind::Authentication, error).with_hint("set VAULT_TOKEN")
        }
        _ => error,
    })
}

fn client(variables: &Variables) -> Result<Client> {
    let Some(path) = variables.get("VAULT_CACERT") else { return crate::http::client() };
    let activity = format!("cannot use VAULT_CACERT, {path}");
    let authorities = Certificate::from_pem_bundle(&std::fs::read(&path).context(&activity)?);
    crate::http::builder()
        .tls_certs_only(authorities.context(&activity)?)
        .build()
        .context(&activity)
}

/// `hashivault://<key>`
pub(super) struct TransitKey {
    engine: String,
    name: String,
}

impl TransitKey {
    pub(super) fn new(name: &str, parameters: &mut Parameters) -> Self {
        let engine = parameters.remove("engine").unwrap_or_else(|| "transit".to_owned());
        Self { engine, name: name.to_owned() }
    }

    pub(super) async fn call(
        &self,
        direction: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let path = format!("{}/{}/{}", self.engine, direction.verb(), self.name);
        if direction == Direction::Encrypt {
            let body = json!({"plaintext": BASE64_STANDARD.encode(bytes)});
            let answer = write(&path, body, variables).await?;
            Ok(request::field(&answer, "/data/ciphertext")?.into())
        } else {
            let body = json!({"ciphertext": String::from_utf8_lossy(bytes)});
            let answer = write(&path, body, variables).await?;
            request::bytes_field(&answer, "/data/plaintext", &BASE64_STANDARD)
        }
    }
}

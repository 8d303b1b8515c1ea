//! Azure Key Vault as a key service.

use std::process::Stdio;
use std::time::Duration;

use base64::prelude::*;
use reqwest::RequestBuilder;
use serde_json::{Value as Json, json};

use super::key_service::{Direction, Parameters};
use super::{Variables, request};
use crate::model::{Context, Error, ErrorKind, Result};

/// Takes the place of `https://<vault host>`, for an emulator or a proxy.
const ENDPOINT_VARIABLE: &str = "PLUMB_AZURE_KEY_VAULT_ENDPOINT";
const INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// Off Azure, nothing answers at that address.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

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
            (is_plain && path.starts_with("keys/")).then_some((host, path, domain))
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
        way: Direction,
        bytes: &[u8],
        variables: &Variables,
    ) -> Result<Vec<u8>> {
        let value = match (way, BASE64_URL_SAFE_NO_PAD.decode(bytes)) {
            (Direction::Decrypt, Ok(_)) => String::from_utf8_lossy(bytes).into_owned(),
            _ => BASE64_URL_SAFE_NO_PAD.encode(bytes),
        };
        let endpoint = variables.get(ENDPOINT_VARIABLE).unwrap_or(format!("https://{}", self.host));
        let url = request::url_below(&endpoint, &format!("{}/{}", self.path, way.verb()))?;
        let token = access_token(&self.audience, variables).await.map_err(|error| {
            Error::new(ErrorKind::Authentication, error.during("no Azure credentials")).with_hint(
                "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
            )
        })?;
        let request = crate::http::client()?
            .post(url)
            .query(&[("api-version", "7.4")])
            .bearer_auth(token)
            .json(&json!({"alg": self.algorithm, "value": value}));
        let permission = format!("the permission keys/{}", way.verb());
        let answer = request::send("Key Vault", &permission, request).await?;
        match way {
            Direction::Encrypt => Ok(request::field(&answer, "/value")?.into()),
            Direction::Decrypt => request::bytes_field(&answer, "/value", &BASE64_URL_SAFE_NO_PAD),
        }
    }
}

async fn access_token(audience: &str, variables: &Variables) -> Result<String> {
    let request = match application_login(audience, variables)? {
        Some(request) => request,
        None if variables.get("IDENTITY_ENDPOINT").is_none() && which::which("az").is_ok() => {
            return token_from_cli(audience).await;
        }
        None => managed_identity(audience, variables)?,
    };
    let answer = request::send("Microsoft Entra ID", "an identity", request).await?;
    Ok(request::field(&answer, "/access_token")?.to_owned())
}

/// With a client secret, or a workload identity's token.
fn application_login(audience: &str, variables: &Variables) -> Result<Option<RequestBuilder>> {
    let get = |name| variables.get(name);
    let (Some(tenant), Some(client)) = (get("AZURE_TENANT_ID"), get("AZURE_CLIENT_ID")) else {
        return Ok(None);
    };
    let mut form = vec![
        ("grant_type", "client_credentials".to_owned()),
        ("client_id", client),
        ("scope", format!("{audience}/.default")),
    ];
    if let Some(secret) = get("AZURE_CLIENT_SECRET") {
        form.push(("client_secret", secret));
    } else if let Some(path) = get("AZURE_FEDERATED_TOKEN_FILE") {
        let assertion = std::fs::read_to_string(&path).context(format!("cannot read {path}"))?;
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".to_owned();
        form.extend([
            ("client_assertion_type", kind),
            ("client_assertion", assertion.trim().into()),
        ]);
    } else if get("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
        return Err(Error::other("plumb cannot log in with AZURE_CLIENT_CERTIFICATE_PATH"));
    } else {
        return Ok(None);
    }
    let authority =
        get("AZURE_AUTHORITY_HOST").unwrap_or("https://login.microsoftonline.com".into());
    let url = request::url_below(&authority, &format!("{tenant}/oauth2/v2.0/token"))?;
    Ok(Some(crate::http::client()?.post(url).form(&form)))
}

/// Of App Service and its kin, or else of a virtual machine.
fn managed_identity(audience: &str, variables: &Variables) -> Result<RequestBuilder> {
    let client = crate::http::builder().no_proxy().build().context("cannot set up HTTP")?;
    let (request, version) = match variables.get("IDENTITY_ENDPOINT") {
        Some(url) => {
            let proof = variables.get("IDENTITY_HEADER").unwrap_or_default();
            (client.get(url).header("X-IDENTITY-HEADER", proof), "2019-08-01")
        }
        None => {
            let request = client.get(INSTANCE_METADATA).header("Metadata", "true");
            (request.timeout(METADATA_TIMEOUT), "2018-02-01")
        }
    };
    let identity = Vec::from_iter(variables.get("AZURE_CLIENT_ID").map(|id| ("client_id", id)));
    Ok(request.query(&[("api-version", version), ("resource", audience)]).query(&identity))
}

async fn token_from_cli(audience: &str) -> Result<String> {
    let output = tokio::process::Command::new("az")
        .args(["account", "get-access-token", "--output", "json", "--resource", audience])
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run az")?;
    if !output.status.success() {
        return Err(Error::other(String::from_utf8_lossy(&output.stderr).trim()));
    }
    let answer: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok(request::field(&answer, "/accessToken")?.to_owned())
}

//! The identity that Azure gives to a machine or a hosted app.
//!
//! The library's credential cannot do this: it refuses `MSI_ENDPOINT`, reads only the process's
//! variables, and asks one fixed address, for over a minute if another cloud answers there.

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode};

use super::identity::{Found, Token};
use crate::model::{Error, Result};
use crate::secrets::Variables;
use crate::secrets::request::{self, Failure};

const SERVICE: &str = "Azure's managed identity service";
const INSTANCE_METADATA: &str = "http://169.254.169.254";
/// Off Azure, nothing answers at that address.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const SKIP: &str = "to pass over the managed identity, set AZURE_TOKEN_CREDENTIALS=dev";

/// With `is_only_source`, a slow metadata service is waited for.
pub(super) async fn token(
    audience: &str,
    variables: &Variables,
    is_only_source: bool,
) -> Result<Found> {
    let Some(request) = from_hosting_service(audience, variables)? else {
        return from_instance(audience, variables, is_only_source).await;
    };
    let answer = request::send(SERVICE, "an identity", request).await?;
    Token::read(&answer).map(Found::Token)
}

/// App Service and its kin, Machine Learning and Cloud Shell each name an endpoint in variables.
fn from_hosting_service(audience: &str, variables: &Variables) -> Result<Option<RequestBuilder>> {
    let http = crate::http::client()?;
    let get = |name| variables.get(name);
    let client = get("AZURE_CLIENT_ID");
    let resource = [("resource", audience)];
    if let Some(url) = get("IDENTITY_ENDPOINT")
        && let Some(proof) = get("IDENTITY_HEADER")
    {
        let request = http.get(url).header("X-IDENTITY-HEADER", proof).query(&resource);
        let request = request.query(&[("api-version", "2019-08-01")]);
        return Ok(Some(request.query(&[("client_id", client)])));
    }
    if let Some(url) = get("MSI_ENDPOINT") {
        let Some(proof) = get("MSI_SECRET") else {
            return Ok(Some(http.post(url).header("Metadata", "true").form(&resource)));
        };
        let client = client.or_else(|| get("DEFAULT_IDENTITY_CLIENT_ID"));
        let request = http.get(url).header("secret", proof).query(&resource);
        let request = request.query(&[("api-version", "2017-09-01")]);
        return Ok(Some(request.query(&[("clientid", client)])));
    }
    if get("IDENTITY_ENDPOINT").is_some() && get("IMDS_ENDPOINT").is_some() {
        return Err(Error::other("plumb cannot use the managed identity of an Azure Arc machine")
            .with_hint("run `az login --identity`, and set AZURE_TOKEN_CREDENTIALS=dev"));
    }
    Ok(None)
}

async fn from_instance(
    audience: &str,
    variables: &Variables,
    is_only_source: bool,
) -> Result<Found> {
    let none = || Ok(Found::Unavailable("this machine has no managed identity".into()));
    let host = variables.get("AZURE_POD_IDENTITY_AUTHORITY_HOST");
    let host = host.as_deref().unwrap_or(INSTANCE_METADATA);
    let url = request::url_below(host, "metadata/identity/oauth2/token")?;
    let http = crate::http::client()?;
    // Without its header this is refused at once, whereas a token can take seconds.
    if !is_only_source && http.get(url.clone()).timeout(PROBE_TIMEOUT).send().await.is_err() {
        return none();
    }

    let client = variables.get("AZURE_CLIENT_ID");
    let request = http
        .get(url)
        .header("Metadata", "true")
        .query(&[("api-version", "2018-02-01"), ("resource", audience)])
        .query(&[("client_id", &client)]);
    match request::exchange(&request).await {
        // Something else has the address, such as another cloud's metadata service.
        Ok(answer) if answer.is_null() => none(),
        Err(Failure::Refused(status, body)) if body.is_null() && status.is_client_error() => none(),
        Err(Failure::Refused(StatusCode::BAD_REQUEST, _)) if client.is_none() => none(),
        Ok(answer) => Token::read(&answer).map(Found::Token),
        Err(failure) => Err(failure.explain(SERVICE, "an identity").with_hint(SKIP)),
    }
}

//! `gs://bucket/prefix`, with the parameters and variables that Pulumi takes.

use std::sync::Arc;

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::{ObjectStore, StaticCredentialProvider};

use super::{Transport, credentials};
use crate::model::{Error, Result};
use crate::secrets::gcp::TokenSource;
use crate::store::Settings;
use crate::store::address::Address;

pub fn connect(
    bucket: &str,
    address: &mut Address,
    settings: &Settings,
    transport: &Transport,
) -> Result<Arc<dyn ObjectStore>> {
    // These two are for signing URLs, which nothing does with a state.
    let signer = address.take("access_id");
    address.take("private_key_path");
    let universe = address.take("universe_domain").unwrap_or("googleapis.com".into());
    let emulator = settings.variable("STORAGE_EMULATOR_HOST");
    let anonymous = address.take_flag("anonymous")? == Some(true) || signer.as_deref() == Some("-");
    let endpoint = match emulator {
        Some(url) if url.contains("://") => url.trim_end_matches('/').to_owned(),
        Some(host) => format!("http://{host}"),
        None => format!("https://storage.{universe}"),
    };
    if anonymous || emulator.is_some() {
        return client(bucket, &endpoint, None, transport);
    }
    let tokens = TokenSource::new(&settings.credential_variables(), settings.retry()?)?;
    client(bucket, &endpoint, Some(tokens), transport)
}

fn client(
    bucket: &str,
    endpoint: &str,
    tokens: Option<TokenSource>,
    transport: &Transport,
) -> Result<Arc<dyn ObjectStore>> {
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_base_url(endpoint)
        .with_client_options(Transport::options(endpoint))
        .with_retry(Transport::no_retries())
        .with_http_connector(transport.clone())
        .with_skip_signature(tokens.is_none())
        // Without any, the client would look for its own.
        .with_credentials(match tokens {
            Some(tokens) => credentials::provider(tokens, |tokens| {
                Box::pin(async { Ok(GcpCredential { bearer: tokens.token().await? }) })
            }),
            None => {
                Arc::new(StaticCredentialProvider::new(GcpCredential { bearer: String::new() }))
            }
        });
    Ok(Arc::new(builder.build().map_err(Error::other)?))
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderMap;
    use object_store::ObjectStoreExt;

    use super::*;
    use crate::retry::Retry;
    use crate::secrets::Variables;

    #[tokio::test]
    async fn a_request_carries_the_token() {
        let echo = async |headers: HeaderMap| {
            let shown = headers["authorization"].to_str().unwrap().to_owned();
            (axum::http::StatusCode::FORBIDDEN, shown)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());

        let variables = Variables::only([("GOOGLE_OAUTH_ACCESS_TOKEN", "owner\n")]);
        let tokens = TokenSource::new(&variables, Retry::default()).unwrap();
        let transport = Transport::new(Retry::default());
        let store = client("state", &endpoint, Some(tokens), &transport).unwrap();
        let refusal = store.get(&"key".into()).await.unwrap_err().to_string();
        assert!(refusal.contains("Bearer owner"), "{refusal}");
    }
}

//! `gs://bucket/prefix`, with the parameters and variables that Pulumi takes.

use std::sync::Arc;

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::{ObjectStore, StaticCredentialProvider};

use super::Transport;
use crate::model::{Error, Result};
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
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_base_url(&endpoint)
        .with_client_options(Transport::options(&endpoint))
        .with_retry(Transport::no_retries())
        .with_http_connector(transport.clone());
    let token = |bearer: &str| {
        Arc::new(StaticCredentialProvider::new(GcpCredential { bearer: bearer.trim().into() }))
    };
    let builder = if anonymous || emulator.is_some() {
        builder.with_credentials(token("")).with_skip_signature(true)
    } else if let Some(key) = settings.variable("GOOGLE_CREDENTIALS") {
        builder.with_service_account_key(key)
    } else if let Some(bearer) = settings.variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        builder.with_credentials(token(bearer))
    } else if let Some(path) = settings.variable("GOOGLE_APPLICATION_CREDENTIALS") {
        builder.with_application_credentials(path)
    } else {
        builder
    };
    Ok(Arc::new(builder.build().map_err(Error::other)?))
}

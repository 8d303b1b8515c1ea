//! What Azure's library of credentials runs on: plumb's HTTP client, and its way with processes.

use std::ffi::OsStr;
use std::process::{Output, Stdio};
use std::sync::Arc;

use async_trait::async_trait;
use azure_core::cloud::CloudConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, Body, ClientOptions, HttpClient, Request, RetryOptions, StatusCode, Transport,
};
use azure_identity::Executor;
use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value as Json;
use url::Url;

use super::identity::Token;
use crate::model::{Error, Result};
use crate::secrets::request;

pub(super) async fn token_from(
    credential: &dyn TokenCredential,
    scope: &str,
) -> azure_core::Result<Token> {
    let token = credential.get_token(&[scope], None).await?;
    if token.token.secret().is_empty() {
        return Err(azure_core::Error::with_message(ErrorKind::DataConversion, "it gave no token"));
    }
    Ok(Token {
        bearer: token.token.secret().to_owned(),
        expires: Timestamp::from_second(token.expires_on.unix_timestamp()).unwrap_or_default(),
    })
}

fn causes(error: &azure_core::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    let first: &(dyn std::error::Error + 'static) = error;
    std::iter::successors(Some(first), |cause| cause.source())
}

/// Without the outer layers, which only name the credential and a web page.
pub(super) fn root_cause(error: &azure_core::Error) -> Error {
    match causes(error).find_map(|cause| cause.downcast_ref::<Error>()) {
        Some(ours) => ours.clone(),
        None => {
            Error::other(causes(error).last().map(ToString::to_string).unwrap_or_default().trim())
        }
    }
}

/// Whether an answer came, and was not a token.
pub(super) fn is_unreadable_answer(error: &azure_core::Error) -> bool {
    let mut layers = causes(error).filter_map(|cause| cause.downcast_ref::<azure_core::Error>());
    layers.any(|layer| *layer.kind() == ErrorKind::DataConversion)
}

/// Where an application logs in. The library's own address is not used: it takes only an authority
/// that is a bare `https` host.
#[derive(Clone, Debug)]
pub(super) struct TokenEndpoint(pub Url);

impl TokenEndpoint {
    pub fn client_options(&self) -> ClientOptions {
        ClientOptions {
            transport: Some(Transport::new(Arc::new(self.clone()))),
            // `post` does that.
            retry: RetryOptions::none(),
            // Without one, the library would check the process's `AZURE_AUTHORITY_HOST`.
            cloud: Some(Arc::new(CloudConfiguration::AzurePublic)),
            ..ClientOptions::default()
        }
    }

    pub async fn post(&self, form: Vec<u8>) -> Result<Json> {
        let request = crate::http::client()?
            .post(self.0.clone())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form);
        request::send("Microsoft Entra ID", "an identity", request).await
    }
}

/// A refusal is an error already here, since the library cannot read one with an escape in it.
#[async_trait]
impl HttpClient for TokenEndpoint {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let Body::Bytes(form) = request.body() else {
            return Err(azure_core::Error::with_message(ErrorKind::Other, "a login is not a form"));
        };
        match self.post(form.to_vec()).await {
            Ok(answer) => {
                Ok(AsyncRawResponse::from_bytes(StatusCode::Ok, Headers::new(), answer.to_string()))
            }
            Err(error) => Err(azure_core::Error::new(ErrorKind::Credential, error)),
        }
    }
}

/// The library's own would let `az` read the console's keys, and outlive a cancelled command.
#[derive(Debug)]
pub(super) struct Processes;

#[async_trait]
impl Executor for Processes {
    async fn run(&self, program: &OsStr, args: &[&OsStr]) -> std::io::Result<Output> {
        let mut command = tokio::process::Command::new(program);
        command.args(args).stdin(Stdio::null()).kill_on_drop(true).output().await
    }
}

//! The HTTP below the storage clients: time-outs, retries and short error messages.
//!
//! The clients will not repeat a conditional write that may have got through. Here any request is
//! repeated, since the caller of such a write checks whose bytes are there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::StreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use reqwest::{Method, StatusCode, header};
use tokio::time::timeout;

use crate::http::StorageConnector;
use crate::input::Limit;
use crate::model::{Context, Error};
use crate::retry::{Retry, is_passing};

#[derive(Clone, Debug)]
pub struct Transport {
    retry: Retry,
    lacks_conditions: Arc<AtomicBool>,
    connector: StorageConnector,
}

impl Transport {
    pub fn new(retry: Retry) -> Self {
        Self { retry, lacks_conditions: Arc::default(), connector: StorageConnector::default() }
    }

    pub fn trusting(&self, authorities: &[reqwest::Certificate]) -> Self {
        Self { connector: StorageConnector { authorities: authorities.to_vec() }, ..self.clone() }
    }

    /// Whether the store has answered a conditional write with "not implemented".
    pub fn lacks_conditions(&self) -> bool {
        self.lacks_conditions.load(Ordering::Relaxed)
    }

    /// Plain HTTP is used only where an endpoint asks for it.
    pub fn options(endpoint: &str) -> ClientOptions {
        let is_plain = endpoint.starts_with("http://");
        ClientOptions::new().with_timeout_disabled().with_allow_http(is_plain)
    }

    /// For the clients, which leave retrying to this.
    pub fn no_retries() -> RetryConfig {
        RetryConfig { max_retries: 0, ..RetryConfig::default() }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = self.connector.connect(options)?;
        Ok(HttpClient::new(Connection { client, transport: self.clone() }))
    }
}

#[derive(Debug)]
struct Connection {
    client: HttpClient,
    transport: Transport,
}

enum Failure {
    Transient(Error),
    Permanent(Error),
}

#[async_trait]
impl HttpService for Connection {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_transient = |failure: &Failure| matches!(failure, Failure::Transient(_));
        let outcome =
            self.transport.retry.run(|| self.attempt(request.clone()), is_transient).await;
        outcome.map_err(|(Failure::Transient(error) | Failure::Permanent(error))| {
            HttpError::new(HttpErrorKind::Unknown, error)
        })
    }
}

impl Connection {
    /// Reads the whole answer, so that one which breaks off is asked for again too.
    async fn attempt(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let Transport { retry, lacks_conditions, .. } = &self.transport;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let is_write = request.method() == Method::PUT;
        let is_read = request.method() == Method::GET;
        let is_conditional = [header::IF_MATCH, header::IF_NONE_MATCH]
            .iter()
            .any(|name| is_write && request.headers().contains_key(name));
        let silent = |_| Failure::Transient(Error::other(format!("{host} does not answer")));

        let waiting = retry.attempt_timeout(request.body().content_length());
        let response = timeout(waiting, self.client.execute(request)).await.map_err(silent)?;
        let (head, body) = response.context(&host).map_err(Failure::Transient)?.into_parts();
        let length = head.headers.get(header::CONTENT_LENGTH);
        if is_read && let Some(length) = length.and_then(|it| it.to_str().ok()?.parse().ok()) {
            Limit::GENERATED.check(length).map_err(Failure::Permanent)?;
        }
        let mut chunks = body.bytes_stream();
        let mut bytes = Vec::new();
        while let Some(chunk) =
            timeout(retry.attempt_timeout(0), chunks.next()).await.map_err(silent)?
        {
            bytes.extend_from_slice(&chunk.context(&host).map_err(Failure::Transient)?);
            Limit::GENERATED.check(bytes.len() as u64).map_err(Failure::Permanent)?;
        }

        let status = head.status;
        // S3 can fail a copy after it has sent the status.
        let failed_late = is_write && status.is_success() && element(&bytes, "Error").is_some();
        if status.is_success() && !failed_late {
            return Ok(HttpResponse::from_parts(head, bytes.into()));
        }
        let reason = reason_in(&bytes);
        if failed_late
            || is_passing(status)
            || TRANSIENT_CODES.iter().any(|c| reason.starts_with(c))
        {
            return Err(Failure::Transient(Error::other(format!(
                "{host} answers {status}: {reason}"
            ))));
        }
        if is_conditional && status == StatusCode::NOT_IMPLEMENTED {
            tracing::warn!("{host} has no conditional writes");
            lacks_conditions.store(true, Ordering::Relaxed);
        }
        Ok(HttpResponse::from_parts(head, reason.into()))
    }
}

/// What S3 asks to have tried again, although its status does not say so.
const TRANSIENT_CODES: [&str; 3] =
    ["ConditionalRequestConflict", "OperationAborted", "RequestTimeout"];

/// The rest of an error in XML can quote the request, credentials included.
fn reason_in(body: &[u8]) -> String {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    match (element(body, "Code"), element(body, "Message")) {
        (Some(code), Some(message)) => format!("{code}: {}", first_line(message)),
        (Some(code), None) => code.into(),
        (None, _) => String::from_utf8_lossy(body).chars().take(300).collect(),
    }
}

fn element<'a>(xml: &'a [u8], name: &str) -> Option<&'a str> {
    let (_, rest) = str::from_utf8(xml).ok()?.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_of_the_request_is_left_out_of_an_error() {
        let body = "<Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message>\
                    <CanonicalRequest>x-amz-security-token:hush</CanonicalRequest></Error>";
        assert_eq!(reason_in(body.as_bytes()), "SignatureDoesNotMatch: Check your key.");
    }
}

//! Sends a request to the API, and says what went wrong with it.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::login::Login;
use crate::input::Limit;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::retry::{Retry, is_passing};

const MEDIA_TYPE: &str = "application/vnd.pulumi+9";
/// Makes ten minutes of the usual twenty seconds.
const SLOW_FACTOR: u32 = 30;

#[derive(Debug)]
pub struct Failure {
    /// `None` if no answer came.
    pub status: Option<StatusCode>,
    pub error: Error,
    /// The service cannot have acted on the request.
    unsent: bool,
}

impl Failure {
    pub fn is(&self, status: u16) -> bool {
        self.status.is_some_and(|actual| actual == status)
    }

    pub fn is_transient(&self) -> bool {
        self.status.is_none_or(is_passing)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: None, error, unsent: false }
    }
}

/// A large body, which the caller makes where that holds nothing up.
pub struct GzippedJson(Bytes);

impl GzippedJson {
    pub fn new(json: &[u8]) -> Result<Self> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let packed = encoder.write_all(json).and_then(|()| encoder.finish());
        Ok(Self(packed.context("cannot compress a request")?.into()))
    }

    /// Encodes and compresses off the async runtime.
    pub async fn encode(body: impl Serialize + Send + 'static) -> Result<Self> {
        crate::blocking::run(move || Self::new(&to_json(&body)?)).await
    }
}

fn to_json(body: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(body).context("cannot encode a request")
}

pub(super) struct Request {
    method: Method,
    url: String,
    headers: HashMap<HeaderName, String>,
    query: Vec<(&'static str, String)>,
    body: Result<Bytes>,
    repeatable: bool,
    is_slow: bool,
    /// Without one, the headers have any authorization.
    login: Option<Arc<Login>>,
    retry: Retry,
}

impl Request {
    pub fn new(method: Method, url: String, login: Option<Arc<Login>>, retry: Retry) -> Self {
        Self {
            url,
            headers: HashMap::from([
                (header::ACCEPT, MEDIA_TYPE.to_owned()),
                (header::CONTENT_TYPE, "application/json".to_owned()),
            ]),
            query: Vec::new(),
            body: Ok(Bytes::new()),
            repeatable: method == Method::GET,
            is_slow: false,
            method,
            login,
            retry,
        }
    }

    pub fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.insert(name, value.to_owned());
        self
    }

    pub fn text(self, text: &str) -> Self {
        Self { body: Ok(text.to_owned().into()), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { body: to_json(body).map(Bytes::from), ..self }
    }

    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.text(&body).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
    }

    pub fn gzipped(self, body: GzippedJson) -> Self {
        Self { body: Ok(body.0), ..self }.header(header::CONTENT_ENCODING, "gzip")
    }

    /// Marks a call that does no harm if it arrives twice.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Marks a call that works through a whole state before it answers.
    pub fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }

    pub fn under_lease(mut self, token: &str) -> Self {
        self.login = None;
        self.header(header::AUTHORIZATION, &format!("update-token {token}")).repeatable()
    }

    /// For a caller that needs nothing from the answer.
    pub async fn send(self) -> Result<(), Failure> {
        self.exchange().await.map(drop)
    }

    /// The answer's headers and its body.
    pub async fn exchange(self) -> Result<(HeaderMap, Bytes), Failure> {
        let http =
            if self.is_slow { crate::http::patient_client() } else { crate::http::client() }?;
        let body = self.body.clone()?;
        let is_transient =
            |failure: &Failure| failure.unsent || (self.repeatable && failure.is_transient());
        let send = || self.retry.run(|| self.attempt(&http, body.clone()), is_transient);
        let used = self.login.as_ref().map(|login| (login, login.token()));
        match (send().await, used) {
            (Err(failure), Some((login, token)))
                if failure.is(401) && login.renew(&token).await =>
            {
                send().await
            }
            (answer, _) => answer,
        }
    }

    pub async fn read<T: DeserializeOwned>(self) -> Result<T, Failure> {
        let url = self.url.clone();
        let (_, body) = self.exchange().await?;
        // The parser's own message could quote a secret.
        serde_json::from_slice(&body).map_err(|_| {
            Error::other(format!("the answer from {url} is not what Pulumi Cloud would give"))
                .into()
        })
    }

    /// For a caller to whom no status means anything.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T> {
        self.read().await.map_err(|failure| failure.error)
    }

    /// `None` where the service answers "not found".
    pub async fn find<T: DeserializeOwned>(self) -> Result<Option<T>> {
        match self.read().await {
            Err(failure) if failure.is(404) => Ok(None),
            other => other.map(Some).map_err(|failure| failure.error),
        }
    }

    async fn attempt(
        &self,
        http: &reqwest::Client,
        body: Bytes,
    ) -> Result<(HeaderMap, Bytes), Failure> {
        let factor = if self.is_slow { SLOW_FACTOR } else { 1 };
        let waiting = self.retry.attempt_timeout(body.len()) * factor;
        let mut builder = http.request(self.method.clone(), &self.url).query(&self.query);
        for (name, value) in &self.headers {
            builder = builder.header(name, value);
        }
        if let Some(login) = &self.login {
            builder = builder.header(header::AUTHORIZATION, format!("token {}", login.token()));
        }
        let built = builder.body(body).build().context("the URL or the access token is not valid");
        let request = built.map_err(|error| refusal(StatusCode::BAD_REQUEST, error))?;

        let unreachable = || format!("cannot reach {}", self.url);
        let sent = timeout(waiting, http.execute(request)).await.with_context(unreachable)?;
        let unsent = sent.as_ref().is_err_and(reqwest::Error::is_connect);
        let response = sent
            .map_err(reqwest::Error::without_url)
            .with_context(unreachable)
            .map_err(|error| Failure { status: None, error, unsent })?;
        let status = response.status();
        let headers = response.headers().clone();
        let answer =
            crate::http::body_within(response, Limit::GENERATED).await.with_context(unreachable)?;
        let Some(answer) = answer else {
            let error =
                Limit::GENERATED.refusal().during(format_args!("the answer from {}", self.url));
            return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, error));
        };
        if status.is_success() {
            Ok((headers, answer))
        } else {
            Err(refusal(status, explain(status, &answer)))
        }
    }
}

fn refusal(status: StatusCode, error: Error) -> Failure {
    Failure { status: Some(status), error, unsent: status == StatusCode::TOO_MANY_REQUESTS }
}

fn explain(status: StatusCode, answer: &[u8]) -> Error {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct ErrorBody {
        #[serde(alias = "error_description")]
        message: String,
        diagnostics: Vec<Diagnostic>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Diagnostic {
        summary: String,
    }
    let ErrorBody { mut message, diagnostics } = serde_json::from_slice(answer).unwrap_or_default();
    if message.is_empty() {
        message = status.canonical_reason().unwrap_or_default().into();
    }
    message.extend(diagnostics.iter().map(|diagnostic| format!("\n  {}", diagnostic.summary)));
    // The stock Automation API clients look for the status in this form.
    let message = format!("[{}] {message}", status.as_u16());
    match status {
        StatusCode::UNAUTHORIZED => Error::new(ErrorKind::Authentication, message)
            .with_hint("set PULUMI_ACCESS_TOKEN to a valid token, or run `plumb login`"),
        StatusCode::FORBIDDEN => Error::new(ErrorKind::Authentication, message),
        _ => Error::other(message),
    }
}

/// Makes any text one part of a path.
pub(super) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

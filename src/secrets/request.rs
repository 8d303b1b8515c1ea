//! A JSON call to a key service. All of them are safe to repeat.

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value as Json;

use crate::input::Limit;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::retry::{Retry, is_passing};

const RETRY_TIME: Duration = Duration::from_secs(4);

/// Sends the request to `service`, which answers it only to those who have `permission`.
pub(super) async fn send(service: &str, permission: &str, request: RequestBuilder) -> Result<Json> {
    exchange(&request).await.map_err(|failure| failure.explain(service, permission))
}

/// For a caller to whom a refusal means something. An answer that is not JSON reads as null.
pub(super) async fn exchange(request: &RequestBuilder) -> Result<Json, Failure> {
    let is_transient = |failure: &Failure| match failure {
        Failure::Unanswered(_) => true,
        Failure::Refused(status, body) => {
            is_passing(*status) || aws_error_code(body) == Some("ThrottlingException")
        }
    };
    Retry::lasting(RETRY_TIME).run(|| attempt(request), is_transient).await
}

pub(super) enum Failure {
    Unanswered(Error),
    Refused(StatusCode, Json),
}

impl Failure {
    pub fn explain(self, service: &str, permission: &str) -> Error {
        let (status, body) = match self {
            Self::Unanswered(error) => return error.during(format_args!("cannot reach {service}")),
            Self::Refused(status, body) => (status, body),
        };
        let reason = reason(&body).unwrap_or_else(|| status.to_string());
        if status == StatusCode::UNAUTHORIZED {
            let message = format!("{service} refused the credentials: {reason}");
            Error::new(ErrorKind::Authentication, message)
        } else if status == StatusCode::FORBIDDEN
            || aws_error_code(&body).is_some_and(|code| code.starts_with("AccessDenied"))
        {
            Error::other(format!("{service} refused a call that needs {permission}: {reason}"))
                .with_hint("use credentials that are still valid and have this permission")
        } else {
            Error::other(format!("{service} answered: {reason}"))
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unanswered(error)
    }
}

async fn attempt(request: &RequestBuilder) -> Result<Json, Failure> {
    let request = request.try_clone().ok_or_else(|| Error::other("its address is not a URL"))?;
    let response = request.send().await.context("the request failed")?;
    let status = response.status();
    let body = crate::http::body(response, Limit::WRITTEN).await?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() { Ok(body) } else { Err(Failure::Refused(status, body)) }
}

fn aws_error_code(body: &Json) -> Option<&str> {
    body["__type"].as_str()?.rsplit('#').next()
}

/// Each service has its own place for this.
fn reason(body: &Json) -> Option<String> {
    let places = ["/message", "/Message", "/error/message", "/error_description", "/errors/0"];
    let message = places.iter().find_map(|place| body.pointer(place)?.as_str());
    let words = aws_error_code(body).into_iter().chain(message).flat_map(str::split_whitespace);
    let text = words.collect::<Vec<_>>().join(" ");
    if text.is_empty() { None } else { Some(text) }
}

/// The string at a JSON pointer into an answer.
pub(super) fn field<'j>(answer: &'j Json, pointer: &str) -> Result<&'j str> {
    let text = answer.pointer(pointer).and_then(Json::as_str);
    text.ok_or_else(|| Error::other(format!("the service's answer lacks {pointer}")))
}

pub(super) fn bytes_field(
    answer: &Json,
    pointer: &str,
    alphabet: &impl base64::Engine,
) -> Result<Vec<u8>> {
    let bytes = alphabet.decode(field(answer, pointer)?);
    bytes.map_err(|_| Error::other(format!("{pointer} in the service's answer is not base64")))
}

/// `base` with a path after it, in which no character but `/` has a meaning.
pub(super) fn url_below(base: &str, path: &str) -> Result<url::Url> {
    let invalid = || Error::other(format!("{base:?} is not an http or https address"));
    let mut url = url::Url::parse(base).ok().filter(|url| url.has_host()).ok_or_else(invalid)?;
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(segments);
    Ok(url)
}

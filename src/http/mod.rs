//! The one HTTP client.

mod proxy;
mod storage;

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;

pub(crate) use self::proxy::{loopback_exemptions, refuse_proxied_local};
pub(crate) use self::storage::StorageConnector;
use crate::input::Limit;
use crate::model::{Context, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// For a connection that has gone silent. A slow download may take as long as it needs.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// A client that trusts the system's certificates and follows its proxy settings, except to
/// reach this machine. Every caller shares its connections.
pub(crate) fn client() -> Result<reqwest::Client> {
    static CLIENT: LazyLock<Result<reqwest::Client>> =
        LazyLock::new(|| builder().build().context("cannot set up HTTPS"));
    CLIENT.clone()
}

/// For a call that has a deadline of its own, and may be silent for minutes.
pub(crate) fn patient_client() -> Result<reqwest::Client> {
    static CLIENT: LazyLock<Result<reqwest::Client>> = LazyLock::new(|| {
        untimed_builder().connect_timeout(CONNECT_TIMEOUT).build().context("cannot set up HTTPS")
    });
    CLIENT.clone()
}

/// The settings of [`client`], for the few callers that need to change one.
pub(crate) fn builder() -> reqwest::ClientBuilder {
    untimed_builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT)
}

/// With no `authorities`, it trusts the system's as before.
pub(crate) fn trusting(
    builder: reqwest::ClientBuilder,
    authorities: &[reqwest::Certificate],
) -> reqwest::ClientBuilder {
    if authorities.is_empty() { builder } else { builder.tls_certs_only(authorities.to_vec()) }
}

fn untimed_builder() -> reqwest::ClientBuilder {
    install_crypto();
    reqwest::Client::builder()
        .user_agent(concat!("plumb/", env!("CARGO_PKG_VERSION")))
        .proxy(proxy::of_system())
}

/// The whole answer, unless it grows past `limit`, as a small compressed one can.
pub(crate) async fn body(response: reqwest::Response, limit: Limit) -> Result<Bytes> {
    body_within(response, limit).await?.ok_or_else(|| limit.refusal())
}

/// `None` if the answer is past `limit`.
pub(crate) async fn body_within(
    mut response: reqwest::Response,
    limit: Limit,
) -> Result<Option<Bytes>> {
    if !limit.allows(response.content_length().unwrap_or(0)) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.context("the answer broke off")? {
        if !limit.allows((bytes.len() + chunk.len()) as u64) {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes.into()))
}

/// The URL without its user, password and query, any of which may be a credential.
pub(crate) fn shown(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// The algorithms behind every TLS connection.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but does all our other crypto"
)]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For libraries that take their algorithms from the process's default.
pub(crate) fn install_crypto() {
    // An error only says that they are installed already.
    let _ = crypto().install_default();
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[tokio::test]
    async fn an_endless_answer_is_refused() {
        let chunks = futures::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 20])));
        let answer = axum::http::Response::new(reqwest::Body::wrap_stream(chunks));
        let error = body(answer.into(), Limit::WRITTEN).await.unwrap_err();
        assert_eq!(error.message(), "it is larger than 64 MiB, the most that plumb reads");
    }
}

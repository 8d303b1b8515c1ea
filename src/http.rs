//! The one HTTP client.

use std::sync::LazyLock;
use std::time::Duration;

use crate::model::{Context, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// For a connection that has gone silent. A slow download may take as long as it needs.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// A client that trusts the system's certificates and follows its proxy settings. Every caller
/// shares its connections.
pub(crate) fn client() -> Result<reqwest::Client> {
    static CLIENT: LazyLock<Result<reqwest::Client>> =
        LazyLock::new(|| builder().build().context("cannot set up HTTPS"));
    CLIENT.clone()
}

/// The settings of [`client`], for the few callers that need to change one.
pub(crate) fn builder() -> reqwest::ClientBuilder {
    // An error only says that a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("plumb/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
}

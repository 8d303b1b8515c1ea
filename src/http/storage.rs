//! HTTP for the storage clients, whose own would send loopback to a proxy.

use jiff::SignedDuration;
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientConfigKey, ClientOptions};

#[derive(Clone, Debug, Default)]
pub(crate) struct StorageConnector {
    /// In the place of the system's, if there are any.
    pub authorities: Vec<reqwest::Certificate>,
}

impl HttpConnector for StorageConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let setting = |key| options.get_config_value(&key);
        let duration = |key| Some(setting(key)?.parse::<SignedDuration>().ok()?.unsigned_abs());
        let allows_http = setting(ClientConfigKey::AllowHttp).as_deref() == Some("true");
        // An object's bytes and length have to arrive as they are stored.
        let builder = super::trusting(super::untimed_builder(), &self.authorities);
        let mut builder = builder.no_gzip().http1_only().https_only(!allows_http);
        if let Some(limit) = duration(ClientConfigKey::ConnectTimeout) {
            builder = builder.connect_timeout(limit);
        }
        if let Some(limit) = duration(ClientConfigKey::Timeout) {
            builder = builder.timeout(limit);
        }
        match builder.build() {
            Ok(client) => Ok(HttpClient::new(client)),
            Err(error) => Err(object_store::Error::Generic { store: "HTTP", source: error.into() }),
        }
    }
}

//! HTTP for the storage clients, whose own would send loopback to a proxy.

use jiff::SignedDuration;
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientConfigKey, ClientOptions};

#[derive(Debug)]
pub(crate) struct StorageConnector;

impl HttpConnector for StorageConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let setting = |key| options.get_config_value(&key);
        let duration = |key| Some(setting(key)?.parse::<SignedDuration>().ok()?.unsigned_abs());
        let allows_http = setting(ClientConfigKey::AllowHttp).as_deref() == Some("true");
        // An object's bytes and length have to arrive as they are stored.
        let mut builder = super::untimed_builder().no_gzip().http1_only().https_only(!allows_http);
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

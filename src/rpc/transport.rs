//! Plain HTTP/2 between processes on this machine.
//!
//! Nothing here has a deadline, a keep-alive or a cap on concurrent calls: a busy SDK can stall for
//! minutes, and takes a call that was shed for the end of the run.

use std::net::Ipv4Addr;

use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

use crate::model::{Context, Result};

/// The size that Pulumi's SDKs and plugins allow, in the place of gRPC's 4 MiB.
pub(crate) const MESSAGE_LIMIT: usize = 400 << 20;
/// An error's details travel in a header, and those of a partial failure hold a whole resource.
const HEADER_LIMIT: u32 = 16 << 20;

/// What a service answers a call with.
pub(crate) type Reply<T> = Result<tonic::Response<T>, tonic::Status>;

/// A channel to `host:port` or `unix:<path>`. It dials at its first call.
pub(crate) fn connect(address: &str) -> Result<Channel> {
    let uri =
        if address.starts_with("unix:") { address.to_owned() } else { format!("http://{address}") };
    let endpoint =
        Endpoint::from_shared(uri).with_context(|| format!("{address:?} is not an address"))?;
    Ok(endpoint.http2_max_header_list_size(HEADER_LIMIT).connect_lazy())
}

/// A free port on loopback. Callers wait until it is served.
pub(crate) struct Listener {
    socket: TcpListener,
    address: String,
}

/// Stops accepting calls when dropped.
pub(crate) struct Serving {
    address: String,
    _stop: DropGuard,
}

impl Listener {
    pub async fn bind() -> Result<Self> {
        let activity = "cannot listen on 127.0.0.1";
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context(activity)?;
        Ok(Self { address: socket.local_addr().context(activity)?.to_string(), socket })
    }

    /// `host:port`
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn serve(self, routes: Routes) -> Serving {
        let stop = CancellationToken::new();
        let incoming = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        let server = Server::builder()
            .max_concurrent_streams(None)
            .add_routes(routes)
            .serve_with_incoming_shutdown(incoming, stop.clone().cancelled_owned());
        tokio::spawn(async {
            if let Err(error) = server.await {
                tracing::error!(%error, "a gRPC server stopped");
            }
        });
        Serving { address: self.address, _stop: stop.drop_guard() }
    }
}

impl Serving {
    /// `host:port`
    pub fn address(&self) -> &str {
        &self.address
    }
}

//! Serves a [`Monitor`] over gRPC, to programs and to the providers of remote components.

mod call_tracker;
mod callbacks;
mod requests;
mod service;

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;

pub(super) use self::call_tracker::{CallTracker, ended_early, unproven_end};
use self::service::Service;
use super::Monitor;
use crate::model::{Diagnostic, Result, Severity};
use crate::provider::RunInfo;
use crate::rpc::pulumi::resource_monitor_server::ResourceMonitorServer;
use crate::rpc::{self, Listener, MESSAGE_LIMIT, Serving};

/// Bound before the engine exists, because the engine is told its address.
pub(crate) struct Server {
    listener: Listener,
    pub(super) tracker: Arc<CallTracker>,
}

impl Server {
    pub async fn bind() -> Result<Self> {
        Ok(Self { listener: Listener::bind().await?, tracker: Arc::default() })
    }

    /// `host:port`
    pub fn address(&self) -> String {
        self.listener.address().to_owned()
    }

    /// Source positions are recorded relative to `root`.
    pub fn serve(self, monitor: Arc<dyn Monitor>, info: &RunInfo, root: &Path) -> Serving {
        let logger = monitor.clone();
        let tracker = self.tracker.clone();
        let routes = rpc::engine_routes(Arc::new(move |diagnostic: Diagnostic| {
            if diagnostic.severity == Severity::Error {
                tracker.note_logged_error();
            }
            if !tracker.is_echo(&diagnostic) {
                logger.log(diagnostic);
            }
        }));
        let asked = monitor.clone();
        let load = move |package| {
            let monitor = asked.clone();
            async move { monitor.schema(&package).await }.boxed()
        };
        let routes = rpc::with_loader(routes, Box::new(load));
        let service = ResourceMonitorServer::new(Service::new(monitor, info, root, self.tracker));
        self.listener.serve(routes.add_service(service.max_decoding_message_size(MESSAGE_LIMIT)))
    }
}

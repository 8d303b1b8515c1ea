//! Serves a [`Monitor`] over gRPC, to programs and to the providers of remote components.

mod attendance;
mod callbacks;
mod requests;
mod service;

use std::path::Path;
use std::sync::Arc;

pub(super) use self::attendance::{Attendance, ended_early, unproven_end};
use self::service::Service;
use super::Monitor;
use crate::model::{Diagnostic, Result, Severity};
use crate::provider::RunInfo;
use crate::rpc::pulumi::resource_monitor_server::ResourceMonitorServer;
use crate::rpc::{self, Listener, MESSAGE_LIMIT, Serving};

/// Bound before the engine exists, because the engine is told its address.
pub(crate) struct Server {
    listener: Listener,
    pub(super) attendance: Arc<Attendance>,
}

impl Server {
    pub async fn bind() -> Result<Self> {
        Ok(Self { listener: Listener::bind().await?, attendance: Arc::default() })
    }

    /// `host:port`
    pub fn address(&self) -> String {
        self.listener.address().to_owned()
    }

    /// Source positions are recorded relative to `root`.
    pub fn serve(self, monitor: Arc<dyn Monitor>, info: &RunInfo, root: &Path) -> Serving {
        let (logger, attendance) = (monitor.clone(), self.attendance.clone());
        let routes = rpc::engine_routes(Arc::new(move |diagnostic: Diagnostic| {
            if diagnostic.severity == Severity::Error {
                attendance.note_logged_error();
            }
            if !attendance.is_echo(&diagnostic) {
                logger.log(diagnostic);
            }
        }));
        let service =
            ResourceMonitorServer::new(Service::new(monitor, info, root, self.attendance));
        self.listener.serve(routes.add_service(service.max_decoding_message_size(MESSAGE_LIMIT)))
    }
}

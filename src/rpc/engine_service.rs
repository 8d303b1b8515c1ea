//! The services that every child process expects at its engine's address.

use std::sync::{Arc, OnceLock};

use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::health::health_server::{Health, HealthServer};
use super::health::{HealthCheckRequest, HealthCheckResponse, health_check_response};
use super::pulumi::engine_server::{Engine, EngineServer};
use super::pulumi::{LogRequest, RootResource, VersionRequirement, log_request};
use super::sdk_trace::is_sdk_trace;
use super::{MESSAGE_LIMIT, Reply};
use crate::model::{Diagnostic, Severity};
use crate::project::check_pulumi_version;

/// Takes a child's messages. It must return at once, because the child waits for it.
pub(crate) type Log = Arc<dyn Fn(Diagnostic) + Send + Sync>;

pub(crate) fn engine_routes(log: Log) -> Routes {
    let service = Arc::new(EngineService { log, root: OnceLock::new() });
    Routes::new(HealthServer::from_arc(service.clone()))
        .add_service(EngineServer::from_arc(service).max_decoding_message_size(MESSAGE_LIMIT))
}

struct EngineService {
    log: Log,
    /// Older SDKs park the stack's URN here, to find it again.
    root: OnceLock<String>,
}

#[tonic::async_trait]
impl Engine for EngineService {
    async fn log(self: Arc<Self>, request: Request<LogRequest>) -> Reply<()> {
        let request = request.into_inner();
        let severity = match request.severity() {
            log_request::Severity::Debug if is_sdk_trace(&request.message) => {
                return Ok(Response::new(()));
            }
            log_request::Severity::Debug => Severity::Debug,
            log_request::Severity::Info => Severity::Info,
            log_request::Severity::Warning => Severity::Warning,
            log_request::Severity::Error => Severity::Error,
        };
        let diagnostic = Diagnostic::new(severity, request.urn.parse().ok(), request.message);
        (self.log)(Diagnostic { ephemeral: request.ephemeral, ..diagnostic });
        Ok(Response::new(()))
    }

    async fn get_root_resource(self: Arc<Self>, _: Request<()>) -> Reply<RootResource> {
        Ok(Response::new(RootResource { urn: self.root.get().cloned().unwrap_or_default() }))
    }

    async fn set_root_resource(self: Arc<Self>, request: Request<RootResource>) -> Reply<()> {
        self.root.get_or_init(|| request.into_inner().urn);
        Ok(Response::new(()))
    }

    async fn require_pulumi_version(
        self: Arc<Self>,
        request: Request<VersionRequirement>,
    ) -> Reply<()> {
        let range = request.into_inner().pulumi_version_range;
        check_pulumi_version(&range)
            .map(Response::new)
            .map_err(|error| Status::failed_precondition(error.message()))
    }
}

#[tonic::async_trait]
impl Health for EngineService {
    async fn check(self: Arc<Self>, _: Request<HealthCheckRequest>) -> Reply<HealthCheckResponse> {
        let status = health_check_response::Status::Serving.into();
        Ok(Response::new(HealthCheckResponse { status }))
    }
}

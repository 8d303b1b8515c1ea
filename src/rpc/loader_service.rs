//! The service at which plugins ask for the schemas of packages.

use std::sync::Arc;

use futures::future::BoxFuture;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::codegen::loader_server::{Loader, LoaderServer};
use super::codegen::{GetSchemaRequest, GetSchemaResponse};
use super::{Reply, non_empty};
use crate::model::{PackageSpec, Parameterization, Result};

pub(crate) type Load =
    Box<dyn Fn(PackageSpec) -> BoxFuture<'static, Result<Arc<str>>> + Send + Sync>;

pub(crate) fn with_loader(routes: Routes, load: Load) -> Routes {
    routes.add_service(LoaderServer::new(LoaderService(load)))
}

struct LoaderService(Load);

#[tonic::async_trait]
impl Loader for LoaderService {
    async fn get_schema(
        self: Arc<Self>,
        request: Request<GetSchemaRequest>,
    ) -> Reply<GetSchemaResponse> {
        let request = request.into_inner();
        let parameters = request.parameterization.map(|given| Parameterization {
            name: given.name,
            version: given.version,
            value: given.value,
        });
        let package = PackageSpec {
            version: non_empty(request.version.trim_start_matches('v').to_owned()),
            download_url: non_empty(request.download_url),
            parameterization: parameters,
            ..PackageSpec::named(request.package)
        };
        match (self.0)(package).await {
            Ok(schema) => Ok(Response::new(GetSchemaResponse { schema: schema.as_bytes().into() })),
            Err(error) => Err(Status::not_found(error.message())),
        }
    }
}

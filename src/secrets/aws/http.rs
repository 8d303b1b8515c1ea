//! Has AWS's libraries call through plumb's HTTP client, which follows the proxy.

use std::path::Path;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use reqwest::Certificate;

use crate::http;
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};

/// The authorities in a `ca_bundle`. As in AWS's own tools, they take the place of the system's.
pub(super) fn authorities(bundle: Option<String>) -> Result<Vec<Certificate>> {
    let Some(path) = bundle else { return Ok(Vec::new()) };
    let pem = input::read_text(Path::new(&path), Limit::WRITTEN).context("the AWS CA bundle")?;
    let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::other(format!("the AWS CA bundle {path} holds no PEM certificate")))
}

#[derive(Clone, Debug)]
pub(super) struct Connector {
    pub client: reqwest::Client,
    /// A machine that has no role must find that out within seconds.
    limit: Option<Duration>,
}

impl Connector {
    pub fn new(authorities: &[Certificate]) -> Result<Self> {
        let builder = http::trusting(http::builder(), authorities)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self { client: builder.build().context("cannot set up HTTPS")?, limit: None })
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let unsent = |error: Error| ConnectorError::user(error.into());
        let method = request.method().parse().map_err(|error| unsent(Error::other(error)))?;
        let mut builder = self.client.request(method, request.uri());
        for (name, value) in request.headers() {
            builder = builder.header(name, value);
        }
        if let Some(limit) = self.limit {
            builder = builder.timeout(limit);
        }
        let body = request.body().bytes().unwrap_or_default().to_vec();
        let response =
            builder.body(body).send().await.map_err(|error| match error.is_timeout() {
                true => ConnectorError::timeout(error.without_url().into()),
                false => ConnectorError::io(error.without_url().into()),
            })?;
        let mut answer = HttpResponse::new(response.status().into(), SdkBody::empty());
        *answer.headers_mut() =
            response.headers().clone().try_into().map_err(|error| unsent(Error::other(error)))?;
        let body = http::body(response, Limit::WRITTEN).await;
        *answer.body_mut() = body.map_err(|error| ConnectorError::io(error.into()))?.into();
        Ok(answer)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

impl HttpClient for Connector {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let limit = settings.connect_timeout().zip(settings.read_timeout()).map(|(a, b)| a + b);
        SharedHttpConnector::new(Self { limit, ..self.clone() })
    }
}

//! What the engine can ask of a provider. To change an object takes the executor's permit.

use std::sync::Arc;

use super::ProviderHandle;
use crate::engine::apply::WritePermit;
use crate::engine::reporter::Reporter;
use crate::model::{PropertyMap, Resource, Result, Urn};
use crate::provider::{
    CallError, CallRequest, CheckRequest, Checked, ConstructRequest, Constructed, Diff,
    DiffRequest, Live, Provider, ReadRequest, Returned,
};

impl ProviderHandle {
    /// The whole provider, with its create, update and delete.
    pub fn writable(&self, _: &WritePermit) -> &dyn Provider {
        self.0.as_ref()
    }

    pub async fn check_config(&self, request: CheckRequest<'_>) -> Result<Checked> {
        self.0.check_config(request).await
    }

    pub async fn diff_config(&self, request: DiffRequest<'_>) -> Result<Diff> {
        self.0.diff_config(request).await
    }

    pub async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        self.0.check(request).await
    }

    pub async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        self.0.diff(request).await
    }

    pub async fn construct(&self, request: ConstructRequest<'_>) -> Result<Constructed> {
        self.0.construct(request).await
    }

    pub async fn call(&self, request: CallRequest<'_>) -> Result<Returned> {
        self.0.call(request).await
    }

    pub async fn invoke(&self, token: &str, args: &PropertyMap, preview: bool) -> Result<Returned> {
        self.0.invoke(token, args, preview).await
    }

    pub fn align_sets(
        &self,
        urn: &Urn,
        olds: &PropertyMap,
        news: &PropertyMap,
        ignored: &[String],
    ) -> Result<Option<PropertyMap>> {
        self.0.align_sets(urn, olds, news, ignored)
    }

    pub fn deletes_first(&self, urn: &Urn, olds: &PropertyMap, news: &PropertyMap) -> bool {
        self.0.deletes_first(urn, olds, news)
    }
}

/// A provider that is ready for calls.
#[derive(Clone)]
pub struct ConfiguredProvider {
    pub provider: ProviderHandle,
    /// With the inputs that it was configured from.
    pub record: Arc<Resource>,
    pub supports_autonaming: bool,
    /// Its settings hold unknowns, so `provider` only pretends.
    pub unknown: bool,
}

impl ConfiguredProvider {
    /// An object, and what its provider says is wrong with it.
    pub async fn read(
        &self,
        request: ReadRequest<'_>,
        reporter: &Reporter,
    ) -> Result<Option<(Live, Vec<String>)>> {
        let urn = request.urn;
        match self.provider.0.read(request).await {
            Ok(live) => Ok(live.map(|live| (live, Vec::new()))),
            Err(CallError::Partial { live, reasons }) => {
                reporter.learn_secrets(&live.outputs);
                reporter
                    .warn(Some(urn), format!("the resource is unhealthy: {}", reasons.join("; ")));
                let reasons =
                    reasons.iter().map(|reason| reporter.scrubber.scrub(reason).into_owned());
                Ok(Some((*live, reasons.collect())))
            }
            Err(CallError::Refused(error) | CallError::Lost(error)) => Err(error),
        }
    }

    /// The same for the object that a record stands for.
    pub async fn read_record(
        &self,
        record: &Resource,
        old_views: &[Arc<Resource>],
        reporter: &Reporter,
    ) -> Result<Option<(Live, Vec<String>)>> {
        let request = ReadRequest {
            urn: &record.urn,
            id: &record.id,
            inputs: Some(&record.inputs),
            outputs: Some(&record.outputs),
            timeout: record.custom_timeouts.read,
            old_views,
        };
        self.read(request, reporter).await
    }
}

//! Stands in for a provider whose settings a preview does not know yet.

use std::sync::Arc;

use async_trait::async_trait;

use crate::model::{Error, PropertyMap, Result, Urn};
use crate::provider::{
    CallError, CallRequest, Capabilities, CheckRequest, Checked, CreateRequest, DeleteRequest,
    Diff, DiffRequest, Live, Provider, ReadRequest, Returned, UpdateRequest, ViewStep,
};

pub struct Unconfigured;

fn unknown_settings() -> Error {
    Error::other("the provider's settings are not known")
}

#[async_trait]
impl Provider for Unconfigured {
    async fn schema(&self) -> Result<Arc<str>> {
        Err(unknown_settings())
    }

    async fn configure(&self, _: &Urn, _: &str, _: &PropertyMap) -> Result<Capabilities> {
        Err(unknown_settings())
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        self.check_config(request).await
    }

    async fn diff(&self, _: DiffRequest<'_>) -> Result<Diff> {
        Ok(Diff::default())
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        if request.preview { Ok(Live::default()) } else { Err(unknown_settings().into()) }
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        let inputs = Some(request.inputs.cloned().unwrap_or_default());
        Ok(Some(Live { id: request.id.to_owned(), inputs, ..Live::default() }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        if request.preview { Ok(Live::default()) } else { Err(unknown_settings().into()) }
    }

    async fn delete(&self, _: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        Err(unknown_settings().into())
    }

    async fn invoke(&self, _: &str, _: &PropertyMap, _: bool) -> Result<Returned> {
        Ok(Returned { unknown: true, ..Returned::default() })
    }

    async fn call(&self, _: CallRequest<'_>) -> Result<Returned> {
        Ok(Returned { unknown: true, ..Returned::default() })
    }
}

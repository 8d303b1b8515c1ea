//! The calls that touch a cloud object, where it matters exactly how they fail.

use tonic::{Response, Status};

use super::RemoteProvider;
use super::restore::restore_assets;
use super::views::{ViewCollector, describe_views};
use crate::model::{Error, PropertyMap, Result};
use crate::provider::secrecy::restore_secrets;
use crate::provider::{
    CallError, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest, ViewStep,
};
use crate::rpc::{self, pulumi};

/// An object as the protocol reports it. `reasons` is empty unless the call partly failed.
type WireObject = pulumi::ErrorResourceInitFailed;

/// What the provider was given, from which marks and contents are put back.
struct Sent<'a> {
    inputs: Option<&'a PropertyMap>,
    outputs: Option<&'a PropertyMap>,
}

impl RemoteProvider {
    pub(super) async fn create_object(
        &self,
        request: CreateRequest<'_>,
    ) -> Result<Live, CallError> {
        if request.preview && !self.features().preview {
            return Ok(Live { outputs: request.inputs.clone(), ..Live::default() });
        }
        let collector = self.views.open();
        let message = pulumi::CreateRequest {
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: Some(self.dialect().encode(request.inputs)?),
            timeout: request.timeout,
            preview: request.preview,
            resource_status_address: self.views.address().to_owned(),
            resource_status_token: collector.token().to_owned(),
        };
        let convert = |answer: pulumi::CreateResponse| WireObject {
            id: answer.id,
            properties: answer.properties,
            refresh_before_update: answer.refresh_before_update,
            ..WireObject::default()
        };
        let query = if request.preview { Some("Create") } else { None };
        let object = self.send(query, self.client().create(message), convert).await?;
        self.outcome(object, &Sent { inputs: Some(request.inputs), outputs: None }, &collector)
    }

    pub(super) async fn read_object(
        &self,
        request: ReadRequest<'_>,
    ) -> Result<Option<Live>, CallError> {
        let collector = self.views.open();
        let dialect = self.dialect().hashes_only();
        let message = pulumi::ReadRequest {
            id: request.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: Some(dialect.encode(request.outputs.unwrap_or(&PropertyMap::new()))?),
            inputs: request.inputs.map(|inputs| dialect.encode(inputs)).transpose()?,
            timeout: request.timeout,
            old_views: describe_views(request.old_views, request.urn, self.dialect())?,
            resource_status_address: self.views.address().to_owned(),
            resource_status_token: collector.token().to_owned(),
        };
        let convert = |answer: pulumi::ReadResponse| WireObject {
            id: answer.id,
            properties: answer.properties,
            inputs: answer.inputs,
            refresh_before_update: answer.refresh_before_update,
            reasons: Vec::new(),
        };
        let object = self.send(Some("Read"), self.client().read(message), convert).await?;
        if object.reasons.is_empty() && (object.id.is_empty() || object.properties.is_none()) {
            return Ok(None);
        }
        let sent = Sent { inputs: request.inputs, outputs: request.outputs };
        if object.reasons.is_empty() {
            // Nothing has changed, so an answer that cannot be read is a plain failure.
            return Ok(Some(self.live(object, &sent, &collector)?));
        }
        self.outcome(object, &sent, &collector).map(Some)
    }

    pub(super) async fn update_object(
        &self,
        request: UpdateRequest<'_>,
    ) -> Result<Live, CallError> {
        if request.preview && !self.features().preview {
            return Ok(Live { outputs: request.news.clone(), ..Live::default() });
        }
        let collector = self.views.open();
        let dialect = self.dialect();
        let message = pulumi::UpdateRequest {
            id: request.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            olds: Some(dialect.hashes_only().encode(request.old_outputs)?),
            old_inputs: Some(dialect.hashes_only().encode(request.old_inputs)?),
            news: Some(dialect.encode(request.news)?),
            ignore_changes: request.ignore_changes.to_vec(),
            timeout: request.timeout,
            preview: request.preview,
            old_views: describe_views(request.old_views, request.urn, dialect)?,
            resource_status_address: self.views.address().to_owned(),
            resource_status_token: collector.token().to_owned(),
        };
        let convert = |answer: pulumi::UpdateResponse| WireObject {
            properties: answer.properties,
            refresh_before_update: answer.refresh_before_update,
            ..WireObject::default()
        };
        let query = if request.preview { Some("Update") } else { None };
        let object = self.send(query, self.client().update(message), convert).await?;
        self.outcome(object, &Sent { inputs: Some(request.news), outputs: None }, &collector)
    }

    pub(super) async fn delete_object(
        &self,
        request: DeleteRequest<'_>,
    ) -> Result<Vec<ViewStep>, CallError> {
        let collector = self.views.open();
        let dialect = self.dialect();
        let message = pulumi::DeleteRequest {
            id: request.id.to_owned(),
            urn: request.urn.to_string(),
            name: request.urn.name().to_owned(),
            r#type: request.urn.type_token().to_owned(),
            properties: Some(dialect.hashes_only().encode(request.outputs)?),
            old_inputs: Some(dialect.hashes_only().encode(request.inputs)?),
            timeout: request.timeout,
            old_views: describe_views(request.old_views, request.urn, dialect)?,
            resource_status_address: self.views.address().to_owned(),
            resource_status_token: collector.token().to_owned(),
        };
        let object =
            self.send(None, self.client().delete(message), |()| WireObject::default()).await?;
        if object.reasons.is_empty() {
            Ok(collector.take())
        } else {
            Err(Error::other(object.reasons.join("\n")).into())
        }
    }

    /// `query` names a call that changes nothing. A change may take long, and is shown as a step.
    async fn send<T>(
        &self,
        query: Option<&str>,
        call: impl Future<Output = Result<Response<T>, Status>>,
        convert: impl FnOnce(T) -> WireObject,
    ) -> Result<WireObject, CallError> {
        if self.server.has_ended() {
            // The call is never sent, so its outcome is known.
            return Err(Error::other(format!("{} is no longer running", self.server.name())).into());
        }
        let answer = match query {
            Some(method) => self.server.answer(method, call).await,
            None => self.server.slow_answer(call).await,
        };
        let status = match answer {
            Ok(answer) => return Ok(convert(answer)),
            Err(status) => status,
        };
        if let Some(mut partial) = rpc::detail::<WireObject>(&status, "ErrorResourceInitFailed") {
            if partial.reasons.is_empty() {
                partial.reasons.push(rpc::describe(&status));
            }
            return Ok(partial);
        }
        let error = self.server.explain(&status).await;
        Err(if rpc::is_lost(&status) { CallError::Lost(error) } else { CallError::Refused(error) })
    }

    /// The object exists, so its ID is handed on even if the rest of the answer cannot be read.
    fn outcome(
        &self,
        object: WireObject,
        sent: &Sent<'_>,
        collector: &ViewCollector,
    ) -> Result<Live, CallError> {
        let id = object.id.clone();
        let mut reasons = object.reasons.clone();
        let live = self.live(object, sent, collector).unwrap_or_else(|error| {
            reasons.push(format!("cannot read the answer of {}: {error}", self.server.name()));
            let outputs = sent.outputs.or(sent.inputs).cloned().unwrap_or_default();
            Live { id, outputs, ..Live::default() }
        });
        if reasons.is_empty() {
            Ok(live)
        } else {
            Err(CallError::Partial { live: live.into(), reasons })
        }
    }

    fn live(&self, object: WireObject, sent: &Sent<'_>, collector: &ViewCollector) -> Result<Live> {
        let restored = |answer, counterpart: Option<&PropertyMap>| {
            let mut properties = rpc::decode(answer)?;
            if let Some(counterpart) = counterpart
                && !self.dialect().secrets
            {
                restore_secrets(&mut properties, counterpart);
            }
            restore_assets(&mut properties, sent.inputs.into_iter().chain(sent.outputs));
            Ok::<_, Error>(properties)
        };
        Ok(Live {
            id: object.id,
            outputs: restored(object.properties, sent.outputs.or(sent.inputs))?,
            inputs: object.inputs.map(|inputs| restored(Some(inputs), sent.inputs)).transpose()?,
            refresh_before_update: object.refresh_before_update,
            views: collector.take(),
        })
    }
}

//! Serves a [`Provider`] as a Pulumi plugin, for the Pulumi CLI to start.

use std::sync::Arc;

use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::{
    CallError, CheckRequest, CreateRequest, DeleteRequest, DiffRequest, Live, Provider,
    ReadRequest, UpdateRequest,
};
use crate::model::{ChangeKind, Error, PropertyChange, PropertyMap, Seed, Urn};
use crate::rpc::pulumi::resource_provider_server::{ResourceProvider, ResourceProviderServer};
use crate::rpc::{self, Dialect, MESSAGE_LIMIT, Reply, Struct, pulumi as wire};

/// For a provider without settings, functions or components.
pub fn routes(provider: Arc<dyn Provider>, version: &'static str) -> Routes {
    let server = ResourceProviderServer::new(Service { provider, version });
    Routes::new(server.max_decoding_message_size(MESSAGE_LIMIT))
}

struct Service {
    provider: Arc<dyn Provider>,
    version: &'static str,
}

#[tonic::async_trait]
impl ResourceProvider for Service {
    async fn get_plugin_info(self: Arc<Self>, _: Request<()>) -> Reply<wire::PluginInfo> {
        Ok(Response::new(wire::PluginInfo { version: self.version.to_owned() }))
    }

    async fn get_schema(
        self: Arc<Self>,
        _: Request<wire::GetSchemaRequest>,
    ) -> Reply<wire::GetSchemaResponse> {
        let schema = self.provider.schema().await.map_err(status)?.to_string();
        Ok(Response::new(wire::GetSchemaResponse { schema }))
    }

    async fn configure(
        self: Arc<Self>,
        _: Request<wire::ConfigureRequest>,
    ) -> Reply<wire::ConfigureResponse> {
        let features = wire::ConfigureResponse {
            accept_secrets: true,
            accept_resources: true,
            supports_preview: true,
            ..Default::default()
        };
        Ok(Response::new(features))
    }

    async fn check(
        self: Arc<Self>,
        call: Request<wire::CheckRequest>,
    ) -> Reply<wire::CheckResponse> {
        let call = call.into_inner();
        let request = CheckRequest {
            urn: &urn(&call.urn)?,
            olds: &decode(call.olds)?,
            news: &decode(call.news)?,
            seed: &Seed(call.random_seed.try_into().unwrap_or_default()),
            autonaming: None,
        };
        let checked = self.provider.check(request).await.map_err(status)?;
        let failures = (checked.failures.into_iter())
            .map(|it| wire::CheckFailure { property: it.property, reason: it.reason })
            .collect();
        Ok(Response::new(wire::CheckResponse { inputs: encode(&checked.inputs)?, failures }))
    }

    async fn diff(self: Arc<Self>, call: Request<wire::DiffRequest>) -> Reply<wire::DiffResponse> {
        use wire::diff_response::Changes;
        let call = call.into_inner();
        let request = DiffRequest {
            urn: &urn(&call.urn)?,
            id: &call.id,
            old_inputs: &decode(call.old_inputs)?,
            old_outputs: &decode(call.olds)?,
            news: &decode(call.news)?,
            ignore_changes: &call.ignore_changes,
        };
        let diff = self.provider.diff(request).await.map_err(status)?;
        let key = |change: &PropertyChange| change.path.root_key().map(str::to_owned);
        let changes = match diff.changed {
            Some(true) => Changes::DiffSome,
            Some(false) => Changes::DiffNone,
            None => Changes::DiffUnknown,
        };
        Ok(Response::new(wire::DiffResponse {
            changes: changes.into(),
            diffs: diff.changes.iter().filter_map(key).collect(),
            replaces: diff.changes.iter().filter(|it| it.forces_replace).filter_map(key).collect(),
            detailed_diff: diff.changes.iter().map(detail).collect(),
            has_detailed_diff: true,
            delete_before_replace: diff.delete_before_replace,
        }))
    }

    async fn create(
        self: Arc<Self>,
        call: Request<wire::CreateRequest>,
    ) -> Reply<wire::CreateResponse> {
        let call = call.into_inner();
        let request = CreateRequest {
            urn: &urn(&call.urn)?,
            secret_outputs: &[],
            inputs: &decode(call.properties)?,
            timeout: call.timeout,
            preview: call.preview,
        };
        let Live { id, outputs, refresh_before_update, .. } = self.provider.create(request).await?;
        let properties = encode(&outputs)?;
        Ok(Response::new(wire::CreateResponse { id, properties, refresh_before_update }))
    }

    async fn read(self: Arc<Self>, call: Request<wire::ReadRequest>) -> Reply<wire::ReadResponse> {
        let call = call.into_inner();
        let inputs = Some(decode(call.inputs)?).filter(|known| !known.is_empty());
        let outputs = Some(decode(call.properties)?).filter(|known| !known.is_empty());
        let request = ReadRequest {
            urn: &urn(&call.urn)?,
            id: &call.id,
            inputs: inputs.as_ref(),
            outputs: outputs.as_ref(),
            timeout: call.timeout,
            old_views: &[],
        };
        let live = self.provider.read(request).await?.unwrap_or_default();
        Ok(Response::new(wire::ReadResponse {
            id: live.id,
            properties: encode(&live.outputs)?,
            inputs: live.inputs.as_ref().map(encode).transpose()?.flatten(),
            refresh_before_update: live.refresh_before_update,
        }))
    }

    async fn update(
        self: Arc<Self>,
        call: Request<wire::UpdateRequest>,
    ) -> Reply<wire::UpdateResponse> {
        let call = call.into_inner();
        let request = UpdateRequest {
            urn: &urn(&call.urn)?,
            secret_outputs: &[],
            id: &call.id,
            old_inputs: &decode(call.old_inputs)?,
            old_outputs: &decode(call.olds)?,
            news: &decode(call.news)?,
            ignore_changes: &call.ignore_changes,
            timeout: call.timeout,
            preview: call.preview,
            old_views: &[],
        };
        let Live { outputs, refresh_before_update, .. } = self.provider.update(request).await?;
        let properties = encode(&outputs)?;
        Ok(Response::new(wire::UpdateResponse { properties, refresh_before_update }))
    }

    async fn delete(self: Arc<Self>, call: Request<wire::DeleteRequest>) -> Reply<()> {
        let call = call.into_inner();
        let request = DeleteRequest {
            urn: &urn(&call.urn)?,
            secret_outputs: &[],
            id: &call.id,
            inputs: &decode(call.old_inputs)?,
            outputs: &decode(call.properties)?,
            timeout: call.timeout,
            old_views: &[],
        };
        self.provider.delete(request).await?;
        Ok(Response::new(()))
    }

    async fn cancel(self: Arc<Self>, _: Request<()>) -> Reply<()> {
        self.provider.cancel().await;
        Ok(Response::new(()))
    }
}

fn detail(change: &PropertyChange) -> (String, wire::PropertyDiff) {
    use wire::property_diff::Kind;
    let kind = match (change.kind, change.forces_replace) {
        (ChangeKind::Add, false) => Kind::Add,
        (ChangeKind::Add, true) => Kind::AddReplace,
        (ChangeKind::Update, false) => Kind::Update,
        (ChangeKind::Update, true) => Kind::UpdateReplace,
        (ChangeKind::Delete, false) => Kind::Delete,
        (ChangeKind::Delete, true) => Kind::DeleteReplace,
    };
    (
        change.path.to_string(),
        wire::PropertyDiff { kind: kind.into(), input_diff: change.input_diff },
    )
}

fn urn(text: &str) -> Result<Urn, Status> {
    text.parse().map_err(status)
}

fn decode(properties: Option<Struct>) -> Result<PropertyMap, Status> {
    rpc::decode(properties).map_err(status)
}

fn encode(properties: &PropertyMap) -> Result<Option<Struct>, Status> {
    let dialect = Dialect { outputs: false, bytes: false, ..Dialect::FULL };
    dialect.encode(properties).map(Some).map_err(status)
}

/// Pulumi takes the codes `UNKNOWN` and `INTERNAL` for an outcome that nobody knows.
fn status(error: Error) -> Status {
    let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
    Status::failed_precondition(format!("{error}{hint}"))
}

impl From<CallError> for Status {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(error) => status(error),
            CallError::Lost(error) => Self::unknown(error.message()),
            CallError::Partial { reasons, .. } => Self::unknown(reasons.join("; ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Value;
    use crate::provider::builtin::Builtin;
    use crate::rpc::pulumi::resource_provider_client::ResourceProviderClient;

    #[tokio::test]
    async fn a_file_is_managed_over_the_wire_with_its_secret_marked() {
        let folder = tempfile::tempdir().unwrap();
        let provider = Arc::new(Builtin::new(Some(folder.path().into()), Default::default()));
        let listener = rpc::Listener::bind().await.unwrap();
        let mut client = ResourceProviderClient::new(rpc::connect(listener.address()).unwrap());
        let _serving = listener.serve(routes(provider, "1.0.0"));
        let urn = || "urn:pulumi:dev::shop::plumb:index:File::key".to_owned();
        let file = |path: &str| {
            encode(&[("path".into(), path.into()), ("content".into(), Value::secret("x"))].into())
                .unwrap()
        };

        let create =
            wire::CreateRequest { urn: urn(), properties: file("a"), ..Default::default() };
        let made = client.create(create.clone()).await.unwrap().into_inner();
        assert!(decode(made.properties).unwrap()["sha256"].is_secret());
        let refusal = client.create(create).await.unwrap_err();
        assert!(refusal.message().starts_with("a already exists; adopt it"), "{refusal}");

        let (old_inputs, news) = (file("a"), file("b"));
        let diff = wire::DiffRequest { urn: urn(), old_inputs, news, ..Default::default() };
        assert_eq!(client.diff(diff).await.unwrap().into_inner().replaces, ["path"]);

        let delete = wire::DeleteRequest { urn: urn(), id: made.id.clone(), ..Default::default() };
        client.delete(delete).await.unwrap();
        let read = wire::ReadRequest { urn: urn(), id: made.id, ..Default::default() };
        assert_eq!(client.read(read).await.unwrap().into_inner().id, "");
    }
}

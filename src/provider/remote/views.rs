//! Collects what providers publish about views, for the call during which they publish it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use uuid::Uuid;

use super::changes;
use crate::model::{ChangeKind, Error, Op, Resource, Result, Urn};
use crate::provider::ViewStep;
use crate::rpc::pulumi::resource_status_server::{ResourceStatus, ResourceStatusServer};
use crate::rpc::pulumi::view_step::Op as WireOp;
use crate::rpc::{self, Dialect, MESSAGE_LIMIT, pulumi};

pub(super) struct Views {
    address: String,
    /// By the token of each running call.
    published: Mutex<HashMap<String, Vec<ViewStep>>>,
}

/// One call's token, which is good until this is dropped.
pub(super) struct ViewCollector {
    views: Arc<Views>,
    token: String,
}

impl Views {
    pub fn new(address: String) -> Self {
        Self { address, published: Mutex::default() }
    }

    pub fn add_to(self: Arc<Self>, routes: Routes) -> Routes {
        let service = ResourceStatusServer::from_arc(self);
        routes.add_service(service.max_decoding_message_size(MESSAGE_LIMIT))
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    pub(super) fn open(self: &Arc<Self>) -> ViewCollector {
        let token = Uuid::new_v4().to_string();
        self.published.lock().insert(token.clone(), Vec::new());
        ViewCollector { views: self.clone(), token }
    }
}

impl ViewCollector {
    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn take(&self) -> Vec<ViewStep> {
        self.views.published.lock().remove(&self.token).unwrap_or_default()
    }
}

impl Drop for ViewCollector {
    fn drop(&mut self) {
        self.take();
    }
}

#[tonic::async_trait]
impl ResourceStatus for Views {
    async fn publish_view_steps(
        self: Arc<Self>,
        request: Request<pulumi::PublishViewStepsRequest>,
    ) -> Result<Response<()>, Status> {
        let request = request.into_inner();
        let steps: Result<Vec<_>> = request.steps.into_iter().map(view_step).collect();
        let steps = steps.map_err(|error| Status::invalid_argument(error.message()))?;
        let mut published = self.published.lock();
        let collector = published.get_mut(&request.token);
        collector.ok_or_else(|| Status::not_found("no running call has this token"))?.extend(steps);
        Ok(Response::new(()))
    }
}

fn view_step(step: pulumi::ViewStep) -> Result<ViewStep> {
    let op = match step.op() {
        WireOp::Unspecified => return Err(Error::other("a view's step has no operation")),
        WireOp::Same => Op::Same,
        WireOp::Create => Op::Create,
        WireOp::Update => Op::Update,
        WireOp::Delete => Op::Delete,
        WireOp::Replace => Op::Replace,
        WireOp::CreateReplacement => Op::CreateReplacement,
        WireOp::DeleteReplaced => Op::DeleteReplaced,
        WireOp::Read => Op::Read,
        WireOp::ReadReplacement => Op::ReadReplacement,
        WireOp::Refresh => Op::Refresh,
        WireOp::ReadDiscard => Op::Discard,
        WireOp::DiscardReplaced => Op::DiscardReplaced,
        WireOp::RemovePendingReplace => Op::RemovePendingReplace,
        WireOp::Import => Op::Import,
        WireOp::ImportReplacement => Op::ImportReplacement,
    };
    let view = step.new.as_ref().or(step.old.as_ref()).filter(|view| !view.parent_name.is_empty());
    let detailed = step.has_detailed_diff.then_some(&step.detailed_diff);
    let state = |view: pulumi::View| Ok((rpc::decode(view.inputs)?, rpc::decode(view.outputs)?));
    Ok(ViewStep {
        op,
        parent: view.map(|view| (view.parent_type.clone(), view.parent_name.clone())),
        changes: changes::merge(detailed, &step.diffs, &step.keys, |_| ChangeKind::Update),
        new: step.new.map(state).transpose().map_err(|error: Error| error.during(&step.name))?,
        type_token: step.r#type,
        name: step.name,
        error: rpc::non_empty(step.error),
    })
}

pub(super) fn describe_views(
    views: &[Arc<Resource>],
    owner: &Urn,
    dialect: Dialect,
) -> Result<Vec<pulumi::View>> {
    let describe = |view: &Arc<Resource>| {
        let parent = view.parent.as_ref().filter(|parent| *parent != owner);
        Ok(pulumi::View {
            r#type: view.type_token.clone(),
            name: view.urn.name().to_owned(),
            parent_type: parent.map(Urn::type_token).unwrap_or_default().to_owned(),
            parent_name: parent.map(Urn::name).unwrap_or_default().to_owned(),
            inputs: Some(dialect.encode(&view.inputs)?),
            outputs: Some(dialect.encode(&view.outputs)?),
        })
    };
    views.iter().map(describe).collect()
}

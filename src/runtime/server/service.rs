//! The resource monitor's calls.

use std::path::Path;
use std::sync::Arc;

use tonic::{Request, Response, Status};

use super::CallTracker;
use super::requests::{Translator, unsupported};
use crate::model::{Error, ErrorKind, Result, Urn};
use crate::provider::{CheckFailure, RunInfo};
use crate::rpc::pulumi::deployment_info::Feature;
use crate::rpc::pulumi::resource_monitor_server::ResourceMonitor;
use crate::rpc::pulumi::{self, StepResult};
use crate::rpc::{self, Dialect, Reply};
use crate::runtime::{Hook, Monitor, Outcome};

/// What plumb supports, and the name under which older SDKs ask for it, if they do.
const FEATURES: [(Feature, Option<&str>); 16] = [
    (Feature::Secrets, Some("secrets")),
    (Feature::ResourceReferences, Some("resourceReferences")),
    (Feature::OutputValues, Some("outputValues")),
    (Feature::AliasSpecs, Some("aliasSpecs")),
    (Feature::ReplacementTrigger, Some("replacementTrigger")),
    (Feature::DeletedWith, Some("deletedWith")),
    (Feature::ReplaceWith, Some("replaceWith")),
    (Feature::Transforms, Some("transforms")),
    (Feature::InvokeTransforms, Some("invokeTransforms")),
    (Feature::Parameterization, Some("parameterization")),
    (Feature::ResourceHooks, Some("resourceHooks")),
    (Feature::ErrorHooks, Some("errorHooks")),
    (Feature::SendsOptionsToHooks, Some("sendsOptionsToHooks")),
    (Feature::ByteString, None),
    (Feature::InvokeDependsOn, None),
    (Feature::InvokeParent, None),
];

pub(super) struct Service {
    monitor: Arc<dyn Monitor>,
    info: RunInfo,
    translator: Translator,
    tracker: Arc<CallTracker>,
}

/// An error that the operator has been told of, or that is the program's to handle.
struct Handled(Error);

impl Service {
    pub fn new(
        monitor: Arc<dyn Monitor>,
        info: &RunInfo,
        root: &Path,
        tracker: Arc<CallTracker>,
    ) -> Self {
        Self { monitor, info: info.clone(), translator: Translator::new(root), tracker }
    }

    /// Never UNAVAILABLE or CANCELLED, which SDKs take for a shutdown and keep quiet about.
    async fn tracked<T>(&self, call: impl Future<Output = Result<T, Handled>>) -> Reply<T> {
        let open = self.tracker.open_call();
        let answer = call.await;
        open.answer();
        answer.map(Response::new).map_err(|Handled(error)| Status::unknown(error.message()))
    }

    /// For an error of the engine's, which reports its own.
    fn reported<T>(&self, result: Result<T>) -> Result<T, Handled> {
        result.inspect_err(|error| self.tracker.note_failure(error)).map_err(Handled)
    }

    /// For an error that the engine has not seen. It fails the run, whatever the program does next.
    fn fatal<T>(&self, result: Result<T>) -> Result<T, Handled> {
        self.reported(result.inspect_err(|error| self.monitor.reject(error)))
    }
}

fn dialect(secrets: bool, references: bool, bytes: bool) -> Dialect {
    Dialect { secrets, references, bytes, ..Dialect::PLAIN }
}

fn is_from_node<T>(request: &Request<T>) -> bool {
    let header = |name| request.metadata().get(name).and_then(|value| value.to_str().ok());
    match header("pulumi-runtime") {
        Some(runtime) => runtime == "nodejs",
        None => header("user-agent").is_some_and(|agent| agent.starts_with("grpc-node-js/")),
    }
}

fn failures(failures: Vec<CheckFailure>) -> Vec<pulumi::CheckFailure> {
    let failures = failures.into_iter();
    failures.map(|it| pulumi::CheckFailure { property: it.property, reason: it.reason }).collect()
}

#[tonic::async_trait]
impl ResourceMonitor for Service {
    async fn get_deployment_info(
        self: Arc<Self>,
        request: Request<()>,
    ) -> Reply<pulumi::DeploymentInfo> {
        self.tracker.note_recent(request.remote_addr());
        self.tracker.note_signalling(request.remote_addr());
        let (config, config_secret_keys) = rpc::config_texts(&self.info.config);
        Ok(Response::new(pulumi::DeploymentInfo {
            organization: self.info.stack.organization.clone(),
            project: self.info.stack.project.clone(),
            stack: self.info.stack.stack.clone(),
            config,
            config_secret_keys,
            dry_run: self.info.preview,
            parallel: self.info.parallel.try_into().unwrap_or(i32::MAX),
            supported_features: FEATURES.map(|(feature, _)| feature.into()).into(),
        }))
    }

    async fn supports_feature(
        self: Arc<Self>,
        request: Request<pulumi::SupportsFeatureRequest>,
    ) -> Reply<pulumi::SupportsFeatureResponse> {
        if request.get_ref().id == "resourceHooks" {
            self.tracker.note_signalling(request.remote_addr());
        }
        let has_support = FEATURES.iter().any(|(_, id)| *id == Some(&request.get_ref().id));
        Ok(Response::new(pulumi::SupportsFeatureResponse { has_support }))
    }

    async fn register_package(
        self: Arc<Self>,
        request: Request<pulumi::RegisterPackageRequest>,
    ) -> Reply<pulumi::RegisterPackageResponse> {
        self.tracked(async {
            let r#ref = self.fatal(self.translator.register_package(request.into_inner()))?;
            Ok(pulumi::RegisterPackageResponse { r#ref })
        })
        .await
    }

    async fn register_resource(
        self: Arc<Self>,
        request: Request<pulumi::RegisterResourceRequest>,
    ) -> Reply<pulumi::RegisterResourceResponse> {
        let from_node = is_from_node(&request);
        let peer = request.remote_addr();
        let request = request.into_inner();
        let dialect =
            dialect(request.accept_secrets, request.accept_resources, request.accepts_byte_string);
        let takes_partial_values = request.supports_partial_values;
        let takes_results = request.supports_result_reporting;
        self.tracked(async {
            let registration = self.fatal(self.translator.registration(request, from_node))?;
            let mut registered = self.reported(self.monitor.register(registration).await)?;
            let result = match registered.outcome {
                Outcome::Done => StepResult::Success,
                // Recent SDKs read `unknown`, and fail on SKIP. Older ones take SKIP for unknown.
                Outcome::NotCreated if self.tracker.is_recent(peer) => StepResult::Success,
                Outcome::NotCreated | Outcome::DependencyFailed => StepResult::Skip,
                Outcome::Failed => StepResult::Fail,
            };
            let failed = matches!(registered.outcome, Outcome::Failed | Outcome::DependencyFailed);
            if failed && !takes_results {
                let name = registered.urn.name();
                return self.reported(Err(Error::other(format!("the step of {name} failed"))));
            }
            if !takes_partial_values {
                registered.outputs.retain(|_, value| !value.contains_unknown());
            }
            Ok(pulumi::RegisterResourceResponse {
                urn: registered.urn.to_string(),
                id: registered.id,
                object: Some(self.fatal(dialect.encode(&registered.outputs))?),
                property_dependencies: rpc::encode_dependencies(&registered.dependencies),
                result: result.into(),
                unknown: registered.outcome == Outcome::NotCreated,
            })
        })
        .await
    }

    async fn register_resource_outputs(
        self: Arc<Self>,
        request: Request<pulumi::RegisterResourceOutputsRequest>,
    ) -> Reply<()> {
        let peer = request.remote_addr();
        let request = request.into_inner();
        self.tracked(async {
            let urn: Urn = self.fatal(request.urn.parse())?;
            let outputs = self.fatal(rpc::decode(request.outputs))?;
            if urn.is_root_stack() {
                self.tracker.note_stack_outputs(peer);
            }
            self.reported(self.monitor.register_outputs(urn, outputs).await)
        })
        .await
    }

    async fn read_resource(
        self: Arc<Self>,
        request: Request<pulumi::ReadResourceRequest>,
    ) -> Reply<pulumi::ReadResourceResponse> {
        let request = request.into_inner();
        let dialect =
            dialect(request.accept_secrets, request.accept_resources, request.accepts_byte_string);
        self.tracked(async {
            let request = self.fatal(self.translator.read(request))?;
            let read = self.reported(self.monitor.read(request).await)?;
            if matches!(read.outcome, Outcome::Failed | Outcome::DependencyFailed) {
                let name = read.urn.name();
                return self.reported(Err(Error::other(format!("{name} could not be read"))));
            }
            Ok(pulumi::ReadResourceResponse {
                urn: read.urn.to_string(),
                properties: Some(self.fatal(dialect.encode(&read.outputs))?),
                unknown: read.outcome == Outcome::NotCreated,
            })
        })
        .await
    }

    async fn exists_resource(self: Arc<Self>, _: Request<()>) -> Reply<()> {
        let refusal = unsupported("asking whether a resource exists (ExistsResource)");
        self.tracked(async { self.fatal(Err(refusal)) }).await
    }

    async fn invoke(
        self: Arc<Self>,
        request: Request<pulumi::ResourceInvokeRequest>,
    ) -> Reply<pulumi::ResourceInvokeResponse> {
        let request = request.into_inner();
        let references = request.accept_resources || request.tok == "pulumi:pulumi:getResource";
        let dialect = Dialect {
            secrets: true,
            references,
            bytes: request.accepts_byte_string,
            ..Dialect::PLAIN
        };
        self.tracked(async {
            let invocation = self.fatal(self.translator.invoke(request))?;
            let returned = self.monitor.invoke(invocation).await.map_err(|error| {
                // The engine leaves this error to the program, so its hint has to travel with it.
                Handled(Error::other(error.message_and_hint()))
            })?;
            Ok(pulumi::ResourceInvokeResponse {
                r#return: Some(self.fatal(dialect.encode(&returned.values))?),
                failures: failures(returned.failures),
                unknown: returned.unknown,
            })
        })
        .await
    }

    async fn call(
        self: Arc<Self>,
        request: Request<pulumi::ResourceCallRequest>,
    ) -> Reply<pulumi::CallResponse> {
        let request = request.into_inner();
        let dialect = Dialect {
            secrets: true,
            references: true,
            bytes: request.accepts_byte_string,
            ..Dialect::PLAIN
        };
        self.tracked(async {
            let invocation = self.fatal(self.translator.call(request))?;
            let returned = self.reported(self.monitor.call(invocation).await)?;
            Ok(pulumi::CallResponse {
                r#return: Some(self.fatal(dialect.encode(&returned.values))?),
                return_dependencies: rpc::encode_dependencies(&returned.dependencies),
                failures: failures(returned.failures),
            })
        })
        .await
    }

    async fn register_stack_transform(
        self: Arc<Self>,
        request: Request<pulumi::Callback>,
    ) -> Reply<()> {
        let function = self.translator.callbacks.function(Some(request.into_inner()));
        self.tracked(async { self.fatal(function).map(|it| self.monitor.add_transform(it)) }).await
    }

    async fn register_stack_invoke_transform(
        self: Arc<Self>,
        request: Request<pulumi::Callback>,
    ) -> Reply<()> {
        let function = self.translator.callbacks.function(Some(request.into_inner()));
        self.tracked(async { self.fatal(function).map(|it| self.monitor.add_invoke_transform(it)) })
            .await
    }

    async fn register_resource_hook(
        self: Arc<Self>,
        request: Request<pulumi::RegisterResourceHookRequest>,
    ) -> Reply<()> {
        let request = request.into_inner();
        self.tracked(async {
            let callback = self.fatal(self.translator.callbacks.function(request.callback))?;
            let hook = Hook {
                callback,
                in_preview: request.on_dry_run,
                ignore_errors: request.ignore_errors,
            };
            self.reported(self.monitor.add_hook(request.name, hook))
        })
        .await
    }

    async fn register_error_hook(
        self: Arc<Self>,
        request: Request<pulumi::RegisterErrorHookRequest>,
    ) -> Reply<()> {
        let request = request.into_inner();
        self.tracked(async {
            let callback = self.fatal(self.translator.callbacks.function(request.callback))?;
            self.reported(self.monitor.add_error_hook(request.name, callback))
        })
        .await
    }

    async fn signal_and_wait_for_shutdown(self: Arc<Self>, _: Request<()>) -> Reply<()> {
        match self.tracker.confirm_complete().await {
            Ok(()) => {
                self.tracker.note_signal();
                self.monitor.finish().await;
            }
            Err(error) if error.kind() == ErrorKind::Reported => {}
            Err(error) => {
                self.monitor.reject(&error);
                self.tracker.note_failure(&error);
            }
        }
        Ok(Response::new(()))
    }
}

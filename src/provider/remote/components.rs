//! The calls in which a provider acts as a program: components and their methods.

use super::RemoteProvider;
use super::calls::failures;
use crate::model::{Error, Result};
use crate::provider::{CallRequest, ConstructRequest, Constructed, Returned};
use crate::rpc::{self, Dialect, pulumi};

/// A message with only the fields that describe the run, which both calls name alike.
macro_rules! about_run {
    ($message:ident, $run:expr) => {{
        let run = $run;
        let (config, config_secret_keys) = rpc::config_texts(&run.config);
        pulumi::$message {
            organization: run.stack.organization.clone(),
            project: run.stack.project.clone(),
            stack: run.stack.stack.clone(),
            config,
            config_secret_keys,
            dry_run: run.preview,
            parallel: run.parallel.try_into().unwrap_or(i32::MAX),
            monitor_endpoint: run.address.clone(),
            accepts_output_values: true,
            ..Default::default()
        }
    }};
}

impl RemoteProvider {
    pub(super) async fn construct_component(
        &self,
        request: ConstructRequest<'_>,
    ) -> Result<Constructed> {
        let dialect = self.features().dialect;
        if !dialect.secrets {
            let name = self.server.name();
            return Err(Error::other(format!(
                "{name} cannot make components: it takes no secrets"
            )));
        }
        let options = pulumi::ResourceOptions::from_model(request.options, Dialect::FULL)?;
        let message = pulumi::ConstructRequest {
            r#type: request.type_token.to_owned(),
            name: request.name.to_owned(),
            parent: rpc::text_of(request.parent),
            inputs: Some(dialect.encode(request.inputs)?),
            input_dependencies: rpc::encode_dependencies(request.input_dependencies),
            protect: options.protect,
            providers: options.providers,
            dependencies: options.depends_on,
            additional_secret_outputs: options.additional_secret_outputs,
            custom_timeouts: options.custom_timeouts,
            deleted_with: options.deleted_with,
            delete_before_replace: options.delete_before_replace,
            ignore_changes: options.ignore_changes,
            replace_on_changes: options.replace_on_changes,
            retain_on_delete: options.retain_on_delete,
            resource_hooks: options.hooks,
            replace_with: options.replace_with,
            aliases: options.aliases,
            replacement_trigger: options.replacement_trigger,
            ..about_run!(ConstructRequest, request.run)
        };
        let answer = self.server.ask("Construct", self.client().construct(message)).await?;
        Ok(Constructed {
            urn: answer.urn.parse()?,
            outputs: rpc::decode(answer.state)?,
            dependencies: rpc::decode_dependencies(answer.state_dependencies)?,
        })
    }

    pub(super) async fn call_method(&self, request: CallRequest<'_>) -> Result<Returned> {
        // `__self__` is a reference, so any provider with methods takes those, and secrets too.
        let dialect = Dialect { secrets: true, references: true, ..self.features().dialect };
        let message = pulumi::CallRequest {
            tok: request.token.to_owned(),
            args: Some(dialect.encode(request.args)?),
            arg_dependencies: rpc::encode_dependencies(request.arg_dependencies),
            ..about_run!(CallRequest, request.run)
        };
        let answer = self.server.ask("Call", self.client().call(message)).await?;
        Ok(Returned {
            values: rpc::decode(answer.r#return)?,
            dependencies: rpc::decode_dependencies(answer.return_dependencies)?,
            failures: failures(answer.failures, request.args),
            unknown: false,
        })
    }
}

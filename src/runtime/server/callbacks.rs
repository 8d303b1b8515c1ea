//! Transforms and hooks that live in a program's process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use prost::Message;
use tonic::transport::Channel;

use super::requests::versioned;
use crate::model::{Alias, Context, Error, Resource, ResourceOptions, Result};
use crate::rpc::pulumi::callbacks_client::CallbacksClient;
use crate::rpc::{self, Dialect, MESSAGE_LIMIT, pulumi, text_of};
use crate::runtime::{
    ErrorCallback, HookCallback, HookSubject, Invocation, InvokeTransform, Registration,
    ResourceKind, Transform,
};

/// One connection to each process that has callbacks.
#[derive(Default)]
pub(super) struct Callbacks(Mutex<HashMap<String, Channel>>);

pub(super) struct Function {
    channel: Channel,
    token: String,
    dialect: Dialect,
}

impl Callbacks {
    pub fn function(&self, callback: Option<pulumi::Callback>) -> Result<Arc<Function>> {
        let callback = callback.ok_or_else(|| Error::other("a hook came without its function"))?;
        let mut channels = self.0.lock();
        let channel = match channels.entry(callback.target) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let channel = rpc::connect(new.key())?;
                new.insert(channel).clone()
            }
        };
        let dialect = Dialect { bytes: callback.accepts_byte_string, ..Dialect::FULL };
        Ok(Arc::new(Function { channel, token: callback.token, dialect }))
    }
}

impl Function {
    async fn call<R: Message + Default>(&self, request: impl Message) -> Result<R> {
        let client = CallbacksClient::new(self.channel.clone());
        let request = pulumi::CallbackInvokeRequest {
            token: self.token.clone(),
            request: request.encode_to_vec(),
        };
        match client.max_decoding_message_size(MESSAGE_LIMIT).invoke(request).await {
            Ok(answer) => R::decode(&*answer.into_inner().response).context("malformed answer"),
            Err(status) if rpc::is_lost(&status) => {
                Err(Error::other("the program that holds the function has ended"))
            }
            Err(status) => Err(Error::other(rpc::describe(&status))),
        }
    }

    fn hook_request(&self, subject: &HookSubject<'_>) -> Result<pulumi::ResourceHookRequest> {
        let encode =
            |properties: Option<_>| properties.map(|it| self.dialect.encode(it)).transpose();
        let options = |record: Option<_>| record.map(|it| self.recorded_options(it)).transpose();
        let HookSubject { old, new, .. } = *subject;
        Ok(pulumi::ResourceHookRequest {
            urn: subject.urn.to_string(),
            id: subject.id.to_owned(),
            name: subject.urn.name().to_owned(),
            r#type: subject.urn.type_token().to_owned(),
            new_inputs: encode(new.map(|new| &new.inputs))?,
            old_inputs: encode(old.map(|old| &old.inputs))?,
            new_outputs: encode(new.map(|new| &new.outputs).filter(|it| !it.is_empty()))?,
            old_outputs: encode(old.map(|old| &old.outputs))?,
            old_options: options(old)?,
            new_options: options(new)?,
        })
    }

    fn recorded_options(&self, record: &Resource) -> Result<pulumi::ResourceOptions> {
        let options = ResourceOptions {
            depends_on: record.dependencies.clone(),
            protect: Some(record.protect),
            retain_on_delete: Some(record.retain_on_delete),
            deleted_with: record.deleted_with.clone(),
            provider: record.provider.clone(),
            aliases: record.aliases.iter().cloned().map(Alias::Urn).collect(),
            import: record.import_id.clone(),
            ignore_changes: record.ignore_changes.clone(),
            replace_on_changes: record.replace_on_changes.clone(),
            replace_with: record.replace_with.clone(),
            replacement_trigger: record.replacement_trigger.clone(),
            additional_secret_outputs: record.additional_secret_outputs.clone(),
            custom_timeouts: record.custom_timeouts,
            hide_diffs: record.hide_diff.clone(),
            hooks: record.resource_hooks.clone(),
            ..ResourceOptions::default()
        };
        let options = pulumi::ResourceOptions::from_model(&options, self.dialect)?;
        Ok(pulumi::ResourceOptions { parent: text_of(record.parent.as_ref()), ..options })
    }
}

#[async_trait]
impl Transform for Function {
    async fn apply(&self, registration: &mut Registration) -> Result<()> {
        let request = pulumi::TransformRequest {
            r#type: registration.type_token.clone(),
            name: registration.name.clone(),
            custom: registration.kind == ResourceKind::Custom,
            parent: text_of(registration.parent.as_ref()),
            properties: Some(self.dialect.encode(&registration.inputs)?),
            options: Some(pulumi::ResourceOptions::from_model(
                &registration.options,
                self.dialect,
            )?),
        };
        let answer: pulumi::TransformResponse = self.call(request).await?;
        if answer.properties.is_some() {
            registration.inputs = rpc::decode(answer.properties)?;
        }
        if let Some(options) = answer.options {
            let options = options.into_model()?;
            let before = std::mem::replace(&mut registration.options, options);
            registration.options.env_var_mappings = before.env_var_mappings;
        }
        Ok(())
    }
}

#[async_trait]
impl InvokeTransform for Function {
    async fn apply(&self, invocation: &mut Invocation) -> Result<()> {
        let package = &invocation.package;
        let request = pulumi::TransformInvokeRequest {
            token: invocation.token.clone(),
            args: Some(self.dialect.encode(&invocation.args)?),
            options: Some(pulumi::InvokeOptions {
                provider: text_of(invocation.provider.as_ref()),
                plugin_download_url: text_of(package.download_url.as_ref()),
                version: text_of(package.version.as_ref()),
                plugin_checksums: package.checksums.clone(),
            }),
        };
        let answer: pulumi::TransformInvokeResponse = self.call(request).await?;
        if answer.args.is_some() {
            invocation.args = rpc::decode(answer.args)?;
        }
        if let Some(options) = answer.options {
            invocation.provider = rpc::parse_optional(&options.provider)?;
            // A package that was registered keeps the version that it was registered with.
            if invocation.package.plugin.is_empty() {
                let pulumi::InvokeOptions { version, plugin_download_url: url, .. } = options;
                invocation.package = versioned(&version, url, options.plugin_checksums);
            }
        }
        Ok(())
    }
}

#[async_trait]
impl HookCallback for Function {
    async fn run(&self, subject: &HookSubject<'_>) -> Result<()> {
        let answer: pulumi::ResourceHookResponse = self.call(self.hook_request(subject)?).await?;
        if answer.error.is_empty() { Ok(()) } else { Err(Error::other(answer.error)) }
    }
}

#[async_trait]
impl ErrorCallback for Function {
    async fn run(
        &self,
        subject: &HookSubject<'_>,
        operation: &str,
        errors: &[String],
    ) -> Result<bool> {
        let common = self.hook_request(subject)?;
        let request = pulumi::ErrorHookRequest {
            urn: common.urn,
            id: common.id,
            name: common.name,
            r#type: common.r#type,
            new_inputs: common.new_inputs,
            old_inputs: common.old_inputs,
            old_outputs: common.old_outputs,
            old_options: common.old_options,
            new_options: common.new_options,
            failed_operation: operation.to_owned(),
            errors: errors.to_vec(),
        };
        let answer: pulumi::ErrorHookResponse = self.call(request).await?;
        if answer.error.is_empty() { Ok(answer.retry) } else { Err(Error::other(answer.error)) }
    }
}

//! The [`Provider`] trait in terms of the protocol.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::timeout;

use super::{Features, RemoteProvider, changes};
use crate::model::{
    Error, PROVIDER_TYPE_PREFIX, PropertyMap, Result, Urn, Value, go_json, shell_word,
};
use crate::provider::secrecy::{conceal_all, restore_secrets};
use crate::provider::{
    Autonaming, CallError, CallRequest, Capabilities, CheckFailure, CheckRequest, Checked,
    ConstructRequest, Constructed, CreateRequest, DeleteRequest, Diff, DiffRequest, Live, Provider,
    ReadRequest, Returned, UpdateRequest, ViewStep,
};
use crate::rpc::pulumi::check_request::{self, autonaming::Mode};
use crate::rpc::{self, Dialect, pulumi};

/// How long a provider may take to acknowledge Cancel.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

#[async_trait]
impl Provider for RemoteProvider {
    async fn schema(&self) -> Result<Arc<str>> {
        let fetch = || async {
            let parameters = self.parameterization.as_ref();
            let request = pulumi::GetSchemaRequest {
                subpackage_name: rpc::text_of(parameters.map(|it| &it.name)),
                subpackage_version: rpc::text_of(parameters.map(|it| &it.version)),
            };
            Ok(self.server.ask("GetSchema", self.client().get_schema(request)).await?.schema.into())
        };
        self.schema.get_or_try_init(fetch).await.cloned()
    }

    async fn schema_for(&self, arguments: &[String]) -> Result<Arc<str>> {
        use pulumi::parameterize_request::{Arguments, Parameters};
        let parameters = Some(Parameters::Args(Arguments { args: arguments.to_vec() }));
        let request = pulumi::ParameterizeRequest { parameters };
        let made = self.server.ask("Parameterize", self.client().parameterize(request)).await?;
        let request = pulumi::GetSchemaRequest {
            subpackage_name: made.name,
            subpackage_version: made.version,
        };
        Ok(self.server.ask("GetSchema", self.client().get_schema(request)).await?.schema.into())
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let message = check_message(&request, Dialect::PLAIN)?;
        match self.server.ask_optional("CheckConfig", self.client().check_config(message)).await? {
            Some(answer) => checked(answer, request.news, Dialect::PLAIN),
            None => Ok(Checked { inputs: request.news.clone(), failures: Vec::new() }),
        }
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let message = diff_message(&request, Dialect::PLAIN)?;
        let answer =
            self.server.ask_optional("DiffConfig", self.client().diff_config(message)).await?;
        Ok(answer.map(|answer| changes::of_diff(&answer, &request)).unwrap_or_default())
    }

    async fn configure(&self, urn: &Urn, id: &str, settings: &PropertyMap) -> Result<Capabilities> {
        let request = pulumi::ConfigureRequest {
            variables: variables(urn, settings)?,
            args: Some(Dialect { outputs: false, bytes: false, ..Dialect::FULL }.encode(settings)?),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
            id: Some(id.to_owned()),
            urn: Some(urn.to_string()),
            name: Some(urn.name().to_owned()),
            r#type: Some(urn.type_token().to_owned()),
        };
        let answer = match self.server.answer("Configure", self.client().configure(request)).await {
            Ok(answer) => answer,
            Err(status) => match rpc::detail(&status, "ConfigureErrorMissingKeys") {
                Some(missing) => return Err(missing_settings(self.server.name(), &missing)),
                None => return Err(self.server.explain(&status).await),
            },
        };
        let features = self.features.get_or_init(|| Features {
            dialect: Dialect {
                secrets: answer.accept_secrets,
                references: answer.accept_resources,
                outputs: answer.accept_outputs,
                ..Dialect::PLAIN
            },
            preview: answer.supports_preview,
            autonaming: answer.supports_autonaming_configuration,
        });
        Ok(Capabilities { autonaming: features.autonaming })
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let dialect = self.dialect();
        let mut message = check_message(&request, dialect)?;
        if self.features().autonaming {
            message.autonaming = request.autonaming.map(naming);
        }
        let answer = self.server.ask("Check", self.client().check(message)).await?;
        checked(answer, request.news, dialect)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let message = diff_message(&request, self.dialect().hashes_only())?;
        Ok(changes::of_diff(&self.server.ask("Diff", self.client().diff(message)).await?, &request))
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        self.create_object(request).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        self.read_object(request).await
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        self.update_object(request).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        self.delete_object(request).await
    }

    async fn invoke(&self, token: &str, args: &PropertyMap, preview: bool) -> Result<Returned> {
        let dialect = self.dialect();
        let request =
            pulumi::InvokeRequest { tok: token.into(), args: Some(dialect.encode(args)?), preview };
        let answer = self.server.ask("Invoke", self.client().invoke(request)).await?;
        let mut values = rpc::decode(answer.r#return)?;
        if !dialect.secrets && args.values().any(Value::contains_secret) {
            conceal_all(&mut values);
        }
        Ok(Returned { values, failures: failures(answer.failures, args), ..Returned::default() })
    }

    async fn construct(&self, request: ConstructRequest<'_>) -> Result<Constructed> {
        self.construct_component(request).await
    }

    async fn call(&self, request: CallRequest<'_>) -> Result<Returned> {
        self.call_method(request).await
    }

    async fn cancel(&self) {
        // A courtesy, which a provider may not implement or may be past hearing.
        let _ = timeout(CANCEL_TIMEOUT, self.server.slow_answer(self.client().cancel(()))).await;
    }

    async fn close(&self) {
        // A provider under a debugger serves the next run too, and Cancel is for good.
        if !self.server.is_attached() && !self.closed.swap(true, Ordering::Relaxed) {
            self.cancel().await;
            self.server.stop().await;
        }
    }
}

fn check_message(request: &CheckRequest<'_>, dialect: Dialect) -> Result<pulumi::CheckRequest> {
    Ok(pulumi::CheckRequest {
        urn: request.urn.to_string(),
        name: request.urn.name().to_owned(),
        r#type: request.urn.type_token().to_owned(),
        olds: Some(dialect.encode(request.olds)?),
        news: Some(dialect.encode(request.news)?),
        random_seed: request.seed.0.to_vec(),
        autonaming: None,
    })
}

fn naming(autonaming: &Autonaming) -> check_request::Autonaming {
    let (mode, name) = match autonaming {
        Autonaming::Propose(name) => (Mode::Propose, name.as_str()),
        Autonaming::Enforce(name) => (Mode::Enforce, name.as_str()),
        Autonaming::Disable => (Mode::Disable, ""),
    };
    check_request::Autonaming { proposed_name: name.to_owned(), mode: mode.into() }
}

fn checked(answer: pulumi::CheckResponse, sent: &PropertyMap, dialect: Dialect) -> Result<Checked> {
    let mut inputs = rpc::decode(answer.inputs)?;
    if !dialect.secrets {
        restore_secrets(&mut inputs, sent);
    }
    Ok(Checked { inputs, failures: failures(answer.failures, sent) })
}

pub(super) fn failures(
    failures: Vec<pulumi::CheckFailure>,
    sent: &PropertyMap,
) -> Vec<CheckFailure> {
    (failures.into_iter())
        .map(|it| CheckFailure { property: it.property, reason: it.reason }.outside_secrets(sent))
        .collect()
}

fn diff_message(request: &DiffRequest<'_>, dialect: Dialect) -> Result<pulumi::DiffRequest> {
    Ok(pulumi::DiffRequest {
        id: request.id.to_owned(),
        urn: request.urn.to_string(),
        name: request.urn.name().to_owned(),
        r#type: request.urn.type_token().to_owned(),
        olds: Some(dialect.encode(request.old_outputs)?),
        old_inputs: Some(dialect.encode(request.old_inputs)?),
        news: Some(dialect.encode(request.news)?),
        ignore_changes: request.ignore_changes.to_vec(),
    })
}

fn variables(urn: &Urn, settings: &PropertyMap) -> Result<BTreeMap<String, String>> {
    let package = urn.type_token().trim_start_matches(PROVIDER_TYPE_PREFIX);
    let entry = |(key, value): (&String, &Value)| {
        let text = match value.reveal_deeply() {
            Value::String(text) => text,
            other => go_json(&other)?,
        };
        Ok((format!("{package}:config:{key}"), text))
    };
    settings.iter().filter(|(key, _)| *key != "version").map(entry).collect()
}

fn missing_settings(provider: &str, missing: &pulumi::ConfigureErrorMissingKeys) -> Error {
    let keys = missing.missing_keys.iter();
    let lines: String =
        keys.clone().map(|it| format!("\n  {}: {}", it.name, it.description)).collect();
    let commands: Vec<_> =
        keys.map(|key| format!("`plumb config set {} VALUE`", shell_word(&key.name))).collect();
    Error::other(format!("{provider} is missing required configuration:{lines}"))
        .with_hint(format!("run {}", commands.join(" and ")))
}

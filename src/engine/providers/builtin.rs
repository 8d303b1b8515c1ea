//! The `pulumi` package: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;

use super::undecrypted::{Undecrypted, with_placeholders};
use crate::engine::StackReader;
use crate::engine::properties::{Secrecy, differences};
use crate::engine::reporter::Reporter;
use crate::model::{Error, PropertyMap, Result, STACK_REFERENCE, Snapshot, Urn, Value};
use crate::provider::{
    CallError, Capabilities, CheckFailure, CheckRequest, Checked, CreateRequest, DeleteRequest,
    Diff, DiffRequest, Live, Provider, ReadRequest, Returned, UpdateRequest, ViewStep,
};
use crate::runtime::yaml::ENGINE_SCHEMA;

pub const PACKAGE: &str = "pulumi";
/// Answered by the run itself, which knows what has been declared.
pub const GET_RESOURCE: &str = "pulumi:pulumi:getResource";
const STASH: &str = "pulumi:index:Stash";

pub struct Builtin {
    pub stacks: Arc<dyn StackReader>,
    pub reporter: Arc<Reporter>,
    pub undecrypted: Arc<Undecrypted>,
}

fn sole_input(urn: &Urn) -> Result<&'static str> {
    match urn.type_token() {
        STACK_REFERENCE => Ok("name"),
        STASH => Ok("input"),
        other => Err(Error::other(format!("the pulumi package has no resource type {other}"))),
    }
}

impl Builtin {
    async fn open(&self, args: &PropertyMap, key: &str) -> Result<Option<(Value, Snapshot)>> {
        let name = args.get(key).cloned().unwrap_or_default();
        match name.reveal() {
            Value::String(text) => Ok(Some((name.clone(), self.read_stack(text).await?))),
            Value::Unknown => Ok(None),
            _ => Err(Error::other(format!("a stack reference needs the text property {key}"))),
        }
    }

    async fn read_stack(&self, name: &str) -> Result<Snapshot> {
        let (state, failure) = self.stacks.read(name).await?;
        if let Some(error) = failure {
            let cause = error.during(format_args!("cannot decrypt the secrets of {name}"));
            self.reporter.warn(None, format!("{cause}; only its plain outputs can be used"));
            self.undecrypted.add(cause);
        }
        Ok(state)
    }

    async fn stack_outputs(&self, args: &PropertyMap) -> Result<PropertyMap> {
        let Some((name, state)) = self.open(args, "name").await? else { return Ok(args.clone()) };
        let outputs = state.stack_outputs().map(with_placeholders).unwrap_or_default();
        let secret = outputs.iter().filter(|(_, value)| value.contains_secret());
        let secret_names = Value::Array(secret.map(|(key, _)| key.as_str().into()).collect());
        let entries =
            [("name", name), ("outputs", outputs.into()), ("secretOutputNames", secret_names)];
        Ok(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    async fn resource_outputs(&self, args: &PropertyMap) -> Result<PropertyMap> {
        let Some((name, state)) = self.open(args, "stackName").await? else {
            return Ok(args.clone());
        };
        let resources =
            state.resources.iter().filter(|resource| !resource.delete).map(|resource| {
                let entry = [
                    ("type".to_owned(), resource.type_token.as_str().into()),
                    ("outputs".to_owned(), with_placeholders(&resource.outputs).into()),
                ];
                (resource.urn.to_string(), Value::Object(entry.into()))
            });
        Ok([("name".into(), name), ("outputs".into(), Value::Object(resources.collect()))].into())
    }
}

fn stash(input: Option<&Value>, output: Option<&Value>) -> PropertyMap {
    let [input, output] = [input, output].map(|value| value.cloned().unwrap_or_default());
    [("input".into(), input), ("output".into(), output)].into()
}

#[async_trait]
impl Provider for Builtin {
    async fn schema(&self) -> Result<Arc<str>> {
        Ok(ENGINE_SCHEMA.into())
    }

    async fn configure(&self, _: &Urn, _: &str, _: &PropertyMap) -> Result<Capabilities> {
        Ok(Capabilities::default())
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let wanted = sole_input(request.urn)?;
        if request.urn.type_token() == STACK_REFERENCE {
            let message = "creating a stack reference is deprecated: a newer SDK reads it instead";
            self.reporter.warn(Some(request.urn), message);
        }
        let failure =
            |key: &str, reason: &str| CheckFailure { property: key.into(), reason: reason.into() };
        let unknown = request.news.keys().filter(|key| *key != wanted);
        let mut failures: Vec<_> =
            unknown.map(|key| failure(key, "there is no such property")).collect();
        if !request.news.contains_key(wanted) {
            failures.push(failure(wanted, "it is required"));
        }
        Ok(Checked { inputs: request.news.clone(), failures })
    }

    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let mut changes = differences(request.old_inputs, request.news, Secrecy::Counts);
        for change in &mut changes {
            change.forces_replace = request.urn.type_token() == STACK_REFERENCE;
        }
        Ok(Diff { changed: Some(!changes.is_empty()), changes, delete_before_replace: false })
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let outputs = match request.urn.type_token() {
            STASH => stash(request.inputs.get("input"), request.inputs.get("input")),
            _ => self.stack_outputs(request.inputs).await?,
        };
        let id = if request.preview { String::new() } else { uuid::Uuid::new_v4().to_string() };
        Ok(Live { id, outputs, ..Live::default() })
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        let key = sole_input(request.urn)?;
        let inputs = request.inputs.filter(|inputs| inputs.contains_key(key));
        let inputs =
            inputs.ok_or_else(|| Error::other("this type of resource cannot be imported"))?;
        let outputs = match request.urn.type_token() {
            STASH => request.outputs.cloned().unwrap_or_default(),
            _ => self.stack_outputs(inputs).await?,
        };
        Ok(Some(Live {
            id: request.id.to_owned(),
            outputs,
            inputs: Some(inputs.clone()),
            ..Live::default()
        }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let outputs = match request.urn.type_token() {
            STASH => stash(request.news.get("input"), request.old_outputs.get("output")),
            _ => self.stack_outputs(request.news).await?,
        };
        Ok(Live { outputs, ..Live::default() })
    }

    async fn delete(&self, _: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        Ok(Vec::new())
    }

    async fn invoke(&self, token: &str, args: &PropertyMap, _: bool) -> Result<Returned> {
        let values = match token {
            "pulumi:pulumi:readStackOutputs" => self.stack_outputs(args).await?,
            "pulumi:pulumi:readStackResourceOutputs" => self.resource_outputs(args).await?,
            _ => return Err(Error::other(format!("the pulumi package has no function {token}"))),
        };
        Ok(Returned { values, ..Returned::default() })
    }
}

//! Evaluates an environment where its backend wants it done: here, or in Pulumi Cloud.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value as Json, json};

use super::evaluate::Evaluator;
use super::{Access, Definition, Item, Opened, own_values, versioned_name};
use crate::cloud::{EnvironmentClient, EnvironmentRef};
use crate::model::{Context, Error, PropertyMap, Result};
use crate::secrets::{self, Keyring};
use crate::store::{Backend, Definitions, Environments};
use crate::yaml::{self, Document, Node};

/// What a definition inside a stack file is called.
const INLINE: &str = "(inline)";

/// What an evaluation needs from outside.
#[async_trait]
pub(super) trait Host: Send + Sync {
    async fn definition(&self, name: &str) -> Result<Definition>;

    /// Of `<project>/<stack>`, decrypted.
    async fn outputs(&self, stack: &str) -> Result<PropertyMap>;

    async fn user(&self) -> Result<String>;

    fn keyring(&self) -> &Keyring;
}

pub async fn evaluate_named(
    backend: &dyn Backend,
    keyring: &Keyring,
    name: &str,
    access: Access,
) -> Result<Opened> {
    match backend.environments() {
        Environments::Stored(definitions) => {
            let host = BackendHost { backend, definitions, keyring };
            let name = versioned_name(name)?;
            let item = Evaluator::new(&host, access, &name).import(&name).await?;
            Ok(Opened(Arc::unwrap_or_clone(item)))
        }
        Environments::Service(client) => {
            let (organization, name) = match name.split_once('/') {
                Some((organization, rest)) if rest.contains('/') => (organization.to_owned(), rest),
                // The backend completes a stack's name with the default organization.
                _ => (backend.parse_reference("any", Some("any")).await?.organization, name),
            };
            let environment = EnvironmentRef::parse(&organization, name)?;
            if access.open {
                return Ok(opened_from(&client.open_environment(&environment).await?));
            }
            let importer = json!({"imports": [environment.as_import()]});
            ask_service(&client, &organization, importer, access).await
        }
    }
}

/// `inline` is the `environment` of a stack file.
pub async fn evaluate_inline(
    backend: &dyn Backend,
    keyring: &Keyring,
    organization: &str,
    inline: (&Document, &Node),
    access: Access,
) -> Result<Opened> {
    let mut opened = evaluate_unnamed(backend, keyring, organization, inline, access).await?;
    own_values::mark(&mut opened, inline, keyring, access).await;
    Ok(opened)
}

async fn evaluate_unnamed(
    backend: &dyn Backend,
    keyring: &Keyring,
    organization: &str,
    (document, node): (&Document, &Node),
    access: Access,
) -> Result<Opened> {
    match backend.environments() {
        Environments::Stored(definitions) => {
            let host = BackendHost { backend, definitions, keyring };
            let definition = Definition::within(document, node)?;
            let root = match &definition.imports[..] {
                [only] if !definition.has_values() => versioned_name(&only.name)?,
                _ => INLINE.to_owned(),
            };
            Evaluator::new(&host, access, &root).environment(INLINE, &definition).await.map(Opened)
        }
        Environments::Service(client) => {
            let json = node.to_json();
            let definition = if json.is_array() { json!({"imports": json}) } else { json };
            ask_service(&client, organization, definition, access).await
        }
    }
}

/// Fails if `definition` would not evaluate once it is stored as `name`.
pub async fn check(
    backend: &dyn Backend,
    definitions: Arc<dyn Definitions>,
    keyring: &Keyring,
    name: &str,
    definition: &Definition,
) -> Result<()> {
    let host = BackendHost { backend, definitions, keyring };
    let values = Evaluator::new(&host, Access::NOTHING, name).environment(name, definition).await?;
    let opened = Opened(values);
    opened.config("project")?;
    opened.describe_variables(false).map(drop)
}

async fn ask_service(
    client: &EnvironmentClient,
    organization: &str,
    definition: Json,
    access: Access,
) -> Result<Opened> {
    let text = yaml::emit(&definition);
    let answer = if access.open {
        client.open_definition(organization, &text).await?
    } else {
        client.check_definition(organization, &text, access.decrypt).await?
    };
    Ok(opened_from(&answer))
}

fn opened_from(answer: &Json) -> Opened {
    let properties = answer["properties"].as_object().into_iter().flatten();
    Opened(properties.map(|(key, value)| (key.clone(), Item::from_service(value))).collect())
}

struct BackendHost<'b> {
    backend: &'b dyn Backend,
    definitions: Arc<dyn Definitions>,
    keyring: &'b Keyring,
}

#[async_trait]
impl Host for BackendHost<'_> {
    async fn definition(&self, name: &str) -> Result<Definition> {
        Definition::parse(name, &self.definitions.read(name).await?.ok_or_else(|| missing(name))?)
    }

    async fn outputs(&self, stack: &str) -> Result<PropertyMap> {
        let reference = match stack.matches('/').count() {
            1 => format!("organization/{stack}"),
            _ => stack.to_owned(),
        };
        let identity = self.backend.parse_reference(&reference, None).await?;
        // With its kind kept, this would read as if the stack in hand were missing.
        let state = self.backend.load(&identity).await.map_err(Error::other)?.snapshot;
        let mut outputs = state.stack_outputs().cloned().unwrap_or_default();
        if let Some(provider) = &state.secrets_providers {
            let opened = secrets::open(&mut outputs, &*self.keyring.cipher(provider)?).await;
            opened.context(format_args!("cannot decrypt the outputs of {stack}"))?;
        }
        Ok(outputs)
    }

    async fn user(&self) -> Result<String> {
        Ok(self.backend.user().await?.name)
    }

    fn keyring(&self) -> &Keyring {
        self.keyring
    }
}

pub fn missing(name: &str) -> Error {
    Error::other(format!("there is no environment {name}"))
        .with_hint("`plumb env ls` lists the environments, and `plumb env init NAME` creates one")
}

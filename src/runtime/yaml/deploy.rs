//! Registers a resource with the engine, or reads one that exists.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::commands::COMMAND;
use super::expr::Expr;
use super::packages::Member;
use super::schema::ResourceSpec;
use super::scope::{Deployed, Scope};
use super::template::{Declaration, ResourceBody};
use super::types::Type;
use crate::model::{
    Alias, AliasSpec, Error, PropertyMap, ProviderRef, Reference, Result, Segment, Value,
};
use crate::runtime::marks::{Marks, make_secret, note_dependencies, without_nulls};
use crate::runtime::{
    Outcome, ReadRegistration, Registered, Registration, ResourceKind, already_shown,
};

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

impl Scope<'_> {
    /// Gives a reference to the resource.
    pub async fn deploy(&self, declared: &Declaration, resource: &ResourceBody) -> Result<Value> {
        let (token, at) = (&resource.token, declared.at);
        let member = self.packages.resource(token).map_err(|fault| self.document.blame(fault))?;
        let kind =
            if member.spec.is_component { ResourceKind::Remote } else { ResourceKind::Custom };
        let mut request = Registration::new(kind, &member.token, &resource.name);
        request.parent = Some(self.stack.clone());
        request.source_position = Some(format!("project:///{}#{}", self.document.name, at.line));
        request.options.version.clone_from(&token.version);
        request.options.plugin_download_url.clone_from(&token.download_url);
        request.package = self.packages.pinned(token).map(|_| self.packages.spec(token));
        for (name, expr) in &resource.options {
            self.set_option(name, expr, &mut request).await?;
        }
        if let Some(expr) = &resource.properties {
            request.inputs = self.inputs(expr, &member.spec).await?;
            for (name, value) in &mut request.inputs {
                let source = self.trace(expr, &[Segment::Key(name.clone())]).exact();
                let wanted = Type::of_property(&member.schema, &member.spec.input_properties, name);
                *value = self.give_types(source, value, &wanted)?;
            }
            for value in request.inputs.values() {
                let mut scales = self.scales_for_sending();
                scales.add(value, expr.at)?;
                scales.keep();
            }
            if member.token == COMMAND {
                self.quote_outputs(expr, &mut request.inputs).await?;
            }
        }
        apply_schema(&member, &mut request);
        let providers = self.inherit_providers(&mut request, token.package()).await;

        let existing_id = match &resource.existing_id {
            Some(expr) => Some((self.evaluate_as(expr, &Type::String).await?, expr.at)),
            None if member.token == STACK_REFERENCE => {
                let name = request.inputs.entry("name".to_owned());
                Some((name.or_insert_with(|| declared.name.as_str().into()).clone(), at))
            }
            None => None,
        };
        note_dependencies(&mut request);
        // Whatever else is ready is weighed first, so that a limit is met before a provider is.
        let_others_run().await;
        let answer = match existing_id {
            None => self.monitor.register(request).await,
            Some((id, at)) => {
                let id = plain_id(&id).map_err(|why| self.fault(at, why))?;
                self.monitor.read(ReadRegistration { id, resource: request }).await
            }
        };
        let deployed = Deployed { spec: member.spec, providers, ..Deployed::default() };
        self.remember(answer, deployed).await
    }

    /// For `fn::stackReference`, which reads each stack once however often it is named.
    pub async fn read_stack(&self, name: &str) -> Result<Value> {
        let cell = self.known.stacks.lock().await.entry(name.to_owned()).or_default().clone();
        let read = async || {
            let mut resource = Registration::new(ResourceKind::Custom, STACK_REFERENCE, name);
            resource.parent = Some(self.stack.clone());
            resource.inputs.insert("name".to_owned(), name.into());
            let answer =
                self.monitor.read(ReadRegistration { id: Some(name.to_owned()), resource });
            self.remember(answer.await, Deployed::default()).await
        };
        cell.get_or_try_init(read).await.cloned()
    }

    async fn inputs(&self, expr: &Expr, spec: &ResourceSpec) -> Result<PropertyMap> {
        let mut marks = Marks::default();
        let whole = self.evaluate(expr).await?;
        let mut inputs = match (&whole, marks.look_through(&whole)) {
            (Value::Object(written), _) => written.clone(),
            // Which keys a computed map has may be unknown or secret, so every input gets its marks.
            (_, computed @ (Value::Object(_) | Value::Unknown)) => {
                let mut inputs = computed.as_object().cloned().unwrap_or_default();
                let marked = |name: &String| {
                    (name.clone(), marks.clone().put_on(inputs.remove(name).unwrap_or_default()))
                };
                spec.input_properties.keys().map(marked).collect()
            }
            (_, other) => {
                let message = format!("`properties` takes a map, not {}", other.kind());
                return Err(self.fault(expr.at, message));
            }
        };
        for (name, value) in &mut inputs {
            let is_secret = spec.input_properties.get(name).is_some_and(|input| input.secret);
            *value =
                without_nulls(&if is_secret { make_secret(value) } else { std::mem::take(value) });
        }
        inputs.retain(|_, value| !value.is_null());
        Ok(inputs)
    }

    /// Chooses the resource's provider, and gives those that its children inherit.
    async fn inherit_providers(
        &self,
        request: &mut Registration,
        package: &str,
    ) -> BTreeMap<String, ProviderRef> {
        let resources = self.known.resources.lock().await;
        let parent = request.parent.as_ref().and_then(|urn| resources.get(urn));
        let mut providers = parent.map(|parent| parent.providers.clone()).unwrap_or_default();
        let is_provider = request.type_token.starts_with(crate::model::PROVIDER_TYPE_PREFIX);
        let options = &mut request.options;
        providers.append(&mut options.providers);
        providers.extend(options.provider.take().map(|own| (own.package().to_owned(), own)));
        options.provider = providers.get(package).filter(|_| !is_provider).cloned();
        if request.kind == ResourceKind::Remote {
            options.providers = providers.clone();
        }
        providers
    }

    async fn remember(&self, answer: Result<Registered>, mut deployed: Deployed) -> Result<Value> {
        let Registered { urn, id, outputs, outcome, .. } = answer.map_err(already_shown)?;
        if matches!(outcome, Outcome::Failed | Outcome::DependencyFailed) {
            return Err(already_shown(Error::other(format!("{} failed", urn.name()))));
        }
        let id = (!deployed.spec.is_component).then_some(id);
        deployed.is_incomplete = outcome == Outcome::NotCreated
            || id.as_deref() == Some("")
            || outputs.values().any(Value::contains_unknown);
        deployed.outputs = outputs;
        self.known.resources.lock().await.insert(urn.clone(), Arc::new(deployed));
        Ok(Reference { urn, id, package_version: String::new() }.into())
    }
}

/// Goes to the back of the queue. Tokio's `yield_now` would reverse the order of those who call it.
async fn let_others_run() {
    let mut has_waited = false;
    let wait_once = |context: &mut Context<'_>| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    };
    std::future::poll_fn(wait_once).await;
}

/// `None` while it is unknown.
fn plain_id(id: &Value) -> Result<Option<String>, String> {
    match id.without_output_values(&mut Vec::new()) {
        Value::String(id) => Ok(Some(id)),
        Value::Unknown => Ok(None),
        other => Err(format!("an ID must be a plain string, not {}", other.kind())),
    }
}

/// What a generated SDK would add by itself.
fn apply_schema(member: &Member<ResourceSpec>, request: &mut Registration) {
    let options = &mut request.options;
    for (name, output) in &member.spec.properties {
        if output.secret && !options.additional_secret_outputs.contains(name) {
            options.additional_secret_outputs.push(name.clone());
        }
        if let Some(constant) = &output.constant {
            request.inputs.insert(name.clone(), constant.clone().into());
        }
    }
    options.replace_on_changes.extend_from_slice(member.schema.replacing_paths(&member.spec));
    options.aliases.extend(member.spec.former_tokens().map(|token| {
        Alias::Spec(AliasSpec { type_token: Some(token.to_owned()), ..AliasSpec::default() })
    }));
}

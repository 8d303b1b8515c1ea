//! Registers a resource with the engine, or reads one that exists.

use std::task::{Context, Poll};

use super::commands::{COMMAND, ScriptQuoter};
use super::expr::Expr;
use super::interpreter::Interpreter;
use super::packages::Member;
use super::resources::Deployed;
use super::schema::ResourceSpec;
use super::template::{Declaration, ResourceBody};
use super::types::Type;
use crate::model::{Alias, AliasSpec, PropertyMap, Result, STACK_REFERENCE, Segment, Value};
use crate::runtime::marks::{Marks, make_secret, note_dependencies, without_nulls};
use crate::runtime::{ReadRegistration, Registration, ResourceKind};

impl Interpreter<'_> {
    /// Gives a reference to the resource.
    pub async fn deploy(&self, declared: &Declaration, resource: &ResourceBody) -> Result<Value> {
        let token = &resource.token;
        let at = declared.at;
        let member = self.packages.resource(token).map_err(|fault| self.document.locate(fault))?;
        let kind =
            if member.spec.is_component { ResourceKind::Remote } else { ResourceKind::Custom };
        let mut request = Registration::new(kind, &member.token, &resource.name);
        request.parent = Some(self.resources.owner.clone());
        let file = Some(&self.document.name).filter(|name| !name.starts_with('/'));
        request.source_position = file.map(|file| format!("project:///{file}#{}", at.line));
        request.options.version.clone_from(&token.version);
        request.options.plugin_download_url.clone_from(&token.download_url);
        if self.packages.pinned(token).is_some() {
            request.package = Some(self.packages.spec(token));
        }
        for (name, expr) in &resource.options {
            if *name == "replacementTrigger" {
                let trigger = without_nulls(&self.evaluator.evaluate(expr).await?);
                self.memory.reserve_for_sending().keep(&trigger, expr.at)?;
                request.options.replacement_trigger =
                    trigger.without_output_values(&mut Vec::new());
            } else {
                self.evaluator.option(name, expr).await?.apply_to(&mut request)?;
            }
        }
        if let Some(expr) = &resource.properties {
            request.inputs = self.inputs(expr, &member.spec).await?;
            for (name, value) in &mut request.inputs {
                let source = self.bindings.trace(expr, &[Segment::Key(name.clone())]).exact();
                let wanted = Type::of_property(&member.schema, &member.spec.input_properties, name);
                *value = self.bindings.give_types(source, value, &wanted)?;
            }
            for value in request.inputs.values() {
                self.memory.reserve_for_sending().keep(value, expr.at)?;
            }
            if member.token == COMMAND {
                let quoter = ScriptQuoter {
                    evaluator: &self.evaluator,
                    bindings: self.bindings,
                    memory: self.memory,
                };
                quoter.quote_outputs(expr, &mut request.inputs).await?;
            }
        }
        apply_schema(&member, &mut request);
        if let Some(name) = resource.former_name.clone() {
            let former = AliasSpec { name: Some(name), ..AliasSpec::default() };
            request.options.aliases.push(Alias::Spec(former));
        }
        let providers = self.resources.inherit_providers(&mut request, token.package());

        let existing_id = match &resource.existing_id {
            Some(expr) => Some((self.evaluator.evaluate_as(expr, &Type::String).await?, expr.at)),
            None if member.token == STACK_REFERENCE => {
                let name = request.inputs.entry("name".to_owned());
                Some((name.or_insert_with(|| declared.name.as_str().into()).clone(), at))
            }
            None => None,
        };
        note_dependencies(&mut request);
        // Whatever else is ready is counted first, so that a limit is met before a provider is.
        let_others_run().await;
        let answer = match existing_id {
            None => self.monitor.register(request).await,
            Some((id, at)) => {
                let id = plain_id(&id).map_err(|why| self.document.error(at, why))?;
                self.monitor.read(ReadRegistration { id, resource: request }).await
            }
        };
        let deployed = Deployed { spec: member.spec, providers, ..Deployed::default() };
        self.resources.remember(answer, deployed)
    }

    async fn inputs(&self, expr: &Expr, spec: &ResourceSpec) -> Result<PropertyMap> {
        let mut marks = Marks::default();
        let whole = self.evaluator.evaluate(expr).await?;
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
                return Err(self.document.error(expr.at, message));
            }
        };
        for (name, value) in &mut inputs {
            if spec.input_properties.get(name).is_some_and(|input| input.secret) {
                *value = make_secret(value);
            }
            *value = without_nulls(value);
        }
        inputs.retain(|_, value| !value.is_null());
        Ok(inputs)
    }
}

/// Goes to the back of the queue. Tokio's `yield_now` would reverse the order of those who call it.
async fn let_others_run() {
    let mut has_waited = false;
    let wait_once = |context: &mut Context<'_>| {
        if has_waited {
            return Poll::Ready(());
        }
        has_waited = true;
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

//! Declaring a resource, and reading what it comes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::input::resolve_all;
use super::{Input, Output, Program};
use crate::model::{
    Error, NameMap, PropertyMap, ProviderRef, ResourceOptions, Result, UNKNOWN, Urn, Value,
};
use crate::runtime::marks::{Marks, note_dependencies};
use crate::runtime::{Outcome, ReadRegistration, Registration, ResourceKind, already_shown};

/// A resource that is being described. Nothing happens until [`Self::register`].
#[must_use = "a resource that is not registered is not created, and is deleted if it exists"]
pub struct Declaration {
    program: Program,
    request: Registration,
    inputs: Vec<(String, Input)>,
    existing_id: Option<Input>,
    parent: Option<Resource>,
    providers: Vec<Resource>,
    depends_on: Vec<Resource>,
    deleted_with: Option<Resource>,
    replace_with: Vec<Resource>,
}

/// A resource that has been declared. Cloning one is cheap.
#[derive(Clone)]
pub struct Resource {
    pub(super) state: Output<Arc<State>>,
    /// Of a local component only, which stands for them as a dependency.
    children: Option<Arc<Mutex<Vec<Resource>>>>,
}

pub(super) struct State {
    pub urn: Urn,
    /// Absent for a component, and empty while it is unknown.
    pub id: Option<String>,
    outputs: PropertyMap,
    /// What each output of a remote component was computed from.
    sources: NameMap<Vec<Urn>>,
    /// An absent output may yet appear.
    is_incomplete: bool,
    /// What its children inherit, by package.
    providers: BTreeMap<String, ProviderRef>,
}

impl Declaration {
    pub(super) fn new(program: &Program, request: Registration) -> Self {
        Self {
            program: program.clone(),
            request,
            inputs: Vec::new(),
            existing_id: None,
            parent: None,
            providers: Vec::new(),
            depends_on: Vec::new(),
            deleted_with: None,
            replace_with: Vec::new(),
        }
    }

    pub fn input(mut self, name: &str, value: impl Into<Input>) -> Self {
        self.inputs.push((name.to_owned(), value.into()));
        self
    }

    /// Looks up the resource with this ID, and does not manage it.
    pub fn existing(mut self, id: impl Into<Input>) -> Self {
        self.existing_id = Some(id.into());
        self
    }

    pub fn parent(mut self, parent: &Resource) -> Self {
        self.parent = Some(parent.clone());
        self
    }

    /// For this resource and its descendants, as far as they are of the provider's package.
    pub fn provider(mut self, provider: &Resource) -> Self {
        self.providers.push(provider.clone());
        self
    }

    /// A component stands for the descendants that it has so far.
    pub fn depends_on(mut self, other: &Resource) -> Self {
        let mut pending = vec![other.clone()];
        while let Some(next) = pending.pop() {
            match &next.children {
                Some(children) => {
                    pending.extend_from_slice(&children.lock());
                }
                None => self.depends_on.push(next),
            }
        }
        self
    }

    pub fn deleted_with(mut self, other: &Resource) -> Self {
        self.deleted_with = Some(other.clone());
        self
    }

    pub fn replace_with(mut self, other: &Resource) -> Self {
        self.replace_with.push(other.clone());
        self
    }

    /// Sets the options that name no other resource.
    pub fn options(mut self, change: impl FnOnce(&mut ResourceOptions)) -> Self {
        change(&mut self.request.options);
        self
    }

    /// Returns at once. The resource's step runs when its inputs are there.
    pub fn register(self) -> Resource {
        let siblings = self.parent.as_ref().and_then(|parent| parent.children.clone());
        let is_component = self.request.kind == ResourceKind::Component;
        let children = if is_component { Some(Arc::default()) } else { None };
        let state = self.program.tasks.clone().start(async {
            let state = self.send().await?;
            let marks = Marks { dependencies: [state.urn.clone()].into(), ..Marks::default() };
            Ok((Some(Arc::new(state)), marks))
        });
        let resource = Resource { state, children };
        if let Some(siblings) = siblings {
            siblings.lock().push(resource.clone());
        }
        resource
    }

    async fn send(self) -> Result<State> {
        let Self { program, mut request, .. } = self;
        let mut providers = BTreeMap::new();
        request.parent = Some(program.stack().root_urn());
        if let Some(parent) = self.parent {
            let parent = parent.resolve().await?;
            request.parent = Some(parent.urn.clone());
            providers = parent.providers.clone();
        }
        for provider in self.providers {
            let provider = provider.as_provider().await?;
            providers.insert(provider.package().to_owned(), provider);
        }
        let options = &mut request.options;
        if request.kind != ResourceKind::Component && options.provider.is_none() {
            let package = request.type_token.split(':').next().unwrap_or_default();
            options.provider = providers.get(package).cloned();
        }
        if request.kind == ResourceKind::Remote {
            options.providers.extend(providers.clone());
        }
        for other in self.depends_on {
            options.depends_on.push(other.resolve().await?.urn.clone());
        }
        for other in self.replace_with {
            options.replace_with.push(other.resolve().await?.urn.clone());
        }
        if let Some(other) = self.deleted_with {
            options.deleted_with = Some(other.resolve().await?.urn.clone());
        }
        request.inputs = resolve_all(self.inputs).await?;
        note_dependencies(&mut request);

        let is_custom = request.kind == ResourceKind::Custom;
        let answer = match self.existing_id {
            None => program.monitor.register(request).await,
            Some(id) => {
                let id = match id.0.await?.without_output_values(&mut request.options.depends_on) {
                    Value::String(id) => Some(id),
                    Value::Unknown => None,
                    other => return Err(not_text(&format!("the ID of {}", request.name), &other)),
                };
                program.monitor.read(ReadRegistration { id, resource: request }).await
            }
        };
        let answer = answer.map_err(already_shown)?;
        if matches!(answer.outcome, Outcome::Failed | Outcome::DependencyFailed) {
            return Err(already_shown(Error::other(format!("{} failed", answer.urn.name()))));
        }
        Ok(State {
            is_incomplete: program.is_preview() || answer.outcome == Outcome::NotCreated,
            urn: answer.urn,
            id: if is_custom { Some(answer.id) } else { None },
            outputs: answer.outputs,
            sources: answer.dependencies,
            providers,
        })
    }
}

impl Resource {
    pub fn urn(&self) -> Output<String> {
        self.state.apply(|state| state.urn.to_string())
    }

    /// Empty for a component.
    pub fn id(&self) -> Output<String> {
        self.state.derive(|(state, marks)| {
            let id = state.and_then(|state| match state.id.as_deref() {
                Some("") => None,
                id => Some(id.unwrap_or_default().to_owned()),
            });
            Ok((id, marks))
        })
    }

    /// Null if the resource has no such output. It is secret if any part of it is.
    pub fn output(&self, name: &str) -> Output<Value> {
        let name = name.to_owned();
        self.state.derive(move |(state, mut marks)| {
            let sources = state.iter().filter_map(|state| state.sources.get(&name));
            marks.dependencies.extend(sources.flatten().cloned());
            let value = state.and_then(|state| match state.outputs.get(&name) {
                Some(value) => Some(marks.strip(value)),
                None if state.is_incomplete => None,
                None => Some(Value::Null),
            });
            Ok((if marks.unknown { None } else { value }, marks))
        })
    }

    /// An output that must be a string.
    pub fn text(&self, name: &str) -> Output<String> {
        let what = format!("the output {name:?}");
        self.output(name).try_apply(move |value| match value {
            Value::String(text) => Ok(text),
            other => Err(not_text(&what, &other)),
        })
    }

    async fn resolve(self) -> Result<Arc<State>> {
        let state = self.state.resolve_into(&mut Marks::default()).await?;
        state.ok_or_else(|| Error::other("a resource has no URN"))
    }

    pub(super) async fn as_provider(&self) -> Result<ProviderRef> {
        let State { urn, id, .. } = &*self.clone().resolve().await?;
        if !urn.is_provider() {
            return Err(Error::other(format!("{} is not a provider", urn.name())));
        }
        let id = id.as_deref().filter(|id| !id.is_empty()).unwrap_or(UNKNOWN);
        Ok(ProviderRef { urn: urn.clone(), id: id.to_owned() })
    }
}

fn not_text(what: &str, found: &Value) -> Error {
    Error::other(format!("{what} is {}, not a plain string", found.kind()))
}

//! The resources that the program has registered or read so far.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::schema::ResourceSpec;
use crate::model::{
    Error, PropertyMap, ProviderRef, Reference, Result, STACK_REFERENCE, Urn, Value,
};
use crate::runtime::{
    Invocation, Monitor, Outcome, ReadRegistration, Registered, Registration, ResourceKind,
    already_shown,
};

/// A resource, as expressions and its children see it.
#[derive(Default)]
pub struct Deployed {
    pub outputs: PropertyMap,
    /// It has not been created, or not in full, so an absent output may yet appear.
    pub is_incomplete: bool,
    pub spec: Arc<ResourceSpec>,
    /// What its children inherit, by package.
    pub providers: BTreeMap<String, ProviderRef>,
}

impl Deployed {
    pub fn output(&self, key: &str, preview: bool) -> &Value {
        let may_appear = self.is_incomplete || preview && self.spec.properties.contains_key(key);
        self.outputs.get(key).unwrap_or(if may_appear { &Value::Unknown } else { &Value::Null })
    }
}

pub struct Resources<'a> {
    monitor: &'a dyn Monitor,
    /// The root resource, or the component whose children these are.
    pub owner: Urn,
    by_urn: Mutex<HashMap<Urn, Arc<Deployed>>>,
    /// Those that `fn::stackReference` has read, by name.
    stacks: Mutex<HashMap<String, Arc<OnceCell<Value>>>>,
}

impl<'a> Resources<'a> {
    pub fn new(monitor: &'a dyn Monitor, owner: Urn) -> Self {
        Self { monitor, owner, by_urn: Mutex::default(), stacks: Mutex::default() }
    }

    /// Has the owner's children inherit these providers.
    pub fn pass_on(&self, providers: BTreeMap<String, ProviderRef>) {
        let owner = Deployed { providers, ..Deployed::default() };
        self.by_urn.lock().insert(self.owner.clone(), Arc::new(owner));
    }

    /// For `fn::stackReference`, which reads each stack once however often it is named.
    pub async fn read_stack(&self, name: &str) -> Result<Value> {
        let cell = self.stacks.lock().entry(name.to_owned()).or_default().clone();
        let read = async || {
            let mut resource = Registration::new(ResourceKind::Custom, STACK_REFERENCE, name);
            resource.parent = Some(self.owner.clone());
            resource.inputs.insert("name".to_owned(), name.into());
            let answer =
                self.monitor.read(ReadRegistration { id: Some(name.to_owned()), resource });
            self.remember(answer.await, Deployed::default())
        };
        cell.get_or_try_init(read).await.cloned()
    }

    /// One of the program's own resources, or one that a component has handed out.
    pub async fn get(&self, resource: &Reference) -> Result<Arc<Deployed>> {
        if let Some(own) = self.by_urn.lock().get(&resource.urn) {
            return Ok(own.clone());
        }
        let invocation = Invocation {
            token: "pulumi:pulumi:getResource".to_owned(),
            args: [("urn".to_owned(), resource.urn.as_str().into())].into(),
            ..Invocation::default()
        };
        let state = self.monitor.invoke(invocation).await?.values.remove("state");
        let outputs = state.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        let is_incomplete = resource.id.as_deref() == Some("");
        Ok(Arc::new(Deployed { outputs, is_incomplete, ..Deployed::default() }))
    }

    /// Chooses the resource's provider, and gives those that its children inherit.
    pub fn inherit_providers(
        &self,
        request: &mut Registration,
        package: &str,
    ) -> BTreeMap<String, ProviderRef> {
        let resources = self.by_urn.lock();
        let parent = request.parent.as_ref().and_then(|urn| resources.get(urn));
        let mut providers = parent.map(|parent| parent.providers.clone()).unwrap_or_default();
        let is_provider = request.type_token.starts_with(crate::model::PROVIDER_TYPE_PREFIX);
        let options = &mut request.options;
        providers.append(&mut options.providers);
        if let Some(own) = options.provider.take() {
            providers.insert(own.package().to_owned(), own);
        }
        if !is_provider {
            options.provider = providers.get(package).cloned();
        }
        if request.kind == ResourceKind::Remote {
            options.providers = providers.clone();
        }
        providers
    }

    pub fn remember(&self, answer: Result<Registered>, mut deployed: Deployed) -> Result<Value> {
        let Registered { urn, id, outputs, outcome, .. } = answer.map_err(already_shown)?;
        if matches!(outcome, Outcome::Failed | Outcome::DependencyFailed) {
            return Err(already_shown(Error::other(format!("{} failed", urn.name()))));
        }
        let id = if deployed.spec.is_component { None } else { Some(id) };
        deployed.is_incomplete = outcome == Outcome::NotCreated
            || id.as_deref() == Some("")
            || outputs.values().any(Value::contains_unknown);
        deployed.outputs = outputs;
        self.by_urn.lock().insert(urn.clone(), Arc::new(deployed));
        Ok(Reference { urn, id, package_version: String::new() }.into())
    }
}

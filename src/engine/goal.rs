//! From a registration to a goal: what it inherits, its transforms, its provider and its edges.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::providers::settings;
use super::run::Run;
use super::storable::{self, DEEPEST_INPUT};
use crate::asset;
use crate::model::{
    Alias, Error, OutputValue, PROVIDER_TYPE_PREFIX, PackageSpec, PropertyMap, ProviderRef,
    Resource, ResourceOptions, Result, Urn, Value,
};
use crate::runtime::{ReadRegistration, Registered, Registration, ResourceKind, Transform};

/// A resource as the program wants it.
pub struct Goal {
    /// With unchecked inputs and no outputs. Only a read has an ID.
    pub record: Resource,
    pub aliases: Vec<Alias>,
    pub delete_before_replace: Option<bool>,
    pub heritage: Arc<Heritage>,
}

/// What a resource passes on to its children.
#[derive(Clone, Default)]
pub struct Heritage {
    protect: Option<bool>,
    retain_on_delete: Option<bool>,
    deleted_with: Option<Urn>,
    /// A custom resource's own provider, or a component's map.
    pub providers: BTreeMap<String, ProviderRef>,
    is_component: bool,
    /// Its own, then its ancestors'.
    transforms: Vec<Arc<dyn Transform>>,
}

impl Goal {
    pub fn new(record: Resource) -> Self {
        Self { record, aliases: Vec::new(), delete_before_replace: None, heritage: Arc::default() }
    }
}

/// The package that a type or function token belongs to.
pub fn package_of(token: &str) -> &str {
    let of_provider = token.strip_prefix(PROVIDER_TYPE_PREFIX);
    of_provider.unwrap_or(token).split([':', '/']).next().unwrap_or_default()
}

fn requested_package(registration: &Registration) -> PackageSpec {
    let options = &registration.options;
    registration.package.clone().unwrap_or_else(|| PackageSpec {
        version: options.version.as_ref().map(|version| version.trim_start_matches('v').to_owned()),
        download_url: options.plugin_download_url.clone(),
        checksums: options.plugin_checksums.clone(),
        ..PackageSpec::named(package_of(&registration.type_token))
    })
}

impl Run {
    pub async fn register(&self, urn: Urn, mut registration: Registration) -> Result<Registered> {
        let has_provider = registration.kind != ResourceKind::Component;
        if has_provider && registration.type_token.split(':').count() != 3 {
            return Err(Error::other(format!("{:?} is not a type token", registration.type_token))
                .with_hint("a type reads <package>:<module>:<name>"));
        }
        if registration.kind != ResourceKind::Remote {
            registration
                .transforms
                .extend(self.callbacks.lock().constructing.remove(&urn).unwrap_or_default());
        }
        let parent = self.heritage(registration.parent.as_ref());
        inherit(&mut registration, &parent);
        self.scheduler.unless_halted(self.transform(&mut registration, &parent)).await??;
        self.prepare_values(&mut registration).await?;

        let package = requested_package(&registration);
        let options = &mut registration.options;
        if urn.is_provider() {
            let package = self.providers.complete(package);
            settings::name_plugin(&mut registration.inputs, &package, &options.env_var_mappings);
            options.provider = None;
        } else if !has_provider {
            options.provider = None;
        } else if options.provider.is_none() {
            options.provider = Some(self.default_provider(package).await?);
        }
        if registration.kind != ResourceKind::Custom && parent.is_component {
            for (package, provider) in &parent.providers {
                options.providers.entry(package.clone()).or_insert_with(|| provider.clone());
            }
        }
        match registration.kind {
            ResourceKind::Remote => self.construct(urn, registration).await,
            _ => self.declare(to_goal(urn, registration, &parent)).await,
        }
    }

    pub async fn read_goal(&self, urn: Urn, request: ReadRegistration) -> Result<Goal> {
        let ReadRegistration { id, resource: mut registration } = request;
        if id.as_deref() == Some("") {
            return Err(Error::other("a resource cannot be read without an ID"));
        }
        self.prepare_values(&mut registration).await?;
        self.providers.undecrypted.check(&registration.inputs)?;
        let package = requested_package(&registration);
        let Registration { parent, inputs, options, source_position, .. } = registration;
        let provider = match options.provider {
            Some(provider) => provider,
            None => self.default_provider(package).await?,
        };
        Ok(Goal::new(Resource {
            custom: true,
            external: true,
            id: id.unwrap_or_default(),
            inputs: plain_inputs(&inputs, &mut BTreeMap::new()),
            parent,
            dependencies: distinct(options.depends_on),
            provider: Some(provider),
            additional_secret_outputs: options.additional_secret_outputs,
            source_position,
            ..Resource::new(urn)
        }))
    }

    pub fn heritage(&self, urn: Option<&Urn>) -> Arc<Heritage> {
        let books = self.books();
        urn.and_then(|urn| books.roster.get(urn))
            .map(|known| known.heritage.clone())
            .unwrap_or_default()
    }

    async fn transform(&self, registration: &mut Registration, parent: &Heritage) -> Result<()> {
        let own = registration.transforms.clone();
        if registration.property_dependencies.is_empty()
            && registration.kind != ResourceKind::Remote
        {
            let all = &registration.options.depends_on;
            let each = registration.inputs.keys().map(|key| (key.clone(), all.clone()));
            registration.property_dependencies = each.collect();
        }
        if !own.is_empty() {
            // A transform may move values between inputs, so each takes its dependencies along.
            for (key, dependencies) in std::mem::take(&mut registration.property_dependencies) {
                if let Some(input) = registration.inputs.get_mut(&key) {
                    attach(input, dependencies);
                }
            }
        }
        let of_stack = self.callbacks.lock().transforms.clone();
        for transform in own.iter().chain(&parent.transforms).chain(&of_stack) {
            transform
                .apply(registration)
                .await
                .map_err(|error| error.during("a transform failed"))?;
        }
        if !own.is_empty() {
            for input in registration.inputs.values() {
                _ = input.without_output_values(&mut registration.options.depends_on);
            }
        }
        Ok(())
    }

    async fn prepare_values(&self, registration: &mut Registration) -> Result<()> {
        storable::check_all(&registration.inputs, DEEPEST_INPUT)?;
        let trigger = &registration.options.replacement_trigger;
        storable::check("replacementTrigger", trigger, DEEPEST_INPUT)?;
        self.reporter.learn_secrets(&registration.inputs);
        asset::hash_all(&mut registration.inputs, &self.program_directory).await?;
        let trigger = &mut registration.options.replacement_trigger;
        if !trigger.is_null() {
            let mut holder = PropertyMap::from([(
                String::new(),
                trigger.without_output_values(&mut Vec::new()),
            )]);
            self.reporter.learn_secrets(&holder);
            asset::hash_all(&mut holder, &self.program_directory).await?;
            *trigger = holder.into_values().next().unwrap_or_default();
        }
        Ok(())
    }
}

fn inherit(registration: &mut Registration, parent: &Heritage) {
    let package = package_of(&registration.type_token);
    let options = &mut registration.options;
    options.protect = options.protect.or(parent.protect);
    options.retain_on_delete = options.retain_on_delete.or(parent.retain_on_delete);
    options.deleted_with = options.deleted_with.take().or_else(|| parent.deleted_with.clone());
    if options.provider.is_none() && registration.kind != ResourceKind::Component {
        let (own, inherited) = (options.providers.get(package), parent.providers.get(package));
        options.provider =
            if parent.is_component { own.or(inherited) } else { inherited.or(own) }.cloned();
    }
}

/// Makes sure that the output values in `input` name at least these dependencies.
fn attach(input: &mut Value, mut dependencies: Vec<Urn>) {
    let mut named = Vec::new();
    _ = input.without_output_values(&mut named);
    let named = HashSet::<Urn>::from_iter(named);
    if dependencies.iter().all(|urn| named.contains(urn)) {
        return;
    }
    let value = match std::mem::take(input) {
        Value::Output(output) => {
            dependencies.extend(output.dependencies);
            output.value
        }
        plain => plain,
    };
    *input = Value::Output(Box::new(OutputValue { value, dependencies: distinct(dependencies) }));
}

/// Reduces output values to what they hold, and adds what they depend on to `dependencies`.
pub fn plain_inputs(
    inputs: &PropertyMap,
    dependencies: &mut BTreeMap<String, Vec<Urn>>,
) -> PropertyMap {
    let reduced = inputs.iter().map(|(key, input)| {
        let list = dependencies.entry(key.clone()).or_default();
        let plain = input.without_output_values(list);
        *list = distinct(std::mem::take(list));
        (key.clone(), plain)
    });
    reduced.collect()
}

fn distinct(mut urns: Vec<Urn>) -> Vec<Urn> {
    // SDKs send sets in no fixed order, which would make an unchanged record look changed.
    urns.sort();
    urns.dedup();
    urns
}

fn to_goal(urn: Urn, registration: Registration, parent: &Heritage) -> Goal {
    let Registration { kind, inputs, mut property_dependencies, options, mut transforms, .. } =
        registration;
    let inputs = plain_inputs(&inputs, &mut property_dependencies);
    let ResourceOptions { protect, retain_on_delete, deleted_with, provider, .. } = options;
    let is_component = kind == ResourceKind::Component;
    transforms.extend_from_slice(&parent.transforms);
    let own_provider =
        provider.iter().map(|provider| (provider.package().to_owned(), provider.clone()));
    let heritage = Heritage {
        protect,
        retain_on_delete,
        deleted_with: deleted_with.clone(),
        providers: if is_component { options.providers } else { own_provider.collect() },
        is_component,
        transforms,
    };
    let record = Resource {
        custom: !is_component,
        type_token: registration.type_token,
        inputs,
        parent: registration.parent,
        protect: protect.unwrap_or_default(),
        dependencies: distinct(options.depends_on),
        provider,
        property_dependencies,
        additional_secret_outputs: options.additional_secret_outputs,
        custom_timeouts: options.custom_timeouts,
        import_id: options.import.filter(|id| !id.is_empty()),
        retain_on_delete: retain_on_delete.unwrap_or_default(),
        deleted_with,
        replace_with: distinct(options.replace_with),
        source_position: registration.source_position,
        stack_trace: registration.apply_frame.into_iter().collect(),
        ignore_changes: options.ignore_changes,
        hide_diff: options.hide_diffs,
        replace_on_changes: options.replace_on_changes,
        replacement_trigger: options.replacement_trigger,
        resource_hooks: options.hooks,
        ..Resource::new(urn)
    };
    let delete_before_replace = options.delete_before_replace;
    Goal { record, aliases: options.aliases, delete_before_replace, heritage: Arc::new(heritage) }
}

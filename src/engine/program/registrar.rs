//! From a registration to a goal: its transforms, its provider and its values.

use std::collections::HashSet;

use super::calls::provider_if_created;
use super::defaults::DefaultProviders;
use super::goal::{Goal, InheritedOptions, distinct, inherit, package_of, plain_inputs, to_goal};
use super::transforms::Transforms;
use crate::asset;
use crate::engine::context::RunContext;
use crate::engine::declare::Declarer;
use crate::engine::providers::{Providers, settings};
use crate::engine::state::{DEEPEST_INPUT, DeclarationStatus, SharedState, storable};
use crate::engine::stop::Stop;
use crate::model::{
    Context, Error, NameMap, OutputValue, PackageSpec, PropertyMap, Resource, Result, Urn, Value,
};
use crate::provider::ConstructRequest;
use crate::runtime::{Outcome, ReadRegistration, Registered, Registration, ResourceKind};

pub struct Registrar<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub transforms: &'a Transforms,
    pub declarer: Declarer<'a>,
    pub defaults: DefaultProviders<'a>,
}

impl Registrar<'_> {
    pub async fn register(
        &self,
        urn: Urn,
        mut registration: Registration,
    ) -> Result<Registered, Stop> {
        let has_provider = registration.kind != ResourceKind::Component;
        if has_provider && registration.type_token.split(':').count() != 3 {
            return Err(Error::other(format!("{:?} is not a type token", registration.type_token))
                .with_hint("a type reads <package>:<module>:<name>")
                .into());
        }
        if registration.kind != ResourceKind::Remote {
            let of_remote = self.transforms.constructing.lock().remove(&urn);
            registration.transforms.extend(of_remote.unwrap_or_default());
        }
        let parent = self.state.inherited_from(registration.parent.as_ref());
        inherit(&mut registration, &parent);
        self.run.scheduler.unless_halted(self.transform(&mut registration, &parent)).await??;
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
            options.provider = Some(Box::pin(self.defaults.get(package)).await?);
        }
        if registration.kind != ResourceKind::Custom && parent.is_component {
            for (package, provider) in &parent.providers {
                options.providers.entry(package.clone()).or_insert_with(|| provider.clone());
            }
        }
        let alias = self.run.options.aliases.get(&urn).cloned();
        registration.options.aliases.extend(alias.map(crate::model::Alias::Urn));
        match registration.kind {
            ResourceKind::Remote => Box::pin(self.construct(urn, registration)).await,
            _ => self.declarer.declare(to_goal(urn, registration, &parent)).await,
        }
    }

    pub async fn read(&self, urn: Urn, request: ReadRegistration) -> Result<Registered, Stop> {
        let ReadRegistration { id, resource: mut registration } = request;
        if id.as_deref() == Some("") {
            return Err(Error::other("a resource cannot be read without an ID").into());
        }
        self.prepare_values(&mut registration).await?;
        self.providers.undecrypted.check(&registration.inputs)?;
        let package = requested_package(&registration);
        let Registration { parent, inputs, options, source_position, .. } = registration;
        let provider = match options.provider {
            Some(provider) => provider,
            None => self.defaults.get(package).await?,
        };
        let record = Resource {
            custom: true,
            external: true,
            id: id.unwrap_or_default(),
            inputs: plain_inputs(&inputs, &mut NameMap::new()),
            parent,
            dependencies: distinct(options.depends_on),
            provider: Some(provider),
            additional_secret_outputs: options.additional_secret_outputs,
            source_position,
            ..Resource::new(urn)
        };
        self.declarer.declare(Goal::new(record)).await
    }

    async fn transform(
        &self,
        registration: &mut Registration,
        parent: &InheritedOptions,
    ) -> Result<()> {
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
        let of_stack = self.transforms.of_stack.lock().clone();
        for transform in own.iter().chain(&parent.transforms).chain(&of_stack) {
            transform.apply(registration).await.context("a transform failed")?;
        }
        if !own.is_empty() {
            for input in registration.inputs.values() {
                registration.options.depends_on.extend(dependencies_of(input));
            }
        }
        Ok(())
    }

    async fn prepare_values(&self, registration: &mut Registration) -> Result<()> {
        storable::check_all(&registration.inputs, DEEPEST_INPUT)?;
        let trigger = &registration.options.replacement_trigger;
        storable::check("replacementTrigger", trigger, DEEPEST_INPUT)?;
        self.run.reporter.learn_secrets(&registration.inputs);
        asset::hash_all(&mut registration.inputs, &self.run.program_directory).await?;
        let trigger = &mut registration.options.replacement_trigger;
        if !trigger.is_null() {
            let plain = trigger.without_output_values(&mut Vec::new());
            let mut holder = PropertyMap::from([(String::new(), plain)]);
            self.run.reporter.learn_secrets(&holder);
            asset::hash_all(&mut holder, &self.run.program_directory).await?;
            *trigger = holder.into_values().next().unwrap_or_default();
        }
        Ok(())
    }

    /// The provider registers the component and its children itself, through the monitor. It holds
    /// no worker meanwhile, since those children need theirs.
    async fn construct(
        &self,
        urn: Urn,
        mut registration: Registration,
    ) -> Result<Registered, Stop> {
        let provider = registration.options.provider.clone();
        let configured =
            provider_if_created(self.run, self.state, self.providers, provider.as_ref()).await?;
        let Some(configured) = configured.filter(|configured| !configured.unknown) else {
            return self.construct_nothing(urn, registration).await;
        };
        plain_inputs(&registration.inputs, &mut registration.property_dependencies);
        self.transforms.constructing.lock().insert(urn, registration.transforms.clone());
        let request = ConstructRequest {
            run: &self.run.info,
            type_token: &registration.type_token,
            name: &registration.name,
            parent: registration.parent.as_ref(),
            inputs: &registration.inputs,
            input_dependencies: &registration.property_dependencies,
            options: &registration.options,
        };
        let mut made =
            self.run.scheduler.unless_halted(configured.provider.construct(request)).await??;
        let outputs = plain_inputs(&made.outputs, &mut made.dependencies);
        self.run.reporter.learn_secrets(&outputs);
        let outcome = match self.state.read().declarations.status(&made.urn) {
            Some(DeclarationStatus::NotCreated { .. }) => Outcome::NotCreated,
            Some(DeclarationStatus::Failed) => Outcome::DependencyFailed,
            _ => Outcome::Done,
        };
        Ok(Registered {
            urn: made.urn,
            id: String::new(),
            outputs,
            dependencies: made.dependencies,
            outcome,
        })
    }

    /// Declares a component whose provider cannot be asked for its children.
    async fn construct_nothing(
        &self,
        urn: Urn,
        registration: Registration,
    ) -> Result<Registered, Stop> {
        let mut record = Resource { parent: registration.parent, ..Resource::new(urn) };
        if !self.run.info.preview {
            // The provider was not created, and this edge leaves the component out with it.
            record.dependencies.extend(registration.options.provider.map(|provider| provider.urn));
        }
        let goal = Goal { aliases: registration.options.aliases, ..Goal::new(record) };
        self.declarer.declare(goal).await
    }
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

fn dependencies_of(input: &Value) -> Vec<Urn> {
    let mut dependencies = Vec::new();
    input.any(&mut |part| {
        if let Value::Output(output) = part {
            dependencies.extend_from_slice(&output.dependencies);
        }
        false
    });
    dependencies
}

/// Makes sure that the output values in `input` name at least these dependencies.
fn attach(input: &mut Value, mut dependencies: Vec<Urn>) {
    let named: HashSet<_> = dependencies_of(input).into_iter().collect();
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

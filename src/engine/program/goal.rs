//! A resource as the program wants it, with the options that it inherits.

use std::sync::Arc;

use crate::model::{
    Alias, NameMap, PROVIDER_TYPE_PREFIX, PropertyMap, ProviderRef, Resource, ResourceOptions, Urn,
};
use crate::runtime::{Registration, ResourceKind, Transform};

#[derive(Clone)]
pub struct Goal {
    /// With unchecked inputs and no outputs. Only a read has an ID.
    pub record: Resource,
    pub aliases: Vec<Alias>,
    pub delete_before_replace: Option<bool>,
    pub inherited: Arc<InheritedOptions>,
}

/// What a resource passes on to its children.
#[derive(Clone, Default)]
pub struct InheritedOptions {
    protect: Option<bool>,
    retain_on_delete: Option<bool>,
    deleted_with: Option<Urn>,
    /// A custom resource's own provider, or a component's map.
    pub providers: NameMap<ProviderRef>,
    pub is_component: bool,
    /// Its own, then its ancestors'.
    pub transforms: Vec<Arc<dyn Transform>>,
}

impl Goal {
    pub fn new(record: Resource) -> Self {
        Self { record, aliases: Vec::new(), delete_before_replace: None, inherited: Arc::default() }
    }
}

/// The package that a type or function token belongs to.
pub fn package_of(token: &str) -> &str {
    let of_provider = token.strip_prefix(PROVIDER_TYPE_PREFIX);
    of_provider.unwrap_or(token).split([':', '/']).next().unwrap_or_default()
}

pub(super) fn inherit(registration: &mut Registration, parent: &InheritedOptions) {
    let package = package_of(&registration.type_token);
    let options = &mut registration.options;
    options.protect = options.protect.or(parent.protect);
    options.retain_on_delete = options.retain_on_delete.or(parent.retain_on_delete);
    options.deleted_with = options.deleted_with.take().or_else(|| parent.deleted_with.clone());
    if options.provider.is_none() && registration.kind != ResourceKind::Component {
        let own = options.providers.get(package);
        let inherited = parent.providers.get(package);
        options.provider =
            if parent.is_component { own.or(inherited) } else { inherited.or(own) }.cloned();
    }
}

/// Reduces output values to what they hold, and adds what they depend on to `dependencies`.
pub fn plain_inputs(inputs: &PropertyMap, dependencies: &mut NameMap<Vec<Urn>>) -> PropertyMap {
    let reduced = inputs.iter().map(|(key, input)| {
        let list = dependencies.entry(key.clone()).or_default();
        let plain = input.without_output_values(list);
        *list = distinct(std::mem::take(list));
        (key.clone(), plain)
    });
    reduced.collect()
}

pub(super) fn distinct(mut urns: Vec<Urn>) -> Vec<Urn> {
    // SDKs send sets in no fixed order, which would make an unchanged record look changed.
    urns.sort();
    urns.dedup();
    urns
}

pub(super) fn to_goal(urn: Urn, registration: Registration, parent: &InheritedOptions) -> Goal {
    let Registration { kind, inputs, mut property_dependencies, options, mut transforms, .. } =
        registration;
    let inputs = plain_inputs(&inputs, &mut property_dependencies);
    let ResourceOptions { protect, retain_on_delete, deleted_with, provider, .. } = options;
    let is_component = kind == ResourceKind::Component;
    transforms.extend_from_slice(&parent.transforms);
    let own_provider =
        provider.iter().map(|provider| (provider.package().to_owned(), provider.clone()));
    let inherited = InheritedOptions {
        protect,
        retain_on_delete,
        deleted_with: deleted_with.clone(),
        providers: if is_component { options.providers.into() } else { own_provider.collect() },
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
    Goal { record, aliases: options.aliases, delete_before_replace, inherited: Arc::new(inherited) }
}

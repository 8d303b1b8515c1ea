//! One entry of a stack's state, in Pulumi's encoding.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::compact::fitted;
use super::go::or_default;
use super::{
    Error, HoldsSecrets, HookBindings, NameMap, PROVIDER_TYPE_PREFIX, PropertyMap, Secret,
    Timeouts, Urn, Value,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resource {
    pub urn: Urn,
    /// Managed by a provider, as opposed to a component.
    #[serde(default)]
    pub custom: bool,
    /// An old copy that awaits deletion.
    #[serde(default, skip_serializing_if = "is_false")]
    pub delete: bool,
    /// Empty for a component, and in a preview for a resource that does not exist yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(rename = "type")]
    pub type_token: String,
    #[serde(default, skip_serializing_if = "NameMap::is_empty", deserialize_with = "or_default")]
    pub inputs: PropertyMap,
    #[serde(default, skip_serializing_if = "NameMap::is_empty", deserialize_with = "or_default")]
    pub outputs: PropertyMap,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "unless_empty")]
    pub parent: Option<Urn>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub protect: bool,
    /// To be replaced by the next update.
    #[serde(default, skip_serializing_if = "is_false")]
    pub taint: bool,
    /// Read, not owned.
    #[serde(default, skip_serializing_if = "is_false")]
    pub external: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "urn_list")]
    pub dependencies: Vec<Urn>,
    /// Messages from a create or update that partly failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub init_errors: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "unless_empty")]
    pub provider: Option<ProviderRef>,
    #[serde(default, skip_serializing_if = "NameMap::is_empty", deserialize_with = "urn_lists")]
    pub property_dependencies: NameMap<Vec<Urn>>,
    /// Already deleted in the cloud, and awaiting its replacement.
    #[serde(default, skip_serializing_if = "is_false")]
    pub pending_replacement: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub additional_secret_outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub aliases: Vec<Urn>,
    #[serde(default, skip_serializing_if = "Timeouts::is_empty", deserialize_with = "or_default")]
    pub custom_timeouts: Timeouts,
    #[serde(default, rename = "importID", skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "unless_empty")]
    pub import_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub retain_on_delete: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "unless_empty")]
    pub deleted_with: Option<Urn>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub replace_with: Vec<Urn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<Timestamp>,
    /// `project:///<relative path>#<line>[,<column>]`
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_position: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub stack_trace: Vec<StackFrame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub ignore_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub hide_diff: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub replace_on_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub replacement_trigger: Value,
    #[serde(default, skip_serializing_if = "is_false")]
    pub refresh_before_update: bool,
    /// The resource whose provider publishes this one.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "unless_empty")]
    pub view_of: Option<Urn>,
    #[serde(default, skip_serializing_if = "HookBindings::is_empty")]
    #[serde(deserialize_with = "or_default")]
    pub resource_hooks: HookBindings,
    /// Fields that plumb does not use, kept as they were read.
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackFrame {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source_position: String,
}

impl StackFrame {
    /// Whether a position is in the file where an SDK runs `apply` callbacks.
    pub(crate) fn is_apply(position: &str) -> bool {
        let file = position.split('#').next().unwrap_or_default();
        let python_or_node = ["/pulumi/output.py", "pulumi/output.ts", "pulumi/output.js"];
        python_or_node.iter().any(|ending| file.ends_with(ending))
            || file.contains("/pulumi/sdk/") && file.ends_with("/internal/types.go")
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

fn unless_empty<'de, D, T>(from: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    let text = Option::<String>::deserialize(from)?.filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
}

fn urn_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Urn>, D::Error> {
    or_default(from).map(fitted)
}

fn urn_lists<'de, D: Deserializer<'de>>(from: D) -> Result<NameMap<Vec<Urn>>, D::Error> {
    let lists: NameMap<Option<Vec<Urn>>> = or_default(from)?;
    Ok(lists.into_iter().map(|(key, urns)| (key, fitted(urns.unwrap_or_default()))).collect())
}

impl Resource {
    /// For a stack reference: its stack's name, as the program wrote it.
    pub(crate) fn referenced_stack(&self) -> Option<&str> {
        if !self.urn.is_stack_reference() {
            return None;
        }
        // A name that is secret as an input is still the reference's ID.
        Some(self.inputs.get("name").and_then(Value::as_str).unwrap_or(&self.id))
    }

    /// For a stack reference: the outputs that it was answered with.
    pub(crate) fn referenced_outputs(&self) -> Option<&PropertyMap> {
        self.outputs.get("outputs")?.reveal().as_object()
    }

    /// A component with nothing set.
    pub fn new(urn: Urn) -> Self {
        Self {
            type_token: urn.type_token().to_owned(),
            urn,
            custom: false,
            delete: false,
            id: String::new(),
            inputs: PropertyMap::new(),
            outputs: PropertyMap::new(),
            parent: None,
            protect: false,
            taint: false,
            external: false,
            dependencies: Vec::new(),
            init_errors: Vec::new(),
            provider: None,
            property_dependencies: NameMap::new(),
            pending_replacement: false,
            additional_secret_outputs: Vec::new(),
            aliases: Vec::new(),
            custom_timeouts: Timeouts::default(),
            import_id: None,
            retain_on_delete: false,
            deleted_with: None,
            replace_with: Vec::new(),
            created: None,
            modified: None,
            source_position: None,
            stack_trace: Vec::new(),
            ignore_changes: Vec::new(),
            hide_diff: Vec::new(),
            replace_on_changes: Vec::new(),
            replacement_trigger: Value::Null,
            refresh_before_update: false,
            view_of: None,
            resource_hooks: HookBindings::default(),
            other: serde_json::Map::new(),
        }
    }

    pub fn is_provider(&self) -> bool {
        self.type_token.starts_with(PROVIDER_TYPE_PREFIX)
    }

    /// Whether a provider keeps an object for this record, unlike a component or a provider itself.
    pub(crate) fn is_cloud_object(&self) -> bool {
        self.custom && !self.is_provider()
    }

    /// How other resources name this one as their provider.
    pub fn as_provider_ref(&self) -> ProviderRef {
        ProviderRef { urn: self.urn.clone(), id: self.id.clone() }
    }

    /// Every URN that must come earlier in the state, other than the provider's. May repeat.
    pub fn edges(&self) -> impl Iterator<Item = &Urn> {
        self.parent.iter().chain(self.non_parent_edges())
    }

    pub fn non_parent_edges(&self) -> impl Iterator<Item = &Urn> {
        (self.dependencies.iter())
            .chain(self.property_dependencies.values().flatten())
            .chain(&self.deleted_with)
            .chain(&self.replace_with)
    }

    /// [`Self::edges`] and the provider.
    pub fn needs(&self) -> impl Iterator<Item = &Urn> {
        self.edges().chain(self.provider.as_ref().map(|provider| &provider.urn))
    }

    /// Passes each mention of another resource through `change`, dropping those it answers `None`.
    pub(crate) fn rewrite_edges(&mut self, change: impl Fn(&Urn) -> Option<Urn>) {
        for edge in [&mut self.parent, &mut self.deleted_with, &mut self.view_of] {
            *edge = edge.as_ref().and_then(&change);
        }
        let lists = [&mut self.dependencies, &mut self.replace_with];
        for list in lists.into_iter().chain(self.property_dependencies.values_mut()) {
            *list = list.iter().filter_map(&change).collect();
        }
        // Without its provider a resource could never be deleted, so that edge is never dropped.
        if let Some(provider) = &mut self.provider
            && let Some(urn) = change(&provider.urn)
        {
            provider.urn = urn;
        }
    }

    /// The inputs, the outputs and the replacement trigger.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.inputs.values().chain(self.outputs.values()).chain([&self.replacement_trigger])
    }

    pub(crate) fn contains_secret(&self) -> bool {
        self.values().any(Value::contains_secret)
    }
}

impl HoldsSecrets for Resource {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        self.inputs.for_each_secret(visit);
        self.outputs.for_each_secret(visit);
        self.replacement_trigger.for_each_secret(visit);
    }
}

impl HoldsSecrets for Arc<Resource> {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        // Most records hold no secret, and stay shared.
        if self.contains_secret() {
            Arc::make_mut(self).for_each_secret(visit);
        }
    }
}

/// One instance of a provider resource: `<URN>::<ID>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderRef {
    pub urn: Urn,
    pub id: String,
}

impl ProviderRef {
    pub fn package(&self) -> &str {
        self.urn.type_token().strip_prefix(PROVIDER_TYPE_PREFIX).unwrap_or_default()
    }
}

impl FromStr for ProviderRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.rsplit_once("::");
        parts
            .and_then(|(urn, id)| Some(Self { urn: urn.parse().ok()?, id: id.to_owned() }))
            .filter(|reference| reference.urn.is_provider())
            .ok_or_else(|| Error::other(format!("{text:?} is not a reference to a provider")))
    }
}

impl TryFrom<String> for ProviderRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<ProviderRef> for String {
    fn from(reference: ProviderRef) -> Self {
        reference.to_string()
    }
}

impl Serialize for ProviderRef {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.urn, self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_that_plumb_does_not_use_survive() {
        let stored = r#"{"urn":"urn:pulumi:a::b::c:d:E::f","custom":true,"id":"1","type":"c:d:E","customTimeouts":{"create":300},"snippetID":"s","future":{"x":[1]}}"#;
        let resource: Resource = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&resource).unwrap(), stored);
    }

    #[test]
    fn nulls_and_empty_strings_read_as_absent() {
        let stored = r#"{"urn":"urn:pulumi:a::b::c:d:E::f","type":"c:d:E","parent":"","inputs":null,"propertyDependencies":{"x":null}}"#;
        let resource: Resource = serde_json::from_str(stored).unwrap();
        assert_eq!(resource.needs().count(), 0);
    }
}

//! A stack's whole state as Pulumi stores it, and the checks Pulumi makes when it loads one.

use std::collections::HashSet;
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::go::or_default;
use super::{
    Error, ErrorKind, HoldsSecrets, PULUMI_VERSION, PropertyMap, ProviderRef, Resource, Result,
    Secret, Urn,
};

/// What Pulumi calls a deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    #[serde(default)]
    pub manifest: Manifest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets_providers: Option<SecretsProvider>,
    /// Ordered so that everything referred to comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub resources: Vec<Arc<Resource>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub pending_operations: Vec<PendingOperation>,
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: serde_json::Map<String, serde_json::Value>,
    /// Fields that plumb does not use, kept as they were read.
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    pub time: String,
    pub magic: String,
    pub version: String,
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            time: "0001-01-01T00:00:00Z".into(),
            magic: String::new(),
            version: String::new(),
            other: serde_json::Map::new(),
        }
    }
}

impl Manifest {
    pub fn at(time: jiff::Timestamp) -> Self {
        let version = format!("v{PULUMI_VERSION}");
        Self { time: time.to_string(), magic: magic_of(&version), version, ..Self::default() }
    }
}

fn magic_of(version: &str) -> String {
    if version.is_empty() {
        String::new()
    } else {
        hex::encode(digest(&SHA256, version.as_bytes()))
    }
}

/// How the state's secrets are encrypted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretsProvider {
    /// `passphrase`, `cloud` or `service`.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub state: serde_json::Value,
}

/// A provider call that was started and whose outcome nobody saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingOperation {
    pub resource: Arc<Resource>,
    #[serde(rename = "type")]
    pub kind: PendingKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PendingKind {
    Creating,
    Updating,
    Deleting,
    Reading,
    Importing,
}

impl PendingKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Updating => "updating",
            Self::Deleting => "deleting",
            Self::Reading => "reading",
            Self::Importing => "importing",
        }
    }
}

/// A reason why Pulumi would refuse to load a snapshot.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    #[error("the manifest's magic does not match its version")]
    Magic,
    #[error("{0} has no type")]
    NoType(Urn),
    #[error("{0} has an ID but is not a custom resource")]
    IdOnComponent(Urn),
    #[error("{0} is in the state twice")]
    Duplicate(Urn),
    #[error("{urn} refers to {target}, which does not come before it")]
    Edge { urn: Urn, target: Urn },
    #[error("{urn} uses the provider {provider}, which does not come before it")]
    Provider { urn: Urn, provider: ProviderRef },
}

impl Snapshot {
    /// The entry with this URN that is not awaiting deletion.
    pub fn live(&self, urn: &Urn) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|resource| resource.urn == *urn && !resource.delete)
    }

    /// The resources, and those of the pending operations.
    pub(crate) fn records(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.resources.iter().chain(self.pending_operations.iter().map(|it| &it.resource))
    }

    pub(crate) fn records_mut(&mut self) -> impl Iterator<Item = &mut Arc<Resource>> {
        let intents = self.pending_operations.iter_mut().map(|it| &mut it.resource);
        self.resources.iter_mut().chain(intents)
    }

    pub fn stack_outputs(&self) -> Option<&PropertyMap> {
        let root = self.resources.iter().find(|r| r.urn.is_root_stack() && !r.delete)?;
        Some(&root.outputs)
    }

    pub fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        if self.manifest.magic != magic_of(&self.manifest.version) {
            faults.push(Fault::Magic);
        }
        let mut earlier = HashSet::new();
        let mut live = HashSet::new();
        let mut providers = HashSet::new();
        for resource in &self.resources {
            let urn = || resource.urn.clone();
            if resource.type_token.is_empty() {
                faults.push(Fault::NoType(urn()));
            }
            if !resource.custom && !resource.id.is_empty() {
                faults.push(Fault::IdOnComponent(urn()));
            }
            let mut reported = HashSet::new();
            for target in resource.edges().filter(|e| !earlier.contains(e) && reported.insert(*e)) {
                faults.push(Fault::Edge { urn: urn(), target: target.clone() });
            }
            if let Some(provider) = &resource.provider
                && !resource.pending_replacement
                && !providers.contains(&(&provider.urn, &provider.id))
            {
                faults.push(Fault::Provider { urn: urn(), provider: provider.clone() });
            }
            if !resource.delete && !live.insert(&resource.urn) {
                faults.push(Fault::Duplicate(urn()));
            }
            earlier.insert(&resource.urn);
            if resource.is_provider() {
                providers.insert((&resource.urn, &resource.id));
            }
        }
        faults
    }

    /// Fails with the first of [`Self::faults`].
    pub fn verify(&self) -> Result<()> {
        let faults = self.faults();
        let Some(first) = faults.first() else { return Ok(()) };
        let more = match faults.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        Err(Error::new(ErrorKind::InvalidState, format!("the state is invalid: {first}{more}"))
            .with_hint("`plumb state repair` shows a repair before making it"))
    }
}

impl HoldsSecrets for Snapshot {
    fn for_each_secret(&mut self, visit: &mut dyn FnMut(&mut Secret)) {
        for record in self.records_mut() {
            record.for_each_secret(visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_duplicates_are_faults() {
        let [a, b] = ["a", "b"].map(|name| Urn::new("dev", "shop", "x:y:Z", name));
        let child = Resource { parent: Some(a.clone()), ..Resource::new(b.clone()) };
        let resources = [child, Resource::new(a.clone()), Resource::new(a.clone())];
        let snapshot =
            Snapshot { resources: resources.map(Arc::new).into(), ..Snapshot::default() };
        assert_eq!(
            snapshot.faults(),
            [Fault::Edge { urn: b, target: a.clone() }, Fault::Duplicate(a)]
        );
    }
}

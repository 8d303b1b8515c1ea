//! Small states for the tests of edits.

use std::sync::Arc;

use crate::model::{Resource, Snapshot, Urn};

pub fn urn(name: &str) -> Urn {
    Urn::new("dev", "shop", "yard:index:Crate", name)
}

pub fn record(name: &str, dependencies: &[&str]) -> Resource {
    let dependencies = dependencies.iter().map(|name| urn(name)).collect();
    Resource { custom: true, id: format!("{name}-1"), dependencies, ..Resource::new(urn(name)) }
}

/// The provider `east`, and a resource that it manages.
pub fn provided(name: &str) -> (Resource, Resource) {
    let urn = Urn::new("dev", "shop", "pulumi:providers:yard", "east");
    let provider = Resource { custom: true, id: "p-1".into(), ..Resource::new(urn) };
    let user = Resource { provider: Some(provider.as_provider_ref()), ..record(name, &[]) };
    (provider, user)
}

pub fn state(records: impl IntoIterator<Item = Resource>) -> Snapshot {
    Snapshot { resources: records.into_iter().map(Arc::new).collect(), ..Snapshot::default() }
}

pub fn names(state: &Snapshot) -> Vec<&str> {
    state.resources.iter().map(|record| record.urn.name()).collect()
}

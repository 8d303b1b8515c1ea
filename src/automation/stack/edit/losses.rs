//! What a stack loses track of when one state takes the place of another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{PendingKind, ProviderRef, Resource, Snapshot, Urn, same_properties};

/// The records of `before` whose objects `after` does not manage.
pub(super) fn unmanaged<'s>(before: &'s Snapshot, after: &Snapshot) -> Vec<&'s Arc<Resource>> {
    let mut by_urn: HashMap<(&Urn, &str), &Resource> = HashMap::new();
    let mut by_creation_time = HashSet::new();
    let mut by_type: HashMap<(&str, &str), Vec<&Resource>> = HashMap::new();
    for record in managed(after) {
        by_urn.insert((&record.urn, &record.id), record);
        if let Some(created) = record.created {
            by_creation_time.insert((record.id.as_str(), created));
        }
        by_type.entry((&record.type_token, &record.id)).or_default().push(record);
    }
    let providers = Providers::of([before, after]);

    // An ID alone proves little: it can be a hash of the content, or a name within one region.
    let is_kept = |old: &Resource| {
        let id = old.id.as_str();
        if old.created.is_some_and(|created| by_creation_time.contains(&(id, created))) {
            return true;
        }
        if by_urn.get(&(&old.urn, id)).is_some_and(|new| providers.are_alike(old, new)) {
            return true;
        }
        let mut same_ids = by_type.get(&(old.type_token.as_str(), id)).into_iter().flatten();
        same_ids
            .any(|new| same_properties(&old.inputs, &new.inputs) && providers.are_alike(old, new))
    };
    managed(before).filter(|record| !is_kept(record)).collect()
}

/// What `before` has as pending creates, and `after` does not.
pub(super) fn dropped_creates<'s>(before: &'s Snapshot, after: &Snapshot) -> Vec<&'s Urn> {
    let kept: HashSet<_> = pending_creates(after).collect();
    pending_creates(before).filter(|urn| !kept.contains(urn)).collect()
}

fn pending_creates(state: &Snapshot) -> impl Iterator<Item = &Urn> {
    let creates = state.pending_operations.iter().filter(|it| it.kind == PendingKind::Creating);
    creates.map(|operation| &operation.resource.urn)
}

/// The records of objects that exist and that the stack owns, old copies included.
fn managed(state: &Snapshot) -> impl Iterator<Item = &Arc<Resource>> {
    let owned = state.resources.iter().filter(|it| it.is_cloud_object() && !it.external);
    owned.filter(|record| !record.pending_replacement && !record.id.is_empty())
}

struct Providers<'s>(HashMap<ProviderRef, &'s Resource>);

impl<'s> Providers<'s> {
    fn of(states: [&'s Snapshot; 2]) -> Self {
        let records = states.into_iter().flat_map(|state| &state.resources);
        let providers = records.filter(|record| record.is_provider());
        Self(providers.map(|provider| (provider.as_provider_ref(), &**provider)).collect())
    }

    /// Whether the providers of two records reach the same objects, as far as the states tell.
    fn are_alike(&self, a: &Resource, b: &Resource) -> bool {
        let settings = |record: &Resource| {
            let mut inputs = self.0.get(record.provider.as_ref()?)?.inputs.clone();
            // Secrets are sealed here, and cannot be compared.
            inputs.retain(|key, value| {
                key != "version" && !key.starts_with("__") && !value.contains_secret()
            });
            Some(inputs)
        };
        a.provider == b.provider || settings(a) == settings(b)
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{provided, record, state, urn};
    use super::*;

    fn lost(before: Vec<Resource>, after: Vec<Resource>) -> Vec<String> {
        let (before, after) = (state(before), state(after));
        unmanaged(&before, &after).iter().map(|record| record.id.clone()).collect()
    }

    #[test]
    fn an_object_is_lost_unless_a_record_still_owns_it() {
        let db = || record("db", &[]);
        for after in [
            Resource { id: "db-0".into(), ..db() },
            Resource { external: true, ..db() },
            Resource { pending_replacement: true, ..db() },
            Resource { urn: urn("twin"), inputs: [("path".into(), "b".into())].into(), ..db() },
        ] {
            assert_eq!(lost(vec![db()], vec![after]), ["db-1"]);
        }
        for after in [Resource { urn: urn("renamed"), ..db() }, Resource { delete: true, ..db() }] {
            assert_eq!(lost(vec![db()], vec![after]), [""; 0]);
        }
        assert_eq!(lost(vec![Resource { delete: true, ..db() }], vec![]), ["db-1"]);
        assert_eq!(lost(vec![Resource { external: true, ..db() }], vec![]), [""; 0]);
    }

    #[test]
    fn one_id_in_another_region_is_another_object() {
        let under = |key: &str, value: &str| {
            let (mut provider, mut db) = provided("db");
            provider.id = value.into();
            provider.inputs.insert(key.into(), value.into());
            db.provider = Some(provider.as_provider_ref());
            vec![provider, db]
        };
        assert_eq!(lost(under("region", "east"), under("region", "west")), ["db-1"]);
        assert_eq!(lost(under("version", "1.0.0"), under("version", "2.0.0")), [""; 0]);
    }
}

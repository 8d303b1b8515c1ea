//! Mends a state that fails Pulumi's load-time checks, without forgetting any cloud object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{Fault, Instances, Manifest, Resource, Snapshot, Urn};

/// Leaves the faults that only a person can decide about, such as two objects under one URN.
pub(super) fn repair(state: &mut Snapshot) {
    if state.faults().contains(&Fault::Magic) {
        state.manifest = Manifest::at(jiff::Timestamp::now());
    }
    for record in state.resources.iter_mut().filter(|record| record.type_token.is_empty()) {
        Arc::make_mut(record).type_token = record.urn.type_token().to_owned();
    }
    drop_repeats(&mut state.resources);
    find_providers(&mut state.resources);
    *state = Instances::from_snapshot(std::mem::take(state)).to_snapshot();
    drop_dangling_edges(&mut state.resources);
}

/// Keeps the last of several live records of the same object.
fn drop_repeats(records: &mut Vec<Arc<Resource>>) {
    let mut seen = HashSet::new();
    records.reverse();
    records.retain(|record| record.delete || seen.insert((record.urn.clone(), record.id.clone())));
    records.reverse();
}

/// Points a reference to a provider instance that is gone at the live one of the same URN.
fn find_providers(records: &mut [Arc<Resource>]) {
    let providers = || records.iter().filter(|record| record.is_provider());
    let known: HashSet<_> = providers().map(|provider| provider.as_provider_ref()).collect();
    let live = providers().filter(|provider| !provider.delete);
    let live: HashMap<_, _> = live.map(|one| (one.urn.clone(), one.as_provider_ref())).collect();
    for record in records {
        let lost = record.provider.as_ref().filter(|reference| !known.contains(reference));
        if let Some(found) = lost.and_then(|reference| live.get(&reference.urn)) {
            Arc::make_mut(record).provider = Some(found.clone());
        }
    }
}

/// A child keeps its URN when its parent goes, so that the program still finds it.
fn drop_dangling_edges(records: &mut [Arc<Resource>]) {
    let mut earlier: HashSet<Urn> = HashSet::new();
    for record in records {
        if record.edges().any(|edge| !earlier.contains(edge)) {
            Arc::make_mut(record).rewrite_edges(|edge| earlier.get(edge).cloned());
        }
        earlier.insert(record.urn.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{names, provided, record, state, urn};
    use super::*;

    #[test]
    fn order_missing_edges_cycles_and_repeats_are_mended() {
        let mut state = state([
            record("b", &["a", "gone"]),
            record("a", &[]),
            record("x", &["y"]),
            record("y", &["x"]),
            record("a", &[]),
        ]);
        repair(&mut state);
        assert_eq!((names(&state), state.faults()), (vec!["a", "b", "x", "y"], vec![]));
        assert_eq!(state.resources[1].dependencies, [urn("a")]);
    }

    #[test]
    fn a_stale_provider_id_is_replaced() {
        let (provider, user) = provided("user");
        let mut state = state([user, Resource { id: "newer".into(), ..provider }]);
        repair(&mut state);
        assert_eq!((names(&state), state.faults()), (vec!["east", "user"], vec![]));
    }

    #[test]
    fn two_objects_under_one_urn_are_both_kept() {
        let mut state =
            state([record("a", &[]), Resource { id: "a-2".into(), ..record("a", &[]) }]);
        repair(&mut state);
        assert_eq!(state.faults(), [Fault::Duplicate(urn("a"))]);
    }
}

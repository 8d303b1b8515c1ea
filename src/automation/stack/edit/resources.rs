//! Edits of single resources: forget, rename, mark.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{Error, InstanceId, Instances, Resource, Result, Snapshot, Urn};

/// How many resources an error names before it counts the rest.
const LISTED: usize = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct DeleteOptions {
    /// Takes along what needs them.
    pub dependents: bool,
    /// Ignores protection.
    pub force: bool,
}

pub(super) fn delete(state: &mut Snapshot, urns: &[Urn], options: DeleteOptions) -> Result<()> {
    require(state, urns)?;
    let urns: HashSet<_> = urns.iter().collect();
    let graph = Instances::from_snapshot(state.clone());
    let named = graph.iter().filter(|(_, instance)| urns.contains(&instance.record.urn));
    let named: HashSet<InstanceId> = named.map(|(id, _)| id).collect();
    let mut seen = HashSet::new();
    let mut records = named.iter().map(|id| &state.resources[id.0]);
    if let Some(twin) = records.find(|record| !seen.insert(&record.urn)) {
        return Err(ambiguous(state, &twin.urn));
    }

    let going = graph.needing(named.iter().copied());
    let mut users = Vec::new();
    let mut protected = Vec::new();
    for (id, instance) in graph.iter().filter(|(id, _)| going.contains(id)) {
        if !named.contains(&id) {
            users.push(&instance.record.urn);
        }
        if instance.record.protect {
            protected.push(&instance.record.urn);
        }
    }
    if !options.dependents && !users.is_empty() {
        return Err(Error::other(format!("these resources depend on it:{}", list(&users)))
            .with_hint("remove them first, or pass --target-dependents to remove them too"));
    }
    if !options.force && !protected.is_empty() {
        return Err(protection(&protected));
    }
    let mut positions = (0..).map(InstanceId);
    state.resources.retain(|_| positions.next().is_some_and(|id| !going.contains(&id)));
    Ok(())
}

pub(super) fn delete_copy(state: &mut Snapshot, urn: &Urn, id: &str, force: bool) -> Result<()> {
    let Some(position) = state.resources.iter().position(|it| it.urn == *urn && it.id == id) else {
        return Err(Error::other(format!("the state has no copy of {urn} with the ID {id}")));
    };
    if state.resources[position].protect && !force {
        return Err(protection(&[urn]));
    }
    state.resources.remove(position);
    // What depends on the URN may have come between this copy and the next.
    *state = Instances::from_snapshot(std::mem::take(state)).to_snapshot();
    Ok(())
}

pub(super) fn rename(state: &mut Snapshot, urn: &Urn, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::other("a resource's name cannot be empty"));
    }
    relocate(state, &[(urn.clone(), urn.with_name(name))])
}

/// A new parent may not exist yet, so each record keeps its own until the next update.
pub(super) fn relocate(state: &mut Snapshot, urns: &[(Urn, Urn)]) -> Result<()> {
    require(state, &urns.iter().map(|(from, _)| from.clone()).collect::<Vec<_>>())?;
    let mut taken: HashSet<_> = state.resources.iter().map(|resource| &resource.urn).collect();
    for (from, to) in urns {
        if from.is_root_stack() {
            return Err(Error::other("the stack's own resource is named after the stack")
                .with_hint("`plumb stack rename NAME` renames both"));
        }
        if (from.stack(), from.project(), from.type_token())
            != (to.stack(), to.project(), to.type_token())
        {
            return Err(Error::other(format!("{to} is of another stack or type than {from}")));
        }
        if !taken.insert(to) {
            return Err(Error::other(format!("the state already has a resource {to}")));
        }
    }
    let renamed: HashMap<_, _> = urns.iter().map(|(from, to)| (from, to)).collect();
    let change = |urn: &Urn| renamed.get(urn).map_or(urn, |to| *to).clone();
    for record in state.records_mut() {
        let is_renamed = |urn: &Urn| renamed.contains_key(urn);
        if is_renamed(&record.urn) || record.needs().chain(&record.view_of).any(is_renamed) {
            let record = Arc::make_mut(record);
            record.urn = change(&record.urn);
            record.rewrite_edges(|used| Some(change(used)));
        }
    }
    Ok(())
}

/// Changes every copy of each resource.
pub(super) fn mark(state: &mut Snapshot, urns: &[Urn], set: impl Fn(&mut Resource)) -> Result<()> {
    require(state, urns)?;
    let urns: HashSet<_> = urns.iter().collect();
    for record in state.resources.iter_mut().filter(|record| urns.contains(&record.urn)) {
        set(Arc::make_mut(record));
    }
    Ok(())
}

pub(super) fn clear_pending(state: &mut Snapshot, urns: &[Urn]) -> Result<()> {
    let pending: HashSet<_> = state.pending_operations.iter().map(|op| &op.resource.urn).collect();
    if let Some(urn) = urns.iter().find(|urn| !pending.contains(urn)) {
        return Err(Error::other(format!("the state has no pending operation on {urn}")));
    }
    let urns: HashSet<_> = urns.iter().collect();
    state.pending_operations.retain(|operation| !urns.contains(&operation.resource.urn));
    Ok(())
}

pub(super) fn require(state: &Snapshot, urns: &[Urn]) -> Result<()> {
    let known: HashSet<_> = state.resources.iter().map(|resource| &resource.urn).collect();
    match urns.iter().find(|urn| !known.contains(urn)) {
        None => Ok(()),
        Some(urn) => Err(Error::other(format!("the state has no resource {urn}"))
            .with_hint("`plumb stack --show-urns` lists the resources")),
    }
}

fn ambiguous(state: &Snapshot, urn: &Urn) -> Error {
    let copies = state.resources.iter().filter(|copy| copy.urn == *urn);
    let describe = |copy: &Arc<Resource>| {
        format!("\n  {}{}", copy.id, if copy.delete { " (awaits deletion)" } else { "" })
    };
    let ids: String = copies.map(describe).collect();
    Error::other(format!("the state has several copies of {urn}:{ids}"))
        .with_hint("choose one with --id")
}

fn protection(urns: &[&Urn]) -> Error {
    Error::other(format!("these resources are protected:{}", list(urns)))
        .with_hint("run `plumb state unprotect URN` first, or pass --force")
}

fn list(urns: &[&Urn]) -> String {
    let named: String = urns.iter().take(LISTED).map(|urn| format!("\n  {urn}")).collect();
    match urns.len().saturating_sub(LISTED) {
        0 => named,
        more => format!("{named}\n  and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{names, provided, record, state, urn};
    use super::*;

    const WITH_DEPENDENTS: DeleteOptions = DeleteOptions { dependents: true, force: false };

    #[test]
    fn a_provider_and_a_parent_count_as_dependencies() {
        let (provider, user) = provided("user");
        let child = Resource { parent: Some(urn("user")), ..record("child", &[]) };
        let mut state = state([provider.clone(), user, child, record("other", &[])]);
        let named = [provider.urn];
        let refusal = delete(&mut state, &named, DeleteOptions::default()).unwrap_err();
        assert!(refusal.message().ends_with(&format!("{}\n  {}", urn("user"), urn("child"))));
        delete(&mut state, &named, WITH_DEPENDENTS).unwrap();
        assert_eq!(names(&state), ["other"]);
    }

    #[test]
    fn a_protected_dependent_stops_a_delete() {
        let user = Resource { protect: true, ..record("b", &["a"]) };
        let mut state = state([record("a", &[]), user]);
        let refusal = delete(&mut state, &[urn("a")], WITH_DEPENDENTS).unwrap_err();
        assert!(refusal.message().starts_with("these resources are protected"));
        assert_eq!(names(&state), ["a", "b"]);
    }

    #[test]
    fn one_of_several_copies_is_chosen_by_its_id() {
        let old = Resource { delete: true, id: "a-0".into(), ..record("a", &[]) };
        let mut state = state([old, record("b", &["a"]), record("a", &[])]);
        let refusal =
            delete(&mut state, &[urn("a")], DeleteOptions { force: true, ..WITH_DEPENDENTS })
                .unwrap_err();
        assert!(refusal.message().ends_with("a-0 (awaits deletion)\n  a-1"), "{refusal}");
        delete_copy(&mut state, &urn("a"), "a-0", false).unwrap();
        assert_eq!((names(&state), state.faults()), (vec!["a", "b"], vec![]));
    }

    #[test]
    fn a_renamed_provider_keeps_its_resources() {
        let (provider, user) = provided("user");
        let mut state = state([provider.clone(), user]);
        rename(&mut state, &provider.urn, "west").unwrap();
        assert_eq!((names(&state), state.faults()), (vec!["west", "user"], vec![]));
    }
}

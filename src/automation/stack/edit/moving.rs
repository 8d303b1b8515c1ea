//! Moves resources from one stack's state into another's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{EditPreview, relative, resources};
use crate::automation::Stack;
use crate::blocking;
use crate::model::{
    Error, ProviderRef, Resource, Result, Snapshot, StackIdentity, Urn, same_properties,
};

#[derive(Clone)]
#[non_exhaustive]
pub struct MovePreview {
    /// The resources that move, under their present URNs.
    pub moved: Vec<Urn>,
    /// Each resource that loses a dependency, because the two end up in different stacks.
    pub severed: Vec<(Urn, Urn)>,
    pub(super) source: (Stack, EditPreview),
    pub(super) destination: (Stack, EditPreview),
}

pub async fn preview_move(
    source: &Stack,
    urns: &[Urn],
    with_parents: bool,
    destination: &Stack,
) -> Result<MovePreview> {
    if source.identity() == destination.identity() {
        return Err(Error::other("the source and the destination are the same stack"));
    }
    let (from, to) = tokio::try_join!(source.load(), destination.load())?;
    let urns = urns.to_vec();
    let (from, to, moving) = blocking::run(move || {
        from.snapshot.verify()?;
        to.snapshot.verify()?;
        let moving = choose(&from.snapshot, &urns, with_parents)?;
        Ok::<_, Error>((from, to, moving))
    })
    .await?;
    let (staying, leaving) = split(&from.snapshot, &moving);
    let (mut leaving, mut arrived) =
        tokio::try_join!(source.decrypt(leaving), destination.decrypt(to.snapshot.clone()))?;
    if project_of(source, &leaving) != project_of(destination, &arrived)
        || source.workspace().directory() != destination.workspace().directory()
    {
        let directory = source.project().ok().map(|project| project.program_directory());
        for record in &mut leaving.resources {
            if let Some(directory) = &directory {
                relative::make_absolute(Arc::make_mut(record), directory);
            }
            relative::refuse_move(record)?;
        }
    }
    let names = destination.urn_identity();
    let arrived =
        blocking::run(move || merge(&leaving, &mut arrived, &names).map(|()| arrived)).await?;
    let cipher = destination.keys().for_writing(&to.snapshot).await?;
    let arrived = destination.keys().reseal(arrived, cipher.as_ref()).await?;

    let description = format!("Move resources from {} to {}", source.name(), destination.name());
    let (source, destination) = (source.clone(), destination.clone());
    blocking::run(move || {
        let urns = from.snapshot.resources.iter().map(|record| &record.urn);
        Ok(MovePreview {
            moved: urns.filter(|urn| moving.contains(urn)).cloned().collect(),
            severed: severed_edges(&from.snapshot, &moving),
            source: (source, EditPreview::checked(description.clone(), from, staying)?),
            destination: (destination, EditPreview::checked(description, to, arrived)?),
        })
    })
    .await
}

/// The URNs tell it, since in the legacy layout a stack's name does not.
fn project_of(stack: &Stack, state: &Snapshot) -> String {
    match state.resources.first() {
        Some(first) => first.urn.project().to_owned(),
        None => stack.urn_identity().project,
    }
}

fn severed_edges(state: &Snapshot, moving: &HashSet<Urn>) -> Vec<(Urn, Urn)> {
    let mut severed = BTreeSet::new();
    for record in &state.resources {
        for used in record.non_parent_edges() {
            if moving.contains(&record.urn) != moving.contains(used) {
                severed.insert((record.urn.clone(), used.clone()));
            }
        }
    }
    severed.into_iter().collect()
}

fn choose(state: &Snapshot, urns: &[Urn], with_parents: bool) -> Result<HashSet<Urn>> {
    resources::require(state, urns)?;
    if let Some(provider) = urns.iter().find(|urn| urn.is_provider()) {
        return Err(Error::other(format!("{provider} is a provider, and cannot be moved"))
            .with_hint("a provider is copied along with the resources that use it"));
    }
    let mut moving: HashSet<Urn> = urns.iter().cloned().collect();
    let movable = |urn: &&Urn| !urn.is_provider() && !urn.is_root_stack();
    // A parent comes before its children, so one pass each way reaches every generation.
    if with_parents {
        for record in state.resources.iter().rev() {
            if moving.contains(&record.urn) {
                moving.extend(record.parent.iter().filter(movable).cloned());
            }
        }
    }
    for record in state.resources.iter().filter(|record| movable(&&record.urn)) {
        if record.parent.iter().chain(&record.view_of).any(|owner| moving.contains(owner)) {
            moving.insert(record.urn.clone());
        }
    }
    moving.retain(|urn| !urn.is_root_stack());
    match state.pending_operations.iter().find(|op| moving.contains(&op.resource.urn)) {
        None => Ok(moving),
        Some(pending) => {
            Err(Error::other(format!("{} has a pending operation", pending.resource.urn))
                .with_hint("run `plumb refresh` first, which says how to merge a create"))
        }
    }
}

/// What stays, and what leaves together with the providers that it needs.
fn split(state: &Snapshot, moving: &HashSet<Urn>) -> (Snapshot, Snapshot) {
    let leaves = |record: &Resource| moving.contains(&record.urn);
    let users = state.resources.iter().filter(|record| leaves(record));
    let providers: HashSet<_> = users.filter_map(|record| record.provider.as_ref()).collect();
    let mut leaving = Snapshot { pending_operations: Vec::new(), ..state.clone() };
    leaving.resources.retain(|one| leaves(one) || providers.contains(&one.as_provider_ref()));

    let mut staying = state.clone();
    staying.resources.retain(|record| !leaves(record));
    for record in &mut staying.resources {
        if record.edges().any(|edge| moving.contains(edge)) {
            rewrite_edges(Arc::make_mut(record), |edge| {
                if moving.contains(edge) { None } else { Some(edge.clone()) }
            });
        }
    }
    (staying, leaving)
}

/// Adds `arriving` to `state` under the URNs of `stack`. Both have their secrets open.
fn merge(arriving: &Snapshot, state: &mut Snapshot, stack: &StackIdentity) -> Result<()> {
    let known_root = state.resources.iter().find(|record| record.urn.is_root_stack());
    let root = known_root.map_or_else(|| stack.root_urn(), |root| root.urn.clone());
    if known_root.is_none() {
        state.resources.insert(0, Arc::new(Resource::new(root.clone())));
    }
    let mut copies: HashMap<Urn, Vec<Arc<Resource>>> = HashMap::new();
    for record in &state.resources {
        copies.entry(record.urn.clone()).or_default().push(record.clone());
    }
    let live = state.resources.iter().filter(|record| !record.delete);
    let present: HashMap<Urn, Arc<Resource>> = live.map(|r| (r.urn.clone(), r.clone())).collect();

    let mut new_urns: HashMap<Urn, Urn> = HashMap::new();
    let mut new_providers: HashMap<ProviderRef, ProviderRef> = HashMap::new();
    for old in &arriving.resources {
        let mut record = Resource::clone(old);
        rewrite_edges(&mut record, |edge| new_urns.get(edge).cloned());
        let parent = record.parent.get_or_insert_with(|| root.clone());
        let qualified = Urn::qualify(Some(parent), &old.type_token);
        record.urn = Urn::new(root.stack(), root.project(), &qualified, old.urn.name());
        record.provider =
            old.provider.as_ref().map(|it| new_providers.get(it).unwrap_or(it).clone());
        new_urns.insert(old.urn.clone(), record.urn.clone());

        let existing = present.get(&record.urn);
        if record.is_provider() {
            let same =
                |existing: &&Arc<Resource>| same_properties(&existing.inputs, &record.inputs);
            let existing = existing.filter(same);
            let reference = existing.map_or(&record, AsRef::as_ref).as_provider_ref();
            new_providers.insert(old.as_provider_ref(), reference);
            if existing.is_some() {
                continue;
            }
        }
        // A move that stopped halfway has brought it here already.
        if copies.get(&record.urn).into_iter().flatten().any(|it| is_same_record(it, &record)) {
            continue;
        }
        if existing.is_some() {
            return Err(Error::other(format!("the destination already has {}", record.urn))
                .with_hint("give one of the two another name with `plumb state rename URN NAME`"));
        }
        if let Some(name) = record.other.get("extensionRef").and_then(|name| name.as_str())
            && let Some(extension) = arriving.other.get("extensions").and_then(|all| all.get(name))
        {
            let extensions = state.other.entry("extensions").or_insert(serde_json::json!({}));
            if let Some(all) = extensions.as_object_mut() {
                all.insert(name.into(), extension.clone());
            }
        }
        state.resources.push(Arc::new(record));
    }
    Ok(())
}

fn is_same_record(a: &Resource, b: &Resource) -> bool {
    (&a.id, a.created, a.delete, &a.provider) == (&b.id, b.created, b.delete, &b.provider)
        && same_properties(&a.inputs, &b.inputs)
        && same_properties(&a.outputs, &b.outputs)
}

/// Rewrites edges, and drops the property dependencies that lose all of theirs.
fn rewrite_edges(record: &mut Resource, change: impl Fn(&Urn) -> Option<Urn>) {
    let keeps_any =
        |urns: &Vec<Urn>| urns.is_empty() || urns.iter().any(|urn| change(urn).is_some());
    record.property_dependencies.retain(|_, urns| keeps_any(urns));
    record.rewrite_edges(&change);
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{names, provided, record, state, urn};
    use super::*;

    fn prod() -> StackIdentity {
        let [organization, project, stack] = ["organization", "shop", "prod"].map(String::from);
        StackIdentity { organization, project, stack }
    }

    fn moved(source: &Snapshot, name: &str, into: &mut Snapshot) -> Result<Snapshot> {
        let (staying, leaving) = split(source, &choose(source, &[urn(name)], false)?);
        merge(&leaving, into, &prod()).map(|()| staying)
    }

    #[test]
    fn children_and_providers_come_along_and_other_edges_are_cut() {
        let (provider, parent) = provided("parent");
        let child = Resource { parent: Some(urn("parent")), ..record("child", &["base"]) };
        let source =
            state([provider, record("base", &[]), parent, child, record("user", &["child"])]);
        let mut destination = Snapshot::default();
        let staying = moved(&source, "parent", &mut destination).unwrap();

        assert_eq!((names(&staying), staying.faults()), (vec!["east", "base", "user"], vec![]));
        assert_eq!(names(&destination), ["shop-prod", "east", "parent", "child"]);
        assert_eq!(destination.faults(), []);
        assert_eq!(
            destination.resources[3].urn.as_str(),
            "urn:pulumi:prod::shop::yard:index:Crate$yard:index:Crate::child"
        );
    }

    #[test]
    fn what_has_arrived_already_is_not_added_again() {
        let (provider, first) = provided("first");
        let mut destination = Snapshot::default();
        let source = state([provider.clone(), first.clone()]);
        moved(&source, "first", &mut destination).unwrap();
        moved(&source, "first", &mut destination).unwrap();
        assert_eq!(names(&destination), ["shop-prod", "east", "first"]);

        let another = state([provider, Resource { id: "another".into(), ..first }]);
        let refusal = moved(&another, "first", &mut destination).unwrap_err();
        assert!(refusal.message().starts_with("the destination already has"), "{refusal}");
    }

    #[test]
    fn a_provider_is_shared_only_if_its_settings_are_the_same() {
        let ((provider, first), (_, second)) = (provided("first"), provided("second"));
        let mut destination = Snapshot::default();
        moved(&state([provider.clone(), first]), "first", &mut destination).unwrap();

        let inputs = [("region".into(), "west".into())].into();
        let elsewhere = state([Resource { inputs, ..provider.clone() }, second.clone()]);
        let refusal = moved(&elsewhere, "second", &mut destination.clone()).unwrap_err();
        assert!(refusal.message().ends_with("pulumi:providers:yard::east"), "{refusal}");

        moved(&state([provider, second]), "second", &mut destination).unwrap();
        assert_eq!(names(&destination), ["shop-prod", "east", "first", "second"]);
    }
}

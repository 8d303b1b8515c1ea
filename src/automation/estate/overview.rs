//! What the backends say of an estate's members, with a few listings for all of them.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::Estate;
use crate::automation::Stack;
use crate::automation::catalog::{Outline, outlines};
use crate::model::{Error, Result, RunInfo};
use crate::store::Listed;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemberStatus {
    pub last_update: Option<Timestamp>,
    pub resource_count: usize,
    pub is_locked: bool,
    /// The runs that wait for an answer, oldest first.
    pub waiting: Vec<RunInfo>,
    /// The members that its state has references to.
    pub needs: BTreeSet<usize>,
    /// Why the rest is not known.
    pub error: Option<Error>,
}

pub(super) async fn overview(estate: &Estate) -> Vec<MemberStatus> {
    let mut statuses = recorded(estate).await;
    for members in by_backend(estate) {
        if let Err(error) = add_waiting_runs(&members, &mut statuses).await {
            for (member, _) in members {
                statuses[member].error.get_or_insert(error.clone());
            }
        }
    }
    statuses
}

/// Without the waiting runs.
pub(super) async fn recorded(estate: &Estate) -> Vec<MemberStatus> {
    let failed = |error| MemberStatus { error, ..MemberStatus::default() };
    let mut statuses: Vec<_> =
        estate.members.iter().map(|it| failed(it.stack.clone().err())).collect();
    let located = estate
        .members
        .iter()
        .enumerate()
        .filter_map(|(place, it)| Some((it.location.as_deref()?, place)));
    let places: HashMap<_, _> = located.collect();
    for members in by_backend(estate) {
        let found = read_all(&members).await;
        for (index, (member, stack)) in members.into_iter().enumerate() {
            let (is_locked, outline) = match found.as_ref().and_then(|all| all[index].as_ref()) {
                Ok(found) => found,
                Err(error) => {
                    statuses[member] = failed(Some(error.clone()));
                    continue;
                }
            };
            let upstream = outline.upstream(stack.workspace()).await;
            let needs =
                upstream.iter().filter_map(|location| places.get(location.as_str()).copied());
            statuses[member] = MemberStatus {
                last_update: outline.last_update,
                resource_count: outline.resource_count,
                is_locked: *is_locked,
                needs: needs.filter(|other| *other != member).collect(),
                ..MemberStatus::default()
            };
        }
    }
    statuses
}

type Members<'e> = Vec<(usize, &'e Stack)>;

fn by_backend(estate: &Estate) -> Vec<Members<'_>> {
    let mut groups: HashMap<String, Members> = HashMap::new();
    for (place, member) in estate.members.iter().enumerate() {
        if let Ok(stack) = &member.stack {
            groups.entry(stack.workspace().backend_location()).or_default().push((place, stack));
        }
    }
    groups.into_values().collect()
}

/// For each member, whether it is locked and its outline.
async fn read_all(members: &Members<'_>) -> Result<Vec<Result<(bool, Outline)>>> {
    let workspace = members[0].1.workspace();
    let backend = workspace.backend();
    let catalog = backend.catalog().await?.into_iter();
    let catalog: HashMap<_, _> = catalog.map(|it| (backend.locate(&it.stack), it)).collect();
    let mut stacks: Vec<Listed> = Vec::new();
    for (_, stack) in members {
        let gone = || Listed { stack: stack.identity().clone(), revision: None, is_locked: false };
        stacks.push(catalog.get(&stack.store().location()).cloned().unwrap_or_else(gone));
    }
    let outlines = outlines(workspace, stacks.clone()).await;
    Ok(stacks
        .iter()
        .zip(outlines)
        .map(|(listed, outline)| Ok((listed.is_locked, outline?)))
        .collect())
}

async fn add_waiting_runs(members: &Members<'_>, statuses: &mut [MemberStatus]) -> Result<()> {
    let backend = members[0].1.workspace().backend();
    let waiting = backend.stacks_with_waiting_runs().await?;
    let waiting: BTreeSet<_> = waiting.iter().map(|stack| backend.locate(stack)).collect();
    for (member, stack) in members.iter().filter(|(_, it)| waiting.contains(&it.store().location()))
    {
        if let Some(logs) = backend.run_logs(stack.identity()) {
            statuses[*member].waiting = logs.waiting_runs().await?;
        }
    }
    Ok(())
}

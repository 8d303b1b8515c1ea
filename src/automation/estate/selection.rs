//! Chooses some of an estate's members, and those that references tie to them.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use super::{Estate, Member, changed, overview};
use crate::automation::{Access, Request};
use crate::model::{Context, Error, ErrorKind, Operation, Result};

/// A member must fit each kind of filter that is given.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// Its project is in one of these folders or below. `*` stops at a slash, and `**` does not.
    pub paths: Vec<String>,
    /// Its stack has all of these, each as `name` or `name=value`.
    pub tags: Vec<String>,
    /// Its files have changed since the branch left this Git revision, or it reads one whose have.
    pub changed_since: Option<String>,
    /// Adds what the chosen members read, at any distance.
    pub upstream: bool,
    /// Adds what reads them.
    pub downstream: bool,
}

type Members = BTreeSet<usize>;

pub(super) async fn select(
    estate: &Estate,
    selection: &Selection,
    request: &Request,
) -> Result<Estate> {
    let mut chosen: Members = (0..estate.members.len()).collect();
    if !selection.paths.is_empty() {
        chosen = in_paths(estate, &selection.paths)?;
    }
    if !selection.tags.is_empty() {
        chosen = with_tags(estate, chosen, &selection.tags).await?;
    }
    let mut changed = None;
    if let Some(revision) = &selection.changed_since {
        changed = Some(changed::members(estate, revision).await?);
    }
    let follows_references = selection.upstream || selection.downstream || changed.is_some();
    if !follows_references {
        return Ok(estate.with_members(chosen));
    }

    let mut needs = match request.operation {
        Operation::Update => needs(estate).await,
        _ => overview::recorded(estate).await.into_iter().map(|status| status.needs).collect(),
    };
    if let Some(changed) = changed {
        chosen = &chosen & &with_downstream(changed, &needs);
    }
    let mut all =
        if selection.downstream { with_downstream(chosen.clone(), &needs) } else { chosen.clone() };
    if selection.upstream {
        let mut upstream = with_upstream(chosen, &needs);
        // A program may have gained a reference that its state does not have yet.
        while request.operation == Operation::Update && upstream.len() < needs.len() {
            add_previewed(estate, &upstream, &mut needs).await;
            let further = with_upstream(upstream.clone(), &needs);
            if further == upstream {
                break;
            }
            upstream = further;
        }
        all.extend(upstream);
    }
    Ok(estate.with_members(all))
}

/// What each member's state has references to. One that has never been deployed is previewed for that.
async fn needs(estate: &Estate) -> Vec<Members> {
    let statuses = overview::recorded(estate).await;
    let undeployed = (0..statuses.len()).filter(|member| statuses[*member].resource_count == 0);
    let undeployed: Members = undeployed.collect();
    let mut needs: Vec<_> = statuses.into_iter().map(|status| status.needs).collect();
    add_previewed(estate, &undeployed, &mut needs).await;
    needs
}

/// Adds what the programs of `members` read, as far as their previews get.
async fn add_previewed(estate: &Estate, members: &Members, needs: &mut [Members]) {
    if members.is_empty() {
        return;
    }
    let request = Request::new(Operation::Update).previewed();
    let report = estate.start_only(members, &request).await.finish().await;
    for member in members {
        needs[*member].extend(&report.members[*member].needs);
    }
}

fn with_upstream(mut members: Members, needs: &[Members]) -> Members {
    let mut ahead: Vec<_> = members.iter().copied().collect();
    while let Some(member) = ahead.pop() {
        ahead.extend(needs[member].iter().filter(|need| members.insert(**need)));
    }
    members
}

fn with_downstream(members: Members, needs: &[Members]) -> Members {
    let mut readers = vec![Members::new(); needs.len()];
    for (reader, needs) in needs.iter().enumerate() {
        for need in needs {
            readers[*need].insert(reader);
        }
    }
    with_upstream(members, &readers)
}

fn in_paths(estate: &Estate, patterns: &[String]) -> Result<Members> {
    let mut chosen = Members::new();
    for pattern in patterns {
        let path = Path::new(pattern);
        let parts = path.strip_prefix(&estate.root).unwrap_or(path).components();
        let plain: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
        let glob = GlobBuilder::new(&plain.to_string_lossy()).literal_separator(true).build();
        let glob = glob.map(|glob| glob.compile_matcher());
        let fits = |member: &Member| {
            let mut folders = member.path.ancestors().filter(|folder| *folder != Path::new(""));
            member.path.starts_with(&plain)
                || glob.as_ref().is_ok_and(|glob| folders.any(|it| glob.is_match(it)))
        };
        let found: Members =
            (0..estate.members.len()).filter(|it| fits(&estate.members[*it])).collect();
        if found.is_empty() {
            let message = format!("no project with a stack {} is in {pattern}", estate.name);
            return Err(
                Error::new(ErrorKind::Usage, message).with_hint("`plumb estate` lists their paths")
            );
        }
        chosen.extend(found);
    }
    Ok(chosen)
}

/// A member that cannot be opened stays, so that it is reported.
async fn with_tags(estate: &Estate, members: Members, wanted: &[String]) -> Result<Members> {
    let mut chosen = Members::new();
    let mut is_found = false;
    for place in members {
        let member = &estate.members[place];
        let Ok(stack) = &member.stack else {
            chosen.insert(place);
            continue;
        };
        let mut tags = stack.tags().await.context(member.name())?;
        let config = stack.config(Access::NOTHING).await.unwrap_or_default().values();
        for (name, value) in
            config.get("pulumi:tags").and_then(|it| it.0.as_object()).into_iter().flatten()
        {
            tags.extend(value.as_str().map(|value| (name.clone(), value.to_owned())));
        }
        let has = |tag: &String| match tag.split_once('=') {
            Some((name, value)) => tags.get(name).is_some_and(|it| it == value),
            None => tags.contains_key(tag),
        };
        if wanted.iter().all(has) {
            chosen.insert(place);
            is_found = true;
        }
    }
    if !is_found {
        let message = format!("none of the stacks has the tag {}", wanted.join(" and "));
        return Err(Error::new(ErrorKind::Usage, message));
    }
    Ok(chosen)
}

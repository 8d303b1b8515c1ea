//! Why a step has to be left out although nobody skipped it.

use std::collections::BTreeSet;

use crate::engine::context::RunContext;
use crate::engine::selection::Selection;
use crate::engine::state::{DeclarationStatus, Ledger, Links, Old, SharedState, Tables, aliases};
use crate::model::{Action, Error, NotApplied, ReplaceOrder, Resource, Step, Urn};

/// Something that the record refers to and that was not created, or failed.
pub fn missing_need(state: &SharedState, record: &Resource) -> Option<(Urn, DeclarationStatus)> {
    let tables = state.read();
    let statuses = record.needs().filter_map(|urn| Some((urn, tables.declarations.status(urn)?)));
    let missing = statuses.filter(|(_, is)| is.is_missing());
    missing
        .max_by_key(|(_, is)| *is == DeclarationStatus::Failed)
        .map(|(urn, is)| (urn.clone(), is))
}

/// Keeps a declared resource from getting a second object beside one that may exist.
pub fn pending_create(state: &SharedState, step: &Step) -> Option<NotApplied> {
    let new = step.new.as_ref()?;
    let adds_object = matches!(step.action, Action::Create | Action::Replace(_) | Action::Import);
    let tables = state.read();
    let pending = tables.declarations.pending_creates();
    if !adds_object || new.external || pending.is_empty() {
        return None;
    }
    let names = names_of(&tables, step.urn(), new.parent.as_ref());
    names.intersection(pending).next().cloned().map(NotApplied::PendingCreate)
}

/// Fails the run without halting it. A preview only warns, or the other steps would never run.
pub fn report_pending_create(run: &RunContext, urn: &Urn, pending: &Urn) {
    let whose = if pending == urn { "it" } else { pending.as_str() };
    let error = Error::other(format!(
        "left out, because a create of {whose} is pending and its object may exist"
    ))
    .with_hint(format!(
        "look in the cloud. If it exists, adopt it with `plumb refresh \
         --import-pending-creates URN --import-pending-creates ID`, where URN is {pending}; \
         if not, run `plumb refresh --clear-pending-creates`"
    ));
    if run.info.preview {
        run.reporter.warn(Some(urn), error.message_and_hint());
    } else {
        run.reporter.error(Some(urn), &error);
    }
}

/// An amendment stays within the targets, and follows no rename of its parent that was left out.
pub fn amendment(state: &SharedState, selection: &Selection, step: &Step) -> Option<NotApplied> {
    if step.action != Action::Amend {
        return None;
    }
    let declarations = &state.read().declarations;
    // A run includes providers whatever its targets, but only for what their settings need.
    let is_marked = declarations.get(step.urn()).is_some_and(|declaration| declaration.marked);
    if !selection.includes(is_marked) {
        return Some(NotApplied::Untargeted);
    }
    let parent = step.new.as_ref()?.parent.as_ref()?;
    let declared = declarations.get(parent)?;
    let kept_its_name = declared.former.is_some() && declared.status == DeclarationStatus::Kept;
    let follows = step.is_rename() && step.old.as_ref()?.parent == declared.former;
    if kept_its_name && follows { Some(NotApplied::Needs(parent.clone())) } else { None }
}

/// Only a step that keeps its instance can close a cycle: nothing refers to a new one yet.
pub fn cycle(
    state: &SharedState,
    step: &Step,
    old: Option<&Old>,
    links: &Links,
) -> Option<NotApplied> {
    let old = old?;
    let creates_first = step.action == Action::Replace(ReplaceOrder::CreateFirst);
    let keeps_instance = !creates_first || Ledger::is_placeholder(&old.record);
    if keeps_instance && !state.admit_edges(old.id, links) {
        return Some(NotApplied::Cycle);
    }
    None
}

/// Every URN that a declared resource may have had. A pending create keeps its name when its
/// parent is renamed, so the aliases of all its ancestors count, whether or not this run used them.
fn names_of(tables: &Tables, urn: &Urn, parent: Option<&Urn>) -> BTreeSet<Urn> {
    let mut ancestry = vec![urn];
    let mut next = parent;
    // A record that was left out keeps its old parent, which may by now be its child.
    while let Some(ancestor) = next
        && !ancestry.contains(&ancestor)
    {
        ancestry.push(ancestor);
        next = tables.declared_record(ancestor).and_then(|record| record.parent.as_ref());
    }
    let mut names = BTreeSet::<Urn>::new();
    let mut above: Option<&Urn> = None;
    for urn in ancestry.into_iter().rev() {
        let aliases =
            tables.declarations.get(urn).into_iter().flat_map(|declared| &declared.aliases);
        let own: Vec<&Urn> = aliases.chain([urn]).collect();
        let parent_names = std::mem::take(&mut names);
        names.extend(own.iter().copied().cloned());
        if let Some(parent) = above {
            for former in parent_names.iter().filter(|former| *former != parent) {
                names.extend(own.iter().map(|name| aliases::inherited(name, parent, former)));
            }
        }
        above = Some(urn);
    }
    names
}

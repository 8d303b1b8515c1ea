//! Whether a state is this stack's. The program declares nothing under another stack's or project's
//! name, so a run on such a state would create everything anew and delete all that is recorded.

use std::collections::BTreeSet;

use crate::model::{Error, ErrorKind, Result, Snapshot, StackIdentity};
use crate::store;

/// The other stacks that the URNs of `state` name.
fn other_owners(state: &Snapshot, ours: &StackIdentity) -> Vec<StackIdentity> {
    let named = state.records().map(|record| (record.urn.project(), record.urn.stack()));
    let mut others = Vec::new();
    for (project, stack) in BTreeSet::from_iter(named) {
        // Outside a project's folder, the legacy layout knows no project.
        let is_our_project = ours.project.is_empty() || project == ours.project;
        if !is_our_project || stack != ours.stack {
            others.push(StackIdentity {
                project: project.into(),
                stack: stack.into(),
                ..ours.clone()
            });
        }
    }
    others
}

/// Says whose `state` is, unless it is this stack's.
pub fn foreign_origin(state: &Snapshot, ours: &StackIdentity) -> Option<String> {
    let others = other_owners(state, ours);
    if others.is_empty() {
        return None;
    }
    let others: Vec<_> = others.iter().map(short_name).collect();
    let others = others.join(" and ");
    let ours = short_name(ours);
    Some(format!("the state is from a different stack: its URNs name {others}, not {ours}"))
}

pub fn refuse_foreign(state: &Snapshot, ours: &StackIdentity) -> Result<()> {
    let Some(origin) = foreign_origin(state, ours) else { return Ok(()) };
    Err(Error::new(ErrorKind::InvalidState, origin).with_hint(
        "if it was renamed or moved here, `plumb state repair` rewrites the URNs; otherwise go \
         to its project's folder, or put this stack's own state back with \
         `plumb stack import --file FILE`",
    ))
}

/// Rewrites the URNs of other stacks to this one's, and returns what the operator should know.
pub fn rewrite_foreign_urns(state: &mut Snapshot, ours: &StackIdentity) -> Vec<String> {
    let mut warnings = Vec::new();
    for other in other_owners(state, ours) {
        store::rename(state, &other, ours);
        let (from, to) = (short_name(&other), short_name(ours));
        warnings.push(format!(
            "the URNs of {from} become those of {to}. If {from} still exists, both stacks \
             manage the same objects, and either can delete them"
        ));
    }
    warnings
}

fn short_name(stack: &StackIdentity) -> String {
    match stack.project.as_str() {
        "" => stack.stack.clone(),
        project => format!("{project}/{}", stack.stack),
    }
}

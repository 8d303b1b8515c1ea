//! Whether a state is this stack's. The program declares nothing under another stack's or project's
//! name, so a run on such a state would create everything anew and delete all that is recorded.

use std::collections::BTreeSet;

use super::Stack;
use crate::model::{Error, ErrorKind, Result, Snapshot, StackIdentity};
use crate::store;

impl Stack {
    /// The other stacks that the URNs of `state` name.
    fn other_owners(&self, state: &Snapshot) -> Vec<StackIdentity> {
        let ours = self.urn_identity();
        let named = state.records().map(|record| (record.urn.project(), record.urn.stack()));
        let mut others = Vec::new();
        for (project, stack) in BTreeSet::from_iter(named) {
            // Outside a project's folder, the legacy layout knows no project.
            let is_our_project = ours.project.is_empty() || project == ours.project;
            if !is_our_project || stack != ours.stack {
                let (project, stack) = (project.to_owned(), stack.to_owned());
                others.push(StackIdentity { project, stack, ..ours.clone() });
            }
        }
        others
    }

    /// Says whose `state` is, unless it is this stack's.
    pub(crate) fn foreign_origin(&self, state: &Snapshot) -> Option<String> {
        let others = self.other_owners(state);
        if others.is_empty() {
            return None;
        }
        let others: Vec<_> = others.iter().map(short_name).collect();
        let (others, ours) = (others.join(" and "), short_name(&self.urn_identity()));
        Some(format!("the state is from a different stack: its URNs name {others}, not {ours}"))
    }

    pub(super) fn refuse_foreign(&self, state: &Snapshot) -> Result<()> {
        let Some(origin) = self.foreign_origin(state) else { return Ok(()) };
        Err(Error::new(ErrorKind::InvalidState, origin).with_hint(
            "if it was renamed or moved here, `plumb state repair` rewrites the URNs; otherwise go \
             to its project's folder, or put this stack's own state back with \
             `plumb stack import --file FILE`",
        ))
    }

    /// Rewrites the URNs of other stacks to this one's, and returns what the operator should know.
    pub(super) fn adopt(&self, state: &mut Snapshot) -> Vec<String> {
        let ours = self.urn_identity();
        let mut warnings = Vec::new();
        for other in self.other_owners(state) {
            store::rename(state, &other, &ours);
            let (from, to) = (short_name(&other), short_name(&ours));
            warnings.push(format!(
                "the URNs of {from} become those of {to}. If {from} still exists, both stacks \
                 manage the same objects, and either can delete them"
            ));
        }
        warnings
    }
}

fn short_name(stack: &StackIdentity) -> String {
    match stack.project.as_str() {
        "" => stack.stack.clone(),
        project => format!("{project}/{}", stack.stack),
    }
}

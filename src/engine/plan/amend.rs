//! Makes a step of a change that calls no provider, so that it is shown, can be skipped and passes
//! the gate like any other.

use super::planner::Planner;
use crate::engine::state::Links;
use crate::model::{Action, Amendment, Operation, Step};

impl Planner {
    /// Whether a step that leaves its object alone changes what the state says of it.
    pub(super) fn amends(&self, step: &Step, links: &Links) -> bool {
        let (Some(old), Some(new)) = (&step.old, &step.new) else { return false };
        if step.urn().is_implicit() || self.run.operation == Operation::Destroy || old == new {
            return false;
        }
        match step.action {
            Action::Same => {
                // What it refers to may have kept an old name, because that rename was left out.
                let new = self.state.read().ledger.with_current_names(new.clone(), links);
                !Amendment::between(old, &new).is_empty()
            }
            Action::Read => {
                let is_kept = |name| new.additional_secret_outputs.contains(name);
                old.external && !old.additional_secret_outputs.iter().all(is_kept)
            }
            _ => false,
        }
    }
}

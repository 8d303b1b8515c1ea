//! Makes a step of a change that calls no provider, so that it is shown, can be skipped and passes
//! the gate like any other.

use super::ledger::Links;
use super::roster::Standing;
use super::run::Run;
use crate::model::{Action, Amendment, NotApplied, Operation, Step};

impl Run {
    /// Whether a step that leaves its object alone changes what the state says of it.
    pub fn amends(&self, step: &Step, links: &Links) -> bool {
        let (Some(old), Some(new)) = (&step.old, &step.new) else { return false };
        let is_implied = step.urn().is_root_stack() || step.urn().is_default_provider();
        if is_implied || self.operation == Operation::Destroy || old == new {
            return false;
        }
        match step.action {
            Action::Same => {
                // What it refers to may have kept an old name, because that rename was left out.
                let new = self.books().ledger.with_current_names(new.clone(), links);
                !Amendment::between(old, &new).is_empty()
            }
            Action::Read => {
                let is_kept = |name| new.additional_secret_outputs.contains(name);
                old.external && !old.additional_secret_outputs.iter().all(is_kept)
            }
            _ => false,
        }
    }

    /// Why an amendment is left out although nobody skipped it.
    pub fn amendment_obstacle(&self, step: &Step) -> Option<NotApplied> {
        if step.action != Action::Amend {
            return None;
        }
        let roster = &self.books().roster;
        // A run includes providers whatever its targets, but only for what their settings need.
        let is_marked = roster.get(step.urn()).is_some_and(|declaration| declaration.marked);
        if !self.selection.includes(is_marked) {
            return Some(NotApplied::Untargeted);
        }
        let parent = step.new.as_ref()?.parent.as_ref()?;
        let declared = roster.get(parent)?;
        let kept_its_name = declared.former.is_some() && declared.standing == Standing::Kept;
        let follows = step.is_rename() && step.old.as_ref()?.parent == declared.former;
        (kept_its_name && follows).then(|| NotApplied::Needs(parent.clone()))
    }
}

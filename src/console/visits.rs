//! What stays with a stack while the console is open on another.

use std::collections::HashMap;

use super::stack::review::{Marks, Review};
use crate::automation::{Request, SavedPlan};
use crate::model::{Operation, StackIdentity};

/// What a stack is opened for, and what the operator has marked on it.
pub struct Visit {
    pub request: Request,
    pub saved_plan: Option<SavedPlan>,
    pub marks: Marks,
}

pub struct Visits {
    /// What the command line asked for, until a stack has been opened with it.
    first: Option<Visit>,
    /// For every other stack. It has what guards or paces a run, and nothing that chooses steps.
    plain: Request,
    left: HashMap<StackIdentity, Visit>,
}

impl Visits {
    pub fn new(request: Request, saved_plan: Option<SavedPlan>) -> Self {
        let mut plain = Request::new(Operation::Update);
        plain.policy_packs.clone_from(&request.policy_packs);
        plain.parallel = request.parallel;
        let first = Visit { request, saved_plan, marks: Marks::default() };
        Self { first: Some(first), plain, left: HashMap::new() }
    }

    pub fn begin(&mut self, stack: Option<&StackIdentity>) -> Visit {
        let known = stack.and_then(|stack| self.first.take().or_else(|| self.left.remove(stack)));
        known.unwrap_or_else(|| Visit {
            request: self.plain.clone(),
            saved_plan: None,
            marks: Marks::default(),
        })
    }

    /// Keeps the saved plan only if the operator had not moved on from it.
    pub fn end(&mut self, stack: StackIdentity, mut visit: Visit, review: &Review) {
        visit.marks = review.marks.clone();
        if !review.has_saved_plan_to_apply() {
            visit.saved_plan = None;
        }
        self.left.insert(stack, visit);
    }

    pub fn have_unapplied_marks(&self) -> bool {
        self.left.values().any(|visit| visit.marks.are_unapplied())
    }
}

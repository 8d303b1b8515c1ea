//! Reviewing a plan from a file.

use std::sync::Arc;

use super::{Phase, Proposal};
use crate::automation::SavedPlan;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::model::Event;

#[derive(Clone)]
pub struct Saved {
    pub file: SavedPlan,
    /// Whether its secrets are decrypted.
    pub is_open: bool,
    /// Whether the state has changed since, so that it cannot be applied.
    pub is_outdated: bool,
}

/// A saved plan, opened if the key was at hand.
pub struct ReadPlan {
    saved: Saved,
    proposal: Arc<Proposal>,
    /// What its preview warned of and found.
    remarks: Vec<Event>,
}

impl ReadPlan {
    pub fn new(file: SavedPlan, is_open: bool, is_outdated: bool, remarks: Vec<Event>) -> Self {
        let proposal = Proposal::of(file.plan.clone()).into();
        Self { saved: Saved { file, is_open, is_outdated }, proposal, remarks }
    }
}

impl Console {
    /// Its steps are shown only once the key has been tried: until the secrets are known, one that
    /// lost its mark could not be masked.
    pub fn review_saved(&mut self, file: SavedPlan) {
        self.review.saved = Some(Saved { file, is_open: false, is_outdated: false });
        self.open_plan();
    }

    pub fn open_plan(&mut self) {
        if let Some(saved) = self.review.saved.as_ref().filter(|saved| !saved.is_open) {
            self.ask(Effect::OpenPlan(Box::new(saved.file.clone())));
        }
    }

    pub fn plan_read(&mut self, ReadPlan { saved, proposal, remarks }: ReadPlan) {
        if self.review.saved.as_ref().is_none_or(|saved| saved.is_open) {
            return;
        }
        // What the command line adds, such as a policy pack or a message, goes with the plan.
        let request = match saved.file.constrain(&self.review.home) {
            Ok(request) => request,
            Err(error) => return self.report(&error, None),
        };
        // A preview that takes the plan's place is made under the same policies.
        self.review.home.policy_packs.extend_from_slice(&saved.file.request.policy_packs);
        self.drop_plan();
        proposal.plan.steps().for_each(|step| self.graph_step(step));
        self.review.request = request;
        self.review.take_plan(proposal, Phase::Ready);
        self.review.saved = Some(saved);
        remarks.into_iter().for_each(|remark| self.follow(remark));
    }
}

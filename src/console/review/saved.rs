//! Reviewing a plan from a file.

use std::sync::Arc;

use super::{Phase, Proposal};
use crate::automation::SavedPlan;
use crate::console::message::Effect;
use crate::console::state::Console;
use crate::model::{Event, Finding};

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
    findings: Vec<Finding>,
}

impl ReadPlan {
    pub fn new(file: SavedPlan, is_open: bool, is_outdated: bool, findings: Vec<Finding>) -> Self {
        let proposal = Proposal::of(file.plan.clone()).into();
        Self { saved: Saved { file, is_open, is_outdated }, proposal, findings }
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

    pub fn plan_read(&mut self, ReadPlan { saved, proposal, findings }: ReadPlan) {
        if self.review.saved.as_ref().is_none_or(|saved| saved.is_open) {
            return;
        }
        self.drop_plan();
        proposal.plan.steps().for_each(|step| self.graph_step(step));
        self.review.request = saved.file.request.clone();
        self.review.take_plan(proposal, Phase::Ready);
        self.review.saved = Some(saved);
        findings.into_iter().for_each(|finding| self.follow(Event::Finding(finding)));
    }
}

//! A plan from a file.

use std::sync::Arc;

use jiff::Timestamp;

use crate::automation::SavedPlan;
use crate::console::stack::steps::PlanLayout;
use crate::model::{Event, LogRecord};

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
    pub saved: Saved,
    pub layout: Arc<PlanLayout>,
    /// What its preview warned of and found.
    pub remarks: Vec<Event>,
}

impl ReadPlan {
    /// What the log of its preview had to say.
    pub(super) fn log(&self, at: Timestamp) -> impl Iterator<Item = LogRecord> {
        let planned = self.saved.file.plan.steps().cloned().map(Event::Planned);
        let proposed = Event::Proposed(self.saved.file.plan.clone());
        let events = planned.chain(self.remarks.iter().cloned()).chain([proposed]);
        (0..).zip(events).map(move |(number, event)| LogRecord::new(number, at, event))
    }
}

//! A plan from a file.

use std::sync::Arc;

use jiff::Timestamp;

use crate::automation::{Request, SavedPlan};
use crate::console::stack::steps::PlanLayout;
use crate::model::{Event, LogRecord};

pub struct Saved {
    pub file: SavedPlan,
    /// What the command line adds to it.
    pub launch: Request,
    /// Whether its secrets are decrypted.
    pub is_open: bool,
    /// Whether the state has changed since, so that it cannot be applied.
    pub is_outdated: bool,
}

/// A saved plan, opened if the key was at hand.
pub struct ReadPlan {
    pub file: SavedPlan,
    pub is_open: bool,
    pub is_outdated: bool,
    pub layout: Arc<PlanLayout>,
    /// What its preview warned of and found.
    pub remarks: Vec<Event>,
}

impl ReadPlan {
    /// What the log of its preview had to say.
    pub(super) fn log(&self, at: Timestamp) -> impl Iterator<Item = LogRecord> {
        let planned = self.file.plan.steps().cloned().map(Event::Planned);
        let proposed = Event::Proposed(self.file.plan.clone());
        let events = planned.chain(self.remarks.iter().cloned()).chain([proposed]);
        (0..).zip(events).map(move |(number, event)| LogRecord::new(number, at, event))
    }
}

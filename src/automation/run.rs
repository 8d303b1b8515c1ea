//! A run that is under way.

use std::sync::Arc;

use super::Control;
use crate::model::{Error, Event, Plan, Scrubber, Snapshot, Summary};

pub struct Run {
    control: Control,
    scrubber: Scrubber,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub summary: Summary,
    pub plan: Arc<Plan>,
    /// The state that the run left or would have left, with its secrets decrypted. Empty if the
    /// run failed before it could read the state.
    pub state: Snapshot,
    /// Why the run failed. Its message has been sent as a diagnostic.
    pub error: Option<Error>,
}

impl Run {
    pub fn control(&self) -> &Control {
        &self.control
    }

    pub(crate) fn scrubber(&self) -> &Scrubber {
        &self.scrubber
    }

    /// The next event, or `None` after [`Event::Ended`]. Safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        todo!()
    }

    /// Waits for the end, dropping the events that were not read.
    pub async fn finish(self) -> Outcome {
        todo!()
    }
}

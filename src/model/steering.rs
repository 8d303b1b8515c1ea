//! What an operator can tell a run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One instruction to a run that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RunCommand {
    /// `hold` is the number of the log record that held the step. An answer that comes late or
    /// twice does nothing, even if the step is held again.
    Decide {
        hold: u64,
        decision: Decision,
    },
    /// While paused, no step that changes something starts.
    Pause(bool),
    Confirm(Confirm),
    /// Moves the cancellation to this stage, unless it has gone further.
    Cancel(Cancel),
    /// Whoever started the run no longer looks after it. With nobody attached, a held step waits
    /// this long and is then not applied, and a pause becomes a cancellation.
    Detach(Duration),
}

/// How freely a run starts steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pace {
    pub paused: bool,
    pub confirm: Confirm,
    pub cancel: Cancel,
}

/// The answer to a held step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Decision {
    Run,
    Skip,
}

/// Which steps are held although they were approved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Confirm {
    #[default]
    None,
    /// Deletes and replaces.
    Destructive,
    /// Every step that changes something.
    Every,
}

/// How far a cancellation has gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cancel {
    #[default]
    No,
    /// No step starts, and running ones finish.
    Finishing,
    /// Providers are asked to end their calls.
    Interrupting,
    /// Running calls are given up, and stay in the state as pending operations. A backend that
    /// does not answer within seconds is given up too, and what the run did is kept on this machine.
    Abandoning,
}

impl Cancel {
    /// The stage that one more Ctrl-C leads to.
    #[must_use]
    pub fn next(self) -> Self {
        match self {
            Self::No => Self::Finishing,
            Self::Finishing => Self::Interrupting,
            Self::Interrupting | Self::Abandoning => Self::Abandoning,
        }
    }
}

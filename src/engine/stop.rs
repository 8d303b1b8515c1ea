//! Why a piece of a run's work did not get done.

use std::fmt::Display;

use crate::model::{Error, ErrorKind};

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The run is halting, or the work failed and has said so. There is nothing more to report.
    Halted,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    pub fn is_reported(&self) -> bool {
        match self {
            Self::Halted => true,
            Self::Failed(error) => error.kind() == ErrorKind::Reported,
        }
    }

    pub fn during(self, activity: impl Display) -> Self {
        match self {
            Self::Halted => Self::Halted,
            Self::Failed(error) => Self::Failed(error.during(activity)),
        }
    }

    /// For whoever is outside the engine. It is no `From`, so that `?` cannot lose a halt.
    pub fn into_error(self) -> Error {
        match self {
            Self::Halted => Error::new(ErrorKind::Reported, "the run is stopping"),
            Self::Failed(error) => error,
        }
    }
}

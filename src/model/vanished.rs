//! When a refresh finds so much gone that wrong credentials are the likelier cause.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Most of a stack's objects, and more than two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vanished {
    gone: usize,
    total: usize,
}

impl Vanished {
    pub fn of(gone: usize, total: usize) -> Option<Self> {
        if gone > 2 && gone * 2 > total { Some(Self { gone, total }) } else { None }
    }
}

impl fmt::Display for Vanished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} resources seem gone, which usually means that the credentials are for \
             another account or region",
            self.gone, self.total
        )
    }
}

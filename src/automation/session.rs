//! A stack's lock, held across several runs.

use super::{EditPreview, Request, Run, Stack};
use crate::model::Result;

/// Clones share the lock. End it with [`Session::release`].
#[derive(Clone)]
pub struct Session {
    stack: Stack,
}

impl Session {
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// Runs of one session take turns.
    pub fn start(&self, _request: Request) -> Run {
        todo!()
    }

    /// As [`Stack::apply`], under this lock.
    pub async fn apply(&self, _edit: EditPreview) -> Result<()> {
        todo!()
    }

    /// Waits for the running run, if any, and releases the lock.
    pub async fn release(&self) -> Result<()> {
        todo!()
    }
}

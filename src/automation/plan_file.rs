//! A plan saved for later, so that the plan that was reviewed is the one that is applied.

use std::path::Path;
use std::sync::Arc;

use super::{Request, Stack};
use crate::model::{Plan, Result, StackIdentity};

#[derive(Clone)]
#[non_exhaustive]
pub struct SavedPlan {
    pub stack: StackIdentity,
    /// Its secrets are encrypted until [`Stack::open_plan`].
    pub plan: Arc<Plan>,
    /// The run that applies it: its operation and targets. It fails if the state has changed
    /// since the plan was made. Give it a review with [`Request::reviewed`].
    pub request: Request,
}

impl SavedPlan {
    /// Needs neither the backend nor a key.
    pub fn read(_path: &Path) -> Result<Self> {
        todo!()
    }
}

impl Stack {
    /// Checks that the plan is this stack's, and decrypts it.
    pub async fn open_plan(&self, _saved: SavedPlan) -> Result<SavedPlan> {
        todo!()
    }
}

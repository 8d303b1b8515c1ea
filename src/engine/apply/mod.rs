//! Carries out steps once they are admitted. Nothing else can create, update or delete an object.

mod cascade;
mod delete;
mod execution;
mod hooks;
mod intent;
pub mod views;

use std::sync::Arc;

pub use self::delete::has_object_to_delete;
use self::execution::StepExecution;
pub use self::hooks::{HookKind, Hooks};
use super::context::RunContext;
use super::providers::{Handler, Providers};
use super::state::{Links, Old, SharedState};
use super::stop::Stop;
use crate::model::{Resource, Result, Step};

/// Opens a provider's create, update and delete. It can be made only in this module.
pub struct WritePermit(());

pub struct Executor {
    run: Arc<RunContext>,
    state: Arc<SharedState>,
    providers: Arc<Providers>,
    hooks: Arc<Hooks>,
    permit: WritePermit,
}

impl Executor {
    pub fn new(
        run: &Arc<RunContext>,
        state: &Arc<SharedState>,
        providers: &Arc<Providers>,
        hooks: &Arc<Hooks>,
    ) -> Self {
        Self {
            run: run.clone(),
            state: state.clone(),
            providers: providers.clone(),
            hooks: hooks.clone(),
            permit: WritePermit(()),
        }
    }

    /// Runs a declared resource's step. `found` is the object of an import or a read.
    pub async fn apply(
        &self,
        step: Arc<Step>,
        handler: Handler,
        links: Links,
        old: Option<Old>,
        found: Option<Arc<Resource>>,
    ) -> Result<(), Stop> {
        StepExecution { executor: self, step, handler, links, old }.apply(found).await
    }
}

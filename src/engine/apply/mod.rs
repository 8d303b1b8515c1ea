//! Carries out steps once they are admitted. Nothing else can create, update or delete an object.

mod cascade;
mod delete;
mod execution;
mod hooks;
mod intent;
pub mod views;

pub use self::delete::has_object_to_delete;
pub use self::execution::StepExecution;
pub use self::hooks::{HookKind, HookRegistry, Hooks};
use super::context::RunContext;
use super::providers::Providers;
use super::state::SharedState;

/// Opens a provider's create, update and delete. It can be made only in this module.
pub struct WritePermit(());

const PERMIT: &WritePermit = &WritePermit(());

pub struct Executor<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub hooks: Hooks<'a>,
}

//! Drives stacks from Rust. The command line and the console use nothing else.

mod edit;
mod history;
mod plan_file;
mod request;
mod run;
mod session;
mod stack;
mod workspace;

pub use edit::{Edit, EditPreview};
pub use history::Update;
pub use plan_file::SavedPlan;
pub use request::{PolicyPack, Request};
pub use run::{Outcome, Run};
pub use session::Session;
pub use stack::{LockHolder, Recovered, Stack};
pub use workspace::{NewStack, StackSummary, Workspace, WorkspaceOptions};

pub use crate::engine::{
    Cancel, Confirm, Control, Decision, ImportSpec, Options, PendingCreates, Review,
};

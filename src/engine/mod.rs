//! Decides steps, holds them against what was approved, runs them and records what happened.

mod control;
mod deployment;

pub use control::{Cancel, Confirm, Control, Decision};
pub use deployment::{
    Deployment, ImportSpec, Options, PendingCreates, Report, Review, StackReader, Work,
};

//! Decides steps, holds them against what was approved, runs them and records what happened.
//!
//! A declaration arrives in `program`, on a task of its own. `declare` takes it through `plan`,
//! `gate` and `apply`, and `state` records what came of it. `phases` has what a run does before and
//! after the program. `parts` puts them together.

mod apply;
mod context;
mod control;
mod declare;
mod deployment;
mod forecast;
mod gate;
mod parts;
mod phases;
mod plan;
mod program;
mod properties;
mod providers;
mod reporter;
mod run;
mod scheduler;
mod selection;
mod sharing;
#[cfg(test)]
mod simulation;
mod state;
mod stop;
mod workers;

pub use control::Control;
pub use deployment::{Deployment, Readers, Report, Review, StackReader, Work};
pub use gate::baseline;
pub use providers::settings::{plugin_of, recorded_plugins};
pub use run::Engine;

pub use crate::model::{Cancel, Confirm, Decision, Options};

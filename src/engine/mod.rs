//! Decides steps, holds them against what was approved, runs them and records what happened.
//!
//! A declaration passes through `monitor`, `goal`, `declare`, `planner`, `admission` and
//! `operations`, on a task of its own. `ledger` is the only place where state changes.

mod admission;
mod aliases;
mod amend;
mod autonaming;
mod calls;
mod cascade;
mod checks;
mod control;
mod declare;
mod delete;
mod deployment;
mod gate;
mod goal;
mod handler;
mod hooks;
mod import;
mod import_kept;
mod intent;
mod ledger;
mod monitor;
mod operations;
mod outputs;
mod pending;
mod phases;
mod planner;
mod policies;
mod properties;
mod providers;
mod read;
mod recorder;
mod refresh;
mod reporter;
mod room;
mod roster;
mod run;
mod scheduler;
mod selection;
mod sharing;
#[cfg(test)]
mod simulation;
mod sizes;
mod stack_outputs;
mod storable;
mod survey;
mod sweep;
mod views;

pub use control::{Cancel, Confirm, Control, Decision};
pub use deployment::{Deployment, Report, Review, StackReader, Work};
pub use phases::Engine;
pub use providers::settings::recorded_plugins;

pub use crate::model::{ImportSpec, Options};

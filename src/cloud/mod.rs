//! A client for the Pulumi Cloud API.

mod account;
mod client;
mod encryption;
mod environments;
mod stacks;
mod updates;

pub use client::{Client, Failure};
pub use environments::EnvironmentRef;
pub use stacks::{ConfigEntry, RequiredPolicy, StackDetails};
pub use updates::{Grant, Program, UpdateRef};

//! A client for the Pulumi Cloud API.

mod account;
mod client;
mod encryption;
mod environments;
mod retry;
mod stacks;
mod updates;

pub use client::{Client, Failure};
pub use retry::{Retry, is_passing};
pub use stacks::{ConfigEntry, RequiredPolicy, StackDetails};
pub use updates::{Grant, Program, UpdateRef};

//! plumb deploys Pulumi projects with an engine of its own, and lets an operator act between steps.
//!
//! [`automation`] is the supported API, and [`model`] holds the types that it speaks in.

pub mod model;

mod asset;
mod blocking;
mod cloud;
mod codegen;
mod diff;
mod engine;
mod environment;
mod http;
mod input;
mod json;
mod plugin;
mod policy;
mod project;
mod provider;
mod retry;
mod rewrite;
mod rpc;
mod runtime;
mod secrets;
mod signals;
mod signing;
mod store;
mod window;
mod yaml;

pub mod automation;

#[doc(hidden)]
pub mod cli;
mod console;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

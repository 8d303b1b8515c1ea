//! Whatever manages resources: Pulumi plugins, Terraform providers and the built-in ones.

pub mod builtin;
mod host;
mod interface;
mod remote;
mod secrecy;
pub mod serve;
pub mod terraform;

pub(crate) use host::{Host, needs_plugin};
pub use interface::*;

//! Whatever manages resources: Pulumi plugins, Terraform providers and the built-in ones.

pub mod builtin;
mod interface;

pub use interface::*;

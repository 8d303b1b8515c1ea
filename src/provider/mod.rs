//! Whatever manages resources: Pulumi plugins, Terraform providers and the built-in ones.

mod interface;

pub use interface::*;

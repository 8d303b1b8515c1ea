//! Starts programs, and carries what they declare to a [`Monitor`].

mod interface;
pub mod yaml;

pub use interface::*;

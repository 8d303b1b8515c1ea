//! Starts programs, and carries what they declare to a [`Monitor`].

mod interface;

pub use interface::*;

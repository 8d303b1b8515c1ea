//! Terraform's types and values, and their two encodings.

mod datum;
mod json;
mod msgpack;
mod types;

pub use datum::{Datum, Number};
pub use types::{Field, Form, Object, Type};

use crate::model::Error;

/// How many lists, maps and objects may lie inside each other in a value that a provider sends.
/// A deeper one could be written to the state, but not read back.
pub const DEEPEST: usize = 100;

fn too_deep() -> Error {
    Error::other(format!("a value is nested more than {DEEPEST} levels deep"))
}

#[cfg(test)]
mod arbitrary_input;
#[cfg(test)]
pub mod samples;

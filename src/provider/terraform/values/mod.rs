//! Terraform's types and values, and their two encodings.

mod datum;
mod json;
mod msgpack;
mod types;

pub use datum::{Datum, Number};
pub use types::{Field, Form, Object, Type};

#[cfg(test)]
pub mod samples;

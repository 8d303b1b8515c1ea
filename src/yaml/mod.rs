//! YAML (and so JSON) as a tree with positions, read as Pulumi's Go library reads it, and edits
//! that leave the rest of a file as it was.

mod counted;
mod document;
mod emit;
mod node;
mod numbers;
mod parse;
mod patch;
mod scalar;

pub use document::Document;
pub use emit::emit;
pub use node::{Entry, Fault, Kind, Node, Position};
pub use numbers::{QUOTE_OR_SIMPLIFY, parse_json};
pub use parse::{MAX_BYTES, MAX_VALUES, has_too_many_values, parse, parse_all};
pub use patch::patch;
pub use scalar::{Meaning, Scalar, Style};

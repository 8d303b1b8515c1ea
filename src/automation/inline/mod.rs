// Only where docs are built, so that editing the page rebuilds nothing else.
#![cfg_attr(any(doc, doctest), doc = include_str!("../../../docs/inline-programs.md"))]

mod input;
mod output;
mod program;
mod resource;

pub use input::Input;
pub use output::Output;
pub use program::Program;
pub use resource::{Declaration, Resource};

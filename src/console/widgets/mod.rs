//! The parts that every view is made of.

mod canvas;
mod field;
mod filter;
mod list;
mod prose;
pub mod words;

pub use canvas::{Canvas, Ink};
pub use field::Field;
pub use filter::Filter;
pub use list::List;
pub use prose::{Prose, Scroll};

//! What changed, down to the leaf, and why.
//!
//! Values become [`item`]s, [`compare`] turns two of those into a tree with every secret already
//! masked, and [`unfold`] lays the tree out as [`Row`]s that any display can print.

mod align;
mod compare;
mod document;
mod item;
mod leaf;
mod lines;
mod marks;
mod mask;
mod records;
mod row;
mod sets;
mod snapshots;
mod stacks;
mod summary;
mod trace;
mod tree;
mod unfold;
mod upstream;
mod why;

pub use document::Language;
pub use mask::{Masking, Reveal, conceal, decode_base64, holds_secret};
pub use row::{Row, Sign, Span, Tone};
pub use snapshots::{rename_of, snapshots};
pub use stacks::{Difference, Part, Side, stacks};
pub use summary::{amendments, changed_paths, headline, symbol};
pub use trace::{Occurrence, trace, visit_text};
pub use tree::Diff;
pub use unfold::{Fold, Folding};
pub use upstream::{output_causes, text_holds};
pub use why::Causes;

#[cfg(test)]
mod tests;

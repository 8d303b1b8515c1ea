//! What changed, down to the leaf, and why.
//!
//! Values become [`item`]s, [`compare`] turns two of those into a tree with every secret already
//! masked, and [`unfold`] lays the tree out as [`Row`]s that any display can print.

mod align;
mod alike;
mod compare;
mod config;
mod document;
mod item;
mod leaf;
mod leaves;
mod lines;
mod marks;
mod mask;
mod records;
mod renames;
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

pub use alike::{FEWEST_FOLDED, News, alike};
pub use config::{ConfigLeaf, config_causes};
pub use document::Language;
pub use leaves::leaves;
pub use mask::{Masking, Reveal, conceal, decode_base64, has_secret, holds_secret};
pub use records::{put, recorded_and_live};
pub use renames::{Pair, renames};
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

//! The append-only record of a run's work, which extends a checkpoint until the next is written.
//!
//! Before a checkpoint is written its hash is journalled. So whichever one a crash leaves, the
//! journal names it, and the records after that mention are exactly what it lacks.

mod reader;
pub(crate) mod record;
#[cfg(test)]
mod tests;
mod writer;

pub use reader::{Fold, Journal};
pub use record::{Entry, Start};
pub use writer::Writer;

const SEGMENT: &str = ".journal";

/// Segments sort in the order of their numbers.
fn segment_key(stem: &str, number: u64) -> String {
    format!("{stem}.{number:08}{SEGMENT}")
}

/// The number of the segment that `key` names, if it names one.
pub fn segment_number(key: &str) -> Option<u64> {
    key.strip_suffix(SEGMENT)?.rsplit_once('.')?.1.parse().ok()
}

//! Stacks in a backend: leases, journals, checkpoints and history.

mod writer;

pub use writer::{StateWriter, Transaction};

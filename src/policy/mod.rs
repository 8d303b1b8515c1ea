//! Policy packs, and the built-in review findings.

mod interface;

pub use interface::{Policies, Subject};

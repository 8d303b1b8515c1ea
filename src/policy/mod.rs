//! Policy packs, and the built-in review findings.

mod findings;
mod interface;

pub use findings::findings;
pub use interface::{Policies, Subject};

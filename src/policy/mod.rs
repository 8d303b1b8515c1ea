//! Policy packs, and the built-in review findings.

mod findings;
mod interface;
mod packs;

pub use findings::findings;
pub use interface::{Policies, Subject};
pub(crate) use packs::{EnvironmentSource, PackContext, PackRequest, Packs};

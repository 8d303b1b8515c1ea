//! Policy packs, and the built-in review findings.

mod findings;
mod interface;
mod pack_hash;
mod packs;

pub use findings::findings;
pub use interface::{Policies, Subject};
pub use pack_hash::pack_hash;
pub(crate) use packs::{EnvironmentSource, PackContext, PackRequest, Packs};

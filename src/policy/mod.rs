//! Policy packs, the built-in review findings, and the rules for risk.

mod findings;
mod interface;
mod pack_hash;
mod packs;
mod pattern;
mod risks;

pub use findings::findings;
pub use interface::{Policies, Subject};
pub use pack_hash::pack_hash;
pub(crate) use packs::{EnvironmentSource, PackContext, PackRequest, Packs};
pub use risks::RiskRules;

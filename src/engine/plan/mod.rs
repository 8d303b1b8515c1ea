//! Decides each declared resource's step. It asks providers, and changes nothing in the cloud.

mod autonaming;
mod cascade;
mod comparison;
pub mod obstacles;
mod planner;
mod policies;
mod read;

pub use self::autonaming::Autonamer;
pub use self::cascade::{Cascade, CascadePlanner};
pub use self::planner::{Planner, seed_for};
pub use self::policies::PolicyCheck;
pub use self::read::{look_up, read_for_import};

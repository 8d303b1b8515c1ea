//! Stacks in a backend: leases, journals, checkpoints and history.

mod backend;
mod environments;
mod history;
mod lease;
mod open;
mod writer;

pub use backend::{Backend, Removal, StackSummary, Stored, Tags, Upgrade, User};
pub use environments::{Definitions, Environments};
pub use history::{Page, StoredConfig, Update};
pub use lease::{Holder, Lease, LeaseRequest, Liveness, Outcome, Recovery};
pub use open::{Settings, open};
pub use writer::{StateWriter, Transaction};

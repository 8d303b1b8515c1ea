//! Stacks in a backend: leases, journals, checkpoints and history.

mod address;
mod backend;
mod blob;
mod environments;
mod format;
mod former_keys;
mod history;
mod journal;
mod lease;
mod managed;
mod open;
mod passwd_home;
mod reference;
mod rescue;
mod service;
mod unfinished;
mod vanished;
mod writer;

pub use backend::{
    Backend, Removal, StackSummary, Stored, TagChanges, Tags, Upgrade, User, already_exists,
    missing,
};
#[cfg(test)]
pub use blob::memory::{Memory, Verdict};
pub use environments::{Definitions, Environments};
pub use format::{export, import, rename};
pub use former_keys::FormerKeys;
pub use history::{Page, StoredConfig, Update};
pub use lease::{Holder, Lease, LeaseRequest, Liveness, Outcome, Recovery, how_to_restore};
pub use open::{Settings, open};
pub use passwd_home::PasswdHome;
pub use unfinished::{NoteFile, StackChange, Unfinished, reference_to};
pub use writer::{StateWriter, Transaction};

//! Stacks in a backend: leases, journals, checkpoints and history.

mod address;
mod backend;
mod blob;
mod environments;
mod format;
mod former_keys;
mod history;
pub(crate) mod journal;
mod lease;
mod open;
mod passwd_home;
mod process;
mod pulumi_cloud;
mod reference;
mod rescue;
mod run_logs;
mod self_managed;
mod unfinished;
mod vanished;
mod writer;

pub use backend::{
    Backend, Listed, Removal, Shortcut, StackSummary, Stored, TagChanges, Tags, Upgrade, User,
    already_exists, missing,
};
#[cfg(test)]
pub use blob::memory::{Memory, Verdict};
pub use environments::{Definitions, EnvironmentRevision, Environments};
pub use format::{export, import, rename};
pub use former_keys::FormerKeys;
pub use history::{Page, StoredConfig, Update};
pub use lease::{Holder, Lease, LeaseRequest, Liveness, Outcome, Recovery, how_to_restore};
pub use open::{Settings, open};
pub use passwd_home::PasswdHome;
pub use process::Process;
pub use pulumi_cloud::service_cipher;
pub use run_logs::RunLogs;
pub use unfinished::{NoteFile, StackChange, Unfinished, reference_to};
pub use writer::{StateWriter, Transaction};

/// Runs work that grows with a state off the async runtime. Unit tests run it in place: they replay
/// seeds and load a store from inside its write hook, and can do neither across threads.
async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    if cfg!(test) { work() } else { crate::blocking::run(work).await }
}

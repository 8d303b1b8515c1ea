//! The sole right to change a stack, who has it, and what is left when a holder dies.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::rescue::{Rescue, absent_from};
use super::{StateWriter, StoredConfig};
use crate::model::{
    Error, ErrorKind, Op, Operation, PendingOperation, Resource, Result, RunResult, Snapshot,
    printable,
};
use crate::retry::Deadline;

const CANCEL: &str = "run `plumb cancel` to save what that run did and unlock the stack";
/// Several heartbeats, and room for clocks that disagree.
pub(super) const SILENT_AFTER: Duration = Duration::from_secs(60);

#[async_trait]
pub trait Lease: StateWriter {
    /// Says anew what the history will show, for a run that starts some time after the lease was
    /// taken. Call it before the first write, with the same operation.
    async fn describe(&self, request: LeaseRequest);

    /// Passes on an event of the run, in Pulumi's JSON form with secrets masked, to a backend that
    /// keeps events. Returns at once.
    fn publish(&self, _event: serde_json::Value) {}

    /// The run's page on the backend's web site, once it has one.
    async fn link(&self) -> Option<String> {
        None
    }

    /// Whether [`Self::publish`] does anything.
    fn keeps_events(&self) -> bool {
        false
    }

    /// Whether taking the lease locked the stack. Otherwise the first write does.
    fn locks_at_once(&self) -> bool {
        true
    }

    /// Adds to [`LeaseRequest::environment`]. Call it before the first write.
    async fn add_detail(&self, key: &str, value: String);

    /// Adds `outcome` to the history, and unlocks. Call it on every path; `None` is for a run that
    /// was never approved. If recorded work could not be committed, the stack stays locked.
    ///
    /// No error undoes a commit. [`ErrorKind::Applied`] means that the stack is free, and only the
    /// history or a backup is missing. [`ErrorKind::Locked`] means that it takes `plumb cancel`.
    async fn release(&self, outcome: Option<Outcome>) -> Result<()>;
}

#[derive(Clone, Debug, Default)]
pub struct LeaseRequest {
    /// `None` for an edit of the state, which history shows as an `import`.
    pub operation: Option<Operation>,
    /// The state is going to be replaced as a whole, so it may be corrupt or overwritten.
    pub overwrites: bool,
    /// How long to wait for another holder.
    pub lock_timeout: Duration,
    /// Ends the lease's waits for the backend. What a run could not save is then kept here.
    pub deadline: Deadline,
    pub message: String,
    /// Facts such as `git.head` and `exec.kind`.
    pub environment: BTreeMap<String, String>,
    pub config: StoredConfig,
    /// The project's runtime, `main` and description, which Pulumi Cloud shows.
    pub runtime: String,
    pub main: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub result: RunResult,
    pub changes: BTreeMap<Op, usize>,
    /// Steps that changed only the state.
    pub amended: usize,
}

/// Someone who has locked a stack.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Holder {
    pub user: String,
    /// Empty where the backend does not say.
    pub host: String,
    pub pid: Option<u32>,
    pub since: Option<Timestamp>,
    /// Such as `update`. Pulumi's own locks do not say.
    pub operation: Option<String>,
    pub liveness: Liveness,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Liveness {
    /// The lock has no heartbeat: Pulumi took it.
    #[default]
    Unknown,
    Alive,
    /// The heartbeat stopped this long ago.
    Silent(Duration),
    /// The holder ran on this machine, and its process has ended.
    Gone,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", printable(&self.user))?;
        if !self.host.is_empty() {
            write!(f, "@{}", printable(&self.host))?;
        }
        if let Some(pid) = self.pid {
            write!(f, " (pid {pid})")?;
        }
        if let Some(operation) = &self.operation {
            write!(f, ", for {}", printable(operation))?;
        }
        if let Some(since) = self.since {
            write!(f, ", since {since:.0}")?;
        }
        match self.liveness {
            Liveness::Unknown => Ok(()),
            Liveness::Alive => f.write_str(": still running"),
            Liveness::Silent(time) => write!(f, ": no sign of life for {} s", time.as_secs()),
            Liveness::Gone => f.write_str(": that process has ended"),
        }
    }
}

// The stock Automation API clients tell these two errors by their first words.

pub(super) fn unsaved_run() -> Error {
    let message =
        "the stack is currently locked by an interrupted run, whose work is not yet in the state";
    Error::new(ErrorKind::Locked, message).with_hint(CANCEL)
}

pub(super) fn locked(holders: &[Holder]) -> Error {
    let list: String = holders.iter().map(|holder| format!("\n  {holder}")).collect();
    let message = format!("the stack is currently locked by {} lock(s):{list}", holders.len());
    let hint = if holders.iter().all(|holder| holder.liveness == Liveness::Gone) {
        CANCEL
    } else if holders.iter().all(|holder| holder.liveness == Liveness::Alive) {
        "wait for it to end, as --lock-timeout does; `plumb attach` follows a run that is under \
         way; if it is dead, run `plumb cancel`"
    } else {
        "wait for it to end, as --lock-timeout does; if it is dead, run `plumb cancel`"
    };
    Error::new(ErrorKind::Locked, message).with_hint(hint)
}

/// For the error of a stack that is gone, while what a run knew of it is left.
pub fn how_to_restore(stack: &str) -> String {
    format!("the stack vanished under a run; `plumb cancel {stack}` brings it back")
}

pub(super) fn still_locked(cause: Error) -> Error {
    let error = cause.during("the stack is still locked").with_kind(ErrorKind::Locked);
    error.with_hint("`plumb cancel` unlocks it")
}

/// Waits for a random time, so that those who wait for one lock do not keep colliding.
pub(super) async fn pause_between_tries(at_most: Duration) {
    let jitter = u64::from(uuid::Uuid::new_v4().as_fields().0 % 800);
    tokio::time::sleep(Duration::from_millis(200 + jitter).min(at_most)).await;
}

/// A task that keeps a lease alive, and ends with it.
pub(super) struct Background(tokio::task::JoinHandle<()>);

impl Background {
    pub fn start(task: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(task))
    }

    pub fn stop(&self) {
        self.0.abort();
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What `plumb cancel` found and did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recovery {
    /// Whose locks were broken.
    pub holders: Vec<Holder>,
    /// Whether an interrupted run's work was saved into the state.
    pub folded: bool,
    /// Whether that brought back a stack that had vanished.
    pub restored: bool,
    /// Provider calls that it had started and whose outcome nobody saw. If its work was saved,
    /// they are now pending operations of the state.
    pub in_flight: Vec<PendingOperation>,
    /// Resources that a run created and the state does not have, because the state was changed
    /// under its journal or the journal is damaged. Their secrets are sealed.
    pub unrecorded: Vec<Arc<Resource>>,
    /// All that the runs of those knew, which has their parents and providers.
    pub known: Vec<Arc<Resource>>,
    /// Why anything could not be saved, and where it was kept.
    pub warnings: Vec<String>,
    /// What failed and lost nothing, such as the history.
    pub remarks: Vec<String>,
}

impl Recovery {
    pub(super) fn add_unrecorded(&mut self, run: &Rescue, current: &Snapshot) {
        let created = run.created();
        self.unrecorded.extend(absent_from(current, created));
        self.known.extend(run.snapshot.resources.iter().cloned());
    }

    /// The error of a recovery that has got this far.
    pub(super) fn unfinished(&self, cause: Error) -> Error {
        let error = if self.folded {
            cause.during("the run's work is saved, but the recovery is not finished")
        } else {
            cause.during("the recovery is not finished")
        };
        if error.hint().is_some() && error.kind() != ErrorKind::Locked {
            return error;
        }
        let hint = "nothing is lost: once the cause is put right, run `plumb cancel` again";
        error.with_kind(ErrorKind::Unfinished).with_hint(hint)
    }
}

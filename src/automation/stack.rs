//! One stack: its state, its lock and its runs.

use jiff::Timestamp;

use super::{Request, Run, Session, Workspace};
use crate::model::{Config, PendingOperation, PropertyMap, Result, Snapshot, StackIdentity};

/// Cloning one is cheap. It keeps no state in memory: each call reads the backend.
#[derive(Clone)]
pub struct Stack {
    workspace: Workspace,
    identity: StackIdentity,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LockHolder {
    pub username: String,
    pub hostname: String,
    pub pid: i64,
    pub since: Option<Timestamp>,
}

/// What [`Stack::recover`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recovered {
    /// Provider calls whose outcome nobody saw.
    pub pending: Vec<PendingOperation>,
    /// What was done, and what the operator has to look into.
    pub notes: Vec<String>,
}

impl Stack {
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn identity(&self) -> &StackIdentity {
        &self.identity
    }

    pub fn name(&self) -> &str {
        &self.identity.stack
    }

    /// Makes this the stack that commands in the project use when none is named.
    pub fn select(&self) -> Result<()> {
        todo!()
    }

    /// The state with its secrets still encrypted, which needs no key. It may have
    /// [faults](Snapshot::faults).
    pub async fn state(&self) -> Result<Snapshot> {
        todo!()
    }

    /// Decrypts the secrets in a state of this stack. A state without any needs no key.
    pub async fn decrypt(&self, _state: Snapshot) -> Result<Snapshot> {
        todo!()
    }

    /// The stack's outputs, with secrets decrypted but still marked.
    pub async fn outputs(&self) -> Result<PropertyMap> {
        todo!()
    }

    /// The config that a run would get. Secure values stay encrypted unless `decrypt` is set.
    pub async fn resolved_config(&self, _decrypt: bool) -> Result<Config> {
        todo!()
    }

    pub async fn lock_holders(&self) -> Result<Vec<LockHolder>> {
        todo!()
    }

    /// Folds the journal of an interrupted run into the state, and removes every lock.
    pub async fn recover(&self) -> Result<Recovered> {
        todo!()
    }

    /// Takes the lock, to hold it from a preview to the update that follows.
    pub async fn lock(&self) -> Result<Session> {
        todo!()
    }

    /// Starts one run. Unless it is a preview, it takes the lock and releases it.
    pub fn start(&self, _request: Request) -> Run {
        todo!()
    }
}

//! One stack: its state, its tags and its lock.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Liveness, LockHolder, Recovered, Workspace};
use crate::model::{Error, ErrorKind, PropertyMap, Result, Snapshot, StackIdentity};
use crate::project::{Project, StackFile};
use crate::store::{Backend, Stored};

/// Cloning one is cheap. It keeps no state in memory: each call reads the backend.
#[derive(Clone)]
pub struct Stack {
    workspace: Workspace,
    identity: StackIdentity,
}

impl Stack {
    pub(super) fn new(workspace: Workspace, identity: StackIdentity) -> Self {
        if let Some(cipher) = workspace.backend().cipher(&identity) {
            workspace.keyring().adopt(cipher);
        }
        Self { workspace, identity }
    }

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
        self.workspace.select(Some(&self.identity))
    }

    /// The state with its secrets still encrypted, which needs no key. It may have
    /// [faults](Snapshot::faults).
    pub async fn state(&self) -> Result<Snapshot> {
        Ok(self.load().await?.snapshot)
    }

    /// The state, and what the user should know about it.
    pub(crate) async fn load(&self) -> Result<Stored> {
        self.backend().load(&self.identity).await
    }

    /// The state without what a run that is under way is working on, which is not interrupted.
    pub(crate) async fn load_beside_runs(&self) -> Result<Stored> {
        let mut stored = self.load().await?;
        stored.drop_running();
        if stored.snapshot.pending_operations.is_empty() {
            return Ok(stored);
        }
        // A run of Pulumi's, or one on Pulumi Cloud, has no journal and no heartbeat to go by.
        let holders = self.lock_holders().await?;
        if let Some(holder) = holders.iter().find(|it| it.liveness == Liveness::Unknown) {
            let pending = std::mem::take(&mut stored.snapshot.pending_operations);
            let doing =
                pending.iter().map(|it| format!("{} {}", it.kind.as_str(), it.resource.urn));
            let doing = doing.collect::<Vec<_>>().join(", ");
            stored
                .warnings
                .push(format!("the stack is locked by {holder}; that run may still be {doing}"));
        }
        Ok(stored)
    }

    /// The stack's outputs, with secrets decrypted but still marked.
    pub async fn outputs(&self) -> Result<PropertyMap> {
        let mut state = self.state().await?;
        state.resources.retain(|resource| resource.urn.is_root_stack());
        state.pending_operations.clear();
        Ok(self.decrypt(state).await?.stack_outputs().cloned().unwrap_or_default())
    }

    pub async fn tags(&self) -> Result<BTreeMap<String, String>> {
        self.backend().tags(&self.identity).await
    }

    /// Sets a tag, or without a value removes it.
    pub async fn set_tag(&self, name: &str, value: Option<&str>) -> Result<()> {
        self.workspace.check_writable()?;
        let change = [(name.to_owned(), value.map(str::to_owned))].into();
        self.backend().change_tags(&self.identity, &change).await
    }

    pub async fn lock_holders(&self) -> Result<Vec<LockHolder>> {
        self.backend().holders(&self.identity).await
    }

    /// Folds the journal of an interrupted run into the state, and removes every lock. A stack that
    /// vanished under a run comes back: open it with [`Workspace::stack_to_recover`]. An interrupted
    /// move, rename, removal or change of key is finished or undone.
    pub async fn recover(&self) -> Result<Recovered> {
        self.workspace.check_writable()?;
        let found = match self.backend().recover(&self.identity).await {
            Err(error)
                if error.kind() == ErrorKind::StackMissing
                    && self.unfinished().await?.is_some() =>
            {
                Default::default()
            }
            found => found?,
        };
        let mut recovered = self.account_for(found).await;
        match self.settle_interrupted().await {
            Ok(settled) => recovered.settled = settled,
            Err(error) if recovered.notes.is_empty() => return Err(error),
            // What is left to import would not be listed a second time.
            Err(error) => recovered.notes.push(error.message_and_hint()),
        }
        Ok(recovered)
    }

    /// The version whose state was overwritten by a run that had lost its lock, which a store
    /// without conditional writes lets happen. Nothing runs until a restore or an import.
    pub async fn overwritten_version(&self) -> Result<Option<u64>> {
        self.backend().overwritten_version(&self.identity).await
    }

    pub(super) async fn exists(&self) -> Result<bool> {
        self.backend().exists(&self.identity).await
    }

    pub(super) fn backend(&self) -> &Arc<dyn Backend> {
        self.workspace.backend()
    }

    /// The workspace's project, if this stack is one of its own.
    pub(crate) fn project(&self) -> Result<&Arc<Project>> {
        let project = self.workspace.project()?;
        if [project.name.as_str(), ""].contains(&self.identity.project.as_str()) {
            return Ok(project);
        }
        let message = format!("the stack {} is not of the project {}", self.identity, project.name);
        Err(Error::other(message).with_hint("go to its project's folder, or name it with --cwd"))
    }

    /// The names that URNs are made of. The legacy layout knows no project, so it is the folder's.
    pub(crate) fn urn_identity(&self) -> StackIdentity {
        let project = self.project().map_or(&self.identity.project, |project| &project.name);
        StackIdentity { project: project.clone(), ..self.identity.clone() }
    }

    pub(super) fn config_path(&self) -> Result<PathBuf> {
        let project = self.project()?;
        let chosen = self.workspace.config_file().map(PathBuf::from);
        Ok(chosen.unwrap_or_else(|| project.stack_file_path(self.name())))
    }

    pub(super) fn stack_file(&self) -> Result<StackFile> {
        if let Some(environment) = self.config_environment() {
            return self.importer_of(&environment);
        }
        StackFile::load(&self.config_path()?, &self.project()?.name)
    }
}

//! One stack in its backend. It needs no project and no key.

use std::sync::Arc;
use std::time::Duration;

use super::history::History;
use crate::automation::workspace::{account, check_writable};
use crate::model::{Result, SecretsProvider, Snapshot, StackIdentity};
use crate::plugin::Spares;
use crate::store::{Backend, Holder, Liveness, NoteFile, Shortcut, Stored, Tags, Unfinished};

#[derive(Clone, Copy)]
pub struct StackStore<'a> {
    pub backend: &'a Arc<dyn Backend>,
    pub identity: &'a StackIdentity,
    pub read_only: bool,
    /// How long to wait for someone else's lock.
    pub lock_timeout: Duration,
}

impl<'a> StackStore<'a> {
    pub fn name(self) -> &'a str {
        &self.identity.stack
    }

    pub fn check_writable(self) -> Result<()> {
        check_writable(self.read_only)
    }

    pub fn is_on_pulumi_cloud(self) -> bool {
        account::is_service(self.backend.url())
    }

    /// Tells it from a stack of the same name in another backend.
    pub fn location(self) -> String {
        self.backend.locate(self.identity)
    }

    pub fn history(self) -> History<'a> {
        History { backend: self.backend, identity: self.identity }
    }

    pub async fn exists(self) -> Result<bool> {
        self.backend.exists(self.identity).await
    }

    pub async fn load(self) -> Result<Stored> {
        self.backend.load(self.identity).await
    }

    pub async fn state(self) -> Result<Snapshot> {
        Ok(self.load().await?.snapshot)
    }

    /// `None` also if the state cannot be read.
    pub async fn key_of_state(self) -> Option<SecretsProvider> {
        self.state().await.ok()?.secrets_providers
    }

    /// The state without what a run that is under way is working on, which is not interrupted.
    pub async fn load_beside_runs(self, spares: Option<&Spares>) -> Result<Stored> {
        let known = spares.and_then(Spares::state);
        let shortcut =
            known.map_or(Shortcut::None, |(hash, snapshot)| Shortcut::Known { hash, snapshot });
        let mut stored = self.backend.load_by(self.identity, shortcut).await?;
        if let Some(spares) = spares {
            spares.keep_state(&stored.hash, &stored.snapshot);
        }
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

    pub async fn lock_holders(self) -> Result<Vec<Holder>> {
        self.backend.holders(self.identity).await
    }

    pub async fn tags(self) -> Result<Tags> {
        self.backend.tags(self.identity).await
    }

    pub async fn set_tag(self, name: &str, value: Option<&str>) -> Result<()> {
        self.check_writable()?;
        let change = [(name.to_owned(), value.map(str::to_owned))].into();
        self.backend.change_tags(self.identity, &change).await
    }

    pub fn note_file(self) -> Option<NoteFile> {
        self.backend.note_file(self.identity)
    }

    pub async fn unfinished(self) -> Result<Option<Unfinished>> {
        match self.note_file() {
            Some(file) => file.read().await,
            None => Ok(None),
        }
    }

    pub async fn refuse_if_unfinished(self) -> Result<()> {
        match self.unfinished().await? {
            Some(note) => Err(note.refusal()),
            None => Ok(()),
        }
    }

    pub async fn needs_recovery(self) -> Result<bool> {
        Ok(self.backend.has_unsaved_run(self.identity).await? || self.unfinished().await?.is_some())
    }
}

//! Loads what the views show. None of it takes the lock or asks for a key that is not at hand.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::Outbox;
use crate::automation::{Access, Edit, LockHolder, Origin, SavedPlan, Stack, StackConfig};
use crate::console::message::{Comparison, Message};
use crate::console::stack::edits::ProposedEdit;
use crate::console::stack::history::PAGE;
use crate::console::stack::outputs::Entry;
use crate::console::stack::recovery::Trouble;
use crate::console::stack::review::ReadPlan;
use crate::console::stack::stored::Stored;
use crate::console::update::needs_passphrase;
use crate::diff;
use crate::model::{ErrorKind, Resource, Result, Scrubber, Snapshot, Step, Urn};

/// How often the lock is looked at while someone waits for it.
const LOCK_WATCH: Duration = Duration::from_secs(2);
/// Opening an environment calls other services and may issue credentials, so looking does not.
pub const UNOPENED: Access = Access { decrypt: true, open: false };

/// Without this console's own lock, which a run that could not save leaves behind.
pub async fn other_holders(stack: &Stack) -> Result<Vec<LockHolder>> {
    let mut holders = stack.lock_holders().await?;
    let host = whoami::hostname().unwrap_or_default();
    holders.retain(|holder| (holder.pid, &holder.host) != (Some(std::process::id()), &host));
    Ok(holders)
}

#[derive(Clone)]
pub struct Loader {
    pub stack: Stack,
    /// Learns each secret that is decrypted, so that it is masked where it appears unmarked.
    pub scrubber: Scrubber,
    /// Loads of the state take turns, so that an older one never answers after a newer one.
    loading: Arc<Mutex<()>>,
}

impl Loader {
    pub fn new(stack: Stack, scrubber: Scrubber) -> Self {
        Self { stack, scrubber, loading: Arc::default() }
    }

    pub async fn stored(self, insist: bool, access: Access) -> Result<Message> {
        let _turn = self.loading.lock().await;
        let (state, needs_recovery) = tokio::join!(self.stack.state(), self.stack.needs_recovery());
        let needs_recovery = needs_recovery == Ok(true);
        let sealed = match state {
            Ok(state) => state,
            Err(error) if error.kind() == ErrorKind::StackMissing && needs_recovery => {
                Snapshot::default()
            }
            Err(error) => return Ok(Message::Stored(Err(error))),
        };
        let (state, config) = tokio::join!(self.decrypt(sealed.clone()), self.config(access));
        let locked_out =
            state.as_ref().err().or(config.as_ref().err().filter(|it| needs_passphrase(it)));
        let open = match locked_out {
            Some(error) if insist => return Err(error.clone()),
            locked_out => locked_out.is_none(),
        };
        let failure = config.as_ref().err().filter(|_| access.open).cloned();
        let config = match config {
            Err(_) => self.stack.config(Access::NOTHING).await,
            opened => opened,
        };
        let (holders, overwritten) =
            tokio::join!(self.other_holders(), self.stack.overwritten_version());
        let foreign = self.stack.foreign_origin(&sealed);
        let values = config.as_ref().map(Entry::config_of).map_err(Clone::clone);
        let is_free = holders.as_ref().is_ok_and(Vec::is_empty);
        let mut stored =
            Stored::new(state.unwrap_or(sealed), values, holders, open, &self.scrubber);
        if needs_recovery && is_free {
            stored.troubles.insert(0, Trouble::Unsaved);
        }
        // If this cannot be found out, a run is still refused.
        stored.troubles.extend(overwritten.unwrap_or_default().map(Trouble::Overwritten));
        stored.troubles.extend(foreign.map(Trouble::Foreign));
        let config = config.unwrap_or_default();
        Entry::add_sources(&mut stored.entries, &config);
        let mut origins = config.entries.iter().flat_map(|entry| &entry.origins);
        stored.has_unopened_environments =
            !access.open && origins.any(|origin| matches!(origin, Origin::Environment(_)));
        stored.config_error = stored.config_error.or(failure);
        Ok(Message::Stored(Ok(stored.into())))
    }

    async fn config(&self, access: Access) -> Result<StackConfig> {
        let config = self.stack.config(access).await?;
        config.values().values().for_each(|value| self.scrubber.learn(&value.0));
        Ok(config)
    }

    async fn other_holders(&self) -> Result<Vec<LockHolder>> {
        other_holders(&self.stack).await
    }

    pub async fn watch_lock(self) -> Result<Message> {
        tokio::time::sleep(LOCK_WATCH).await;
        Ok(Message::Holders(self.other_holders().await.ok()))
    }

    /// A plan that cannot be decrypted is still sent to be read, before the reason why.
    pub async fn plan(self, sealed: SavedPlan, outbox: Outbox) -> Result<Message> {
        // The config is read only for the secrets that it teaches.
        let (opened, as_planned, _) = tokio::join!(
            self.stack.open_plan(sealed.clone()),
            self.stack.is_as_planned(&sealed),
            self.config(UNOPENED),
        );
        let read = |file: SavedPlan, is_open| {
            let (remarks, is_outdated) = (file.remarks(&self.scrubber), as_planned == Ok(false));
            Message::PlanRead(ReadPlan::new(file, is_open, is_outdated, remarks).into())
        };
        opened.map(|file| read(file, true)).inspect_err(|_| outbox.send(read(sealed, false)))
    }

    pub async fn history(self, skip: usize) -> Result<Message> {
        Ok(Message::History(self.stack.history(skip, PAGE).await))
    }

    async fn version(&self, version: u64) -> Result<Snapshot> {
        match version {
            0 => Ok(Snapshot::default()),
            _ => self.stack.state_at(version).await,
        }
    }

    async fn decrypt(&self, state: Snapshot) -> Result<Snapshot> {
        let state = self.stack.decrypt(state).await?;
        let maps = state.resources.iter().flat_map(|record| [&record.inputs, &record.outputs]);
        maps.flat_map(|map| map.values()).for_each(|value| self.scrubber.learn(value));
        Ok(state)
    }

    /// With the key, a secret that was only encrypted again is not taken for a changed one.
    async fn opened(&self, state: Snapshot) -> Snapshot {
        self.decrypt(state.clone()).await.unwrap_or(state)
    }

    async fn changes(&self, old: Snapshot, new: Snapshot) -> Vec<Step> {
        let mut steps = diff::snapshots(&self.opened(old).await, &self.opened(new).await);
        steps.sort_by_key(|step| step.urn().is_implicit());
        steps
    }

    pub async fn compare(self, versions: Comparison) -> Result<Message> {
        let steps = match tokio::try_join!(self.version(versions.from), self.version(versions.to)) {
            Ok((old, new)) => Ok(self.changes(old, new).await),
            Err(error) => Err(error),
        };
        Ok(Message::Compared(versions, steps))
    }

    pub async fn timeline(self, urn: Urn) -> Result<Message> {
        let versions = self.versions_changing(&urn).await;
        Ok(Message::Timeline(urn, versions))
    }

    /// Goes back until the resource is not there, or for one page of the history.
    async fn versions_changing(&self, urn: &Urn) -> Result<BTreeSet<u64>> {
        let updates = self.stack.history(0, PAGE + 1).await?;
        let mut versions: Vec<_> = updates.iter().map(|update| update.version).collect();
        if versions.len() <= PAGE {
            versions.push(0);
        }
        let mut changing = BTreeSet::new();
        let mut later: Option<(u64, Snapshot)> = None;
        for version in versions {
            // A change in a version that cannot be read counts for the next one.
            let Ok(mut state) = self.version(version).await else { continue };
            state.resources.retain(|record: &Arc<Resource>| record.urn == *urn && !record.delete);
            state.pending_operations.clear();
            let earlier = self.opened(state).await;
            if let Some((next, state)) = &later
                && !diff::snapshots(&earlier, state).is_empty()
            {
                changing.insert(*next);
            }
            if earlier.resources.is_empty() && !changing.is_empty() {
                break;
            }
            later = Some((version, earlier));
        }
        Ok(changing)
    }

    pub async fn preview_edit(self, edit: Edit) -> Result<Message> {
        let preview = self.stack.preview_edit(edit.clone()).await?;
        let changes = self.changes(preview.before.clone(), preview.after.clone()).await;
        Ok(Message::EditPreviewed(
            ProposedEdit::new(&edit, preview, &changes, self.scrubber).into(),
        ))
    }
}

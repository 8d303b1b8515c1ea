//! Loads what the views show. None of it takes the lock or asks for a key that is not at hand.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::outbox::StackOutbox;
use crate::automation::{Access, Edit, LockHolder, Origin, SavedPlan, Stack, StackConfig};
use crate::console::message::{Comparison, StackMessage, ViewMessage};
use crate::console::stack::across::{Findings, Inquiry};
use crate::console::stack::blame::{self, BlameQuery};
use crate::console::stack::edits::ProposedEdit;
use crate::console::stack::history::PAGE;
use crate::console::stack::recovery::Trouble;
use crate::console::stack::review::{ReadPlan, Saved};
use crate::console::stack::steps::PlanLayout;
use crate::console::stack::stored::{Entry, Stored, needs_passphrase};
use crate::model::{Error, ErrorKind, Plan, Result, Scrubber, Snapshot, Step, Urn};
use crate::{blocking, diff};

/// How often the lock is looked at while someone waits for it.
const LOCK_WATCH: Duration = Duration::from_secs(2);
/// Opening an environment calls other services and may issue credentials, so looking does not.
const UNOPENED: Access = Access { decrypt: true, open: false };

/// Without this console's own lock, which a run that could not save leaves behind.
pub async fn other_holders(stack: &Stack) -> Result<Vec<LockHolder>> {
    let mut holders = stack.lock_holders().await?;
    let host = whoami::hostname().unwrap_or_default();
    holders.retain(|holder| holder.pid != Some(std::process::id()) || holder.host != host);
    Ok(holders)
}

#[derive(Clone)]
pub struct Loader {
    pub stack: Stack,
    pub(super) scrubber: Scrubber,
    /// Loads of the state take turns, so that an older one never answers after a newer one.
    loading: Arc<Mutex<()>>,
}

struct Loaded {
    stored: Stored,
    /// Why its secrets are still encrypted.
    key_error: Option<Error>,
}

impl Loader {
    pub fn new(stack: Stack, scrubber: Scrubber) -> Self {
        Self { stack, scrubber, loading: Arc::default() }
    }

    pub async fn state(self) -> StackMessage {
        stored_message(self.load(UNOPENED).await)
    }

    pub async fn state_with_environments(self) -> StackMessage {
        stored_message(self.load(Access::EVERYTHING).await)
    }

    pub async fn decrypted_state(self) -> Result<StackMessage> {
        match self.load(UNOPENED).await {
            Ok(Loaded { key_error: Some(error), .. }) => Err(error),
            loaded => Ok(stored_message(loaded)),
        }
    }

    pub async fn watch_lock(self) -> ViewMessage {
        tokio::time::sleep(LOCK_WATCH).await;
        ViewMessage::Holders(other_holders(&self.stack).await.ok())
    }

    /// A plan that cannot be decrypted is still sent to be read, before the reason why.
    pub async fn plan(self, sealed: SavedPlan, outbox: StackOutbox) -> Result<StackMessage> {
        // The config is read only for the secrets that it teaches.
        let (opened, as_planned, _) = tokio::join!(
            self.stack.open_plan(sealed.clone()),
            self.stack.is_as_planned(&sealed.plan),
            self.config(UNOPENED),
        );
        let key_error = opened.as_ref().err().cloned();
        let is_open = opened.is_ok();
        let file = opened.unwrap_or(sealed);
        let read = blocking::run(move || ReadPlan {
            layout: PlanLayout::of(file.plan.clone()).into(),
            remarks: file.remarks(&self.scrubber),
            saved: Saved { file, is_open, is_outdated: as_planned == Ok(false) },
        });
        let message = ViewMessage::PlanRead(read.await.into());
        match key_error {
            None => Ok(message.into()),
            Some(error) => {
                outbox.send(message);
                Err(error)
            }
        }
    }

    pub async fn history(self, skip: usize) -> ViewMessage {
        ViewMessage::HistoryPage(self.stack.history(skip, PAGE).await)
    }

    pub async fn compare(self, versions: Comparison) -> ViewMessage {
        let steps = match tokio::try_join!(self.version(versions.from), self.version(versions.to)) {
            Ok((old, new)) => Ok(self.changes(old, new).await.into()),
            Err(error) => Err(error),
        };
        ViewMessage::Compared(versions, steps)
    }

    pub async fn inquire(self, inquiry: Inquiry) -> ViewMessage {
        let findings = match &inquiry {
            Inquiry::Search(text) => {
                self.stack.workspace().search(text).await.map(Findings::of_search)
            }
            Inquiry::Compare(name) => self.compare_with(name).await,
        };
        ViewMessage::Found(inquiry, findings.map(Arc::new))
    }

    async fn compare_with(&self, name: &str) -> Result<Findings> {
        let other = self.stack.workspace().other_stack(name).await?;
        let comparison = self.stack.compare(&other).await?;
        self.scrubber.learn_from(&comparison.scrubber);
        Ok(Findings::of_comparison(comparison))
    }

    pub async fn timeline(self, urn: Urn) -> ViewMessage {
        let blame = self.stack.blame(urn.as_str(), None, PAGE).await;
        let versions = blame.map(|it| it.revisions.iter().map(|it| it.update.version).collect());
        ViewMessage::Timeline(urn, versions)
    }

    pub async fn blame(self, query: BlameQuery) -> Result<StackMessage> {
        let blame = self.stack.blame(query.urn.as_str(), query.path.as_ref(), PAGE).await?;
        let reader = move || blame::reader(query, &blame, self.scrubber, jiff::Timestamp::now());
        Ok(StackMessage::Blamed(blocking::run(reader).await.into()))
    }

    /// If this cannot be found out, the run that applies the plan is still refused.
    pub async fn check_state(self, plan: Arc<Plan>, delay: Option<Duration>) -> ViewMessage {
        tokio::time::sleep(delay.unwrap_or_default()).await;
        let has_moved = self.stack.is_as_planned(&plan).await == Ok(false);
        ViewMessage::StateChecked { plan, has_moved, is_polled: delay.is_some() }
    }

    pub async fn preview_edit(self, edit: Edit) -> Result<StackMessage> {
        let preview = self.stack.preview_edit(edit.clone()).await?;
        let changes = self.changes(preview.before.clone(), preview.after.clone()).await;
        let proposed = move || ProposedEdit::new(&edit, preview, &changes, self.scrubber);
        Ok(StackMessage::EditPreviewed(blocking::run(proposed).await.into()))
    }

    async fn load(&self, access: Access) -> Result<Loaded> {
        let _turn = self.loading.lock().await;
        let (state, needs_recovery) = tokio::join!(self.stack.state(), self.stack.needs_recovery());
        let needs_recovery = needs_recovery == Ok(true);
        let sealed = match state {
            Err(error) if error.kind() == ErrorKind::StackMissing && needs_recovery => {
                Snapshot::default()
            }
            state => state?,
        };
        let (decrypted, config) = tokio::join!(self.decrypt(sealed.clone()), self.config(access));
        let key_error = match (&decrypted, &config) {
            (Err(error), _) => Some(error.clone()),
            (_, Err(error)) if needs_passphrase(error) => Some(error.clone()),
            _ => None,
        };
        // What cannot be decrypted or opened is listed as it is stored.
        let (config, opening_error) = match config {
            Ok(config) => (Ok(config), None),
            Err(error) => (self.stack.config(Access::NOTHING).await, Some(error)),
        };
        let (holders, overwritten, is_production) = tokio::join!(
            other_holders(&self.stack),
            self.stack.overwritten_version(),
            self.stack.is_production(),
        );
        let is_unsaved = needs_recovery && holders.as_ref().is_ok_and(Vec::is_empty);
        let foreign = self.stack.foreign_origin(&sealed);

        let state = decrypted.unwrap_or(sealed);
        let values = config.as_ref().map(Entry::config_of).map_err(Clone::clone);
        let scrubber = self.scrubber.clone();
        let mut stored =
            blocking::run(move || Stored::new(state, values, holders, &scrubber)).await;
        stored.is_decrypted = key_error.is_none();
        stored.is_production = is_production == Ok(true);
        if is_unsaved {
            stored.troubles.insert(0, Trouble::Unsaved);
        }
        // If this cannot be found out, a run is still refused.
        stored.troubles.extend(overwritten.unwrap_or_default().map(Trouble::Overwritten));
        stored.troubles.extend(foreign.map(Trouble::Foreign));

        let config = config.unwrap_or_default();
        Entry::add_sources(&mut stored.entries, &config);
        if access.open {
            stored.config_error = stored.config_error.or(opening_error);
        } else {
            let mut origins = config.entries.iter().flat_map(|entry| &entry.origins);
            stored.has_unopened_environments =
                origins.any(|it| matches!(it, Origin::Environment(_)));
        }
        Ok(Loaded { stored, key_error })
    }

    async fn config(&self, access: Access) -> Result<StackConfig> {
        let config = self.stack.config(access).await?;
        for value in config.values().values() {
            self.scrubber.learn(&value.0);
        }
        Ok(config)
    }

    async fn version(&self, version: u64) -> Result<Snapshot> {
        match version {
            0 => Ok(Snapshot::default()),
            _ => self.stack.state_at(version).await,
        }
    }

    async fn decrypt(&self, state: Snapshot) -> Result<Snapshot> {
        let state = self.stack.decrypt(state).await?;
        let scrubber = self.scrubber.clone();
        let learning = blocking::run(move || {
            for record in &state.resources {
                for value in record.inputs.values().chain(record.outputs.values()) {
                    scrubber.learn(value);
                }
            }
            state
        });
        Ok(learning.await)
    }

    /// With the key, a secret that was only encrypted again is not taken for a changed one.
    async fn decrypt_if_possible(&self, state: Snapshot) -> Snapshot {
        self.decrypt(state.clone()).await.unwrap_or(state)
    }

    async fn changes(&self, old: Snapshot, new: Snapshot) -> Vec<Step> {
        let old = self.decrypt_if_possible(old).await;
        let new = self.decrypt_if_possible(new).await;
        let mut steps = blocking::run(move || diff::snapshots(&old, &new)).await;
        steps.sort_by_key(|step| step.urn().is_implicit());
        steps
    }
}

fn stored_message(loaded: Result<Loaded>) -> StackMessage {
    StackMessage::Stored(loaded.map(|loaded| loaded.stored.into()))
}

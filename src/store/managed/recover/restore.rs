//! Brings back a stack that has vanished under a run.

use std::sync::atomic::Ordering;

use super::case::Case;
use super::kept::Knowledge;
use crate::model::{ErrorKind, Result, Snapshot, StackIdentity};
use crate::store::Recovery;
use crate::store::format::{Checkpoint, Compression, Extras, sha256};
use crate::store::journal::Journal;
use crate::store::lease::{how_to_restore, unsettled};
use crate::store::managed::keys::{Keys, META};
use crate::store::managed::{Managed, Site};
use crate::store::rescue;
use crate::store::vanished::{Fate, fate};

/// How far back in the history the state that a run began with is looked for.
const RECENT_STATES: usize = 5;

impl Managed {
    pub async fn recover_stack(&self, stack: &StackIdentity) -> Result<Recovery> {
        if self.has_lost_legacy_stack(stack).await? {
            self.legacy.store(true, Ordering::Relaxed);
        }
        let mut recovery = Recovery::default();
        match self.site(stack).recover(self, &mut recovery).await {
            Ok(()) => Ok(recovery),
            Err(error) if error.kind() == ErrorKind::StackMissing => Err(error),
            Err(error) => Err(recovery.unfinished(error)),
        }
    }

    pub async fn has_leftovers(&self, stack: &StackIdentity) -> Result<bool> {
        let leftovers = self.site(stack).leftovers().await?;
        Ok(!leftovers.is_empty() || self.has_lost_legacy_stack(stack).await?)
    }

    /// A new stack would settle the layout, and put that run out of reach.
    pub async fn refuse_to_hide_legacy_run(&self, stack: &StackIdentity) -> Result<()> {
        if self.has_lost_legacy_stack(stack).await? {
            return Err(unsettled().with_hint(how_to_restore(&stack.to_string())));
        }
        Ok(())
    }

    /// Only its stacks show that a backend has the legacy layout, so that vanishes with the last.
    async fn has_lost_legacy_stack(&self, stack: &StackIdentity) -> Result<bool> {
        if self.is_legacy() || self.blobs.head(META).await?.is_some() {
            return Ok(false);
        }
        let site = Site { keys: Keys::new(stack, true), ..self.site(stack) };
        Ok(!site.leftovers().await?.is_empty())
    }
}

impl Site {
    /// For a run that knows nothing of the stored checkpoint, if there is one.
    pub(super) async fn settle_unrelated(
        &self,
        backend: &Managed,
        case: &mut Case,
        recovery: &mut Recovery,
    ) -> Result<()> {
        let was_put_back = case.journal.start().is_some_and(|start| start.extends == case.hash());
        if case.is_unreadable() || was_put_back {
            return self.set_aside(case, &Fate::Changed, recovery).await;
        }
        let (stack, knowledge) = (&self.keys.stack, self.knowledge_of(case).await?);
        let known = &knowledge.rescue.snapshot;
        let current = case.stored.as_ref().map(|_| case.current());
        let fate = match fate(backend, stack, known, current.as_ref()).await? {
            // A part of a state does not say which stack it began as.
            Fate::Reused if !knowledge.is_whole => Fate::Changed,
            fate => fate,
        };
        match &fate {
            Fate::Vanished if knowledge.is_whole => {
                backend.ensure_meta().await?;
                self.save(case, knowledge.rescue.snapshot, recovery).await?;
                recovery.restored = true;
                Ok(())
            }
            Fate::Vanished if case.stored.is_none() => {
                backend.ensure_meta().await?;
                let secrets_providers = known.secrets_providers.clone();
                let empty = Snapshot { secrets_providers, ..Snapshot::default() };
                self.write_first(Some(&empty), &Extras::default()).await?;
                self.set_aside(case, &fate, recovery).await
            }
            Fate::Renamed(other) => {
                self.hand_over(case, knowledge, &backend.site(other)).await?;
                recovery.warnings.push(fate.explain(""));
                Ok(())
            }
            _ => self.set_aside(case, &fate, recovery).await,
        }
    }

    /// Makes the run one that `heir` has to settle.
    async fn hand_over(&self, case: &Case, knowledge: Knowledge, heir: &Site) -> Result<()> {
        let rescue = self.keep(case, knowledge).await?.renamed(&self.keys.stack, &heir.keys.stack);
        heir.blobs.put(&heir.run_key(&case.run, rescue::SUFFIX), rescue.encode()?).await
    }

    /// The state that a journal's run began with, if a copy is left. Otherwise an empty one, which
    /// is right for a stack's first run.
    pub(super) async fn first_state(&self, journal: &Journal) -> Result<Snapshot> {
        let Some(start) = journal.start() else { return Ok(Snapshot::default()) };
        let mut copies = Compression::ALL.map(|form| self.keys.checkpoint(form) + ".bak").to_vec();
        let history = self.blobs.list_flat(&self.keys.history()).await?;
        let states = history.into_iter().rev().filter(|key| key.contains(".checkpoint.json"));
        copies.extend(states.take(RECENT_STATES));
        for key in copies {
            if let Ok(Some(copy)) = self.blobs.get(&key).await
                && sha256(&copy.bytes) == start.extends
                && let Ok(checkpoint) = Checkpoint::decode(&copy.bytes)
            {
                return Ok(checkpoint.latest.unwrap_or_default());
            }
        }
        Ok(Snapshot::default())
    }
}

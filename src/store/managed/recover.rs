//! `plumb cancel`: breaks the locks and saves what interrupted runs left. It may itself be killed
//! at any point and run again.

use std::collections::HashSet;

use super::Site;
use super::checkpoints::{Edition, Encoded};
use super::lease::RESERVE;
use super::leftovers::Leftover;
use super::lock::HEARTBEAT;
use super::overwritten::overwritten;
use crate::model::{Context, Error, PendingKind, PendingOperation, Result, RunResult, Snapshot};
use crate::store::blob::file_name;
use crate::store::format::Checkpoint;
use crate::store::journal::{Entry, Fold, Journal, Writer};
use crate::store::rescue::{Rescue, absent_from};
use crate::store::{Outcome, Page, Recovery, Update};

/// In the history record of a recovery: whose work it saved, and the checkpoint that this made.
const RECOVERED: &str = "plumb.recovered";

/// All that is known of one run, and the checkpoint as it is now.
struct Case {
    run: String,
    files: Leftover,
    journal: Journal,
    /// The latest, if it knows at least as much as the journal.
    rescue: Option<Rescue>,
    /// `None` if the stack has been removed.
    stored: Option<(Edition, Encoded)>,
    checkpoint: Checkpoint,
    /// The record of an earlier recovery of this run, if the checkpoint is still the one that it
    /// wrote. A run that was alive then has learnt more since.
    earlier: Option<Update>,
}

impl Site {
    pub async fn recover(&self) -> Result<Recovery> {
        // First, since on a full disk this is what makes room for the rest.
        self.remove_run_files(RESERVE).await?;
        if self.lock_keys().await?.is_empty() && self.leftovers().await?.is_empty() {
            self.require_checkpoint().await?;
        }
        // Ours goes in before theirs go, and stays if anything fails: nobody else must get in.
        let lock = self.write_lock("cancel").await?;
        lock.abandon();
        let mut locks = self.lock_keys().await?;
        locks.retain(|key| *key != lock.key);
        let mut recovery =
            Recovery { holders: self.describe(&locks).await?, ..Recovery::default() };
        self.blobs.delete(&locks).await?;
        let lost = self.overwritten_version().await?;
        for (run, files) in self.leftovers().await? {
            let case = self.open_case(run, files).await?;
            self.expect_late_write(&case).await?;
            match lost {
                None => self.settle(case, &mut recovery).await?,
                Some(_) => self.set_aside(case, &mut recovery).await?,
            }
        }
        // Any write would hide that the checkpoint is the late one.
        match lost {
            None => self.remove_marker().await?,
            Some(version) => recovery.warnings.push(overwritten(version).message_and_hint()),
        }
        self.remove_run_files(HEARTBEAT).await?;
        if let Some(files) = self.blobs.as_files() {
            let checkpoint = self.keys.checkpoint(self.options.compression);
            let stacks = checkpoint.rsplit_once('/').map_or("", |(folder, _)| folder);
            for folder in [stacks, &self.keys.runs(), &self.keys.history(), &self.keys.backups()] {
                files.sweep(folder).await;
            }
        }
        lock.release_after(Ok(recovery)).await
    }

    /// A checkpoint that the journal announces and the store lacks may still be on its way.
    async fn expect_late_write(&self, case: &Case) -> Result<()> {
        match (case.journal.last_mention(), &case.stored) {
            (Some(hash), Some((_, stored))) if hash != stored.hash => {
                self.note_late_write(hash, &case.run, None).await
            }
            _ => Ok(()),
        }
    }

    /// Reports a run's work, and adds none of it to the state.
    async fn set_aside(&self, case: Case, recovery: &mut Recovery) -> Result<()> {
        let current = case.checkpoint.latest.clone().unwrap_or_default();
        self.report_unrelated(&case, &current, case.journal.damage(), recovery).await?;
        let writer = Writer::resume(self.blobs.clone(), self.run_key(&case.run, ""), &case.journal);
        discard(&case.files, &writer).await
    }

    async fn remove_run_files(&self, suffix: &str) -> Result<()> {
        let mut keys = self.blobs.list_flat(&self.keys.runs()).await?;
        keys.retain(|key| key.ends_with(suffix));
        self.blobs.delete(&keys).await
    }

    /// Pulumi carries the marker over into the checkpoints that it writes.
    async fn remove_marker(&self) -> Result<()> {
        if self.find_checkpoint().await?.is_none() {
            return Ok(());
        }
        let (edition, stored) = self.read_checkpoint().await?;
        if let Ok(Checkpoint { latest, marked: true, extras }) = self.decode(&edition, &stored) {
            self.back_up(&edition).await?;
            self.write_checkpoint(&self.encode(latest.as_ref(), &extras)?, Some(&edition)).await?;
        }
        Ok(())
    }

    async fn open_case(&self, run: String, files: Leftover) -> Result<Case> {
        let journal = self.read_journal(&files).await?;
        let mut rescues = Vec::new();
        for (store, key) in &files.rescues {
            if let Some(blob) = store.get(key).await? {
                let rescue = Rescue::decode(&blob.bytes);
                rescues.push(rescue.with_context(|| format!("cannot read {}", store.locate(key)))?);
            }
        }
        let rescue = (rescues.into_iter().max_by_key(|rescue| rescue.note.record))
            .filter(|rescue| rescue.note.record >= journal.last_step());
        let (stored, checkpoint) = match self.find_checkpoint().await? {
            None => (None, Checkpoint::default()),
            Some(_) => {
                let (edition, stored) = self.read_checkpoint().await?;
                // One that does not parse is not the run's, and is left for `stack import`.
                let checkpoint = match self.decode(&edition, &stored) {
                    Err(_) if !journal.mentions(&stored.hash) => Checkpoint::default(),
                    decoded => decoded?,
                };
                (Some((edition, stored)), checkpoint)
            }
        };
        let earlier = match (&rescue, &stored) {
            (Some(_), Some((_, stored))) => self.recovery_that_wrote(&run, stored).await,
            _ => None,
        };
        Ok(Case { run, files, journal, rescue, stored, checkpoint, earlier })
    }

    /// A history that cannot be read only means that the run's work is offered for import.
    async fn recovery_that_wrote(&self, run: &str, stored: &Encoded) -> Option<Update> {
        let last = self.history(Some(Page { size: 1, number: 1 })).await.ok()?.pop()?;
        (*last.environment.get(RECOVERED)? == signature(run, stored)).then_some(last)
    }

    async fn settle(&self, case: Case, recovery: &mut Recovery) -> Result<()> {
        let Case { journal, rescue, checkpoint, .. } = &case;
        let hash = case.stored.as_ref().map_or("", |(_, stored)| &stored.hash);
        let current = checkpoint.latest.clone().unwrap_or_default();
        let mut writer = Writer::resume(self.blobs.clone(), self.run_key(&case.run, ""), journal);
        let is_saved = |r: &Rescue| r.note.extends.contains(hash) || r.snapshot == current;
        if journal.ended_with(hash) && rescue.as_ref().is_none_or(is_saved) {
            return discard(&case.files, &writer).await;
        }

        let (fold, damage) = match rescue {
            Some(Rescue { note, snapshot })
                if note.extends.contains(hash) || case.earlier.is_some() =>
            {
                (Fold::Extended(Box::new(snapshot.clone())), None)
            }
            Some(_) => (Fold::Unrelated, None),
            None => (journal.fold(hash, &current)?, journal.damage()),
        };
        let state = match (fold, damage) {
            (Fold::NothingToAdd, None) => None,
            (Fold::Extended(state), None) => Some(*state),
            (Fold::Extended(state), Some(damage)) => {
                Some(self.report_damage(&case, *state, damage, recovery).await?)
            }
            // The damage may be what hides the mention of this checkpoint.
            (_, Some(damage)) if checkpoint.marked => {
                Some(self.report_damage(&case, current.clone(), damage, recovery).await?)
            }
            (_, damage) => {
                self.report_unrelated(&case, &current, damage, recovery).await?;
                None
            }
        };
        if let (Some(state), Some((edition, _))) = (state, &case.stored) {
            self.save(&case, edition, &state, &mut writer).await?;
            recovery.folded = true;
            recovery.in_flight = state.pending_operations;
        }
        discard(&case.files, &writer).await
    }

    async fn save(
        &self,
        case: &Case,
        edition: &Edition,
        state: &Snapshot,
        journal: &mut Writer,
    ) -> Result<()> {
        let new = self.encode(Some(state), &case.checkpoint.extras)?;
        journal.push(&Entry::End { hash: new.hash.clone() })?;
        journal.flush().await?;
        let edition = self.write_checkpoint(&new, Some(edition)).await?.ok_or_else(|| {
            Error::other("the state changed while it was being recovered")
                .with_hint("run `plumb cancel` again")
        })?;
        let begun = case.journal.start().map(|start| &start.update);
        if let Some(mut update) = begun.or(case.earlier.as_ref()).cloned() {
            update.environment.insert(RECOVERED.into(), signature(&case.run, &new));
            let failed =
                Outcome { result: RunResult::Failed, changes: Default::default(), amended: 0 };
            self.add_to_history(&Update { version: 0, ..update.ended(&failed) }, edition.form)
                .await?;
        }
        Ok(())
    }

    /// What is known to have been created past the damage becomes a pending create, so that the
    /// state goes on saying so.
    async fn report_damage(
        &self,
        case: &Case,
        mut state: Snapshot,
        damage: &str,
        recovery: &mut Recovery,
    ) -> Result<Snapshot> {
        let place = self.keep(case).await?;
        recovery.warnings.push(format!(
            "the journal is damaged ({damage}), so the state has only the work before that point; \
             the journal is kept in {place}. Compare the stack with the cloud, and run \
             `plumb refresh`"
        ));
        let created = absent_from(&state, case.journal.created());
        let intents = case.journal.in_flight().into_iter();
        let intents = intents.filter(|intent| intent.kind == PendingKind::Creating);
        let mut later: Vec<_> =
            created.iter().cloned().chain(intents.map(|i| i.resource)).collect();
        let mut urns = HashSet::new();
        later.retain(|resource| urns.insert(resource.urn.clone()));
        (state.pending_operations)
            .retain(|op| op.kind != PendingKind::Creating || !urns.contains(&op.resource.urn));
        let pending = |resource| PendingOperation { resource, kind: PendingKind::Creating };
        state.pending_operations.extend(later.into_iter().map(pending));
        recovery.unrecorded.extend(created);
        Ok(state)
    }

    async fn report_unrelated(
        &self,
        case: &Case,
        current: &Snapshot,
        damage: Option<&str>,
        recovery: &mut Recovery,
    ) -> Result<()> {
        let place = self.keep(case).await?;
        let damage = damage.map(|damage| format!(" It is also damaged: {damage}."));
        recovery.warnings.push(format!(
            "the state was changed after a run was interrupted, so that run's work was not added \
             to it. The state stays as it is, and the run's journal is kept in {place}.{}",
            damage.unwrap_or_default()
        ));
        let (created, in_flight) = match &case.rescue {
            Some(Rescue { note, snapshot }) => {
                (note.created(snapshot).cloned().collect(), snapshot.pending_operations.clone())
            }
            None => (case.journal.created(), case.journal.in_flight()),
        };
        recovery.unrecorded.extend(absent_from(current, created));
        recovery.in_flight.extend(in_flight);
        Ok(())
    }

    /// Copies a run's files to where nothing removes them, and returns that place.
    async fn keep(&self, case: &Case) -> Result<String> {
        let kept = |key: &str| format!("{}/{}", self.keys.kept(), file_name(key));
        for key in &case.files.segments {
            self.blobs.copy(key, &kept(key)).await?;
        }
        if let (Some(Rescue { note, snapshot }), Some((_, key))) =
            (&case.rescue, case.files.rescues.first())
        {
            self.blobs.put(&kept(key), note.attach_to(snapshot)?).await?;
        }
        Ok(self.blobs.locate(&self.keys.kept()))
    }
}

pub fn is_recovery_of(update: &Update, run: &str) -> bool {
    let signature = update.environment.get(RECOVERED);
    signature.is_some_and(|signature| signature.split(' ').next() == Some(run))
}

fn signature(run: &str, checkpoint: &Encoded) -> String {
    format!("{run} {}", checkpoint.hash)
}

async fn discard(files: &Leftover, journal: &Writer) -> Result<()> {
    for (store, key) in &files.rescues {
        store.delete_one(key).await?;
    }
    journal.remove().await
}

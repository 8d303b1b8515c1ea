//! `plumb cancel`: breaks the locks and saves what interrupted runs left. It may itself be killed
//! at any point and run again.

mod case;
mod kept;
mod restore;

use self::case::Case;
use super::checkpoints::{Edition, Encoded};
use super::lease::RESERVE;
use super::lock::HEARTBEAT;
use super::overwritten::overwritten;
use super::{Managed, Site};
use crate::model::{Error, Result, RunResult, Snapshot};
use crate::store::format::Checkpoint;
use crate::store::journal::{Entry, Fold};
use crate::store::rescue::Rescue;
use crate::store::vanished::Fate;
use crate::store::{LeaseRequest, Outcome, Page, Recovery, Update};

/// In the history record of a recovery: whose work it saved, and the checkpoint that this made.
const RECOVERED: &str = "plumb.recovered";

impl Site {
    async fn recover(&self, backend: &Managed, recovery: &mut Recovery) -> Result<()> {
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
        recovery.holders = self.describe(&locks).await?;
        self.blobs.delete(&locks).await?;
        let lost = self.overwritten_version().await?;
        let mut reported = Vec::new();
        for (run, files) in self.leftovers().await? {
            let mut case = self.open_case(run, files).await?;
            self.expect_late_write(&case).await?;
            let warnings = recovery.warnings.len();
            match lost {
                None => self.settle(backend, &mut case, recovery).await?,
                Some(_) => self.set_aside(&case, &Fate::Changed, recovery).await?,
            }
            if recovery.warnings.len() == warnings {
                case.discard().await?;
            } else {
                reported.push(case);
            }
        }
        // Any write would hide that the checkpoint is the late one.
        match lost {
            None => self.remove_marker().await?,
            Some(version) => recovery.warnings.push(overwritten(version).message_and_hint()),
        }
        self.remove_run_files(HEARTBEAT).await?;
        self.remove_drafts().await;
        lock.release().await?;
        // These go last, so that a recovery which stops before its report makes it the next time.
        for case in reported {
            if let Err(error) = case.discard().await {
                recovery.warnings.push(recovery.unfinished(error).message_and_hint());
            }
        }
        Ok(())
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

    async fn remove_run_files(&self, suffix: &str) -> Result<()> {
        let mut keys = self.blobs.list_flat(&self.keys.runs()).await?;
        keys.retain(|key| key.ends_with(suffix));
        self.blobs.delete(&keys).await
    }

    async fn remove_drafts(&self) {
        let Some(files) = self.blobs.as_files() else { return };
        let checkpoint = self.keys.checkpoint(self.options.compression);
        let stacks = checkpoint.rsplit_once('/').map_or("", |(folder, _)| folder);
        for folder in [stacks, &self.keys.runs(), &self.keys.history(), &self.keys.backups()] {
            files.sweep(folder).await;
        }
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

    async fn settle(
        &self,
        backend: &Managed,
        case: &mut Case,
        recovery: &mut Recovery,
    ) -> Result<()> {
        let (hash, current) = (case.hash(), case.current());
        let is_saved = |r: &Rescue| r.note.extends.contains(hash) || r.snapshot == current;
        let has_ended = case.journal.ended_with(hash) && !case.is_unreadable();
        if has_ended && case.rescue.as_ref().is_none_or(is_saved) {
            self.complete_history(case, recovery).await;
            return self.repeat_report(case, recovery).await;
        }

        let (fold, damage) = match &case.rescue {
            Some(Rescue { note, snapshot })
                if note.extends.contains(hash) || case.earlier.is_some() =>
            {
                (Fold::Extended(Box::new(snapshot.clone())), None)
            }
            Some(_) => (Fold::Unrelated, None),
            None if case.is_unreadable() => (Fold::Unrelated, None),
            None => (case.journal.fold(hash, &current)?, case.journal.damage()),
        };
        let state = match (fold, damage) {
            (Fold::NothingToAdd, None) => return Ok(()),
            (Fold::Extended(state), None) => *state,
            (Fold::Extended(state), Some(_)) => self.report_damage(case, *state, recovery).await?,
            // The damage may be what hides the mention of this checkpoint.
            (_, Some(_)) if case.is_marked() => self.report_damage(case, current, recovery).await?,
            _ => return self.settle_unrelated(backend, case, recovery).await,
        };
        self.save(case, state, recovery).await
    }

    async fn save(&self, case: &mut Case, state: Snapshot, recovery: &mut Recovery) -> Result<()> {
        let extras = case.checkpoint.as_ref().map(|it| it.extras.clone()).unwrap_or_default();
        let new = self.encode(Some(&state), &extras)?;
        case.writer.push(&Entry::End { hash: new.hash.clone() })?;
        case.writer.flush().await?;
        let over = case.stored.as_ref().map(|(edition, _)| edition);
        let edition = self.write_checkpoint(&new, over).await?;
        let edition = edition
            .ok_or_else(|| Error::other("the state changed while it was being recovered"))?;
        recovery.folded = true;
        recovery.in_flight = state.pending_operations;
        self.file_recovery(case, &edition, &new, recovery).await;
        Ok(())
    }

    /// Whoever saved the run's work may have been stopped before they wrote the history.
    async fn complete_history(&self, case: &Case, recovery: &mut Recovery) {
        let Some((edition, stored)) = &case.stored else { return };
        let Ok(mut newest) = self.history(Some(Page { size: 1, number: 1 })).await else { return };
        let is_filed = match newest.pop() {
            Some(update) => self.snapshot_at(update.version).await == Ok(case.current()),
            None => false,
        };
        if !is_filed {
            self.file_recovery(case, edition, stored, recovery).await;
        }
        recovery.in_flight = case.current().pending_operations;
    }

    /// A history that cannot be written must not keep the stack locked.
    async fn file_recovery(
        &self,
        case: &Case,
        edition: &Edition,
        saved: &Encoded,
        recovery: &mut Recovery,
    ) {
        let begun = case.journal.start().map(|start| &start.update).or(case.earlier.as_ref());
        let mut update = begun.cloned().unwrap_or_else(|| {
            let message = "Save what an interrupted run knew".to_owned();
            Update::begun(&LeaseRequest { message, ..LeaseRequest::default() })
        });
        update.environment.insert(RECOVERED.into(), signature(&case.run, saved));
        let failed = Outcome { result: RunResult::Failed, changes: Default::default(), amended: 0 };
        let update = Update { version: 0, ..update.ended(&failed) };
        if let Err(error) = self.add_to_history(&update, edition.form).await {
            recovery.remarks.push(format!("the run's work is saved, but {error}"));
        }
    }
}

pub fn is_recovery_of(update: &Update, run: &str) -> bool {
    let signature = update.environment.get(RECOVERED);
    signature.is_some_and(|signature| signature.split(' ').next() == Some(run))
}

fn signature(run: &str, checkpoint: &Encoded) -> String {
    format!("{run} {}", checkpoint.hash)
}

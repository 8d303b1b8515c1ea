//! `plumb cancel`: breaks the locks and saves what interrupted runs left. It may itself be killed
//! at any point and run again.

mod interrupted;
mod unrelated;

use self::interrupted::InterruptedRun;
use super::SelfManagedBackend;
use super::checkpoints::{Encoded, Revision};
use super::late_writes::overwritten;
use super::locks::{HEARTBEAT, Lock};
use super::run_files::RESERVE;
use super::stack::StackStore;
use crate::model::{Error, ErrorKind, Result, RunResult, Snapshot};
use crate::store::format::Checkpoint;
use crate::store::journal::{Entry, Fold};
use crate::store::vanished::StackStatus;
use crate::store::{LeaseRequest, Outcome, Recovery, Update};

/// In the history record of a recovery: whose work it saved, and the checkpoint that this made.
const RECOVERED: &str = "plumb.recovered";

pub async fn recover(backend: &SelfManagedBackend, stack: &StackStore) -> Result<Recovery> {
    let mut recoverer = Recoverer { backend, stack, report: Recovery::default() };
    match recoverer.run().await {
        Ok(()) => Ok(recoverer.report),
        Err(error) if error.kind() == ErrorKind::StackMissing => Err(error),
        Err(error) => Err(recoverer.report.unfinished(error)),
    }
}

struct Recoverer<'a> {
    /// To look for a vanished stack's resources in the others.
    backend: &'a SelfManagedBackend,
    stack: &'a StackStore,
    report: Recovery,
}

impl Recoverer<'_> {
    async fn run(&mut self) -> Result<()> {
        let stack = self.stack;
        // First, since on a full disk this is what makes room for the rest.
        stack.runs.remove_all_ending_in(RESERVE).await?;
        if stack.locks.keys().await?.is_empty() && !stack.runs.has_unsaved().await? {
            stack.checkpoints.require().await?;
        }
        let lock = self.break_locks().await?;
        let lost_version = stack.overwritten_version().await?;
        let mut reported = Vec::new();
        for files in stack.runs.list().await?.unsaved {
            let mut run = InterruptedRun::read(stack, files).await?;
            self.expect_late_write(&run).await?;
            let warnings_before = self.report.warnings.len();
            match lost_version {
                None => self.recover_run(&mut run).await?,
                Some(_) => self.set_aside(&run, &StackStatus::Changed).await?,
            }
            if self.report.warnings.len() == warnings_before {
                run.remove_files().await?;
            } else {
                reported.push(run);
            }
        }
        // Any write would hide that the checkpoint is the late one.
        match lost_version {
            None => self.remove_marker().await?,
            Some(version) => self.report.warnings.push(overwritten(version).message_and_hint()),
        }
        stack.runs.remove_all_ending_in(HEARTBEAT).await?;
        stack.checkpoints.remove_temporary_files().await;
        lock.release().await?;
        // These go last, so that a recovery which stops before its report makes it the next time.
        for run in reported {
            if let Err(error) = run.remove_files().await {
                self.report.warnings.push(self.report.unfinished(error).message_and_hint());
            }
        }
        Ok(())
    }

    /// Ours goes in before theirs go, and stays if anything fails: nobody else must get in.
    async fn break_locks(&mut self) -> Result<Lock> {
        let locks = &self.stack.locks;
        let ours = locks.add("cancel").await?;
        ours.abandon();
        let theirs = locks.other_than(&ours).await?;
        self.report.holders = locks.holders_of(&theirs).await?;
        locks.remove(&theirs).await?;
        Ok(ours)
    }

    /// A checkpoint that the journal announces and the store lacks may still be on its way.
    async fn expect_late_write(&self, run: &InterruptedRun) -> Result<()> {
        if let Some(hash) = run.journal.last_mention()
            && run.stored.is_some()
            && hash != run.stored_hash()
        {
            self.stack.late_writes.note(hash, &run.files.name, None).await?;
        }
        Ok(())
    }

    /// Pulumi carries the marker over into the checkpoints that it writes.
    async fn remove_marker(&self) -> Result<()> {
        let checkpoints = &self.stack.checkpoints;
        let Some(stored) = checkpoints.read_if_present().await? else { return Ok(()) };
        if let Ok(Checkpoint { latest, marked: true, extras }) = checkpoints.decode(&stored).await {
            checkpoints.back_up(&stored.revision).await?;
            let unmarked = checkpoints.encode(latest, extras).await?;
            checkpoints.write(&unmarked, Some(&stored.revision)).await?;
        }
        Ok(())
    }

    async fn recover_run(&mut self, run: &mut InterruptedRun) -> Result<()> {
        if run.is_saved() {
            self.complete_history(run).await;
            return self.repeat_report(run).await;
        }
        if let Some(rescue) = &run.rescue {
            if rescue.header.extends.contains(run.stored_hash()) || run.earlier_recovery.is_some() {
                return self.save(run, rescue.snapshot.clone()).await;
            }
            return self.recover_unrelated(run).await;
        }
        if run.is_checkpoint_unreadable() {
            return self.recover_unrelated(run).await;
        }

        let stored_state = run.stored_state();
        let fold = run.journal.clone().fold_offloaded(run.stored_hash(), &stored_state).await?;
        let is_damaged = run.journal.damage().is_some();
        let state = match fold {
            Fold::Extended(state) if is_damaged => self.report_damage(run, *state).await?,
            Fold::Extended(state) => *state,
            Fold::NothingToAdd if !is_damaged => return Ok(()),
            // The damage may be what hides the mention of this checkpoint.
            _ if is_damaged && run.is_checkpoint_marked() => {
                self.report_damage(run, stored_state).await?
            }
            _ => return self.recover_unrelated(run).await,
        };
        self.save(run, state).await
    }

    async fn save(&mut self, run: &mut InterruptedRun, state: Snapshot) -> Result<()> {
        let in_flight = state.pending_operations.clone();
        let extras = run.checkpoint.as_ref().map(|it| it.extras.clone()).unwrap_or_default();
        let new = self.stack.checkpoints.encode(Some(state), extras).await?;
        run.writer.push(&Entry::End { hash: new.hash.clone() })?;
        run.writer.flush().await?;
        let over = run.stored.as_ref().map(|stored| &stored.revision);
        let Some(revision) = self.stack.checkpoints.write(&new, over).await? else {
            return Err(Error::other("the state changed while it was being recovered"));
        };
        self.report.folded = true;
        self.report.in_flight = in_flight;
        self.add_to_history(run, &revision, &new).await;
        Ok(())
    }

    /// Whoever saved the run's work may have been stopped before they wrote the history.
    async fn complete_history(&mut self, run: &InterruptedRun) {
        let history = &self.stack.history;
        let Some(stored) = &run.stored else { return };
        let is_in_history = match history.newest_update().await {
            Ok(Some(update)) => history.snapshot_at(update.version).await == Ok(run.stored_state()),
            Ok(None) => false,
            Err(_) => return,
        };
        if !is_in_history {
            self.add_to_history(run, &stored.revision, &stored.encoded).await;
        }
        self.report.in_flight = run.stored_state().pending_operations;
    }

    /// A history that cannot be written must not keep the stack locked.
    async fn add_to_history(&mut self, run: &InterruptedRun, revision: &Revision, saved: &Encoded) {
        let begun =
            run.journal.start().map(|start| &start.update).or(run.earlier_recovery.as_ref());
        let mut update = begun.cloned().unwrap_or_else(|| {
            let message = "Save what an interrupted run knew".to_owned();
            Update::begun(&LeaseRequest { message, ..LeaseRequest::default() })
        });
        update.environment.insert(RECOVERED.into(), signature(&run.files.name, saved));
        update.version = 0;
        let failed = Outcome { result: RunResult::Failed, changes: Default::default(), amended: 0 };
        if let Err(error) = self.stack.history.add(&update.ended(&failed), revision.form).await {
            self.report.remarks.push(format!("the run's work is saved, but {error}"));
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

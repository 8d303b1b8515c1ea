//! Reads a stack without its lock: the checkpoint, with what runs have journalled beside it.

use super::checkpoints::StoredCheckpoint;
use super::late_writes::overwritten;
use super::run_files::UnsavedRun;
use super::stack::StackStore;
use crate::model::{Result, Snapshot};
use crate::store::format::{Checkpoint, CheckpointSummary};
use crate::store::journal::Fold;
use crate::store::{Liveness, Shortcut, StackSummary, Stored, offload};

/// A reader gives up on a writer that keeps replacing the checkpoint, and takes what it has.
const READS: usize = 4;

impl StackStore {
    /// A journal is removed only after the checkpoint has changed. So if that is the same after
    /// the journal has been read as before, the two belong together.
    pub async fn load(&self, mut shortcut: Shortcut) -> Result<Stored> {
        let mut reads = 1;
        loop {
            let (stored, checkpoint) = self.read_by(&shortcut).await?;
            let (listing, lost_version) = tokio::try_join!(
                self.runs.list(),
                self.late_writes.overwritten_by(&stored.encoded)
            )?;
            let mut state = Stored {
                snapshot: checkpoint.latest.unwrap_or_default(),
                hash: stored.encoded.hash.clone(),
                warnings: self.layout_warnings(),
                running: Vec::new(),
            };
            if let Some(version) = lost_version {
                state.warnings.push(overwritten(version).message_and_hint());
            }
            // A note that cannot be read keeps runs out, and no reader.
            if listing.has_note
                && let Ok(Some(note)) = self.note.read().await
            {
                let command = note.cancel_command();
                let warning =
                    format!("{note} is unfinished; if it was interrupted, {command} settles it");
                state.warnings.push(warning);
            }
            if listing.unsaved.is_empty() && !checkpoint.marked {
                return Ok(state);
            }
            // A journal can only be folded into the whole.
            if matches!(shortcut, Shortcut::OnlyRoot) {
                shortcut = Shortcut::None;
                continue;
            }
            for run in &listing.unsaved {
                self.add_run(&mut state, &stored.encoded.hash, run).await?;
            }
            if reads == READS || self.checkpoints.find().await? == Some(stored.revision) {
                return Ok(state);
            }
            reads += 1;
        }
    }

    async fn read_by(&self, shortcut: &Shortcut) -> Result<(StoredCheckpoint, Checkpoint)> {
        if matches!(shortcut, Shortcut::OnlyRoot) {
            return self.checkpoints.read_root().await;
        }
        let stored = self.checkpoints.read().await?;
        let checkpoint = match shortcut {
            // It may have had the marker.
            Shortcut::Known { hash, snapshot } if *hash == stored.encoded.hash => Checkpoint {
                latest: Some(Snapshot::clone(snapshot)),
                marked: true,
                ..Checkpoint::default()
            },
            _ => self.checkpoints.decode(&stored).await?,
        };
        Ok((stored, checkpoint))
    }

    /// `hash` is that of the stored checkpoint.
    async fn add_run(&self, state: &mut Stored, hash: &str, run: &UnsavedRun) -> Result<()> {
        let journal = self.runs.read_journal(run).await?;
        if journal.ended_with(hash) {
            return Ok(());
        }
        let mut is_complete = run.rescues.is_empty();
        match journal.clone().fold_offloaded(hash, &state.snapshot).await? {
            Fold::NothingToAdd => {}
            Fold::Unrelated => is_complete = false,
            Fold::Extended(snapshot) => {
                state.snapshot = *snapshot;
                state.hash = format!("{hash}+{}", journal.last_number());
            }
        }
        let holders = self.locks.holders().await?;
        let is_running = holders.iter().any(|holder| holder.liveness == Liveness::Alive);
        if is_running {
            state.running.extend(journal.in_flight());
        }
        state.warnings.push(match journal.damage() {
            Some(damage) => format!(
                "this state may be incomplete: in the journal of an interrupted run, {damage}; \
                 run `plumb cancel`"
            ),
            None if !is_complete => {
                "this state lacks the work of an interrupted run; run `plumb cancel`".into()
            }
            None if is_running => "an update is in progress; this is its state so far".into(),
            None => "the last run was interrupted; `plumb cancel` saves its work".into(),
        });
        Ok(())
    }

    pub fn layout_warnings(&self) -> Vec<String> {
        let warning = "this backend has the legacy layout, which Pulumi now refuses; \
                       `plumb state upgrade` converts it";
        if self.paths.is_legacy() { vec![warning.into()] } else { Vec::new() }
    }

    /// The version of the history whose state the stored checkpoint was written over, if any.
    pub async fn overwritten_version(&self) -> Result<Option<u64>> {
        // Most stacks have no such note, and need not have their checkpoint fetched.
        if !self.late_writes.has_notes().await? {
            return Ok(None);
        }
        match self.checkpoints.read_if_present().await? {
            Some(stored) => self.late_writes.overwritten_by(&stored.encoded).await,
            None => Ok(None),
        }
    }

    /// `None` if the stack has just been removed.
    pub async fn summary(&self, locked: bool) -> Result<Option<StackSummary>> {
        let Some(stored) = self.checkpoints.read_if_present().await? else { return Ok(None) };
        let decoded = offload(move || CheckpointSummary::decode(&stored.encoded.bytes)).await;
        // One broken stack must not hide the others.
        let summary = decoded.ok().flatten();
        Ok(Some(StackSummary {
            stack: self.paths.stack.clone(),
            last_update: summary.as_ref().and_then(CheckpointSummary::time),
            resource_count: summary.as_ref().map(CheckpointSummary::resource_count),
            locked,
        }))
    }
}

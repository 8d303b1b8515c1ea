//! Finds what runs have written beside the checkpoint, and reads the state with that added.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Site;
use super::overwritten::overwritten;
use crate::model::{Context, Error, ErrorKind, Result};
use crate::store::Stored;
use crate::store::blob::{Blobs, file_name};
use crate::store::journal::{Fold, Journal, segment_number};
use crate::store::lease::{how_to_restore, unsettled};
use crate::store::{Liveness, rescue};

/// A reader gives up on a writer that keeps replacing the checkpoint, and takes what it has.
const READS: usize = 4;

/// The files of one run.
#[derive(Default)]
pub struct Leftover {
    pub segments: Vec<String>,
    /// Each with the store that it is in: the backend, or this machine.
    pub rescues: Vec<(Arc<dyn Blobs>, String)>,
}

impl Site {
    pub fn run_key(&self, run: &str, suffix: &str) -> String {
        format!("{}/{run}{suffix}", self.keys.runs())
    }

    pub fn local_rescue_key(&self, run: &str) -> String {
        format!("{}/{run}{}", self.local_folder(), rescue::SUFFIX)
    }

    fn local_folder(&self) -> String {
        rescue::local_folder(&self.blobs.locate(&self.keys.runs()), &self.keys.stack)
    }

    /// By the name of the run, and so oldest first.
    pub async fn leftovers(&self) -> Result<BTreeMap<String, Leftover>> {
        let stored = self.blobs.list_flat(&self.keys.runs()).await?;
        // A home folder that cannot be read, as in some containers, holds no rescue.
        let local = self.local.list_flat(&self.local_folder()).await.unwrap_or_default();
        let files = (stored.into_iter().map(|key| (&self.blobs, key)))
            .chain(local.into_iter().map(|key| (&self.local, key)));
        let mut runs = BTreeMap::<String, Leftover>::new();
        for (store, key) in files {
            let run = file_name(&key).split('.').next().unwrap_or_default().to_owned();
            if key.ends_with(rescue::SUFFIX) {
                runs.entry(run).or_default().rescues.push((store.clone(), key));
            } else if segment_number(&key).is_some() {
                runs.entry(run).or_default().segments.push(key);
            }
        }
        Ok(runs)
    }

    pub async fn refuse_if_unsettled(&self) -> Result<()> {
        if self.leftovers().await?.is_empty() {
            return Ok(());
        }
        Err(self.advise_if_vanished(unsettled()).await)
    }

    /// A stack that is gone cannot be selected, so the advice has to name it.
    pub async fn advise_if_vanished(&self, error: Error) -> Error {
        let is_gone = self.find_checkpoint().await == Ok(None);
        if is_gone && self.leftovers().await.is_ok_and(|runs| !runs.is_empty()) {
            let hint = how_to_restore(&self.keys.full_name);
            return error.with_kind(ErrorKind::Locked).with_hint(hint);
        }
        error
    }

    pub async fn read_journal(&self, leftover: &Leftover) -> Result<Journal> {
        (Journal::read(&*self.blobs, leftover.segments.clone()).await)
            .with_context(|| format!("the journal in {}", self.blobs.locate(&self.keys.runs())))
    }

    /// A journal is removed only after the checkpoint has changed. So if that is the same after
    /// the journal has been read as before, the two belong together.
    pub async fn load(&self) -> Result<Stored> {
        let mut reads = 1;
        loop {
            let (edition, stored) = self.read_checkpoint().await?;
            let checkpoint = self.decode(&edition, &stored)?;
            let (leftovers, lost, unfinished) =
                tokio::try_join!(self.leftovers(), self.overwritten_by(&stored), async {
                    Ok(self.warning_of_note().await)
                })?;
            let snapshot = checkpoint.latest.unwrap_or_default();
            let mut state = Stored {
                snapshot,
                hash: stored.hash,
                warnings: self.warnings(),
                running: Vec::new(),
            };
            state.warnings.extend(lost.map(|version| overwritten(version).message_and_hint()));
            state.warnings.extend(unfinished);
            if leftovers.is_empty() && !checkpoint.marked {
                return Ok(state);
            }
            self.extend(&mut state, leftovers).await?;
            if reads == READS || self.find_checkpoint().await? == Some(edition) {
                return Ok(state);
            }
            reads += 1;
        }
    }

    /// A note that cannot be read keeps runs out, and no reader.
    async fn warning_of_note(&self) -> Option<String> {
        let note = self.note_file().read().await.ok()??;
        let command = note.cancel_command();
        Some(format!("{note} is unfinished; if it was interrupted, {command} settles it"))
    }

    async fn extend(&self, state: &mut Stored, runs: BTreeMap<String, Leftover>) -> Result<()> {
        let hash = state.hash.clone();
        for leftover in runs.into_values() {
            let journal = self.read_journal(&leftover).await?;
            if journal.ended_with(&hash) {
                continue;
            }
            let mut complete = leftover.rescues.is_empty();
            match journal.fold(&hash, &state.snapshot)? {
                Fold::NothingToAdd => {}
                Fold::Unrelated => complete = false,
                Fold::Extended(snapshot) => {
                    state.snapshot = *snapshot;
                    state.hash = format!("{hash}+{}", journal.last_number());
                }
            }
            let holders = self.describe(&self.lock_keys().await?).await?;
            let running = holders.iter().any(|holder| holder.liveness == Liveness::Alive);
            if running {
                state.running.extend(journal.in_flight());
            }
            state.warnings.push(match journal.damage() {
                Some(damage) => format!(
                    "this state may be incomplete: in the journal of an interrupted run, {damage}; \
                     run `plumb cancel`"
                ),
                None if !complete => {
                    "this state lacks the work of an interrupted run; run `plumb cancel`".into()
                }
                None if running => "an update is in progress; this is its state so far".into(),
                None => "the last run was interrupted; `plumb cancel` saves its work".into(),
            });
        }
        Ok(())
    }
}

//! A lease on a self-managed stack: the lock, the journal, and what to do when either fails.

mod fenced;
mod journal;
mod rescue;

use std::borrow::Cow;
use std::collections::BTreeSet;

use async_trait::async_trait;
use tokio::sync::Mutex;

use self::fenced::FencedWriter;
use self::journal::OpenJournal;
use self::rescue::Rescuer;
use super::Options;
use super::checkpoints::Encoded;
use super::history::History;
use super::run_files::RunFiles;
use super::stack::StackStore;
use crate::model::{Error, ErrorKind, Instances, Result, Snapshot, Urn};
use crate::retry::Deadline;
use crate::store::journal::Entry;
use crate::store::rescue::intended_creates;
use crate::store::{Lease, LeaseRequest, Outcome, StateWriter, Stored, Transaction, Update};

const UNSAVED: &str = "cannot save the state";

pub struct SelfManagedLease {
    files: RunFiles,
    history: History,
    options: Options,
    state: Mutex<LeaseState>,
}

struct LeaseState {
    checkpoint: FencedWriter,
    journal: Option<OpenJournal>,
    update: Update,
    deadline: Deadline,
    /// What the runs under this lease set out to create.
    creates: BTreeSet<Urn>,
    /// Why the journal of a run that is saved could not be removed.
    cleanup_error: Option<Error>,
    is_released: bool,
}

/// The lock has to outlast a journal.
impl Drop for LeaseState {
    fn drop(&mut self) {
        if self.journal.is_some() {
            self.checkpoint.lock.abandon();
        }
    }
}

impl SelfManagedLease {
    pub async fn take(
        stack: &StackStore,
        options: Options,
        request: &LeaseRequest,
    ) -> Result<(Self, Stored)> {
        if let Err(error) = stack.checkpoints.require().await {
            return Err(stack.advise_if_vanished(error).await);
        }
        let purpose = if request.operation.is_some() { request.kind() } else { "a state edit" };
        let lock = stack.lock(purpose, request.lock_timeout).await?;
        let (checkpoint, snapshot) = FencedWriter::open(stack, lock, request).await?;
        let stored = Stored {
            snapshot,
            hash: checkpoint.hash.clone(),
            warnings: stack.layout_warnings(),
            running: Vec::new(),
        };
        let state = Mutex::new(LeaseState {
            checkpoint,
            journal: None,
            update: Update::begun(request),
            deadline: request.deadline.clone(),
            creates: BTreeSet::new(),
            cleanup_error: None,
            is_released: false,
        });
        let lease =
            Self { files: stack.runs.clone(), history: stack.history.clone(), options, state };
        Ok((lease, stored))
    }

    async fn add_to_history(&self, state: &LeaseState, outcome: &Outcome) -> Result<()> {
        if state.checkpoint.is_fenced() {
            return Ok(());
        }
        let update = state.update.clone().ended(outcome);
        let adding = self.history.add(&update, state.checkpoint.stored_form());
        state.deadline.limit(adding).await.map_err(|mut error| {
            if error.kind() == ErrorKind::Cancelled {
                error = error.during("the history may lack this update");
            }
            let hint = "the state is whole without it, and there is nothing to run again";
            error.with_kind(ErrorKind::Applied).with_hint(hint)
        })
    }
}

#[async_trait]
impl StateWriter for SelfManagedLease {
    async fn record(&self, transactions: &[Transaction], state: &Instances) -> Result<()> {
        let mut lease = self.state.lock().await;
        let LeaseState { checkpoint, journal, update, deadline, creates, .. } = &mut *lease;
        let journal =
            journal.get_or_insert_with(|| OpenJournal::new(self.files.clone(), self.options));
        creates.extend(intended_creates(transactions));

        let steps = Entry::Steps(Cow::Borrowed(transactions));
        let outcome = if let Some(failure) = &journal.failure {
            if journal.has_recorded {
                // These outcomes go with the next flush, or else into the rescue.
                journal.writer.push(&steps).ok();
            }
            Err(failure.clone())
        } else if journal.has_recorded {
            deadline.limit(journal.append(checkpoint, &steps, state)).await
        } else {
            deadline.limit(journal.begin(checkpoint, update, &steps, state)).await
        };
        let Err(error) = outcome else { return Ok(()) };
        let failure = journal.failure.get_or_insert_with(|| error.during(UNSAVED)).clone();
        if journal.has_recorded {
            Rescuer { journal, checkpoint, creates, deadline }.save_outcomes(state).await;
        }
        Err(failure)
    }

    async fn commit(&self, snapshot: &Snapshot) -> Result<()> {
        let mut lease = self.state.lock().await;
        let LeaseState { checkpoint, journal, deadline, creates, cleanup_error, .. } = &mut *lease;
        // The deadline is for the backend, so it does not count the time to encode.
        let saved = match checkpoint.encode(snapshot.clone()).await {
            Ok(new) => {
                deadline.limit(write_last_checkpoint(checkpoint, journal.as_mut(), &new)).await
            }
            Err(error) => Err(error),
        };
        if let Err(cause) = saved {
            let error = cause.during(UNSAVED);
            return Err(match journal {
                Some(journal) if journal.has_recorded => {
                    let mut rescuer = Rescuer { journal, checkpoint, creates, deadline };
                    rescuer.after_failed_commit(snapshot, error).await
                }
                _ => error,
            });
        }
        if let Some(ended) = journal.take() {
            *cleanup_error = deadline.limit(ended.remove()).await.err();
        }
        checkpoint.check_fence()
    }
}

async fn write_last_checkpoint(
    checkpoint: &mut FencedWriter,
    journal: Option<&mut OpenJournal>,
    new: &Encoded,
) -> Result<()> {
    let run = journal.as_ref().map(|journal| journal.run.clone()).unwrap_or_default();
    match journal {
        Some(journal) if journal.writer.last_number() > 0 => {
            journal.writer.push(&Entry::End { hash: new.hash.clone() })?;
            journal.flush(checkpoint).await?;
        }
        _ => checkpoint.check_lock().await?,
    }
    checkpoint.replace(new, &run).await
}

#[async_trait]
impl Lease for SelfManagedLease {
    async fn describe(&self, request: LeaseRequest) {
        let mut state = self.state.lock().await;
        state.update = Update::begun(&request);
        state.deadline = request.deadline;
    }

    async fn add_detail(&self, key: &str, value: String) {
        self.state.lock().await.update.environment.insert(key.to_owned(), value);
    }

    async fn release(&self, outcome: Option<Outcome>) -> Result<()> {
        let mut state = self.state.lock().await;
        if state.is_released {
            return Ok(());
        }
        state.is_released = true;

        let mut cleanup_error = state.cleanup_error.clone();
        let mut history_error = None;
        if let Some(journal) = &state.journal {
            if journal.has_recorded {
                // The lock keeps Pulumi out until the journal has been folded in.
                state.checkpoint.lock.abandon();
                return Ok(());
            }
            cleanup_error = state.deadline.limit(journal.retract()).await.err();
        } else if let Some(outcome) = outcome {
            history_error = self.add_to_history(&state, &outcome).await.err();
        }
        let unlock_error = state.checkpoint.lock.release_within(&state.deadline).await.err();
        match (unlock_error.or(cleanup_error.map(journal_remains)), history_error) {
            (None, None) => Ok(()),
            (Some(error), None) | (None, Some(error)) => Err(error),
            (Some(blocked), Some(history_error)) => {
                let both = Error::new(blocked.kind(), format!("{blocked}; and {history_error}"));
                Err(both.with_hint(blocked.hint().unwrap_or_default()))
            }
        }
    }
}

fn journal_remains(cause: Error) -> Error {
    let error = cause.during("the run's journal is still there, and keeps other runs out");
    error.with_kind(ErrorKind::Locked).with_hint("`plumb cancel` removes it")
}

//! Changes that take several writes: a move, a rename, a removal and a change of key.
//!
//! Each has one write that decides it. A failure before that write is undone, and one after it is
//! finished. The same code does so in the process that failed and, going by the note that the change
//! keeps in the backend, in a later `plumb cancel`.

mod settle;

use super::Stack;
use crate::model::{Error, ErrorKind, Result};
use crate::store::{NoteFile, StackChange, Unfinished, reference_to};

/// A change that has begun. Call [`Self::end`] or [`Self::abandon`] on every path.
pub struct PendingChange {
    note: Unfinished,
    source: Stack,
    destination: Stack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settlement {
    Finished,
    Undone,
    /// Someone has changed a stack since, so neither is safe.
    Conflict,
}

impl PendingChange {
    /// Pass the same stack twice for a change that touches one.
    pub async fn begin(source: &Stack, destination: &Stack, change: StackChange) -> Result<Self> {
        let note =
            Unfinished::new(source.identity().clone(), destination.identity().clone(), change);
        let begun = Self { note, source: source.clone(), destination: destination.clone() };
        for file in begun.note_files() {
            if let Err(error) = file.write(&begun.note).await {
                return Err(begun.abandon(error).await);
            }
        }
        Ok(begun)
    }

    /// The change that `stack` has the note of.
    async fn of(stack: &Stack) -> Result<Option<Self>> {
        let Some(note) = stack.store().unfinished().await? else { return Ok(None) };
        let source = stack.workspace().stack_of(note.source.clone());
        let destination = stack.workspace().stack_of(note.destination.clone());
        Ok(Some(Self { note, source, destination }))
    }

    /// For a failure before the first write of the change itself.
    pub async fn abandon(self, error: Error) -> Error {
        let cleaned = self.clean_up(Settlement::Undone, Some(&error)).await;
        self.explain_undone(error, cleaned)
    }

    /// Takes how the writes went, and returns what the caller should be told.
    pub async fn end(self, written: Result<()>) -> Result<()> {
        let error = written.err();
        let settlement = match &error {
            Some(error) if error.kind() != ErrorKind::Applied => match self.settle().await {
                Ok(settlement) => settlement,
                Err(_) => return Err(self.explain_unfinished(error)),
            },
            _ => Settlement::Finished,
        };
        let cleaned = self.clean_up(settlement, error.as_ref()).await;
        if settlement != Settlement::Finished
            && let Some(error) = error
        {
            return Err(self.explain_undone(error, cleaned));
        }
        match (cleaned, error) {
            (Ok(()), None) => Ok(()),
            (Ok(()), Some(error)) => Err(self.explain_done(&error)),
            (Err(left), _) if self.note_files().is_empty() => Err(self.explain_done(&left)),
            (Err(left), _) => Err(self.explain_done(&left).with_hint(self.how_to_clean_up())),
        }
    }

    fn explain_done(&self, error: &Error) -> Error {
        Error::other(error).after_applying(format_args!("{} is done", self.note))
    }

    fn explain_undone(&self, error: Error, cleaned: Result<()>) -> Error {
        if cleaned.is_err() && !self.note_files().is_empty() {
            return error.with_hint(self.how_to_clean_up()).with_nothing_changed();
        }
        error.with_nothing_changed()
    }

    fn how_to_clean_up(&self) -> String {
        format!("once the cause is put right, {} clears what is left", self.note.cancel_command())
    }

    fn explain_unfinished(&self, error: &Error) -> Error {
        let message = format!("{} stopped halfway: {error}", self.note);
        let remedy = match self.note.change {
            _ if !self.note_files().is_empty() => {
                format!(
                    "{} finishes or undoes it; until then nothing runs",
                    self.note.cancel_command()
                )
            }
            StackChange::Move { .. } => {
                "run the same command again; until then both stacks may have the resources".into()
            }
            StackChange::Rename => {
                "`plumb stack ls` shows the stack's name, which its stack file must have too".into()
            }
            StackChange::Removal { .. } => "run the same command again".into(),
            StackChange::NewKey { .. } => "run the same command again under the new key, with any \
                                           old passphrase in PLUMB_FORMER_PASSPHRASE"
                .into(),
        };
        Error::new(ErrorKind::Unfinished, message)
            .with_hint(format_args!("once the cause is put right, {remedy}"))
    }

    fn conflict(&self) -> Error {
        let hint = match self.note.change {
            StackChange::NewKey { .. } => {
                "the stack file is under the new key, and the next update puts the state under it"
            }
            _ => "both stacks may manage the same objects; compare them before the next update",
        };
        let message = format!("{} is left where it stopped, because of later changes", self.note);
        Error::other(message).with_hint(hint)
    }

    /// The [main one](Unfinished::main_stack) first.
    fn stacks(&self) -> Vec<&Stack> {
        let mut stacks = vec![&self.source, &self.destination];
        stacks.sort_by_key(|stack| stack.identity() != self.note.main_stack());
        stacks.dedup_by(|a, b| a.identity() == b.identity());
        stacks
    }

    /// None on Pulumi Cloud, nor between two backends, where one could not find the other's stack.
    fn note_files(&self) -> Vec<NoteFile> {
        if self.source.store().backend.url() != self.destination.store().backend.url() {
            return Vec::new();
        }
        self.stacks().into_iter().filter_map(|stack| stack.store().note_file()).collect()
    }

    /// Clears what does not decide the change. The main note goes last, so that all of it is
    /// tried again if any of it fails.
    async fn clean_up(&self, settlement: Settlement, failure: Option<&Error>) -> Result<()> {
        // After a refusal, a lock of this process's is someone else's: a console's, say.
        let is_refusal =
            |error: &Error| settlement != Settlement::Finished && error.kind() == ErrorKind::Locked;
        if failure.is_some_and(|error| !is_refusal(error)) {
            self.require_own_locks_gone().await?;
        }
        let files = self.note_files();
        if let Some(second) = files.get(1) {
            second.remove(&self.note).await?;
        }
        if settlement == Settlement::Finished {
            self.clear_source().await?;
        }
        match files.first() {
            Some(main) => main.remove(&self.note).await,
            None => Ok(()),
        }
    }

    async fn require_own_locks_gone(&self) -> Result<()> {
        for stack in self.stacks() {
            let holders = stack.lock_holders().await.unwrap_or_default();
            if holders.iter().any(|holder| self.note.is_begun_by(holder)) {
                return Err(Error::other(format!("{} is still locked", stack.name())));
            }
        }
        Ok(())
    }

    /// Finishes or undoes the change of a process that has ended.
    async fn resume(&self) -> Result<Settlement> {
        let settled = async {
            let settlement = self.settle().await?;
            self.clean_up(settlement, None).await.map(|()| settlement)
        };
        settled.await.map_err(|error| self.explain_unfinished(&error))
    }

    /// Breaks the locks that the change itself has left.
    async fn unlock(&self) -> Result<()> {
        for stack in self.stacks() {
            let holders = stack.lock_holders().await?;
            if holders.is_empty() {
                continue;
            }
            let is_out_of_reach = self.note.is_upgrade() && *stack.identity() == self.note.source;
            let other_holder = holders.iter().find(|holder| !self.note.is_begun_by(holder));
            if !is_out_of_reach && let Some(holder) = other_holder {
                let name = reference_to(stack.identity());
                let message =
                    format!("{} cannot be settled: {name} is locked by {holder}", self.note);
                return Err(Error::new(ErrorKind::Locked, message).with_hint(format!(
                    "wait for that run; if it is dead, run `plumb cancel {name}`"
                )));
            }
            stack.store().backend.recover(stack.identity()).await?;
        }
        Ok(())
    }
}

/// For `plumb cancel`, once the stack is unlocked. Returns a sentence on what it did, and
/// fails if the operator has to settle it.
pub async fn settle_interrupted(stack: &Stack) -> Result<Option<String>> {
    let Some(change) = PendingChange::of(stack).await? else { return Ok(None) };
    change.unlock().await?;
    let note = &change.note;
    match change.resume().await? {
        Settlement::Finished => Ok(Some(format!("Finished {note}."))),
        Settlement::Undone => Ok(Some(format!("Undid {note}, which was interrupted."))),
        Settlement::Conflict => Err(change.conflict()),
    }
}

/// For a command that is run again: settles what its first try left, unless that may still be
/// at work. Any other unfinished change is an error.
pub async fn resume(
    stack: &Stack,
    is_first_try: impl FnOnce(&Unfinished) -> bool,
) -> Result<Option<Settlement>> {
    let Some(change) = PendingChange::of(stack).await? else { return Ok(None) };
    let mut is_at_work = change.note.may_be_at_work();
    for stack in change.stacks() {
        is_at_work |= !stack.lock_holders().await?.is_empty();
    }
    if is_at_work || !is_first_try(&change.note) {
        return Err(change.note.refusal());
    }
    match change.resume().await? {
        Settlement::Conflict => Err(change.conflict()),
        settlement => Ok(Some(settlement)),
    }
}

//! Changes that take several writes: a move, a rename, a removal and a change of key.
//!
//! Each has one write that decides it. A failure before that write is undone, and one after it is
//! finished. The same code does so in the process that failed and, going by the note that the change
//! keeps in the backend, in a later `plumb cancel`.

mod settle;

use super::{Stack, Workspace};
use crate::model::{Error, ErrorKind, Result};
use crate::store::{NoteFile, StackChange, Unfinished, reference_to};

/// A change that has begun. Call [`Self::end`] or [`Self::abandon`] on every path.
pub(super) struct Change {
    note: Unfinished,
    source: Stack,
    destination: Stack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Done,
    Undone,
    /// Someone has changed a stack since, so neither is safe.
    Overtaken,
}

impl Change {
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
        let Some(note) = stack.unfinished().await? else { return Ok(None) };
        let source = stack.workspace().stack_of(note.source.clone());
        let destination = stack.workspace().stack_of(note.destination.clone());
        Ok(Some(Self { note, source, destination }))
    }

    /// For a failure before the first write of the change itself.
    pub async fn abandon(self, error: Error) -> Error {
        let tidied = self.tidy(Ending::Undone, Some(&error)).await;
        self.explain_undone(error, tidied)
    }

    /// Takes how the writes went, and returns what the caller should be told.
    pub async fn end(self, written: Result<()>) -> Result<()> {
        let error = written.err();
        let ending = match &error {
            Some(error) if error.kind() != ErrorKind::Applied => match self.settle().await {
                Ok(ending) => ending,
                Err(_) => return Err(self.explain_unfinished(error)),
            },
            _ => Ending::Done,
        };
        let tidied = self.tidy(ending, error.as_ref()).await;
        match (ending, error, tidied) {
            (Ending::Undone | Ending::Overtaken, Some(error), tidied) => {
                Err(self.explain_undone(error, tidied))
            }
            (_, None, Ok(())) => Ok(()),
            (_, Some(error), Ok(())) => Err(self.explain_done(&error)),
            (_, _, Err(error)) if self.note_files().is_empty() => Err(self.explain_done(&error)),
            (_, _, Err(error)) => Err(self.explain_done(&error).with_hint(self.how_to_tidy())),
        }
    }

    fn explain_done(&self, error: &Error) -> Error {
        Error::other(error).after_applying(format_args!("{} is done", self.note))
    }

    fn explain_undone(&self, error: Error, tidied: Result<()>) -> Error {
        if tidied.is_err() && !self.note_files().is_empty() {
            return error.with_hint(self.how_to_tidy()).with_nothing_changed();
        }
        error.with_nothing_changed()
    }

    fn how_to_tidy(&self) -> String {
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

    fn overtaken(&self) -> Error {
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
        if self.source.backend().url() != self.destination.backend().url() {
            return Vec::new();
        }
        self.stacks().into_iter().filter_map(Stack::note_file).collect()
    }

    /// Clears what does not decide the change. The main note goes last, so that all of it is
    /// tried again if any of it fails.
    async fn tidy(&self, ending: Ending, failure: Option<&Error>) -> Result<()> {
        // After a refusal, a lock of this process's is someone else's: a console's, say.
        let is_refusal =
            |error: &Error| ending != Ending::Done && error.kind() == ErrorKind::Locked;
        if failure.is_some_and(|error| !is_refusal(error)) {
            self.require_own_locks_gone().await?;
        }
        let files = self.note_files();
        if let Some(second) = files.get(1) {
            second.remove(&self.note).await?;
        }
        if ending == Ending::Done {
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
    async fn resume(&self) -> Result<Ending> {
        let settled = async {
            let ending = self.settle().await?;
            self.tidy(ending, None).await.map(|()| ending)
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
            let stranger = holders.iter().find(|holder| !self.note.is_begun_by(holder));
            if !is_out_of_reach && let Some(holder) = stranger {
                let name = reference_to(stack.identity());
                let message =
                    format!("{} cannot be settled: {name} is locked by {holder}", self.note);
                return Err(Error::new(ErrorKind::Locked, message).with_hint(format!(
                    "wait for that run; if it is dead, run `plumb cancel {name}`"
                )));
            }
            stack.backend().recover(stack.identity()).await?;
        }
        Ok(())
    }
}

impl Stack {
    fn note_file(&self) -> Option<NoteFile> {
        self.backend().note_file(self.identity())
    }

    pub(super) async fn unfinished(&self) -> Result<Option<Unfinished>> {
        match self.note_file() {
            Some(file) => file.read().await,
            None => Ok(None),
        }
    }

    pub(super) async fn refuse_if_unfinished(&self) -> Result<()> {
        match self.unfinished().await? {
            Some(note) => Err(note.refusal()),
            None => Ok(()),
        }
    }

    /// For `plumb cancel`, once this stack is unlocked. Returns a sentence on what it did, and
    /// fails if the operator has to settle it.
    pub(super) async fn settle_interrupted(&self) -> Result<Option<String>> {
        let Some(change) = Change::of(self).await? else { return Ok(None) };
        change.unlock().await?;
        let note = &change.note;
        match change.resume().await? {
            Ending::Done => Ok(Some(format!("Finished {note}."))),
            Ending::Undone => Ok(Some(format!("Undid {note}, which was interrupted."))),
            Ending::Overtaken => Err(change.overtaken()),
        }
    }

    /// For a command that is run again: settles what its first try left, unless that may still be
    /// at work. Any other unfinished change is an error.
    pub(super) async fn resume_interrupted(
        &self,
        is_first_try: impl FnOnce(&Unfinished) -> bool,
    ) -> Result<Option<Ending>> {
        let Some(change) = Change::of(self).await? else { return Ok(None) };
        let mut is_at_work = change.note.may_be_at_work();
        for stack in change.stacks() {
            is_at_work |= !stack.lock_holders().await?.is_empty();
        }
        if is_at_work || !is_first_try(&change.note) {
            return Err(change.note.refusal());
        }
        match change.resume().await? {
            Ending::Overtaken => Err(change.overtaken()),
            ending => Ok(Some(ending)),
        }
    }
}

impl Workspace {
    /// As [`Self::stack`], and also a stack that an interrupted rename or removal has taken away.
    pub async fn stack_or_unfinished(&self, name: Option<&str>) -> Result<Stack> {
        match self.stack(name).await {
            Err(error) if error.kind() == ErrorKind::StackMissing => {
                let stack = self.stack_of(self.identity_of(name).await?);
                match stack.unfinished().await? {
                    Some(_) => Ok(stack),
                    None => Err(error),
                }
            }
            found => found,
        }
    }
}

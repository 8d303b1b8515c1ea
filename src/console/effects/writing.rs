//! Everything that needs the stack's lock, one thing at a time and in the order it was asked for.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use super::Outbox;
use super::loading::other_holders;
use crate::automation::{Cancel, EditPreview, LockHolder, Request, Session, Stack};
use crate::console::intent::Intent;
use crate::console::message::{Ending, Message, RunId};
use crate::console::stack::lock::are_alike;
use crate::model::{Error, ErrorKind, Result};

pub enum Turn {
    /// A preview keeps the lock for the run that applies it.
    Run(RunId, Box<Request>),
    Edit(Arc<EditPreview>),
    Unlock(Vec<LockHolder>),
    Release,
}

struct Holder {
    stack: Stack,
    outbox: Outbox,
    session: Option<Session>,
}

/// Ends, with the lock released, once the queue is closed and empty.
pub async fn take_turns(
    stack: Stack,
    mut queue: UnboundedReceiver<Turn>,
    outbox: Outbox,
) -> Result<()> {
    let mut holder = Holder { stack, outbox: outbox.clone(), session: None };
    while let Some(turn) = queue.recv().await {
        match turn {
            Turn::Run(id, request) => {
                let ending = holder.run(id, *request).await.unwrap_or_else(|error| Ending {
                    summary: None,
                    proposal: Arc::default(),
                    error: Some(error),
                });
                outbox.send(Message::Ended(id, ending));
            }
            Turn::Edit(edit) => {
                outbox.answer(holder.edit(&edit).await, Some(Intent::ApplyEdit(edit)))
            }
            Turn::Unlock(shown) => {
                outbox.answer(holder.unlock(&shown).await, Some(Intent::Unlock(shown)))
            }
            Turn::Release => {
                outbox.answer(holder.release().await.map(|()| Message::Lock(false)), None)
            }
        }
    }
    holder.release().await
}

impl Holder {
    async fn run(&mut self, id: RunId, request: Request) -> Result<Ending> {
        if request.control.as_ref().is_some_and(|control| control.cancellation() > Cancel::No) {
            return Err(Error::new(ErrorKind::Cancelled, "the run was cancelled before it began"));
        }
        let session = match &self.session {
            Some(session) => session.clone(),
            None => {
                let session = self.stack.lock(&request).await?;
                self.session = Some(session.clone());
                self.outbox.send(Message::Lock(session.keeps_others_out().await));
                session
            }
        };
        let changes = !request.preview;
        let mut ending = self.outbox.relay(id, session.start(request)).await;
        if changes {
            let released = self.release().await;
            ending.error = ending.error.or(released.err());
        }
        Ok(ending)
    }

    async fn edit(&mut self, edit: &EditPreview) -> Result<Message> {
        self.release().await?;
        let applied = self.stack.apply(edit.clone()).await;
        let edited = Message::Edited(edit.description.clone());
        match applied {
            Ok(()) => Ok(edited),
            Err(error) if error.kind() == ErrorKind::Applied => {
                self.outbox.send(edited);
                Ok(Message::Failed { error, retry: None })
            }
            Err(error) => Err(error),
        }
    }

    async fn unlock(&mut self, shown: &[LockHolder]) -> Result<Message> {
        self.release().await?;
        if !are_alike(shown, &other_holders(&self.stack).await?) {
            return Err(Error::other("the lock changed while the dialog was open")
                .with_hint("nothing was unlocked; look at it again"));
        }
        Ok(Message::Unlocked(self.stack.recover().await?))
    }

    async fn release(&mut self) -> Result<()> {
        let Some(session) = self.session.take() else { return Ok(()) };
        self.outbox.send(Message::Lock(false));
        session.release().await
    }
}

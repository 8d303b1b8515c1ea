//! Everything that needs a stack's lock, one thing at a time and in the order it was asked for.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use super::loading::other_holders;
use super::outbox::StackOutbox;
use super::relay::Relay;
use crate::automation::{EditPreview, LockHolder, Request, Session, Stack};
use crate::console::intent::Intent;
use crate::console::message::{StackMessage, ViewMessage};
use crate::console::stack::recovery::lock::are_alike;
use crate::model::{Error, ErrorKind, Result};

pub enum Job {
    /// A preview keeps the lock for the run that applies it.
    Run(Box<Request>, Box<Relay>),
    Edit(Arc<EditPreview>),
    Unlock(Vec<LockHolder>),
    MarkProduction(bool),
    Release,
}

pub struct Writer {
    session: Session,
    outbox: StackOutbox,
}

impl Writer {
    pub fn new(stack: Stack, outbox: StackOutbox) -> Self {
        Self { session: stack.session(), outbox }
    }

    /// Ends, with the lock released, once the queue is closed and empty.
    pub async fn work_through(self, mut queue: UnboundedReceiver<Job>) -> Result<()> {
        while let Some(job) = queue.recv().await {
            match job {
                Job::Run(request, relay) => self.run(*request, *relay).await,
                Job::Edit(edit) => {
                    self.outbox.answer(self.edit(&edit).await, Intent::ApplyEdit(edit));
                }
                Job::Unlock(shown) => {
                    self.outbox.answer(self.unlock(&shown).await, Intent::Unlock(shown));
                }
                Job::MarkProduction(is_production) => {
                    let retry = Intent::MarkProduction(is_production);
                    self.outbox.answer(self.mark_production(is_production).await, retry);
                }
                Job::Release => self.release_or_report().await,
            }
        }
        self.release().await
    }

    async fn run(&self, request: Request, relay: Relay) {
        let is_preview = request.preview;
        let end_notice = relay.follow(self.session.start(request)).await;
        if is_preview {
            self.outbox.send(StackMessage::Lock(self.session.keeps_others_out().await));
        } else {
            // A session keeps its lock through a false start, such as a missing passphrase.
            self.release_or_report().await;
        }
        drop(end_notice);
    }

    async fn edit(&self, edit: &EditPreview) -> Result<StackMessage> {
        self.release().await?;
        let edited = StackMessage::Edited(edit.description.clone());
        match self.session.stack().apply(edit.clone()).await {
            Ok(()) => Ok(edited),
            Err(error) if error.kind() == ErrorKind::Applied => {
                self.outbox.send(edited);
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn unlock(&self, shown: &[LockHolder]) -> Result<StackMessage> {
        self.release().await?;
        let stack = self.session.stack();
        if !are_alike(shown, &other_holders(stack).await?) {
            return Err(Error::other("the lock changed while the dialog was open")
                .with_hint("nothing was unlocked; look at it again"));
        }
        Ok(ViewMessage::Unlocked(stack.recover().await?.into()).into())
    }

    async fn mark_production(&self, is_production: bool) -> Result<StackMessage> {
        self.release().await?;
        self.session.stack().set_production(is_production).await?;
        Ok(StackMessage::MarkedProduction(is_production))
    }

    async fn release_or_report(&self) {
        if let Err(error) = self.release().await {
            self.outbox.send(StackMessage::Failed { error, retry: None });
        }
    }

    async fn release(&self) -> Result<()> {
        let released = self.session.release().await;
        self.outbox.send(StackMessage::Lock(false));
        released
    }
}

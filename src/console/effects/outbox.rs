//! The way from the tasks that carry out effects back to the console.

use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};

use crate::automation::Stack;
use crate::console::intent::Intent;
use crate::console::message::{Message, StackId, StackMessage, ViewMessage};
use crate::model::Result;

/// No more of the runs' records wait for the console. The others stay in their run's log, which
/// has room for a flood.
const RECORDS_IN_FLIGHT: usize = 256;

pub enum Arrival {
    Message(Message),
    /// With the name that it was asked for by.
    Opened(Stack, String),
}

pub fn channel() -> (Outbox, Inbox) {
    let (answers, answers_in) = mpsc::unbounded_channel();
    let (records, records_in) = mpsc::channel(RECORDS_IN_FLIGHT);
    (Outbox { answers, records }, Inbox { answers: answers_in, records: records_in })
}

/// An answer to an effect never waits behind records.
pub struct Inbox {
    answers: UnboundedReceiver<Arrival>,
    records: Receiver<Message>,
}

impl Inbox {
    pub async fn next(&mut self) -> Arrival {
        tokio::select! {
            biased;
            Some(answer) = self.answers.recv() => answer,
            Some(record) = self.records.recv() => Arrival::Message(record),
            else => std::future::pending().await,
        }
    }

    pub fn waiting(&mut self) -> Option<Arrival> {
        self.answers.try_recv().or_else(|_| self.records.try_recv().map(Arrival::Message)).ok()
    }

    pub fn close(&mut self) {
        self.answers.close();
        self.records.close();
    }
}

/// Nobody listens once the console has closed, and nothing needs to know.
#[derive(Clone)]
pub struct Outbox {
    answers: UnboundedSender<Arrival>,
    records: Sender<Message>,
}

impl Outbox {
    pub fn for_stack(&self, stack: StackId) -> StackOutbox {
        StackOutbox { stack, outbox: self.clone() }
    }

    pub fn spawn(&self, work: impl Future<Output = Arrival> + Send + 'static) {
        let answers = self.answers.clone();
        tokio::spawn(async move { answers.send(work.await).ok() });
    }
}

#[derive(Clone)]
pub struct StackOutbox {
    stack: StackId,
    outbox: Outbox,
}

impl StackOutbox {
    pub fn send(&self, message: impl Into<StackMessage>) {
        let message = Message::Stack(self.stack, message.into());
        self.outbox.answers.send(Arrival::Message(message)).ok();
    }

    /// `retry` is for a failure for want of a passphrase.
    pub fn answer(&self, outcome: Result<StackMessage>, retry: Intent) {
        self.send(
            outcome.unwrap_or_else(|error| StackMessage::Failed { error, retry: Some(retry) }),
        );
    }

    /// Waits until the console has caught up.
    pub async fn relay(&self, message: ViewMessage) {
        self.outbox.records.send(Message::Stack(self.stack, message.into())).await.ok();
    }

    pub fn load(&self, work: impl Future<Output: Into<StackMessage>> + Send + 'static) {
        let outbox = self.clone();
        tokio::spawn(async move { outbox.send(work.await) });
    }

    /// For work that needs no passphrase.
    pub fn load_or_fail(&self, work: impl Future<Output = Result<StackMessage>> + Send + 'static) {
        let failed = |error| StackMessage::Failed { error, retry: None };
        self.load(async move { work.await.unwrap_or_else(failed) });
    }

    pub fn try_load(
        &self,
        work: impl Future<Output = Result<StackMessage>> + Send + 'static,
        retry: Intent,
    ) {
        let outbox = self.clone();
        tokio::spawn(async move { outbox.answer(work.await, retry) });
    }
}

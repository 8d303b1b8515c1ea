//! Carries the ledger's changes to the store, in order. Steps that wait at the same time share a
//! flush.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::model::{Change, Error, Instances, Manifest, Result, Scrubber, Snapshot};
use crate::secrets;
use crate::secrets::Cipher;
use crate::store::{StateWriter, Transaction};

/// So long an outcome waits to share the flush of the next intent. Its own intent covers it meanwhile.
const SOON: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Nothing is lost if a crash takes it: the next run decides the same again.
    WithNextFlush,
    /// Nobody waits for it, and a step that builds on it is likely to follow.
    Soon,
    Now,
}

/// Resolves once a transaction is durable, or cannot be made so.
pub struct Receipt(Option<oneshot::Receiver<Result<()>>>);

impl Receipt {
    pub async fn durable(self) -> Result<()> {
        let Some(answer) = self.0 else { return Ok(()) };
        answer.await.unwrap_or_else(|_| Err(Error::other("the journal is closed")))
    }
}

enum Message {
    Changes(Transaction, Urgency, Option<oneshot::Sender<Result<()>>>),
    Close,
}

/// A preview's recorder keeps nothing.
#[derive(Default)]
pub struct Recorder(Option<mpsc::UnboundedSender<Message>>);

impl Recorder {
    pub fn new(
        writer: Arc<dyn StateWriter>,
        cipher: Arc<dyn Cipher>,
        state: &Instances,
        scrubber: Scrubber,
    ) -> (Self, JournalTask) {
        let (sender, inbox) = mpsc::unbounded_channel();
        let mut replica = state.clone();
        stamp(&mut replica.header, cipher.as_ref());
        let journal = JournalTask {
            inbox,
            writer,
            cipher,
            scrubber,
            replica,
            replica_sealed: false,
            open: Vec::new(),
            sealed: Vec::new(),
        };
        (Self(Some(sender)), journal)
    }

    pub fn record(&self, changes: Transaction, urgency: Urgency) -> Receipt {
        let Some(sender) = &self.0 else { return Receipt(None) };
        if changes.is_empty() {
            return Receipt(None);
        }
        if urgency != Urgency::Now {
            sender.send(Message::Changes(changes, urgency, None)).ok();
            return Receipt(None);
        }
        let (answer, receipt) = oneshot::channel();
        sender.send(Message::Changes(changes, urgency, Some(answer))).ok();
        Receipt(Some(receipt))
    }

    /// Ends [`JournalTask::run`] once it has got this far.
    pub fn close(&self) {
        if let Some(sender) = &self.0 {
            sender.send(Message::Close).ok();
        }
    }
}

/// The writing end of a [`Recorder`].
pub struct JournalTask {
    inbox: mpsc::UnboundedReceiver<Message>,
    writer: Arc<dyn StateWriter>,
    cipher: Arc<dyn Cipher>,
    scrubber: Scrubber,
    /// The state as of the last flush, so that the store can checkpoint without stopping the run.
    replica: Instances,
    replica_sealed: bool,
    open: Vec<Transaction>,
    /// Applied to the replica but not yet durable. After a failed flush they go again.
    sealed: Vec<Transaction>,
}

impl JournalTask {
    /// Writes until the recorder is closed, on a task of its own, so that sealing and encoding hold
    /// up neither deletes nor a cancellation. Dropping the future ends the task.
    pub async fn run(mut self, on_failure: impl FnOnce(Error) + Send + 'static) -> Self {
        let mut task = JoinSet::new();
        task.spawn(async move {
            self.serve(on_failure).await;
            self
        });
        match task.join_next().await {
            Some(Ok(journal)) => journal,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and drops the caller next.
            _ => std::future::pending().await,
        }
    }

    async fn serve(&mut self, on_failure: impl FnOnce(Error)) {
        // Called once: every later flush fails with the error of the first.
        let mut on_failure = Some(on_failure);
        let mut batch = Vec::new();
        let mut closed = false;
        // To put one timer off costs nothing, whereas to set a new one wakes another thread.
        let mut timer = pin!(sleep(SOON));
        let mut due: Option<Instant> = None;
        while !closed {
            let received = tokio::select! {
                biased;
                count = self.inbox.recv_many(&mut batch, usize::MAX) => Some(count),
                () = &mut timer, if due.is_some() => None,
            };
            closed = received == Some(0);
            let mut waiting = Vec::new();
            for message in batch.drain(..) {
                match message {
                    Message::Changes(changes, urgency, answer) => {
                        self.open.push(changes);
                        waiting.extend(answer);
                        if urgency == Urgency::Soon && due.is_none() {
                            timer.as_mut().reset(*due.insert(Instant::now() + SOON));
                        }
                    }
                    Message::Close => closed = true,
                }
            }
            let is_due = due.is_some_and(|due| closed || due <= Instant::now());
            if waiting.is_empty() && !is_due {
                continue;
            }
            due = None;
            let outcome = self.flush().await;
            if let Err(error) = &outcome
                && let Some(on_failure) = on_failure.take()
            {
                on_failure(error.clone());
            }
            for answer in waiting {
                answer.send(outcome.clone()).ok();
            }
        }
    }

    async fn flush(&mut self) -> Result<()> {
        if !self.replica_sealed {
            self.seal_replica().await?;
            self.replica_sealed = true;
        }
        secrets::seal_known(&mut self.open, &self.scrubber, self.cipher.as_ref()).await?;
        for change in self.open.iter().flatten() {
            self.replica.apply(change.clone());
        }
        self.sealed.append(&mut self.open);
        self.writer.record(&self.sealed, &self.replica).await?;
        self.sealed.clear();
        Ok(())
    }

    async fn seal_replica(&mut self) -> Result<()> {
        let records = self.replica.iter().map(|(id, instance)| Change::Put(id, instance.clone()));
        let intents = self.replica.pending().map(|(id, intent)| Change::Begin(id, intent.clone()));
        let mut everything: Vec<_> = records.chain(intents).collect();
        secrets::seal_known(&mut everything, &self.scrubber, self.cipher.as_ref()).await?;
        for change in everything {
            self.replica.apply(change);
        }
        Ok(())
    }

    /// Every record is searched again: a secret may have become known after a copy was recorded.
    pub async fn commit(self, mut snapshot: Snapshot) -> Result<()> {
        let Self { writer, cipher, scrubber, .. } = self;
        stamp(&mut snapshot, cipher.as_ref());
        secrets::seal_known(&mut snapshot, &scrubber, cipher.as_ref()).await?;
        writer.commit(&snapshot).await
    }
}

fn stamp(snapshot: &mut Snapshot, cipher: &dyn Cipher) {
    snapshot.manifest = Manifest::at(jiff::Timestamp::now());
    snapshot.secrets_providers = Some(cipher.provider());
}

//! Encodes records in batches, off the runtime, and keeps what is said of the run up to date.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::automation::log::stored::{Encoder, Frame};
use crate::blocking;
use crate::diff::conceal;
use crate::model::{Event, LogRecord, Result, RunInfo, RunStatus, Scrubber, StepKey};

/// Records that come within this time of each other share a frame.
const BATCH: Duration = Duration::from_millis(100);

pub enum Entry {
    Record(LogRecord),
    /// Is answered with the request's digest, and the number of frames that lead up to it.
    Ask(LogRecord, oneshot::Sender<Result<(String, usize)>>),
    End(RunStatus),
}

/// Takes entries without waiting.
pub struct Inlet {
    entries: mpsc::UnboundedSender<Entry>,
    hurry: Arc<Notify>,
}

pub struct Queue {
    entries: mpsc::UnboundedReceiver<Entry>,
    hurry: Arc<Notify>,
}

impl Inlet {
    pub fn new() -> (Self, Queue) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let hurry = Arc::new(Notify::new());
        (Self { entries: sender, hurry: hurry.clone() }, Queue { entries: receiver, hurry })
    }

    pub fn send(&self, entry: Entry) {
        let is_waited_for = !matches!(entry, Entry::Record(_));
        self.entries.send(entry).ok();
        if is_waited_for {
            self.hurry.notify_one();
        }
    }

    /// Resolves once nothing is written any more.
    pub async fn closed(&self) {
        self.entries.closed().await;
    }
}

/// All that has been written. Compressed, it is small beside the run's own state.
pub struct Published {
    pub info: RunInfo,
    pub frames: Vec<Frame>,
    /// The places of the frames that were masked again at the end.
    pub replaced: Vec<usize>,
    pub has_ended: bool,
}

impl Published {
    pub fn new(info: RunInfo) -> Self {
        Self { info, frames: Vec::new(), replaced: Vec::new(), has_ended: false }
    }
}

struct Writer {
    encoder: Encoder,
    published: watch::Sender<Published>,
    scrubber: Scrubber,
    is_for_review: bool,
    held: HashSet<StepKey>,
    is_asking: bool,
}

pub async fn write(
    mut queue: Queue,
    published: watch::Sender<Published>,
    scrubber: Scrubber,
    is_for_review: bool,
) {
    let encoder = Encoder::new(&published.borrow().info, scrubber.clone(), is_for_review);
    let held = HashSet::new();
    let mut writer = Writer { encoder, published, scrubber, is_for_review, held, is_asking: false };
    writer.publish();
    while let Some(batch) = next_batch(&mut queue).await {
        writer = blocking::run(move || {
            writer.write(batch);
            writer
        })
        .await;
    }
}

/// It does not listen meanwhile, since to be woken for each record would cost more than the step.
async fn next_batch(queue: &mut Queue) -> Option<Vec<Entry>> {
    let mut batch = vec![queue.entries.recv().await?];
    timeout(BATCH, queue.hurry.notified()).await.ok();
    batch.extend(std::iter::from_fn(|| queue.entries.try_recv().ok()));
    Some(batch)
}

impl Writer {
    fn write(&mut self, batch: Vec<Entry>) {
        for entry in batch {
            match entry {
                Entry::Record(record) => self.record(record),
                Entry::Ask(record, reply) => {
                    self.record(record);
                    self.publish();
                    let frames = self.published.borrow().frames.len();
                    reply.send(self.encoder.digest().map(|digest| (digest, frames))).ok();
                }
                Entry::End(status) => return self.end(status),
            }
        }
        self.publish();
    }

    fn record(&mut self, record: LogRecord) {
        match &record.event {
            Event::Asked(_) => self.is_asking = true,
            Event::Approved(_) => self.is_asking = false,
            Event::Held { step, .. } => {
                self.held.insert(step.key.clone());
            }
            Event::Decided { step, .. } => {
                self.held.remove(step);
                self.is_asking = false;
            }
            Event::Ended(summary) if summary.preview || !summary.changes.is_empty() => {
                self.published.send_modify(|it| it.info.changes.clone_from(&summary.changes));
            }
            _ => {}
        }
        self.encoder.record(record);
    }

    fn publish(&mut self) {
        let frames = self.encoder.take_frames();
        // Reviewers can answer for a held step only once they are asked.
        let is_waiting = if self.is_for_review { self.is_asking } else { !self.held.is_empty() };
        self.published.send_modify(|published| {
            published.frames.extend(frames);
            published.info.status =
                if is_waiting { RunStatus::Waiting } else { RunStatus::Running };
        });
    }

    fn end(&mut self, status: RunStatus) {
        self.encoder.end(status);
        let mut frames = self.published.borrow().frames.clone();
        frames.extend(self.encoder.take_frames());
        let replaced = self.encoder.remask(&mut frames);
        self.published.send_modify(|published| {
            let mut info = published.info.clone();
            info.status = status;
            info.is_remasked = !replaced.is_empty();
            info.ended = Some(Timestamp::now());
            info.message = conceal(&info.message, &self.scrubber).into_owned();
            *published = Published { info, frames, replaced, has_ended: true };
        });
    }
}

//! Encodes records in batches, off the runtime, and keeps what is said of the run up to date.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};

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
    mut queue: mpsc::UnboundedReceiver<Entry>,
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

async fn next_batch(queue: &mut mpsc::UnboundedReceiver<Entry>) -> Option<Vec<Entry>> {
    let mut batch = vec![queue.recv().await?];
    let deadline = Instant::now() + BATCH;
    while matches!(batch.last(), Some(Entry::Record(_))) && Instant::now() < deadline {
        if !matches!(timeout_at(deadline, queue.recv_many(&mut batch, usize::MAX)).await, Ok(1..)) {
            break;
        }
    }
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

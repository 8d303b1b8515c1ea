//! Copies a log to the backend as it grows, a few frames to a segment.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::writer::Published;
use crate::model::{Error, Result, RunInfo, RunStatus};
use crate::store::RunLogs;

/// The least time between two rounds of uploads, unless one is waited for.
const INTERVAL: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Before compression. A segment has at least one frame.
const SEGMENT_SIZE: usize = 4 << 20;

/// How far the uploads have got.
#[derive(Default)]
pub struct Uploads {
    rounds: watch::Sender<Round>,
    hurry: Notify,
}

#[derive(Default)]
struct Round {
    /// How many frames it was for.
    frames: usize,
    error: Option<Error>,
}

impl Uploads {
    /// Waits for the next round that is for this many frames.
    pub async fn flush(&self, frames: usize) -> Result<()> {
        let mut rounds = self.rounds.subscribe();
        if rounds.borrow().error.is_none() {
            rounds.mark_changed();
        }
        self.hurry.notify_one();
        loop {
            rounds.changed().await.map_err(Error::other)?;
            let round = rounds.borrow_and_update();
            if round.frames >= frames {
                return round.error.clone().map_or(Ok(()), Err);
            }
        }
    }
}

struct Uploader {
    logs: RunLogs,
    /// The frames of each segment. A write whose answer was lost may have been read, so they are
    /// fixed before the first attempt.
    segments: Vec<Range<usize>>,
    unsent: BTreeSet<usize>,
    info: Option<(RunInfo, Instant)>,
    is_noted_as_waiting: bool,
}

pub async fn upload(
    logs: RunLogs,
    mut published: watch::Receiver<Published>,
    uploads: Arc<Uploads>,
) {
    let id = published.borrow().info.id.clone();
    let pruner = logs.clone();
    let mut pruning = Some(async move { pruner.prune(&id).await });
    let mut uploader = Uploader {
        logs,
        segments: Vec::new(),
        unsent: BTreeSet::new(),
        info: None,
        is_noted_as_waiting: false,
    };
    if published.wait_for(|published| !published.frames.is_empty()).await.is_err() {
        return;
    }
    loop {
        let round = uploader.round(&mut published).await;
        let pause = if round.error.is_some() { AFTER_FAILURE } else { INTERVAL };
        let has_failed = round.error.is_some();
        if !has_failed
            && let Some(pruning) = pruning.take()
            && let Err(error) = pruning.await
        {
            tracing::warn!("cannot prune old logs: {error}");
        }
        uploads.rounds.send_replace(round);

        let due = async {
            sleep(pause).await;
            if !has_failed {
                timeout(HEARTBEAT - INTERVAL, published.changed()).await.ok();
            }
        };
        tokio::select! {
            () = due => {}
            () = uploads.hurry.notified() => {}
        }
    }
}

impl Uploader {
    /// Segments go first, so that a reader finds all that the run's status speaks of.
    async fn round(&mut self, published: &mut watch::Receiver<Published>) -> Round {
        let (info, frames, contents) = {
            let published = published.borrow_and_update();
            self.divide(&published);
            let content = |number: &usize| {
                let frames = &published.frames[self.segments[*number].clone()];
                (*number, frames.iter().map(|frame| frame.bytes.clone()).collect::<Vec<_>>())
            };
            let contents: Vec<_> = self.unsent.iter().map(content).collect();
            (published.info.clone(), published.frames.len(), contents)
        };
        let uploading = async {
            for (number, parts) in contents {
                let segment = match &parts[..] {
                    // A large frame is alone in its segment, and is not to be copied.
                    [frame] => frame.clone(),
                    _ => parts.concat().into(),
                };
                self.logs.put_segment(&info.id, number, segment).await?;
                self.unsent.remove(&number);
            }
            let is_fresh =
                |(sent, at): &(RunInfo, Instant)| *sent == info && at.elapsed() < HEARTBEAT;
            if !self.info.as_ref().is_some_and(is_fresh) {
                let is_waiting = info.status == RunStatus::Waiting;
                if is_waiting != self.is_noted_as_waiting {
                    self.logs.note_waiting(&info.id, is_waiting).await?;
                    self.is_noted_as_waiting = is_waiting;
                }
                self.logs.put_info(&info).await?;
                self.info = Some((info.clone(), Instant::now()));
            }
            Ok(())
        };
        let error: Option<Error> = uploading.await.err();
        if let Some(error) = &error {
            tracing::warn!("cannot store the run's log: {error}");
        }
        Round { frames, error }
    }

    fn divide(&mut self, published: &Published) {
        let first_new = self.segments.last().map_or(0, |last| last.end);
        let has_new_frames = first_new < published.frames.len();
        if has_new_frames {
            for place in published.replaced.iter().filter(|place| **place < first_new) {
                self.unsent.insert(self.segments.partition_point(|it| it.end <= *place));
            }
        }
        let mut size = SEGMENT_SIZE;
        for (place, frame) in published.frames.iter().enumerate().skip(first_new) {
            match self.segments.last_mut() {
                Some(segment) if size + frame.size <= SEGMENT_SIZE => {
                    segment.end += 1;
                    size += frame.size;
                }
                _ => {
                    self.unsent.insert(self.segments.len());
                    self.segments.push(place..place + 1);
                    size = frame.size;
                }
            }
        }
    }
}

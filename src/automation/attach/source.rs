//! The two ways to a log's frames: the run's socket, and the backend.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::automation::publish::SocketRequest;
use crate::input::Limit;
use crate::model::{Error, Result, RunStatus};
use crate::store::RunLogs;

const POLL: Duration = Duration::from_millis(500);
/// A log that does not grow has its run looked at after this many polls.
const POLLS_TO_A_LOOK: usize = 4;
const PARALLEL: usize = 16;
/// A run that is stopped or swamped is read from the backend.
const FIRST_FRAME: Duration = Duration::from_secs(2);

pub struct Place {
    pub socket: Option<PathBuf>,
    pub logs: Option<RunLogs>,
}

pub enum Piece<T> {
    Frames(T),
    CaughtUp,
    /// There will be no more frames, although the log has no end.
    Over(RunStatus),
}

pub type Pieces = BoxStream<'static, Result<Piece<Bytes>>>;

/// `None` unless the run answers. The pieces stop when the connection does.
pub async fn connect(
    socket: Option<&Path>,
    tasks: &mut JoinSet<()>,
) -> Option<(Pieces, mpsc::UnboundedSender<SocketRequest>)> {
    let connecting = async {
        let (mut reading, writing) = UnixStream::connect(socket?).await.ok()?.into_split();
        Some((read_piece(&mut reading).await?, reading, writing))
    };
    let (first, mut reading, writing) = timeout(FIRST_FRAME, connecting).await.ok()??;
    let (requests, unsent) = mpsc::unbounded_channel();
    tasks.spawn(send_requests(unsent, writing));

    // Read ahead, so that a reader who is slow still gets the end of a run that does not wait.
    let (sender, mut pieces) = mpsc::unbounded_channel();
    tasks.spawn(async move {
        sender.send(first).ok();
        while let Some(piece) = read_piece(&mut reading).await {
            sender.send(piece).ok();
        }
    });
    Some((stream::poll_fn(move |cx| pieces.poll_recv(cx)).map(Ok).boxed(), requests))
}

async fn read_piece(stream: &mut OwnedReadHalf) -> Option<Piece<Bytes>> {
    let length = stream.read_u64().await.ok()?;
    if length == 0 {
        return Some(Piece::CaughtUp);
    }
    Limit::GENERATED.check(length).ok()?;
    let mut frame = vec![0; length as usize];
    stream.read_exact(&mut frame).await.ok()?;
    Some(Piece::Frames(frame.into()))
}

async fn send_requests(
    mut requests: mpsc::UnboundedReceiver<SocketRequest>,
    mut stream: OwnedWriteHalf,
) {
    while let Some(request) = requests.recv().await {
        let line = serde_json::to_string(&request).unwrap_or_default() + "\n";
        if stream.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

/// The segments that are there already, several at a time, and then each as it comes.
pub async fn stored(logs: RunLogs, id: String) -> Result<Pieces> {
    // In this order, all segments of a run that is over are counted.
    let status = status_of(&logs, &id).await?;
    let count = logs.segment_count(&id).await?;
    let poller = Poller { logs: logs.clone(), id: id.clone(), next: count };
    let fetch = move |number| {
        let (logs, id) = (logs.clone(), id.clone());
        async move {
            let segment = logs.segment(&id, number).await?;
            segment.map(Piece::Frames).ok_or_else(|| Error::other("a part of it is missing"))
        }
    };
    let earlier = stream::iter(0..count).map(fetch).buffered(PARALLEL);
    if !status.is_under_way() {
        return Ok(earlier.chain(stream::iter([Ok(Piece::Over(status))])).boxed());
    }
    let later = stream::unfold(poller, |mut poller| async { Some((poller.next().await, poller)) });
    Ok(earlier.chain(stream::iter([Ok(Piece::CaughtUp)])).chain(later).boxed())
}

struct Poller {
    logs: RunLogs,
    id: String,
    next: usize,
}

impl Poller {
    async fn next(&mut self) -> Result<Piece<Bytes>> {
        let mut status = RunStatus::Running;
        for poll in 1.. {
            if let Some(segment) = self.logs.segment(&self.id, self.next).await? {
                self.next += 1;
                return Ok(Piece::Frames(segment));
            }
            if !status.is_under_way() {
                break;
            }
            sleep(POLL).await;
            if poll % POLLS_TO_A_LOOK == 0 {
                status = status_of(&self.logs, &self.id).await?;
            }
        }
        Ok(Piece::Over(status))
    }
}

async fn status_of(logs: &RunLogs, id: &str) -> Result<RunStatus> {
    Ok(logs.info(id).await?.map_or(RunStatus::Lost, |run| run.status))
}

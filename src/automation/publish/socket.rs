//! Serves a run's log to watchers on this machine, and takes their commands.
//!
//! A watcher gets each frame after its length, and once a length of 0: it has then caught up.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Watchers;
use super::local::{Note, Registration};
use super::writer::Published;
use crate::model::{RunCommand, RunInfo};

const LONGEST_REQUEST: u64 = 4096;

/// One line of JSON from a watcher.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Someone is there to decide, for as long as the connection lasts.
    Attend,
    Command(RunCommand),
}

pub struct Listener {
    listener: UnixListener,
    _registration: Registration,
}

impl Listener {
    pub fn bind(home: &Path, location: String, run: RunInfo) -> io::Result<Self> {
        Note::all(home);
        let registration = Registration::new(home, &run.id)?;
        let listener = UnixListener::bind(registration.socket())?;
        registration.write(run, location)?;
        Ok(Self { listener, _registration: registration })
    }
}

/// Returns once the log has ended and every watcher has all of it. Without `takes_decisions`, held
/// steps are for reviewers to answer, on this machine as on any other.
pub async fn serve(
    socket: Listener,
    mut published: watch::Receiver<Published>,
    watchers: Arc<Watchers>,
    takes_decisions: bool,
) {
    let mut connections = JoinSet::new();
    let log = published.clone();
    loop {
        tokio::select! {
            _ = async { published.wait_for(|it| it.has_ended).await.map(drop) } => break,
            Ok((stream, _)) = socket.listener.accept() => {
                connections.spawn(serve_one(stream, log.clone(), watchers.clone(), takes_decisions));
            }
            Some(_) = connections.join_next() => {}
        }
    }
    connections.join_all().await;
}

async fn serve_one(
    stream: UnixStream,
    published: watch::Receiver<Published>,
    watchers: Arc<Watchers>,
    takes_decisions: bool,
) {
    let (requests, frames) = stream.into_split();
    let listening = take_requests(requests, &watchers, takes_decisions);
    tokio::pin!(listening);
    tokio::select! {
        biased;
        _ = &mut listening => {}
        sent = send_frames(frames, published) => {
            // A watcher that has left may have sent a last command.
            if sent.is_err() {
                listening.await.ok();
            }
        }
    }
}

async fn send_frames(
    mut stream: OwnedWriteHalf,
    mut published: watch::Receiver<Published>,
) -> io::Result<()> {
    let mut sent = 0;
    let mut has_caught_up = false;
    loop {
        let (frames, has_ended) = {
            let waiting = published.wait_for(|published| published.frames.len() > sent);
            let published = waiting.await.map_err(io::Error::other)?;
            (published.frames[sent..].to_vec(), published.has_ended)
        };
        sent += frames.len();
        for frame in frames {
            stream.write_u64(frame.bytes.len() as u64).await?;
            stream.write_all(&frame.bytes).await?;
        }
        if has_ended {
            return Ok(());
        }
        if !has_caught_up {
            has_caught_up = true;
            stream.write_u64(0).await?;
        }
    }
}

async fn take_requests(
    stream: OwnedReadHalf,
    watchers: &Watchers,
    takes_decisions: bool,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut _attendance = None;
    loop {
        let mut line = String::new();
        (&mut stream).take(LONGEST_REQUEST).read_line(&mut line).await?;
        match serde_json::from_str(&line)? {
            Request::Attend => _attendance = Some(Attendance::begin(watchers)),
            Request::Command(RunCommand::Detach(_)) => {}
            Request::Command(RunCommand::Decide { .. }) if !takes_decisions => {}
            Request::Command(command) => {
                let steering = watchers.steering.lock().clone();
                if let Some(steering) = steering {
                    steering.send(command);
                }
            }
        }
    }
}

struct Attendance<'w>(&'w Watchers);

impl<'w> Attendance<'w> {
    fn begin(watchers: &'w Watchers) -> Self {
        watchers.attending.fetch_add(1, Ordering::SeqCst);
        Self(watchers)
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.0.attending.fetch_sub(1, Ordering::SeqCst);
    }
}

//! Decodes a log as it comes, and goes on in the backend if the socket closes before the end.

use futures::StreamExt;
use tokio::sync::mpsc::Sender;

use super::Followed;
use super::source::{self, Piece, Pieces};
use crate::automation::log::stored::{Decoded, Decoder, Parsed};
use crate::blocking;
use crate::model::{Context, Error, Result, RunInfo, RunStatus};
use crate::store::RunLogs;

pub const ITEMS_IN_FLIGHT: usize = 1024;
const PARSED_AT_ONCE: usize = 4;

pub enum Item {
    Start(Box<RunInfo>),
    Followed(Followed),
}

pub async fn follow(
    id: String,
    socket: Option<Pieces>,
    logs: Option<RunLogs>,
    items: Sender<Result<Item>>,
) {
    let mut follower = Follower { items, sent: 0, has_caught_up: false };
    let following = async {
        if let Some(pieces) = socket
            && let Some(status) = follower.read(pieces).await?
        {
            return Ok(status);
        }
        let Some(logs) = logs else { return Ok(RunStatus::Lost) };
        let status = follower.read(source::stored(logs, id.clone()).await?).await?;
        Ok::<_, Error>(status.unwrap_or(RunStatus::Lost))
    };
    let status = following.await.context(format!("cannot read the log of the run {id}"));
    follower.items.send(status.map(|status| Item::Followed(Followed::Ended(status)))).await.ok();
}

struct Follower {
    items: Sender<Result<Item>>,
    /// How many decoded items have been sent, from any source.
    sent: usize,
    has_caught_up: bool,
}

impl Follower {
    /// `None` if the pieces stop before the run does.
    async fn read(&mut self, pieces: Pieces) -> Result<Option<RunStatus>> {
        let mut parsed = pieces.map(parse).buffered(PARSED_AT_ONCE);
        let mut decoder = Decoder::default();
        let mut seen = 0;
        while let Some(piece) = parsed.next().await {
            let frames = match piece? {
                Piece::Frames(frames) => frames,
                Piece::Over(status) => return Ok(Some(status)),
                Piece::CaughtUp => {
                    if !std::mem::replace(&mut self.has_caught_up, true) {
                        self.send(Item::Followed(Followed::CaughtUp)).await;
                    }
                    continue;
                }
            };
            let decoded;
            (decoded, decoder) = blocking::run(move || (decoder.take(frames), decoder)).await;
            for decoded in decoded? {
                let item = match decoded {
                    Decoded::End(status) => return Ok(Some(status)),
                    Decoded::Start(run) => Item::Start(run),
                    Decoded::Record(record) => Item::Followed(Followed::Record(record)),
                };
                seen += 1;
                if seen > self.sent {
                    self.sent = seen;
                    self.send(item).await;
                }
            }
        }
        Ok(None)
    }

    async fn send(&self, item: Item) {
        self.items.send(Ok(item)).await.ok();
    }
}

async fn parse(piece: Result<Piece<bytes::Bytes>>) -> Result<Piece<Parsed>> {
    Ok(match piece? {
        Piece::Frames(frames) => Piece::Frames(blocking::run(move || Parsed::of(&frames)).await?),
        Piece::CaughtUp => Piece::CaughtUp,
        Piece::Over(status) => Piece::Over(status),
    })
}

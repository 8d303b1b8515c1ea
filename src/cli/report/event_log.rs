//! Where `--event-log` goes.

use std::fs::File;
use std::io::Write;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;

use crate::model::{Context, Error, Result};
use crate::rpc::pulumi::EventRequest;
use crate::rpc::pulumi::events_client::EventsClient;

/// A client that is further behind than this leaves the rest waiting in the run's log.
const EVENTS_IN_FLIGHT: usize = 16;

pub(super) enum EventLog {
    File(File),
    /// To the Automation API client that started plumb.
    Stream {
        sender: mpsc::Sender<EventRequest>,
        call: JoinHandle<Result<()>>,
    },
}

impl EventLog {
    /// Starts a file afresh, so that after a preview and an update it holds the update.
    pub fn open(target: &str) -> Result<Self> {
        let opened = match target.strip_prefix("tcp://") {
            Some(address) => Self::connect(address),
            None => File::create(target).map(Self::File).context(target),
        };
        opened.context("cannot open the event log")
    }

    fn connect(address: &str) -> Result<Self> {
        let mut client = EventsClient::new(crate::rpc::connect(address)?);
        let (sender, receiver) = mpsc::channel(EVENTS_IN_FLIGHT);
        let call = tokio::spawn(async move {
            let answer = client.stream_events(ReceiverStream::new(receiver)).await;
            answer.map(drop).map_err(|status| Error::other(status.message()))
        });
        Ok(Self::Stream { sender, call })
    }

    pub async fn write(&mut self, line: String) -> Result<()> {
        match self {
            Self::File(file) => {
                file.write_all(line.as_bytes()).context("cannot write the event log")
            }
            Self::Stream { sender, .. } => {
                // A failure shows when the stream is closed.
                sender.send(EventRequest { event: line.trim_end().to_owned() }).await.ok();
                Ok(())
            }
        }
    }

    /// Waits until a client has every event.
    pub async fn close(self) -> Result<()> {
        let Self::Stream { sender, call } = self else { return Ok(()) };
        drop(sender);
        call.await.map_err(Error::other).flatten().context("cannot send the event log")
    }
}

//! Sends events to the Automation API client that started plumb.

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::model::{Error, Result};
use crate::rpc::pulumi::EventRequest;
use crate::rpc::pulumi::events_client::EventsClient;

pub(crate) struct EventStream {
    sender: mpsc::UnboundedSender<EventRequest>,
    call: JoinHandle<Result<()>>,
}

impl EventStream {
    pub fn connect(address: &str) -> Result<Self> {
        let mut client = EventsClient::new(crate::rpc::connect(address)?);
        let (sender, receiver) = mpsc::unbounded_channel();
        let call = tokio::spawn(async move {
            let answer = client.stream_events(UnboundedReceiverStream::new(receiver)).await;
            answer.map(drop).map_err(|status| Error::other(status.message()))
        });
        Ok(Self { sender, call })
    }

    /// A failure shows when the stream is closed.
    pub fn send(&self, event: String) {
        self.sender.send(EventRequest { event }).ok();
    }

    /// Waits until the client has every event.
    pub async fn close(self) -> Result<()> {
        drop(self.sender);
        self.call.await.map_err(Error::other)?
    }
}

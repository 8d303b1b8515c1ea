//! An update that has started: keeps its lease renewed and its events flowing.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::events::EventQueue;
use crate::cloud::{Failure, GzippedJson, LeaseToken, UpdateClient};
use crate::model::Error;
use crate::store::lease::Background;

const EVENT_INTERVAL: Duration = Duration::from_secs(1);
/// How long the end of a run waits for events that it can do without.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub struct CloudUpdate {
    shared: Arc<Shared>,
    _renewal: Background,
    _events: Background,
}

struct Shared {
    api: UpdateClient,
    token: Mutex<LeaseToken>,
    events: Arc<Mutex<EventQueue>>,
    /// Held while events are on their way, so that the update is not completed ahead of them.
    sending: tokio::sync::Mutex<()>,
}

impl CloudUpdate {
    pub fn new(api: UpdateClient, token: LeaseToken, events: Arc<Mutex<EventQueue>>) -> Self {
        let shared =
            Arc::new(Shared { api, token: Mutex::new(token), events, sending: Default::default() });
        Self {
            _renewal: Background::start(shared.clone().keep_renewing()),
            _events: Background::start(shared.clone().keep_sending_events()),
            shared,
        }
    }

    pub async fn save(&self, export: GzippedJson) -> Result<(), Failure> {
        self.shared.api.save(&self.shared.token(), export).await
    }

    pub async fn add_to_journal(&self, entries: GzippedJson) -> Result<(), Failure> {
        self.shared.api.add_to_journal(&self.shared.token(), entries).await
    }

    pub async fn complete(&self, status: &str) -> Result<(), Failure> {
        // A backlog of output must not keep the stack locked.
        let mut sending = pin!(self.shared.send_events());
        if timeout(LAST_WAIT, &mut sending).await.is_err() {
            self.shared.events.lock().drop_output_and_warnings();
            sending.await;
        }
        self.shared.api.complete(&self.shared.token(), status).await
    }

    /// Events are taken only until the update is complete, so the summary went ahead of `error`,
    /// which fails the run. A service that has just failed is not waited for long.
    pub async fn correct_summary(self, error: &Error) {
        let is_corrected = self.shared.events.lock().correct_summary(error.message());
        if is_corrected {
            timeout(LAST_WAIT, self.shared.send_events()).await.ok();
        }
    }
}

impl Shared {
    fn token(&self) -> LeaseToken {
        self.token.lock().clone()
    }

    /// A lease that runs out shows at the next save, which stops the run.
    async fn keep_renewing(self: Arc<Self>) {
        loop {
            sleep(self.token().half_life()).await;
            match self.api.renew(&self.token()).await {
                Ok(token) => *self.token.lock() = token,
                Err(failure) => tracing::warn!("cannot renew the lease: {}", failure.error),
            }
        }
    }

    async fn keep_sending_events(self: Arc<Self>) {
        loop {
            sleep(EVENT_INTERVAL).await;
            self.send_events().await;
        }
    }

    /// Events are for display only, so losing some does not fail the update.
    async fn send_events(&self) {
        let _sending = self.sending.lock().await;
        loop {
            let batch = self.events.lock().take_batch();
            if batch.is_empty() {
                return;
            }
            let events = batch.iter().map(|event| event.json.clone()).collect();
            let Err(failure) = self.api.add_events(&self.token(), events).await else { continue };
            tracing::warn!("cannot send events: {}", failure.error);
            // Any other refusal is of this batch alone, and would be repeated.
            if failure.is_transient() {
                return self.events.lock().put_back(batch);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::http::{StatusCode, Uri};
    use bytes::Bytes;
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cloud::{Client, StackClient};
    use crate::model::StackIdentity;
    use crate::retry::Retry;

    #[tokio::test]
    async fn a_service_that_is_down_and_then_slow_gets_each_step_and_error_before_the_end() {
        let (sender, received) = std::sync::mpsc::channel();
        let outages = Arc::new(Mutex::new(0..1));
        let service = move |uri: Uri, body: Bytes| async move {
            if uri.path().ends_with("/complete") {
                sender.send(json!("complete")).unwrap();
                return StatusCode::OK;
            }
            if outages.lock().next().is_some() {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            sleep(Duration::from_millis(500)).await;
            let batch: Json =
                serde_json::from_reader(flate2::read::GzDecoder::new(&*body)).unwrap();
            for event in batch["events"].as_array().unwrap() {
                sender.send(event.clone()).unwrap();
            }
            StatusCode::OK
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(service)).into_future());

        let mut queue = EventQueue::default();
        let step = json!({"sequence": 0, "resourcePreEvent": {}});
        let error = json!({"sequence": 50_000, "diagnosticEvent": {"severity": "error"}});
        queue.push(&step);
        for sequence in 1..50_000 {
            queue.push(&json!({"sequence": sequence, "diagnosticEvent": {"severity": "info"}}));
        }
        queue.push(&error);

        let client = Client::new(&url, "token", None, Retry::default());
        let stack =
            StackIdentity { organization: "o".into(), project: "p".into(), stack: "s".into() };
        let api = UpdateClient::new(&StackClient { client, stack }, "1");
        let token = serde_json::from_value(json!({"token": "lease"})).unwrap();
        let update = CloudUpdate::new(api, token, Arc::new(Mutex::new(queue)));
        // All of the output would take minutes.
        timeout(Duration::from_secs(60), update.complete("failed")).await.unwrap().unwrap();

        let received: Vec<_> = received.try_iter().collect();
        assert_eq!(received[0], step);
        assert_eq!(received[received.len() - 2..], [error, json!("complete")]);
    }
}

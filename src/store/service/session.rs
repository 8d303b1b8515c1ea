//! An update that has started: keeps its lease renewed and its events flowing.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value as Json, json};
use tokio::time::{sleep, timeout};

use crate::cloud::{Client, Failure, Grant, UpdateRef};
use crate::model::Error;
use crate::store::lease::Background;

const EVENT_INTERVAL: Duration = Duration::from_secs(1);
const EVENT_BATCH: usize = 50;
const LAST_PATIENCE: Duration = Duration::from_secs(5);

/// Events that the service does not have yet.
#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<Events>>);

#[derive(Default)]
struct Events {
    unsent: Vec<Json>,
    next_sequence: u64,
    summary: Option<Json>,
}

impl Outbox {
    pub fn add(&self, event: Json) {
        let mut events = self.0.lock();
        events.next_sequence = event["sequence"].as_u64().map_or(0, |number| number + 1);
        if let Some(summary) = event.get("summaryEvent") {
            events.summary = Some(summary.clone());
        }
        events.unsent.push(event);
    }

    fn add_own(&self, kind: &str, body: &Json) {
        let (sequence, now) = (self.0.lock().next_sequence, Timestamp::now().as_second());
        self.add(json!({"sequence": sequence, "timestamp": now, kind: body}));
    }
}

pub struct Session {
    shared: Arc<Shared>,
    _renewal: Background,
    _events: Background,
}

struct Shared {
    client: Client,
    update: UpdateRef,
    grant: Mutex<Grant>,
    outbox: Outbox,
    /// Held while events are on their way, so that the update is not completed ahead of them.
    sending: tokio::sync::Mutex<()>,
}

impl Session {
    pub fn new(client: Client, update: UpdateRef, grant: Grant, outbox: Outbox) -> Self {
        let (grant, sending) = (Mutex::new(grant), Default::default());
        let shared = Arc::new(Shared { client, update, grant, outbox, sending });
        let (renewing, publishing) = (shared.clone(), shared.clone());
        let _renewal = Background::start(async move { renewing.keep_renewing().await });
        let _events = Background::start(async move {
            loop {
                sleep(EVENT_INTERVAL).await;
                publishing.send_events().await;
            }
        });
        Self { shared, _renewal, _events }
    }

    pub async fn save(&self, export: impl Serialize) -> Result<(), Failure> {
        self.shared.client.save(&self.shared.update, &self.shared.grant(), export).await
    }

    pub async fn complete(&self, status: &str) -> Result<(), Failure> {
        self.shared.send_events().await;
        self.shared.client.complete(&self.shared.update, &self.shared.grant(), status).await
    }

    /// Events are taken only until the update is complete, so the summary went ahead of `error`,
    /// which fails the run. A service that has just failed is not waited for long.
    pub async fn correct_summary(self, error: &Error) {
        let outbox = &self.shared.outbox;
        let Some(mut summary) = outbox.0.lock().summary.take() else { return };
        summary["result"] = "failed".into();
        let message = format!("{}\n", error.message());
        let diagnostic = json!({"message": message, "color": "never", "severity": "error"});
        outbox.add_own("diagnosticEvent", &diagnostic);
        outbox.add_own("summaryEvent", &summary);
        outbox.add_own("cancelEvent", &json!({}));
        timeout(LAST_PATIENCE, self.shared.send_events()).await.ok();
    }
}

impl Shared {
    fn grant(&self) -> Grant {
        self.grant.lock().clone()
    }

    /// A lease that runs out shows at the next save, which stops the run.
    async fn keep_renewing(&self) {
        loop {
            sleep(self.grant().half_life()).await;
            match self.client.renew(&self.update, &self.grant()).await {
                Ok(grant) => *self.grant.lock() = grant,
                Err(failure) => tracing::warn!("cannot renew the lease: {}", failure.error),
            }
        }
    }

    /// Events are for display only, so losing some does not fail the update.
    async fn send_events(&self) {
        let _sending = self.sending.lock().await;
        let events = std::mem::take(&mut self.outbox.0.lock().unsent);
        for batch in events.chunks(EVENT_BATCH) {
            if let Err(error) = self.client.add_events(&self.update, &self.grant(), batch).await {
                return tracing::warn!("cannot send events: {error}");
            }
        }
    }
}

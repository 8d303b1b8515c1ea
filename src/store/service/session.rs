//! An update that has started: keeps its lease renewed and its events flowing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value as Json;
use tokio::time::sleep;

use crate::cloud::{Client, Failure, Grant, UpdateRef};
use crate::store::lease::Background;

const EVENT_INTERVAL: Duration = Duration::from_secs(1);
const EVENT_BATCH: usize = 50;

/// Events that the service does not have yet.
#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<Vec<Json>>>);

impl Outbox {
    pub fn add(&self, event: Json) {
        self.0.lock().push(event);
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

    pub async fn complete(self, status: &str) -> Result<(), Failure> {
        self.shared.send_events().await;
        self.shared.client.complete(&self.shared.update, &self.shared.grant(), status).await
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
        let events = std::mem::take(&mut *self.outbox.0.lock());
        for batch in events.chunks(EVENT_BATCH) {
            if let Err(error) = self.client.add_events(&self.update, &self.grant(), batch).await {
                return tracing::warn!("cannot send events: {error}");
            }
        }
    }
}

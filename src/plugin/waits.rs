//! Names a plugin that keeps plumb waiting.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use crate::model::{Event, EventSink, Wait};

const REPORT_AFTER: Duration = Duration::from_secs(10);

/// Calls that wait for the same thing are reported as one. Clones share that count.
#[derive(Clone)]
pub(crate) struct Waits {
    events: EventSink,
    overdue: Arc<Mutex<HashMap<String, usize>>>,
}

impl Waits {
    pub fn new(events: EventSink) -> Self {
        Self { events, overdue: Arc::default() }
    }

    pub async fn for_start<T>(&self, plugin: &str, start: impl Future<Output = T>) -> T {
        self.watch(|| format!("Waiting for {plugin} to print its port"), start).await
    }

    pub async fn for_answer<T>(
        &self,
        plugin: &str,
        method: &str,
        call: impl Future<Output = T>,
    ) -> T {
        self.watch(|| format!("Waiting for {plugin} to answer {method}"), call).await
    }

    async fn watch<T>(&self, label: impl FnOnce() -> String, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(outcome) = timeout(REPORT_AFTER, &mut work).await {
            return outcome;
        }
        let _overdue = Overdue::begin(self, label());
        work.await
    }
}

/// Ends when it is dropped, so also when the call is given up.
struct Overdue<'a> {
    waits: &'a Waits,
    label: String,
}

impl<'a> Overdue<'a> {
    fn begin(waits: &'a Waits, label: String) -> Self {
        let mut overdue = waits.overdue.lock();
        let count = overdue.entry(label.clone()).or_default();
        *count += 1;
        if *count == 1 {
            (waits.events)(Event::Wait(Wait { label: label.clone(), done: false }));
        }
        Self { waits, label }
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        let mut overdue = self.waits.overdue.lock();
        let count = overdue.entry(self.label.clone()).or_default();
        *count -= 1;
        if *count == 0 {
            (self.waits.events)(Event::Wait(Wait { label: self.label.clone(), done: true }));
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn overdue_calls_are_named_once_until_the_last_is_answered_or_given_up() {
        let heard = Arc::<Mutex<Vec<String>>>::default();
        let log = heard.clone();
        let started = Instant::now();
        let waits = Waits::new(Arc::new(move |event| {
            if let Event::Wait(Wait { label, done }) = event {
                log.lock().push(format!("{} {label} {done}", started.elapsed().as_secs()));
            }
        }));
        let seconds = Duration::from_secs;
        let call = |method, took| waits.for_answer("the a provider", method, sleep(seconds(took)));
        let silent = timeout(seconds(40), call("Diff", 3600));
        let (.., given_up) = tokio::join!(call("Check", 9), call("Diff", 20), silent);
        assert!(given_up.is_err());
        assert_eq!(
            *heard.lock(),
            [
                "10 Waiting for the a provider to answer Diff false",
                "40 Waiting for the a provider to answer Diff true"
            ]
        );
    }
}

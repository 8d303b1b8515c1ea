//! How long a server is given to answer, and to come back after a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::{Instant, sleep};

/// The slowest upload that is not taken for a dead connection, in bytes a second.
const SLOWEST_LINK: usize = 50_000;

/// A server that has never answered is more likely mistyped than down for a moment.
const FIRST_CONTACT: Duration = Duration::from_secs(6);

/// Clones are for the same server.
#[derive(Clone, Debug)]
pub struct Retry {
    /// No new attempt starts this long after the first.
    pub total: Duration,
    has_answered: Arc<AtomicBool>,
}

impl Default for Retry {
    fn default() -> Self {
        Self::lasting(Duration::from_secs(60))
    }
}

impl Retry {
    pub fn lasting(total: Duration) -> Self {
        Self { total, has_answered: Arc::default() }
    }

    /// How long one attempt waits to hear anything, when it sends this many bytes.
    pub fn silence(&self, sent: usize) -> Duration {
        self.total / 3 + Duration::from_secs((sent / SLOWEST_LINK) as u64)
    }

    /// Repeats `attempt`, after ever longer pauses, while its failure is one that may pass.
    pub async fn run<T, E, Attempt: Future<Output = Result<T, E>>>(
        &self,
        mut attempt: impl FnMut() -> Attempt,
        may_pass: impl Fn(&E) -> bool,
    ) -> Result<T, E> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        let is_known = self.has_answered.load(Ordering::Relaxed);
        let limit = if is_known { self.total } else { self.total.min(FIRST_CONTACT) };
        loop {
            let outcome = attempt().await;
            if !outcome.as_ref().is_err_and(&may_pass) {
                self.has_answered.store(true, Ordering::Relaxed);
                return outcome;
            } else if began.elapsed() + pause >= limit {
                return outcome;
            }
            let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 512.0;
            sleep(pause.mul_f64(1.0 - jitter)).await;
            pause = (pause * 2).min(Duration::from_secs(10));
        }
    }
}

/// Throttling, a time-out or a fault of the server's that is not a lack of ability.
pub fn is_passing(status: StatusCode) -> bool {
    matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
        || status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_server_gets_the_whole_time_only_once_it_has_answered() {
        let retry = Retry::default();
        let seconds_until_it_gives_up = async || {
            let began = Instant::now();
            retry.run(|| async { Err::<(), _>("down") }, |_| true).await.unwrap_err();
            began.elapsed().as_secs()
        };
        assert!((1..=6).contains(&seconds_until_it_gives_up().await));
        retry.run(|| async { Err::<(), _>("not found") }, |_| false).await.unwrap_err();
        assert!((50..=60).contains(&seconds_until_it_gives_up().await));
    }
}

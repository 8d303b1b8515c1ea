//! How long a remote backend is given to answer, and to come back after a failure.

use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::{Instant, sleep};

/// The slowest upload that is not taken for a dead connection, in bytes a second.
const SLOWEST_LINK: usize = 50_000;

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// No new attempt starts this long after the first.
    pub total: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { total: Duration::from_secs(60) }
    }
}

impl Retry {
    /// How long one attempt waits to hear anything, when it sends this many bytes.
    pub fn silence(self, sent: usize) -> Duration {
        self.total / 3 + Duration::from_secs((sent / SLOWEST_LINK) as u64)
    }

    /// Repeats `attempt`, after ever longer pauses, while its failure is one that may pass.
    pub async fn run<T, E, Attempt: Future<Output = Result<T, E>>>(
        self,
        mut attempt: impl FnMut() -> Attempt,
        may_pass: impl Fn(&E) -> bool,
    ) -> Result<T, E> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            match attempt().await {
                Err(error) if may_pass(&error) && began.elapsed() + pause < self.total => {}
                outcome => return outcome,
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

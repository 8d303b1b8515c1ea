//! How long a server is given to answer, and to come back after a failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::model::{Error, ErrorKind, Result};

/// The slowest upload that is not taken for a dead connection, in bytes a second.
const SLOWEST_LINK: usize = 50_000;

/// A server that has never answered is more likely mistyped than down for a moment.
const FIRST_CONTACT: Duration = Duration::from_secs(6);

/// How long a server is still waited for once the operator wants to leave.
pub const GRACE: Duration = Duration::from_secs(4);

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
    pub fn attempt_timeout(&self, sent: usize) -> Duration {
        self.total / 3 + Duration::from_secs((sent / SLOWEST_LINK) as u64)
    }

    /// Repeats `attempt`, after ever longer pauses, while its failure is one that may pass.
    pub async fn run<T, E, Attempt: Future<Output = Result<T, E>>>(
        &self,
        mut attempt: impl FnMut() -> Attempt,
        is_transient: impl Fn(&E) -> bool,
    ) -> Result<T, E> {
        let began = Instant::now();
        let mut pause = Duration::from_millis(50);
        let is_known = self.has_answered.load(Ordering::Relaxed);
        let limit = if is_known { self.total } else { self.total.min(FIRST_CONTACT) };
        loop {
            let outcome = attempt().await;
            if !outcome.as_ref().is_err_and(&is_transient) {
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

/// Cuts waits short, once it has been started. Clones are the same deadline.
#[derive(Clone, Debug, Default)]
pub struct Deadline {
    started: CancellationToken,
    missed: CancellationToken,
}

impl Deadline {
    pub fn start(&self) {
        self.started.cancel();
    }

    /// From the start on, each piece of `work` gets [`GRACE`]. After one has taken longer, no
    /// other is waited for. A write that is given up may still arrive.
    pub async fn limit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let time_is_up = async {
            self.started.cancelled().await;
            self.missed.run_until_cancelled(sleep(GRACE)).await;
            self.missed.cancel();
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = time_is_up => Err(gave_up()),
        }
    }
}

pub fn gave_up() -> Error {
    Error::new(ErrorKind::Cancelled, "gave up waiting for the backend")
}

/// Throttling, a time-out or a fault of the server's that is not a lack of ability.
pub fn is_passing(status: StatusCode) -> bool {
    matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
        || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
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

    #[tokio::test(start_paused = true)]
    async fn a_deadline_waits_for_a_server_that_answers_and_only_once_for_one_that_does_not() {
        let deadline = Deadline::default();
        let answer_after = |seconds| async move {
            sleep(Duration::from_secs(seconds)).await;
            Ok(())
        };
        assert_eq!(deadline.limit(answer_after(3600)).await, Ok(()));
        deadline.start();
        for _ in 0..3 {
            assert_eq!(deadline.limit(answer_after(3)).await, Ok(()));
        }
        let began = Instant::now();
        for _ in 0..3 {
            assert_eq!(deadline.limit(answer_after(3600)).await, Err(gave_up()));
        }
        assert_eq!(began.elapsed().as_secs(), GRACE.as_secs());
    }
}

//! Runs any number of steps with only so many under way, since one that is under way takes far more
//! memory than one that is ready.

use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::time::timeout;

const AT_ONCE: usize = 1024;
/// As many more start whenever none has ended for this long, so that held steps keep no others waiting.
const STALLED: Duration = Duration::from_millis(100);

pub struct Window<F> {
    running: FuturesUnordered<F>,
    size: usize,
}

impl<F: Future> Window<F> {
    pub fn new() -> Self {
        Self { running: FuturesUnordered::new(), size: AT_ONCE }
    }

    /// Starts what `ready` gives while there is room, and waits for one to end. `None` once all have.
    pub async fn next(&mut self, mut ready: impl FnMut() -> Option<F>) -> Option<F::Output> {
        loop {
            while self.running.len() < self.size {
                let Some(step) = ready() else { return self.running.next().await };
                self.running.push(step);
            }
            match timeout(STALLED, self.running.next()).await {
                Ok(outcome) => return outcome,
                Err(_) => self.size += AT_ONCE,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn steps_wait_for_room_but_not_for_those_that_never_end() {
        let run = async |held: usize| {
            let mut numbers = 0..5 * AT_ONCE;
            let start = |number| async move {
                if number < held {
                    std::future::pending::<()>().await;
                }
                number
            };
            let first = Window::new().next(|| numbers.next().map(start)).await;
            (first, numbers.start)
        };
        assert_eq!(run(0).await, (Some(0), AT_ONCE));
        assert_eq!(run(2 * AT_ONCE).await, (Some(2 * AT_ONCE), 3 * AT_ONCE));
    }
}

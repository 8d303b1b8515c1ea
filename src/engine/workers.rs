//! Hands out a limited number of workers, to the longest chain first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

/// A chain's next step is declared only after the program has heard of the last. For this share of
/// the last one's time, its worker is kept from shorter chains.
const KEPT_SHARE: u32 = 40;
const LONGEST_KEPT: Duration = Duration::from_millis(100);
const SHORTEST_KEPT: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Workers(Arc<Mutex<Queue>>);

struct Queue {
    free: usize,
    kept: usize,
    /// By the length of their chains, and then by arrival.
    waiting: BTreeMap<(Reverse<Duration>, u64), oneshot::Sender<Worker>>,
    arrivals: u64,
}

/// Goes to the next in line when dropped.
pub struct Worker {
    workers: Option<Workers>,
    chain: Duration,
    since: Instant,
}

impl Workers {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(Queue {
            free: count,
            kept: 0,
            waiting: BTreeMap::new(),
            arrivals: 0,
        })))
    }

    /// `chain` is how long the run must go on from when this work starts.
    pub async fn take(&self, chain: Duration) -> Worker {
        let turn = {
            let mut queue = self.0.lock();
            if queue.free > 0 {
                queue.free -= 1;
                return self.worker(chain);
            }
            if queue.kept > 0 && queue.longest_waiting() < Some(chain) {
                queue.kept -= 1;
                return self.worker(chain);
            }
            let (sender, turn) = oneshot::channel();
            queue.arrivals += 1;
            let place = (Reverse(chain), queue.arrivals);
            queue.waiting.insert(place, sender);
            turn
        };
        turn.await.expect("a place in the queue is given up only with a worker")
    }

    fn worker(&self, chain: Duration) -> Worker {
        Worker { workers: Some(self.clone()), chain, since: Instant::now() }
    }

    fn pass_on(&self, queue: &mut Queue) {
        while let Some(((Reverse(chain), _), waiter)) = queue.waiting.pop_first() {
            match waiter.send(self.worker(chain)) {
                Ok(()) => return,
                // It has stopped waiting.
                Err(mut unwanted) => unwanted.workers = None,
            }
        }
        queue.free += 1;
    }

    async fn pass_on_after(self, wait: Duration) {
        sleep(wait).await;
        let mut queue = self.0.lock();
        if queue.kept > 0 {
            queue.kept -= 1;
            self.pass_on(&mut queue);
        }
    }
}

impl Queue {
    fn longest_waiting(&self) -> Option<Duration> {
        self.waiting.first_key_value().map(|((Reverse(chain), _), _)| *chain)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let Some(workers) = self.workers.take() else { return };
        let wait = (self.since.elapsed() / KEPT_SHARE).min(LONGEST_KEPT);
        let mut queue = workers.0.lock();
        let is_ahead = queue.longest_waiting().is_some_and(|next| next < self.chain);
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if is_ahead && wait >= SHORTEST_KEPT => {
                queue.kept += 1;
                runtime.spawn(workers.clone().pass_on_after(wait));
            }
            _ => workers.pass_on(&mut queue),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::timeout;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_chain_keeps_its_worker_although_each_step_comes_a_little_late() {
        let workers = Workers::new(2);
        let call = async |chain: u32| {
            let _worker = workers.take(SECOND * chain).await;
            sleep(SECOND).await;
        };
        let chain = async {
            for left in (2..=6).rev() {
                call(left).await;
                sleep(Duration::from_millis(5)).await;
            }
        };
        let began = Instant::now();
        let others = join_all((0..5).map(|_| call(1)));
        tokio::join!(biased; chain, others);
        assert_eq!(began.elapsed().as_millis(), 5025);
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_goes_first_and_one_that_gave_up_takes_no_worker_with_it() {
        let workers = Workers::new(1);
        let first = workers.take(Duration::ZERO).await;
        assert!(timeout(SECOND, workers.take(SECOND * 9)).await.is_err());
        let order = Mutex::new(Vec::new());
        let waiting = [("a", 1), ("b", 3), ("c", 1), ("d", 2)].map(async |(name, chain)| {
            let _worker = workers.take(SECOND * chain).await;
            order.lock().push(name);
        });
        tokio::join!(biased; join_all(waiting), async { drop(first) });
        assert_eq!(*order.lock(), ["b", "d", "a", "c"]);
        assert_eq!(workers.0.lock().free, 1);
    }
}

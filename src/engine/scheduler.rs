//! Limits how many provider calls run at once, and stops new ones when the run halts.
//!
//! It does not order creates and updates: a program declares a resource only after what it depends
//! on has been answered. Deletes are ordered by the delete phase.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::stop::Stop;
use super::workers::{Worker, Workers};
use super::{Cancel, Control};
use crate::model::Result;

pub struct Scheduler {
    pub control: Control,
    workers: Workers,
    /// Apart from the workers, since a hook may call a function while its step holds the last one.
    invokers: Semaphore,
    halted: CancellationToken,
    busy: Arc<watch::Sender<usize>>,
}

impl Scheduler {
    pub fn new(control: Control, parallel: usize) -> Self {
        let limit = parallel.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            control,
            workers: Workers::new(limit),
            invokers: Semaphore::new(limit),
            halted: CancellationToken::new(),
            busy: Arc::default(),
        }
    }

    /// No step starts from now on. Running ones finish.
    pub fn halt(&self) {
        self.halted.cancel();
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_cancelled() || self.control.cancellation() > Cancel::No
    }

    pub async fn halted(&self) {
        self.halted.cancelled().await;
    }

    /// For work that changes nothing, and so can be dropped.
    pub async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let outcome = self.halted.run_until_cancelled(work).await;
        match outcome {
            Some(outcome) if !self.is_halted() => Ok(outcome),
            _ => Err(Stop::Halted),
        }
    }

    /// For work that changes nothing, and that a running step needs even if another has failed.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = self.control.reaches(Cancel::Finishing) => Err(Stop::Halted),
        }
    }

    /// For work that is waited for as long as the operator is willing to. `None` if it was given up.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = self.control.reaches(Cancel::Abandoning) => None,
        }
    }

    /// `chain` is how long the run must go on from when this work starts.
    pub async fn worker(&self, chain: Duration) -> Result<Worker, Stop> {
        self.unless_halted(self.workers.take(chain)).await
    }

    /// Asks a provider something on a worker of its own, ahead of any step.
    pub async fn query<T>(&self, question: impl Future<Output = Result<T>>) -> Result<T, Stop> {
        self.query_in_turn(Duration::MAX, question).await
    }

    pub async fn query_in_turn<T>(
        &self,
        chain: Duration,
        question: impl Future<Output = Result<T>>,
    ) -> Result<T, Stop> {
        let _worker = self.worker(chain).await?;
        Ok(self.unless_halted(question).await??)
    }

    /// Calls a provider's function when its turn comes.
    pub async fn invoke<T>(&self, call: impl Future<Output = T>) -> Result<T, Stop> {
        let _turn = self.unless_halted(self.invokers.acquire()).await?.map_err(|_| Stop::Halted)?;
        self.unless_halted(call).await
    }

    /// Counts as work in progress until it is dropped.
    pub fn busy(&self) -> Busy {
        self.busy.send_if_modified(|count| {
            *count += 1;
            false
        });
        Busy(self.busy.clone())
    }

    pub async fn idle(&self) {
        self.busy.subscribe().wait_for(|count| *count == 0).await.ok();
    }
}

pub struct Busy(Arc<watch::Sender<usize>>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn functions_take_turns_even_while_every_worker_is_busy() {
        let scheduler = Scheduler::new(Control::default(), 2);
        let _busy =
            tokio::join!(scheduler.worker(Duration::ZERO), scheduler.worker(Duration::ZERO));
        let began = Instant::now();
        let calls = (0..6).map(|_| scheduler.invoke(async { sleep(Duration::from_secs(1)).await }));
        futures::future::try_join_all(calls).await.unwrap();
        assert_eq!(began.elapsed().as_secs(), 3);
    }

    #[tokio::test]
    async fn a_halt_ends_a_function_that_never_answers() {
        let scheduler = Scheduler::new(Control::default(), 1);
        let call = scheduler.invoke(std::future::pending::<()>());
        let (answer, ()) = tokio::join!(biased; call, async { scheduler.halt() });
        assert_eq!(answer, Err(Stop::Halted));
    }
}

//! Starts a run, and hands out its log and its outcome.

pub(super) mod adoption;
mod annotations;
mod audit;
mod baseline;
mod durations;
mod events;
mod holds;
mod job;
mod launch;
mod policies;
mod references;
pub(super) mod remarks;
mod request;
mod session;
mod task;
mod variables;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::task::JoinHandle;

pub use self::job::Job;
pub(super) use self::policies::locate_pack;
pub use self::request::{Request, Verdict};
pub use self::session::Session;
pub(crate) use self::session::{HOLD_TIMEOUT, IDLE_REVIEW};
use self::task::RunTask;
use super::log::{Log, Steering};
use super::publish::Publisher;
use super::{Control, RunHandle, Stack};
use crate::model::{
    Cancel, Diagnostic, Error, ErrorKind, Event, LogRecord, Plan, Result, RunResult, Scrubber,
    Severity, Snapshot, Summary,
};

/// The run goes on whether or not its events are read. Dropping this before the end cancels it at
/// the first stage: running steps finish, and the state is saved if the runtime lives that long.
pub struct Run {
    handle: RunHandle,
    task: JoinHandle<Outcome>,
    owner: CancelOnDrop,
    preview: bool,
}

/// What a run came to, whether it succeeded or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub summary: Summary,
    pub plan: Arc<Plan>,
    /// The state that the run left or would have left, with its secrets decrypted. Empty if the
    /// run failed before it could read the state.
    pub state: Snapshot,
    /// Why the run failed. Its message has been sent as a diagnostic.
    pub error: Option<Error>,
    /// Whether the run got as far as the engine.
    pub(crate) has_begun: bool,
    /// The secrets that the run met.
    pub(crate) scrubber: Scrubber,
}

struct CancelOnDrop {
    control: Control,
    /// `None` once the run is left to itself.
    log: Option<Log>,
}

impl Run {
    fn start(stack: Stack, session: Option<Session>, mut request: Request) -> Self {
        let stack = request.stack_for(&stack).clone();
        let control = request.control.get_or_insert_default().clone();
        let preview = request.preview;
        let is_in_job = request.job.is_some();
        let mut publisher = request.job.clone();
        if !is_in_job && !preview {
            let is_asking = request.place.as_ref().is_some_and(|it| it.joint_run().is_some());
            publisher = Some(match request.review.approval().filter(|_| is_asking) {
                Some(proposed) => {
                    job::publisher_with_plan(&stack, &request, control.clone(), proposed.plan())
                }
                None => job::publisher_for(&stack, &request, control.clone(), false),
            });
        }
        let place = request.place.clone();
        let log = Log::new(publisher.clone());
        if let Some(publisher) = &publisher {
            publisher.steer_with(Some(Steering { log: log.clone(), control: control.clone() }));
        }
        let handle = RunHandle::new(log.clone(), control.clone(), request.scrubber.clone());
        let owner = CancelOnDrop { control: control.clone(), log: Some(log.clone()) };
        let running = RunTask::new(stack, request, control, &log, publisher.clone()).run(session);
        let task = tokio::spawn(async move {
            let outcome = AssertUnwindSafe(running).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Outcome::crashed(preview));
            if let Some(place) = place {
                place.end(&outcome).await;
            }
            if let Some(publisher) = publisher {
                publish_end(&publisher, &log, &outcome, is_in_job).await;
            }
            for event in outcome.last_events() {
                log.append(event);
            }
            outcome
        });
        Self { handle, task, owner, preview }
    }

    pub fn control(&self) -> &Control {
        &self.owner.control
    }

    pub fn is_preview(&self) -> bool {
        self.preview
    }

    /// The next event, or `None` after [`Event::Ended`]. Safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        Some(self.handle.next_record().await?.event)
    }

    /// Waits for the end, dropping the events that were not read.
    pub async fn finish(self) -> Outcome {
        let Self { handle, task, owner: _owner, preview } = self;
        drop(handle);
        outcome_of(task, preview).await
    }

    /// Parts the log from the outcome, so that neither waits for the other. Dropping them cancels
    /// nothing.
    pub fn split(self) -> (RunHandle, impl Future<Output = Outcome> + Send + 'static) {
        let Self { handle, task, mut owner, preview } = self;
        owner.log = None;
        (handle, outcome_of(task, preview))
    }
}

/// The published log ends first, so that the run's own can tell if that failed.
async fn publish_end(publisher: &Publisher, log: &Log, outcome: &Outcome, is_in_job: bool) {
    publisher.steer_with(None);
    for (number, event) in (log.stop_publishing()..).zip(outcome.last_events()) {
        publisher.push(&LogRecord::new(number, Timestamp::now(), event));
    }
    if !is_in_job {
        for warning in publisher.close(None).await {
            log.append(Event::Diagnostic(Diagnostic::new(Severity::Warning, None, warning)));
        }
    }
}

async fn outcome_of(task: JoinHandle<Outcome>, preview: bool) -> Outcome {
    task.await.unwrap_or_else(|_| Outcome::crashed(preview))
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if self.log.as_ref().is_some_and(|log| !log.has_ended()) {
            self.control.cancel_at(Cancel::Finishing);
        }
    }
}

impl Outcome {
    /// Of a run that did not get as far as the engine.
    fn failed(preview: bool, error: Error) -> Self {
        Self {
            summary: Summary::without_steps(RunResult::of_failure(&error), preview),
            plan: Arc::default(),
            state: Snapshot::default(),
            error: Some(error),
            has_begun: false,
            scrubber: Scrubber::default(),
        }
    }

    fn crashed(preview: bool) -> Self {
        let error = Error::other("plumb crashed during the run")
            .with_hint("`plumb cancel` saves what the run did, and unlocks the stack");
        Self::failed(preview, error)
    }

    fn last_events(&self) -> impl Iterator<Item = Event> {
        let error = self.error.iter().cloned().map(Event::Error);
        error.chain([Event::Ended(self.summary.clone())])
    }

    /// An error unless the run succeeded.
    pub fn into_result(self) -> Result<Self> {
        match (self.summary.result, &self.error) {
            (RunResult::Succeeded, _) => Ok(self),
            (_, Some(error)) => Err(error.clone()),
            (RunResult::Cancelled, None) => Err(Error::new(ErrorKind::Cancelled, "cancelled")),
            (RunResult::Failed, None) => Err(Error::other("the run failed")),
        }
    }
}

//! A run that is under way.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

use super::job::Job;
use super::session::Slot;
use super::{Cancel, Control, Request, Stack};
use crate::model::{Error, ErrorKind, Event, Plan, Result, RunResult, Scrubber, Snapshot, Summary};

/// The run goes on whether or not its events are read. Dropping this before the end cancels it at
/// the first stage: running steps finish, and the state is saved if the runtime lives that long.
pub struct Run {
    control: Control,
    scrubber: Scrubber,
    events: mpsc::UnboundedReceiver<Event>,
    task: JoinHandle<Outcome>,
    preview: bool,
    has_ended: bool,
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
    /// The secrets that the run met.
    pub(crate) scrubber: Scrubber,
}

impl Run {
    pub(super) fn start(
        stack: Stack,
        session: Option<Arc<Mutex<Slot>>>,
        mut request: Request,
    ) -> Self {
        let (control, preview) = (request.control.get_or_insert_default().clone(), request.preview);
        let (sender, events) = mpsc::unbounded_channel();
        let scrubber = request.scrubber.clone();
        let job = Job {
            stack,
            request,
            control: control.clone(),
            scrubber: scrubber.clone(),
            packs: Vec::new(),
        };
        let task = tokio::spawn(job.run(session, sender));
        Self { control, scrubber, events, task, preview, has_ended: false }
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub(crate) fn scrubber(&self) -> &Scrubber {
        &self.scrubber
    }

    /// The next event, or `None` after [`Event::Ended`]. Safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        if self.has_ended {
            return None;
        }
        let event = self.events.recv().await;
        self.has_ended = matches!(event, None | Some(Event::Ended(_)));
        event
    }

    /// Waits for the end, dropping the events that were not read.
    pub async fn finish(mut self) -> Outcome {
        self.events.close();
        let finished = (&mut self.task).await;
        self.has_ended = true;
        finished.unwrap_or_else(|_| {
            let error = Error::other("plumb crashed during the run")
                .with_hint("`plumb cancel` saves what the run did, and unlocks the stack");
            Outcome::failed(self.preview, error)
        })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !self.has_ended {
            self.control.cancel_at(Cancel::Finishing);
        }
    }
}

impl Outcome {
    pub(super) fn failed(preview: bool, error: Error) -> Self {
        let cancelled = error.kind() == ErrorKind::Cancelled;
        let result = if cancelled { RunResult::Cancelled } else { RunResult::Failed };
        let summary = Summary {
            result,
            preview,
            changes: Default::default(),
            amended: 0,
            not_applied: 0,
            untargeted: 0,
            pending: 0,
            duration: Default::default(),
        };
        Self {
            summary,
            plan: Arc::default(),
            state: Snapshot::default(),
            error: Some(error),
            scrubber: Scrubber::default(),
        }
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

//! Makes a run's log readable from outside its process: over a socket on this machine, and in the
//! backend. None of it can hold up the run or make it fail, unless it waits for an approval.

mod filter;
mod hook;
pub(super) mod local;
mod socket;
mod upload;
mod writer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::filter::Filter;
use self::hook::Hook;
pub(super) use self::socket::Request as SocketRequest;
use self::upload::Uploads;
use self::writer::{Entry, Inlet, Published, Queue};
use super::log::Steering;
use crate::diff::conceal;
use crate::engine::Control;
use crate::model::{
    ApprovalRequest, Cancel, Diagnostic, Error, ErrorKind, Event, EventSink, LogRecord, Plan,
    Result, RunInfo, Scrubber, Severity,
};
use crate::store::RunLogs;

/// How long the end of a log is waited for.
const LAST_UPLOAD: Duration = Duration::from_secs(10);
/// The same once the operator is impatient, and for a watcher on this machine.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// Where a run is published, and who hears of it.
pub(crate) struct Destinations {
    pub logs: Option<RunLogs>,
    /// The Pulumi home, and where the stack is.
    pub local: Option<(PathBuf, String)>,
    pub hook: Option<String>,
}

/// Clones publish the same run. A preview and the run that applies it may share one.
#[derive(Clone)]
pub(crate) struct Publisher(Arc<Inner>);

struct Inner {
    entries: Inlet,
    published: watch::Sender<Published>,
    uploads: Arc<Uploads>,
    watchers: Arc<Watchers>,
    destinations: Destinations,
    hook: Option<Hook>,
    scrubber: Scrubber,
    control: Control,
    is_for_review: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Until it is opened.
    queue: Option<Queue>,
    filter: Filter,
    /// Dropping it stops them.
    tasks: JoinSet<()>,
    serving: JoinSet<()>,
}

/// Those who are attached on this machine, and the run that they steer.
#[derive(Default)]
struct Watchers {
    attending: AtomicUsize,
    steering: Mutex<Option<Steering>>,
}

impl Publisher {
    /// Records are kept from now on, and nothing is published before [`Self::open`].
    pub fn new(
        info: RunInfo,
        destinations: Destinations,
        scrubber: Scrubber,
        control: Control,
        is_for_review: bool,
    ) -> Self {
        let (entries, queue) = Inlet::new();
        let filter = Filter::new(info.has_preview);
        Self(Arc::new(Inner {
            entries,
            published: watch::Sender::new(Published::new(info)),
            uploads: Arc::default(),
            watchers: Arc::default(),
            hook: destinations.hook.clone().map(|command| Hook::new(command, scrubber.clone())),
            destinations,
            scrubber,
            control,
            is_for_review,
            state: Mutex::new(State { queue: Some(queue), filter, ..State::default() }),
        }))
    }

    pub fn info(&self) -> RunInfo {
        self.0.published.borrow().info.clone()
    }

    /// Call it once the run has the lock: one that is locked out leaves no trace.
    pub fn open(&self, message: &str, details: BTreeMap<String, String>) {
        let inner = &self.0;
        let mut state = inner.state.lock();
        let Some(queue) = state.queue.take() else { return };
        inner.published.send_modify(|published| {
            published.info.message = conceal(message, &inner.scrubber).into_owned();
            published.info.details = details;
        });
        let published = inner.published.clone();
        state.tasks.spawn(writer::write(
            queue,
            published,
            inner.scrubber.clone(),
            inner.is_for_review,
        ));
        if let Some(logs) = inner.destinations.logs.clone() {
            let published = inner.published.subscribe();
            state.tasks.spawn(upload::upload(logs, published, inner.uploads.clone()));
        }
        let Some((home, location)) = &inner.destinations.local else { return };
        match socket::Listener::bind(home, location.clone(), self.info()) {
            Ok(socket) => {
                let published = inner.published.subscribe();
                state.serving.spawn(socket::serve(
                    socket,
                    published,
                    inner.watchers.clone(),
                    !inner.is_for_review,
                ));
            }
            Err(error) => tracing::warn!("the run cannot be steered by others: {error}"),
        }
    }

    /// Returns at once.
    pub fn push(&self, record: &LogRecord) {
        if let Some(record) = self.0.state.lock().filter.pass(record) {
            self.0.entries.send(Entry::Record(record));
        }
    }

    /// Whether `plan` is the one that a reviewer is shown.
    pub fn has_proposed(&self, plan: &Arc<Plan>) -> bool {
        self.0.state.lock().filter.has_proposed(plan)
    }

    pub(super) fn steer_with(&self, steering: Option<Steering>) {
        *self.0.watchers.steering.lock() = steering;
    }

    /// Whether someone on this machine is attached who could decide.
    pub fn is_attended(&self) -> bool {
        self.0.watchers.attending.load(Ordering::SeqCst) > 0
    }

    pub fn note_approvers(&self, names: Vec<String>) {
        self.0.published.send_modify(|published| published.info.approved_by = names);
    }

    /// Returns the request with its digest, once it is in the backend. If that is away, it fails
    /// for a plan, and waits for held steps, since the run has begun by then.
    pub async fn ask(&self, mut request: ApprovalRequest) -> Result<ApprovalRequest> {
        let (reply, replied) = oneshot::channel();
        let record = self.0.state.lock().filter.next(Event::Asked(request.clone()));
        self.0.entries.send(Entry::Ask(record, reply));
        let publishing = async {
            let (digest, frames) =
                replied.await.map_err(|_| Error::other("the log has ended"))??;
            let mut stored = self.0.uploads.flush(frames).await;
            while stored.is_err() && !request.is_for_plan() {
                stored = self.0.uploads.flush(frames).await;
            }
            stored.map(|()| digest)
        };
        let digest: Result<String> = publishing.await;
        request.digest = digest.map_err(|error| error.during("cannot ask for approval"))?;
        Ok(request)
    }

    /// Starts the hook, whose failure is a warning among `events`.
    pub fn announce_wait(&self, request: Option<&ApprovalRequest>, events: EventSink) {
        let Some(hook) = &self.0.hook else { return };
        let running = hook.on_wait(&self.info(), request);
        self.0.state.lock().tasks.spawn(async move {
            if let Err(error) = running.await {
                events(Event::Diagnostic(Diagnostic::new(
                    Severity::Warning,
                    None,
                    error.to_string(),
                )));
            }
        });
    }

    /// Ends the log, waits a while for it to be stored, and runs the hook. Returns what the operator
    /// should be warned of. `error` counts only if the run has logged no end of its own.
    pub async fn close(&self, error: Option<&Error>) -> Vec<String> {
        let (status, reason) = {
            let mut state = self.0.state.lock();
            if state.queue.is_some() {
                return Vec::new();
            }
            for record in state.filter.end(error) {
                self.0.entries.send(Entry::Record(record));
            }
            state.filter.outcome()
        };
        self.0.entries.send(Entry::End(status));

        let mut warnings = Vec::new();
        if let Err(error) = self.unless_hurried(self.store_the_end()).await {
            let error = self.0.scrubber.scrub_error(&error);
            warnings.push(format!("the run's log is not stored in full: {error}"));
        }
        let mut serving = std::mem::take(&mut self.0.state.lock().serving);
        timeout(SHORT_WAIT, serving.join_next()).await.ok();
        serving.shutdown().await;
        if let Some(hook) = &self.0.hook {
            let info = RunInfo { status, ..self.info() };
            if let Err(error) = self.unless_hurried(hook.on_end(&info, reason.as_ref())).await {
                warnings.push(error.to_string());
            }
        }
        self.0.state.lock().tasks.abort_all();
        warnings
    }

    async fn store_the_end(&self) -> Result<()> {
        let mut published = self.0.published.subscribe();
        let written =
            async { published.wait_for(|it| it.has_ended).await.map(|it| it.frames.len()) };
        let writer_has_stopped = self.0.entries.closed();
        let frames = tokio::select! {
            biased;
            Ok(frames) = written => frames,
            () = writer_has_stopped => return Err(Error::other("plumb crashed while it wrote it")),
        };
        if self.0.destinations.logs.is_none() {
            return Ok(());
        }
        let stored = timeout(LAST_UPLOAD, self.0.uploads.flush(frames)).await;
        stored.unwrap_or_else(|_| Err(Error::other("the backend does not answer")))
    }

    async fn unless_hurried(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let hurried = async {
            self.0.control.reaches(Cancel::Abandoning).await;
            sleep(SHORT_WAIT).await;
        };
        tokio::select! {
            done = work => done,
            () = hurried => Err(Error::new(ErrorKind::Cancelled, "it was not waited for")),
        }
    }
}

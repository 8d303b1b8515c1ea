//! A stack's lock, held across several runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Job, Outcome, Request, Run};
use crate::automation::stack::lease::lease_request;
use crate::automation::{EditPreview, Stack};
use crate::model::{Cancel, Error, ErrorKind, Operation, Result};
use crate::retry::{GRACE, gave_up};
use crate::store::{Lease, LeaseRequest, Stored};

/// How long a review that nobody touches keeps the lock, unless the console's settings say.
pub(crate) const IDLE_REVIEW: Duration = Duration::from_secs(5 * 60);
/// The same for how long a held step waits with nobody attached.
pub(crate) const HOLD_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The least time that a run which has been approved waits to get the lock back.
const LOCK_AFTER_APPROVAL: Duration = Duration::from_secs(60);

/// Holds the lock from a preview to the run that applies it. Clones share the lock.
///
/// A run that got to change something, or an edit, releases the lock when it ends, and the next
/// run in the session takes it again. End the session with [`Session::release`]: dropping it unlocks only
/// if the runtime lives on.
#[derive(Clone)]
pub struct Session {
    stack: Stack,
    pub(super) slot: Arc<Mutex<Slot>>,
}

#[derive(Default)]
pub(super) struct Slot(Option<Held>);

pub(super) struct Held {
    pub lease: Arc<dyn Lease>,
    pub stored: Stored,
    /// As the history will have them.
    pub message: String,
    pub details: BTreeMap<String, String>,
    operation: Operation,
}

impl Stack {
    /// A session that takes the lock with its first run.
    pub fn session(&self) -> Session {
        Session { stack: self.clone(), slot: Arc::default() }
    }

    /// Takes the lock for `request`, to hold it from a preview to the run that follows.
    pub async fn lock(&self, request: &Request) -> Result<Session> {
        let session = self.session();
        session.slot.lock().await.hold(self, request).await?;
        Ok(session)
    }

    /// Takes the lock for a preview of `request` and the run that applies it.
    pub async fn job(&self, request: Request) -> Result<Job> {
        Job::begin(self, request).await
    }

    /// Starts one run. Unless it is a preview, it takes the lock and releases it.
    ///
    /// Call it inside a Tokio runtime.
    pub fn start(&self, request: Request) -> Run {
        Run::start(self.clone(), None, request)
    }

    /// Runs to the end, and fails if the run did.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        self.start(request).finish().await.into_result()
    }
}

impl Session {
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// Whether the stack is locked already. Pulumi Cloud locks it with the first write, unless the
    /// workspace has a lock timeout.
    pub async fn keeps_others_out(&self) -> bool {
        self.slot.lock().await.0.as_ref().is_some_and(|held| held.lease.locks_at_once())
    }

    /// Runs of one session take turns.
    pub fn start(&self, request: Request) -> Run {
        Run::start(self.stack.clone(), Some(self.clone()), request)
    }

    /// As [`Stack::apply`], which this session's own lock would stop.
    pub async fn apply(&self, edit: EditPreview) -> Result<()> {
        let mut slot = self.slot.lock().await;
        slot.release().await?;
        self.stack.apply(edit).await
    }

    /// Waits for the running run, if any, and releases the lock.
    pub async fn release(&self) -> Result<()> {
        self.slot.lock().await.release().await
    }
}

impl Slot {
    /// A lease names its operation, so a changing run that is not the expected one takes its own.
    pub async fn hold(&mut self, stack: &Stack, request: &Request) -> Result<&Held> {
        let operation = request.operation;
        if !request.preview && self.0.as_ref().is_some_and(|held| held.operation != operation) {
            self.release().await?;
        }
        let may_be_outdated = self.0.is_some() || !stack.store().lock_timeout.is_zero();
        let held = match self.0.take() {
            Some(held) => held,
            None => {
                let wanted = lease_request_for(stack, request).await?;
                let (message, details) = (wanted.message.clone(), wanted.environment.clone());
                let (lease, stored) = wait_for_lease(stack, wanted, request).await?;
                Held { lease, stored, message, details, operation }
            }
        };
        let held = self.0.insert(held);
        if let Some(approval) = request.review.approval() {
            approval.plan().share_records_with(&mut held.stored.snapshot);
        }
        // The history is to have the time, config and commit of this run, not those of the lock.
        if may_be_outdated && !request.preview {
            let now = lease_request_for(stack, request).await?;
            held.message.clone_from(&now.message);
            held.details.clone_from(&now.environment);
            held.lease.describe(now).await;
        }
        Ok(held)
    }

    /// Whoever takes it must release it.
    pub fn take_lease(&mut self) -> Option<Arc<dyn Lease>> {
        self.0.take().map(|held| held.lease)
    }

    pub async fn release(&mut self) -> Result<()> {
        match self.take_lease() {
            Some(lease) => lease.release(None).await,
            None => Ok(()),
        }
    }
}

pub(super) async fn lease_request_for(stack: &Stack, request: &Request) -> Result<LeaseRequest> {
    let mut wanted =
        lease_request(request.stack_for(stack).config_file(), request.message.as_deref()).await?;
    wanted.operation = Some(request.operation);
    if let Some(control) = &request.control {
        wanted.deadline = control.deadline().clone();
    }
    if request.approval.is_some() && !request.preview {
        wanted.lock_timeout = wanted.lock_timeout.max(LOCK_AFTER_APPROVAL);
    }
    wanted.environment.extend(request.metadata.clone());
    Ok(wanted)
}

/// Waits a second at a time: to drop a lease that is half taken could leave its lock behind.
/// So that happens only once the run is cancelled, and the backend does not answer.
async fn wait_for_lease(
    stack: &Stack,
    mut wanted: LeaseRequest,
    request: &Request,
) -> Result<(Arc<dyn Lease>, Stored)> {
    let (began, lock_timeout) = (Instant::now(), wanted.lock_timeout);
    let control = request.control.clone().unwrap_or_default();
    let given_up = async {
        control.reaches(Cancel::Finishing).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::pin!(given_up);
    loop {
        wanted.lock_timeout =
            lock_timeout.saturating_sub(began.elapsed()).min(Duration::from_secs(1));
        let taken = tokio::select! {
            biased;
            taken = stack.store().backend.lease(stack.identity(), wanted.clone()) => taken,
            () = &mut given_up => Err(gave_up().with_hint(
                "nothing was changed; if the stack stays locked, `plumb cancel` unlocks it",
            )),
        };
        match taken {
            Err(error) if error.kind() == ErrorKind::Locked && began.elapsed() < lock_timeout => {}
            taken => return taken,
        }
        if control.cancellation() > Cancel::No {
            return Err(Error::new(ErrorKind::Cancelled, "cancelled while waiting for the lock"));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let (Some(held), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { held.lease.release(None).await });
        }
    }
}

//! One run from end to end: the lock, the state, the events and the history.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::remarks::Remarks;
use super::session::Slot;
use super::{Cancel, Confirm, Control, Decision, EventEncoder, Outcome, Request, Stack, Verdict};
use crate::engine::Report;
use crate::model::{
    Diagnostic, Error, ErrorKind, Event, EventSink, HoldReason, Operation, PinnedPack, Result,
    RunResult, Scrubber, Severity,
};
use crate::store::{self, Lease, Stored};

#[derive(Clone)]
pub(super) struct Job {
    pub stack: Stack,
    pub request: Request,
    pub control: Control,
    pub scrubber: Scrubber,
    /// The request's policy packs, as a plan records them.
    pub packs: Vec<PinnedPack>,
}

/// A lease whose backend keeps the run's events.
type Archive = OnceLock<(Arc<dyn Lease>, Mutex<EventEncoder>)>;

impl Job {
    /// Writes the history and releases the lock before it sends `Ended`.
    pub async fn run(
        mut self,
        session: Option<Arc<tokio::sync::Mutex<Slot>>>,
        sender: mpsc::UnboundedSender<Event>,
    ) -> Outcome {
        let (started, preview) = (Instant::now(), self.request.preview);
        let archive = Arc::new(Archive::new());
        let events = self.sink(sender.downgrade(), archive.clone());
        let in_session = session.is_some();
        let mut slot = session.unwrap_or_default().lock_owned().await;
        let locking = (in_session || !preview).then_some(&mut *slot);
        let attempt = match self.follow_plan().await {
            Ok(()) => self.deploy(locking, &events, &archive).await,
            Err(error) => Err(error),
        };
        let reached_engine = attempt.is_ok();
        let mut outcome =
            attempt.unwrap_or_else(|error| Outcome::failed(preview, self.report(&events, &error)));
        outcome.summary.duration = started.elapsed();

        // A session keeps its lock through a false start, such as a missing passphrase.
        if let Some(held) = slot.0.take_if(|_| !preview && (reached_engine || !in_session)) {
            publish(&archive, &Event::Ended(outcome.summary.clone()));
            let record = reached_engine.then(|| store::Outcome {
                result: outcome.summary.result,
                changes: outcome.summary.changes.clone(),
                amended: outcome.summary.amended,
            });
            if let Err(error) = held.lease.release(record).await {
                self.report_release(&events, error, &mut outcome);
            }
        }
        drop(slot);
        tracing::info!(stack = %self.stack.identity(), summary = ?outcome.summary, "run ended");
        sender.send(Event::Ended(outcome.summary.clone())).ok();
        outcome
    }

    async fn deploy(
        &self,
        slot: Option<&mut Slot>,
        events: &EventSink,
        archive: &Archive,
    ) -> Result<Outcome> {
        let (stack, request) = (&self.stack, &self.request);
        let remarks = Remarks::default();
        let events = &remarks.noting(events.clone());
        // Deriving a key takes a while, and the lock and the state need none.
        if let Some(provider) = stack.declared_key()? {
            stack.workspace().keyring().start_unlocking(&provider);
        }
        let (lease, Stored { snapshot, hash, warnings, .. }) = match slot {
            Some(slot) => {
                let held = slot.hold(stack, request).await?;
                (Some(held.lease.clone()).filter(|_| !request.preview), held.stored.clone())
            }
            None => (None, self.unless_cancelled(stack.load_beside_runs()).await?),
        };
        if let Some(lease) = lease.as_ref().filter(|lease| lease.keeps_events()) {
            let encoder = EventEncoder::new(self.scrubber.clone(), false);
            archive.set((lease.clone(), Mutex::new(encoder))).ok();
        }
        for warning in warnings.into_iter().chain(stack.ignored_stack_file()) {
            events(Event::Diagnostic(Diagnostic::new(Severity::Warning, None, warning)));
        }
        stack.refuse_foreign(&snapshot)?;
        if let Some(basis) = request.basis() {
            basis.check_state(&hash)?;
        }

        let preparing = async {
            self.check_added_packs(&snapshot, events).await?;
            self.prepare(snapshot, lease, events).await
        };
        let prepared = self.unless_cancelled(preparing).await?;
        let basis = self.basis(hash, prepared.settings.clone());
        let Report { summary, mut plan, state, error } = prepared.run().await;
        if request.preview {
            plan.basis = Some(basis);
            remarks.add_to(&mut plan, &self.scrubber);
        }
        Ok(Outcome { summary, plan: Arc::new(plan), state, error, scrubber: self.scrubber.clone() })
    }

    /// For what comes before the engine, and so can be dropped.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.control.reaches(Cancel::Finishing) => Err(too_soon()),
            outcome = work => outcome,
        }
    }

    /// A run that is saved stays a success if only its history is missing. One that leaves the
    /// stack locked fails, with an error that says it was applied.
    fn report_release(&self, events: &EventSink, error: Error, outcome: &mut Outcome) {
        let error = self.scrubber.scrub_error(&error);
        let say = |severity, text| events(Event::Diagnostic(Diagnostic::new(severity, None, text)));
        let has_succeeded = outcome.summary.result == RunResult::Succeeded;
        let is_free = error.kind() == ErrorKind::Applied;
        match (has_succeeded, is_free) {
            (true, true) => say(Severity::Warning, self.applied_but(&error).message_and_hint()),
            (true, false) => {
                outcome.summary.result = RunResult::Failed;
                outcome.error = Some(self.applied_but(&error));
                say(Severity::Error, error.to_string());
            }
            (false, true) => say(Severity::Warning, error.to_string()),
            (false, false) => say(Severity::Error, error.message_and_hint()),
        }
    }

    fn applied_but(&self, error: &Error) -> Error {
        let operation = match self.request.operation {
            Operation::Update => "update",
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
            Operation::Import => "import",
        };
        let message = format!("the {operation} was applied and saved, but {error}");
        Error::new(ErrorKind::Applied, message)
            .with_hint(error.hint().unwrap_or("`plumb cancel` finishes it"))
    }

    /// The channel is held weakly, so that it closes with the run whatever still holds the sink.
    fn sink(&self, sender: mpsc::WeakUnboundedSender<Event>, archive: Arc<Archive>) -> EventSink {
        let (gate, control) = (self.request.gate.clone(), self.control.clone());
        if gate.is_some() && !self.request.preview {
            control.confirm(Confirm::Every);
        }
        Arc::new(move |event| {
            if let (Some(gate), Event::Held { step, why, .. }) = (&gate, &event) {
                match gate(step) {
                    // The callback cannot see that a step strays from the plan.
                    Verdict::Approve if *why != HoldReason::Requested => {}
                    Verdict::Approve => return control.decide(&step.key, Decision::Run),
                    Verdict::Skip => return control.decide(&step.key, Decision::Skip),
                    Verdict::Hold => {}
                }
            }
            log(&event);
            publish(&archive, &event);
            sender.upgrade().and_then(|sender| sender.send(event).ok());
        })
    }

    fn report(&self, events: &EventSink, error: &Error) -> Error {
        let scrubbed = self.scrubber.scrub_error(error);
        if error.kind() != ErrorKind::Reported {
            events(Event::Diagnostic(Diagnostic::new(Severity::Error, None, scrubbed.message())));
        }
        scrubbed
    }
}

fn too_soon() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled before anything changed")
}

fn publish(archive: &Archive, event: &Event) {
    let is_debug = matches!(event, Event::Diagnostic(it) if it.severity == Severity::Debug);
    if let Some((lease, encoder)) = archive.get().filter(|_| !is_debug) {
        let mut encoder = encoder.lock();
        encoder.encode(event).into_iter().for_each(|json| lease.publish(json));
    }
}

/// No values and no program output: a secret that is not known yet could be in those.
fn log(event: &Event) {
    match event {
        Event::Began { operation, preview, .. } => tracing::info!(?operation, preview, "run began"),
        Event::Started { step, op } => tracing::debug!(%op, urn = ?step.urn(), "started"),
        Event::Finished { step, op, .. } => tracing::debug!(%op, urn = ?step.urn(), "finished"),
        Event::Failed { step, op, kind, .. } => {
            tracing::error!(%op, urn = ?step.urn(), ?kind, "failed");
        }
        Event::NotApplied { step, why } => tracing::debug!(urn = ?step.urn(), %why, "left out"),
        _ => {}
    }
}

//! One run from end to end: the lock, the state, the plan's basis and the history.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::annotations::annotate;
use super::baseline::QuietPreview;
use super::events::Events;
use super::holds::HoldKeeper;
use super::launch::Launch;
use super::policies::pin_packs;
use super::references::OtherStacks;
use super::remarks::Remarks;
use super::session::{Slot, lease_request_for};
use super::{Outcome, Request, Session, durations};
use crate::automation::answers::{RUN_KEY, Reviewers};
use crate::automation::estate::Place;
use crate::automation::log::Log;
use crate::automation::publish::Publisher;
use crate::automation::stack::ownership::refuse_foreign;
use crate::automation::{Stack, drift};
use crate::engine::{Control, Report, Review};
use crate::model::{
    Approval, Basis, Cancel, Diagnostic, Error, ErrorKind, Event, EventSink, LogRecord, PERMALINK,
    Pace, PinnedPack, Plan, PropertyMap, Result, RunResult, RunState, Settings, Severity, Snapshot,
};
use crate::store::{self, Lease, Stored};

pub(super) struct RunTask {
    stack: Stack,
    request: Request,
    control: Control,
    events: Arc<Events>,
    /// A preview on its own is not published.
    publisher: Option<Publisher>,
    /// Set unless it is a preview.
    holds: Option<Arc<HoldKeeper>>,
}

impl RunTask {
    pub fn new(
        stack: Stack,
        request: Request,
        control: Control,
        log: &Log,
        publisher: Option<Publisher>,
    ) -> Self {
        let events = Events::new(&request, control.clone(), log.clone());
        let mut holds = None;
        if let Some(publisher) = publisher.clone().filter(|_| !request.preview) {
            let logs = stack.store().backend.run_logs(stack.identity());
            let reviewers = request.approval.clone().zip(logs);
            holds = Some(Arc::new(HoldKeeper {
                log: log.clone(),
                control: control.clone(),
                events: events.clone(),
                reviewers: reviewers.map(|(rules, logs)| {
                    Reviewers::new(rules, publisher.clone(), logs, events.sink())
                }),
                publisher,
                shortfall: OnceLock::new(),
            }));
        }
        Self { stack, request, control, events, publisher, holds }
    }

    /// By the time it returns, the history is written and the lock is released.
    ///
    /// A run's futures are large, and a debug build copies one into each frame that awaits it. So
    /// this one and those of [`Launch`] are boxed, or a worker's stack would overflow.
    pub fn run(self, session: Option<Session>) -> BoxFuture<'static, Outcome> {
        Box::pin(async move {
            let reporting = report_pace(self.control.clone(), self.events.clone());
            let holds = self.holds.clone();
            tokio::select! {
                biased;
                never = reporting => match never {},
                Some(never) = async { Some(holds?.keep().await) } => match never {},
                outcome = self.run_in(session) => outcome,
            }
        })
    }

    async fn run_in(mut self, session: Option<Session>) -> Outcome {
        let is_preview = self.request.preview;
        let is_in_session = session.is_some();
        let slot = session.map(|session| session.slot).unwrap_or_default();
        let mut slot = slot.lock().await;

        if let Err(error) = self.await_start(&mut slot).await {
            return self.false_start(&error);
        }

        let started = Instant::now();
        let needs_lock = is_in_session || !is_preview;
        let attempt = self.deploy(needs_lock.then_some(&mut *slot)).await;
        let mut outcome = attempt.unwrap_or_else(|error| self.false_start(&error));
        outcome.summary.duration = started.elapsed();
        if let Some(error) = self.holds.as_ref().and_then(|holds| holds.shortfall.get())
            && outcome.summary.result != RunResult::Failed
        {
            outcome.summary.result = RunResult::of_failure(error);
            outcome.error = Some(self.request.scrubber.scrub_error(error));
        }

        // A session keeps its lock through a false start, such as a missing passphrase.
        let keeps_lock = is_preview || (is_in_session && !outcome.has_begun);
        if !keeps_lock && let Some(lease) = slot.take_lease() {
            self.release(&*lease, &mut outcome).await;
        }
        tracing::info!(stack = %self.stack.identity(), summary = ?outcome.summary, "run ended");
        outcome
    }

    async fn await_start(&mut self, slot: &mut Slot) -> Result<()> {
        self.request.check_readers()?;
        self.await_approval(slot).await?;
        match &self.request.place {
            Some(place) => self.unless_cancelled(place.take_turn(&self.request.review)).await,
            None => Ok(()),
        }
    }

    /// Gives the lock back meanwhile. Taking it again checks that the state has not moved.
    async fn await_approval(&mut self, slot: &mut Slot) -> Result<()> {
        if self.request.approval.is_none() || self.request.preview {
            return Ok(());
        }
        let publisher = self.publisher.as_ref();
        let is_published =
            |it: &&Approval| publisher.is_some_and(|log| log.has_proposed(it.plan()));
        let proposed = self.request.review.approval().filter(is_published);
        let (Some(proposed), Some(reviewers), Some(publisher)) =
            (proposed, self.reviewers(), publisher)
        else {
            let message =
                "only a job can wait for approval, and only of its own preview's whole plan";
            return Err(Error::new(ErrorKind::Usage, message));
        };
        slot.release().await?;
        let plan = proposed.plan().clone();
        let asking = async {
            let asking = reviewers.ask(Vec::new(), plan.changes().into_iter().collect());
            let Some(place) = &self.request.place else { return asking.await };
            let about = lease_request_for(&self.stack, &self.request).await?;
            publisher.open(&about.message, about.environment);
            place.with_the_others(asking).await
        };
        let mut skipped =
            self.unless_cancelled(asking).await.map_err(Error::with_nothing_changed)?;
        skipped.extend(proposed.skipped().cloned());
        let approval = Approval::new(plan, &skipped);
        self.request.review = match self.request.review {
            Review::Strict(_) => Review::Strict(approval),
            _ => Review::Hold(approval),
        };
        Ok(())
    }

    fn reviewers(&self) -> Option<&Reviewers> {
        self.holds.as_ref()?.reviewers.as_ref()
    }

    /// Links the history's entry to the run's log, and adds its approvals, skips and errors.
    async fn add_to_history(&self, lease: &dyn Lease) {
        if let Some(publisher) = &self.publisher
            && !self.stack.store().is_on_pulumi_cloud()
        {
            lease.add_detail(RUN_KEY, publisher.info().id).await;
            let details =
                self.events.audit.lock().details(&self.request.options, &self.request.scrubber);
            for (key, value) in details {
                lease.add_detail(key, value).await;
            }
        }
        if let Some(reviewers) = self.reviewers() {
            reviewers.add_to_history(lease).await;
        }
    }

    async fn deploy(&mut self, slot: Option<&mut Slot>) -> Result<Outcome> {
        if let Some(approval) = self.request.review.approval()
            && !self.request.preview
        {
            self.events.send(Event::Approved(Arc::new(approval.clone())));
        }
        let packs = pin_packs(&self.stack, &mut self.request).await?;
        let remarks = Remarks::default();
        let events = remarks.noting(self.events.sink());

        let (lease, Stored { mut snapshot, hash, warnings, .. }) = self.load(slot).await?;
        for warning in warnings.into_iter().chain(self.stack.config_file().ignored_file_warning()) {
            events(Event::Diagnostic(Diagnostic::new(Severity::Warning, None, warning)));
        }
        refuse_foreign(&snapshot, &self.stack.urn_identity())?;
        if let Some(refresh) = self.request.assumed.as_ref().filter(|_| self.request.preview) {
            drift::assume_adopted(&mut snapshot, refresh);
        }
        if let Some(approval) = self.unless_cancelled(self.check_basis(&snapshot, &hash)).await? {
            self.request.review = self.request.review.with(approval);
        }

        let (stack, request) = (&self.stack, &self.request);
        let stacks = OtherStacks::new(stack, request.place.clone());
        let before =
            if request.preview && request.place.is_some() { Some(snapshot.clone()) } else { None };
        let preparing = async {
            self.check_added_packs(&packs, &snapshot).await?;
            let stacks = stacks.clone();
            let launch = Launch { stack, request, control: &self.control, events: &events, stacks };
            launch.prepare(snapshot, lease).await
        };
        let prepared = self.unless_cancelled(preparing).await?;
        let basis = self.basis(hash, prepared.settings.clone(), packs);
        let surroundings = prepared.surroundings.clone();
        let Report { summary, mut plan, state, error, durations: learnt } = prepared.run().await;
        if let Some(learnt) = learnt.filter(|_| error.is_none()) {
            durations::keep(stack, &learnt).await;
        }
        if request.preview {
            plan.basis = Some(basis);
            if let Some(before) = before.filter(|_| error.is_none()) {
                self.quiet_preview(&before).complete(&mut plan, &stacks.planned(), &events).await;
            }
            if error.is_none() {
                plan = Box::pin(annotate(plan, stack, request, surroundings, &events)).await;
            }
            remarks.add_to(&mut plan, &request.scrubber);
        }
        let plan = Arc::new(plan);
        if request.preview {
            self.events.send(Event::Proposed(plan.clone()));
        }
        let scrubber = request.scrubber.clone();
        Ok(Outcome { summary, plan, state, error, has_begun: true, scrubber })
    }

    /// Fails if the approved plan was made from another state. Returns the approval to go by, if that
    /// is not the one given.
    async fn check_basis(&self, state: &Snapshot, hash: &str) -> Result<Option<Approval>> {
        let Some(basis) = self.request.basis() else { return Ok(None) };
        let is_unreviewed = self.request.place.as_ref().is_some_and(Place::is_unreviewed);
        if basis.state != hash && is_unreviewed {
            let warning = "the state has changed since the preview, so it is previewed again";
            self.events.say(Severity::Warning, warning.into());
            let plan = self.quiet_preview(state).run(&Plan::default(), PropertyMap::new()).await?;
            return Ok(Some(Approval::new(plan.into(), &Default::default())));
        }
        basis.check_state(hash)?;
        Ok(self.quiet_preview(state).pinned().await)
    }

    fn quiet_preview<'a>(&'a self, state: &'a Snapshot) -> QuietPreview<'a> {
        QuietPreview { stack: &self.stack, request: &self.request, control: &self.control, state }
    }

    /// The state and, for a run that writes, its lease. With a `slot`, the stack is locked first.
    async fn load(&self, slot: Option<&mut Slot>) -> Result<(Option<Arc<dyn Lease>>, Stored)> {
        let stack = &self.stack;
        // Deriving a key takes a while, and the lock and the state need none. In an estate's preview,
        // other stacks have a better use for the processor than a key that may not be needed.
        let is_one_of_many = self.request.preview && self.request.place.is_some();
        if let Some(provider) = stack.keys().declared()?.filter(|_| !is_one_of_many) {
            stack.workspace().keyring().start_unlocking(&provider);
        }
        let Some(slot) = slot else {
            let loading = stack.load_beside_runs(self.request.spares_to_use());
            return Ok((None, self.unless_cancelled(loading).await?));
        };
        if self.control.cancellation() > Cancel::No {
            return Err(too_soon());
        }
        let held = slot.hold(stack, &self.request).await?;
        if let Some(publisher) = &self.publisher {
            publisher.open(&held.message, held.details.clone());
            self.events.send(Event::Published(publisher.info().id));
        }
        if held.lease.locks_at_once() {
            self.events.send(Event::Locked);
        }
        if self.request.preview {
            return Ok((None, held.stored.clone()));
        }
        self.add_to_history(&*held.lease).await;
        if held.lease.keeps_events() {
            self.events.start_archive(held.lease.clone(), self.request.scrubber.clone());
        }
        Ok((Some(held.lease.clone()), held.stored.clone()))
    }

    /// Previews under the packs that the plan was not made with, so that they can object before
    /// anything has changed. What the preview says is passed on only if it fails.
    async fn check_added_packs(&self, packs: &[PinnedPack], state: &Snapshot) -> Result<()> {
        let Some(basis) = self.request.basis() else { return Ok(()) };
        let was_planned =
            |pack: &PinnedPack| basis.policy_packs.iter().any(|it| it.hash == pack.hash);
        if self.request.preview || packs.iter().all(was_planned) {
            return Ok(());
        }
        let heard = Arc::new(Mutex::new((RunState::default(), 0)));
        let hearing = heard.clone();
        let events: EventSink = Arc::new(move |event| {
            if matches!(event, Event::Diagnostic(_) | Event::Violation(_)) {
                let (preview, count) = &mut *hearing.lock();
                preview.apply(&LogRecord::new(*count, jiff::Timestamp::now(), event));
                *count += 1;
            }
        });
        let request = &self.request.previewed();
        let stacks = OtherStacks::new(&self.stack, None);
        let launch =
            Launch { stack: &self.stack, request, control: &self.control, events: &events, stacks };
        let report = launch.prepare(state.clone(), None).await?.run().await;
        let Some(error) = report.error else { return Ok(()) };
        for record in heard.lock().0.messages.all() {
            self.events.send(record.event.clone());
        }
        Err(error)
    }

    /// What this run's plan is made from.
    fn basis(&self, state: String, settings: Settings, policy_packs: Vec<PinnedPack>) -> Basis {
        let request = &self.request;
        Basis {
            stack: self.stack.identity().clone(),
            state,
            operation: request.operation,
            options: request.options.clone(),
            never_refresh: request.never_refresh,
            parallel: request.parallel,
            imports: request.imports.clone(),
            policy_packs,
            settings: Some(settings),
        }
    }

    /// For what comes before the engine, and so can be dropped.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.control.reaches(Cancel::Finishing) => Err(too_soon()),
            outcome = work => outcome,
        }
    }

    fn false_start(&self, error: &Error) -> Outcome {
        let error = self.request.scrubber.scrub_error(error);
        if error.kind() != ErrorKind::Reported {
            let mut diagnostic = Diagnostic::new(Severity::Error, None, error.message());
            diagnostic.is_cause = true;
            self.events.send(Event::Diagnostic(diagnostic));
        }
        Outcome::failed(self.request.preview, error)
    }

    /// A run that is saved stays a success if only its history is missing. One that leaves the
    /// stack locked fails, with an error that says it was applied.
    async fn release(&self, lease: &dyn Lease, outcome: &mut Outcome) {
        let summary = &outcome.summary;
        if let Some(link) = lease.link().await {
            self.events.say(Severity::Info, format!("{PERMALINK}{link}"));
        }
        self.events.archive(&Event::Ended(summary.clone()));
        self.add_to_history(lease).await;
        let for_history = store::Outcome {
            result: summary.result,
            changes: summary.changes.clone(),
            amended: summary.amended,
        };
        let Err(error) = lease.release(outcome.has_begun.then_some(for_history)).await else {
            return;
        };

        let error = self.request.scrubber.scrub_error(&error);
        let has_succeeded = summary.result == RunResult::Succeeded;
        let is_unlocked = error.kind() == ErrorKind::Applied;
        let (severity, message) = match (has_succeeded, is_unlocked) {
            (true, true) => (Severity::Warning, self.applied_but(&error).message_and_hint()),
            (true, false) => {
                outcome.summary.result = RunResult::Failed;
                outcome.error = Some(self.applied_but(&error));
                (Severity::Error, error.to_string())
            }
            (false, true) => (Severity::Warning, error.to_string()),
            (false, false) => (Severity::Error, error.message_and_hint()),
        };
        self.events.say(severity, message);
    }

    fn applied_but(&self, error: &Error) -> Error {
        let operation = self.request.operation.noun();
        let message = format!("the {operation} was applied and saved, but {error}");
        Error::new(ErrorKind::Applied, message)
            .with_hint(error.hint().unwrap_or("`plumb cancel` finishes it"))
    }
}

/// Puts each change of pace in the log, whoever made it.
async fn report_pace(control: Control, events: Arc<Events>) -> Infallible {
    let mut pace = Pace::default();
    loop {
        pace = control.pace_after(pace).await;
        events.send(Event::PaceChanged(pace));
    }
}

fn too_soon() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled before anything changed")
}

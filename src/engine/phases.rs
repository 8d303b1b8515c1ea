//! A run from start to end: refresh, the program, the sweep of deletes, and the last write.

use std::sync::{Arc, Once};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::autonaming::Autonamer;
use super::gate::Gate;
use super::ledger::Ledger;
use super::monitor::ProgramLink;
use super::providers::Providers;
use super::recorder::{Recorder, Scribe};
use super::reporter::Reporter;
use super::roster::Roster;
use super::run::{Books, Run};
use super::scheduler::{Scheduler, stopped};
use super::selection::Selection;
use super::{Cancel, Deployment, Report, Work};
use crate::model::{
    Error, ErrorKind, Event, MASK, Operation, PendingKind, PendingOperation, Result, RunResult,
    Snapshot, StepKey, Summary,
};
use crate::runtime::{Monitor, Program};
use crate::secrets;

/// One run. Its monitor can be served before it starts.
pub struct Engine {
    link: Arc<ProgramLink>,
    work: Work,
    program: Option<Arc<dyn Program>>,
    scribe: Option<Scribe>,
    interrupted: Vec<PendingOperation>,
    /// Whether the state, the options and the config allow a start.
    ready: Result<()>,
}

impl Engine {
    pub fn new(deployment: Deployment) -> Self {
        let Deployment { work, info, options, mut state, scrubber, .. } = deployment;
        let operation = match work {
            Work::Update => Operation::Update,
            Work::Refresh => Operation::Refresh,
            Work::Destroy => Operation::Destroy,
            Work::Import(_) => Operation::Import,
        };
        info.config.values().for_each(|value| scrubber.learn(&value.0));
        state.records().for_each(|record| scrubber.learn_record(record));
        secrets::forget_inferred_marks(&mut state, &scrubber);
        let reporter = Arc::new(Reporter::new(deployment.events, scrubber, operation));

        let (selection, autonamer) = (Selection::new(&options), Autonamer::new(&info));
        let refusal = selection.as_ref().err().or(autonamer.as_ref().err()).cloned();
        let ready = state.verify().and(refusal.map_or(Ok(()), Err));
        let interrupted = state.pending_operations.clone();
        let ledger = Ledger::new(state, &deployment.program_directory);
        let mut roster = Roster::new(&ledger);
        let deletes = interrupted.iter().filter(|it| it.kind == PendingKind::Deleting);
        roster.pending_deletes = deletes.map(|it| StepKey::of(&it.resource)).collect();
        let storage = deployment.storage.filter(|_| !info.preview);
        let (recorder, scribe) = storage
            .map(|(writer, cipher)| {
                Recorder::new(writer, cipher, ledger.graph(), reporter.scrubber.clone())
            })
            .unzip();
        let runs_program = operation == Operation::Update || options.run_program;
        let run = Run {
            operation,
            selection: selection.unwrap_or_default(),
            autonamer: autonamer.unwrap_or_default(),
            policies: deployment.policies,
            gate: Gate::new(deployment.review, info.preview),
            scheduler: Scheduler::new(deployment.control, info.parallel),
            providers: Providers::new(
                deployment.providers,
                deployment.packages,
                deployment.stacks,
                reporter.clone(),
            ),
            callbacks: Default::default(),
            reporter,
            recorder: recorder.unwrap_or_default(),
            stack_outputs: Default::default(),
            books: Mutex::new(Books { roster, ledger }),
            claims_changed: Notify::new(),
            program_directory: deployment.program_directory,
            options,
            info,
        };
        let program = deployment.program.filter(|_| runs_program);
        Self { link: Arc::new(ProgramLink::new(run)), work, program, scribe, interrupted, ready }
    }

    pub fn monitor(&self) -> Arc<dyn Monitor> {
        self.link.clone()
    }

    pub async fn run(self) -> Report {
        let Self { link, work, program, mut scribe, interrupted, ready } = self;
        let (run, began) = (&link.run, Instant::now());
        run.announce(&interrupted);
        if let Err(error) = ready {
            run.abort(None, &error);
            return run.report(began, run.books().ledger.graph().to_snapshot(), false);
        }

        // A cancellation that comes too late to stop anything does not undo a success.
        let mut cancelled = false;
        let steps = async {
            let stop = CancellationToken::new();
            let mut running = None;
            if let Err(error) = link.carry_out(&work, program, &stop, &mut running).await {
                cancelled = run.scheduler.control.cancellation() > Cancel::No;
                run.abort(None, &error);
            }
            run.scheduler.idle().await;
            if let Err(error) = run.apply_stack_outputs().await {
                cancelled = run.scheduler.control.cancellation() > Cancel::No;
                run.abort(None, &error);
            }
            run.recorder.close();
            link.dismiss();
            if run.scheduler.is_halted() {
                stop.cancel();
            }
            if let Some(running) = running
                && let Some(Ok(Err(error))) = run.scheduler.unless_abandoned(running).await
                && !stop.is_cancelled()
            {
                run.abort(None, &error);
            }
        };
        let journal = async {
            if let Some(scribe) = &mut scribe {
                // Every later flush fails with the error of the first.
                let first = Once::new();
                scribe.serve(|error| first.call_once(|| drop(run.abort(None, &error)))).await;
            }
        };
        tokio::select! {
            biased;
            () = run.obey_cancellation() => {}
            _ = async { tokio::join!(steps, journal) } => {}
        }

        let state = run.books().ledger.graph().to_snapshot();
        let save = async {
            let Some(scribe) = scribe else { return Ok(()) };
            scribe.commit(state.clone()).await.inspect_err(|error| run.reporter.error(None, error))
        };
        let (saved, ()) = tokio::join!(save, run.providers.close());
        let mut report = run.report(began, state, cancelled);
        // Nothing matters more than this error, which says where the run's work is.
        if let Err(error) = saved {
            report.error = Some(run.reporter.scrubber.scrub_error(&error));
        }
        report
    }
}

type RunningProgram = tokio::task::JoinHandle<Result<()>>;

impl ProgramLink {
    /// Leaves the program in `running` if it is still alive on return.
    async fn carry_out(
        self: &Arc<Self>,
        work: &Work,
        program: Option<Arc<dyn Program>>,
        stop: &CancellationToken,
        running: &mut Option<RunningProgram>,
    ) -> Result<()> {
        let run = &self.run;
        run.check_before_start(program.is_some())?;
        match work {
            Work::Import(specs) => return run.import_all(specs).await,
            Work::Refresh => run.adopt_pending_creates().await?,
            Work::Update | Work::Destroy => run.refresh_before_changes().await?,
        }
        if let Some(program) = program {
            let (link, stop) = (self.clone(), stop.clone());
            let task = async move { program.run(&link.run.info, link.clone(), stop).await };
            *running = Some(tokio::spawn(task));
            self.await_declarations(running).await?;
        }
        if run.operation == Operation::Refresh {
            run.refresh_all().await?;
            return run.clear_pending_creates();
        }
        run.check_targets_were_found()?;
        run.sweep().await?;
        run.check_plan_was_followed();
        run.review_stack().await
    }

    /// Returns once the program has declared all it is going to, and every step of those has ended.
    async fn await_declarations(&self, running: &mut Option<RunningProgram>) -> Result<()> {
        let run = &self.run;
        let Some(program) = running else { return Ok(()) };
        let exit = tokio::select! {
            biased;
            () = run.scheduler.halted() => return Err(stopped()),
            exit = program => Some(exit),
            () = self.finished.cancelled() => None,
        };
        if let Some(exit) = exit {
            *running = None;
            let exit = exit.unwrap_or_else(|_| Err(Error::other("the program panicked")));
            // A program that takes a cancellation badly is not what went wrong.
            exit.map_err(|error| if run.scheduler.is_halted() { stopped() } else { error })?;
        }
        if self.is_awaited() || !run.stack_outputs.were_registered() {
            run.books().roster.ended_early = true;
        }
        run.scheduler.unless_halted(run.scheduler.idle()).await
    }
}

impl Run {
    fn announce(&self, interrupted: &[PendingOperation]) {
        let config = self.info.config.iter().map(|(key, value)| {
            (key.clone(), if value.is_secret() { MASK.to_owned() } else { value.reveal_text() })
        });
        let (operation, preview) = (self.operation, self.info.preview);
        self.reporter.send(Event::Began { operation, preview, config: config.collect() });
        let wishes = &self.options.pending_creates;
        for PendingOperation { resource, kind } in interrupted {
            let mut named = wishes.clear.iter().chain(wishes.import.iter().map(|(urn, _)| urn));
            let is_settled = wishes.clear_all || named.any(|urn| *urn == resource.urn);
            let advice = match kind {
                PendingKind::Creating if is_settled => continue,
                PendingKind::Creating => {
                    "it may exist: adopt it with `plumb refresh --import-pending-creates URN \
                     --import-pending-creates ID`, or forget it with `plumb refresh \
                     --clear-pending-creates`"
                }
                _ => "`plumb refresh` shows how it stands",
            };
            let message = format!(
                "an earlier run was interrupted while {} this resource; {advice}",
                kind.as_str()
            );
            self.reporter.warn(Some(&resource.urn), message);
        }
    }

    /// Never returns.
    async fn obey_cancellation(&self) {
        let control = &self.scheduler.control;
        control.reaches(Cancel::Finishing).await;
        self.scheduler.halt();
        control.reaches(Cancel::Interrupting).await;
        self.providers.cancel().await;
        std::future::pending().await
    }

    fn report(&self, began: Instant, state: Snapshot, cancelled: bool) -> Report {
        let tally = std::mem::take(&mut *self.reporter.tally());
        let (result, error) = match tally.first_error {
            Some(error) if !cancelled => (RunResult::Failed, Some(error)),
            None if !cancelled => (RunResult::Succeeded, None),
            _ => (
                RunResult::Cancelled,
                Some(Error::new(ErrorKind::Cancelled, "the run was cancelled")),
            ),
        };
        let summary = Summary {
            result,
            preview: self.info.preview,
            changes: tally.changes,
            not_applied: tally.not_applied,
            amended: tally.amended,
            untargeted: tally.untargeted,
            pending: tally.pending,
            duration: began.elapsed(),
        };
        Report { summary, plan: tally.plan, state, error }
    }
}

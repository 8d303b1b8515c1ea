//! A run from start to end: its phases, with the journal written beside them, and the last write.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use super::context::RunContext;
use super::forecast::Forecast;
use super::gate::Gate;
use super::parts::Parts;
use super::phases::{Phases, RefreshProgress};
use super::plan::Autonamer;
use super::program::ProgramMonitor;
use super::providers::Providers;
use super::reporter::Reporter;
use super::scheduler::Scheduler;
use super::selection::Selection;
use super::state::{JournalTask, Ledger, Recorder, SharedState};
use super::{Cancel, Deployment, Report, Work};
use crate::model::{
    Error, ErrorKind, Event, MASK, Operation, PendingKind, PendingOperation, Result, RunResult,
    Snapshot, Summary,
};
use crate::runtime::{Monitor, Program};
use crate::{blocking, secrets};

/// One run. Its monitor can be served before it starts.
pub struct Engine {
    parts: Arc<Parts>,
    monitor: Arc<ProgramMonitor>,
    work: Work,
    program: Option<Arc<dyn Program>>,
    journal: Option<JournalTask>,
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
        for value in info.config.values() {
            scrubber.learn(&value.0);
        }
        for record in state.records() {
            scrubber.learn_record(record);
        }
        secrets::forget_inferred_marks(&mut state, &scrubber);
        let forecast = match operation {
            Operation::Refresh => Forecast::default(),
            _ if info.preview => Forecast::for_preview(&state),
            _ => Forecast::new(&state, deployment.review.approval(), deployment.durations),
        };
        let reporter = Arc::new(Reporter::new(
            deployment.events,
            scrubber,
            operation,
            deployment.risks,
            forecast,
        ));

        let selection = Selection::new(&options);
        let autonamer = Autonamer::new(&info);
        let refusal = selection.as_ref().err().or(autonamer.as_ref().err()).cloned();
        let ready = state.verify().and(refusal.map_or(Ok(()), Err));
        let interrupted = state.pending_operations.clone();
        let ledger = Ledger::new(state, &deployment.files_directory);
        let (recorder, journal) = match deployment.storage {
            Some((writer, cipher)) if !info.preview => {
                let (recorder, journal) =
                    Recorder::new(writer, cipher, ledger.graph(), reporter.scrubber.clone());
                (recorder, Some(journal))
            }
            _ => (Recorder::default(), None),
        };
        let state = Arc::new(SharedState::new(ledger, recorder));
        let Deployment { providers: host, packages, stacks, .. } = deployment;
        let providers =
            Providers::new(host, packages, stacks.clone(), reporter.clone(), state.clone());
        let runs_program = operation == Operation::Update || options.run_program;
        let program = if runs_program { deployment.program } else { None };
        let gate = Gate::new(deployment.review, info.preview);
        let run = RunContext {
            operation,
            selection: selection.unwrap_or_default(),
            scheduler: Scheduler::new(deployment.control, info.parallel),
            reporter,
            program_directory: deployment.program_directory,
            options,
            info,
        };
        let parts = Arc::new(Parts {
            run,
            state,
            providers,
            stacks,
            gate,
            autonamer: autonamer.unwrap_or_default(),
            policy_packs: if operation == Operation::Update { deployment.policies } else { None },
            hooks: Default::default(),
            transforms: Default::default(),
            refresh: RefreshProgress::new(&interrupted),
            stack_outputs: Default::default(),
        });
        let monitor = Arc::new(ProgramMonitor::new(parts.clone()));
        Self { parts, monitor, work, program, journal, interrupted, ready }
    }

    pub fn monitor(&self) -> Arc<dyn Monitor> {
        self.monitor.clone()
    }

    pub async fn run(self) -> Report {
        let Self { parts, monitor, work, program, journal, interrupted, ready } = self;
        let Parts { run, state, providers, .. } = &*parts;
        let began = Instant::now();
        announce(run, &interrupted);
        if let Err(error) = ready {
            run.abort(None, error);
            return report(run, began, state.snapshot(), false);
        }

        let phases = Phases { parts: &parts, monitor: &monitor };
        let steps = phases.run_all(&work, program);
        let writing = async {
            let parts = parts.clone();
            let on_failure = move |error| {
                parts.run.abort(None, error);
            };
            Some(journal?.run(on_failure).await)
        };
        let tell_time = |left| run.reporter.send(Event::TimeLeft(left));
        let (cancelled, journal) = tokio::select! {
            biased;
            never = obey_cancellation(&run.scheduler, providers) => match never {},
            never = run.reporter.forecast.report(run.info.parallel, tell_time) => match never {},
            ended = async { tokio::join!(steps, writing) } => ended,
        };

        let state = state.clone();
        let snapshot = blocking::run(move || state.snapshot()).await;
        let save = async {
            let Some(journal) = journal else { return Ok(()) };
            let saved = journal.commit(snapshot.clone()).await;
            saved.inspect_err(|error| run.reporter.error(None, error))
        };
        let (saved, ()) = tokio::join!(save, providers.close());
        let mut report = report(run, began, snapshot, cancelled);
        // Nothing matters more than this error, which says where the run's work is.
        if let Err(error) = saved {
            report.error = Some(run.reporter.scrubber.scrub_error(&error));
        }
        report
    }
}

async fn obey_cancellation(scheduler: &Scheduler, providers: &Providers) -> Infallible {
    scheduler.control.reaches(Cancel::Finishing).await;
    scheduler.halt();
    scheduler.control.reaches(Cancel::Interrupting).await;
    providers.cancel().await;
    std::future::pending().await
}

fn announce(run: &RunContext, interrupted: &[PendingOperation]) {
    let config = run.info.config.iter().map(|(key, value)| {
        (key.clone(), if value.is_secret() { MASK.to_owned() } else { value.reveal_text() })
    });
    run.reporter.send(Event::Began {
        operation: run.operation,
        preview: run.info.preview,
        config: config.collect(),
    });
    let requested = &run.options.pending_creates;
    for PendingOperation { resource, kind } in interrupted {
        let mut named = requested.clear.iter().chain(requested.import.iter().map(|(urn, _)| urn));
        let is_settled = requested.clear_all || named.any(|urn| *urn == resource.urn);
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
        run.reporter.warn(Some(&resource.urn), message);
    }
}

fn report(run: &RunContext, began: Instant, state: Snapshot, cancelled: bool) -> Report {
    let tally = std::mem::take(&mut *run.reporter.tally());
    let (result, error) = if cancelled {
        (RunResult::Cancelled, Some(Error::new(ErrorKind::Cancelled, "the run was cancelled")))
    } else if tally.first_error.is_some() {
        (RunResult::Failed, tally.first_error)
    } else {
        (RunResult::Succeeded, None)
    };
    let summary = Summary {
        result,
        preview: run.info.preview,
        changes: tally.changes,
        not_applied: tally.not_applied,
        amended: tally.amended,
        untargeted: tally.untargeted,
        pending: tally.pending,
        duration: began.elapsed(),
    };
    let durations = run.reporter.forecast.learnt();
    Report { summary, plan: tally.plan, state, error, durations }
}

//! Takes a run through its phases in order: refresh, the program, the deletes, and the stack's
//! outputs.

mod checks;
mod delete;
mod import;
mod import_kept;
mod pending;
mod readers;
mod refresh;
mod stack_outputs;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::delete::DeletePhase;
use self::import::Importer;
use self::readers::ReaderCheck;
pub use self::refresh::{RefreshProgress, Refresher};
use self::stack_outputs::StackOutputs;
use super::parts::Parts;
use super::program::{ProgramMonitor, RunningProgram};
use super::sharing::OwnershipCheck;
use super::stop::Stop;
use super::{Cancel, Work};
use crate::model::{Operation, Result};
use crate::runtime::Program;

pub struct Phases<'a> {
    pub parts: &'a Parts,
    pub monitor: &'a Arc<ProgramMonitor>,
}

impl Phases<'_> {
    /// Returns whether a cancellation stopped anything. One that comes too late undoes no success.
    pub async fn run_all(&self, work: &Work, program: Option<Arc<dyn Program>>) -> bool {
        let Self { parts, monitor } = self;
        let run = &parts.run;
        let scheduler = &run.scheduler;
        let stop_program = CancellationToken::new();
        let mut running = None;
        let mut cancelled = false;
        if let Err(stop) = self.run_steps(work, program, &stop_program, &mut running).await {
            cancelled = scheduler.control.cancellation() > Cancel::No;
            run.abort(None, stop);
        }
        scheduler.idle().await;
        let readers = ReaderCheck { run, stacks: &*parts.stacks };
        let stack_outputs =
            StackOutputs { run, gatekeeper: parts.gatekeeper(), outputs: parts.outputs(), readers };
        if let Err(stop) = stack_outputs.apply().await {
            cancelled = scheduler.control.cancellation() > Cancel::No;
            run.abort(None, stop);
        }
        parts.state.close_journal();
        monitor.dismiss();
        if scheduler.is_halted() {
            stop_program.cancel();
        }
        if let Some(running) = running
            && let Some(Ok(Err(error))) = scheduler.unless_abandoned(running).await
            && !stop_program.is_cancelled()
        {
            run.abort(None, error);
        }
        cancelled
    }

    /// Leaves the program in `running` if it is still alive on return.
    async fn run_steps(
        &self,
        work: &Work,
        program: Option<Arc<dyn Program>>,
        stop_program: &CancellationToken,
        running: &mut Option<RunningProgram>,
    ) -> Result<(), Stop> {
        let Self { parts, monitor } = self;
        let Parts { run, state, providers, gate, .. } = parts;
        let gatekeeper = &parts.gatekeeper();
        checks::before_start(run, state, program.is_some())?;
        if run.operation == Operation::Destroy {
            ReaderCheck { run, stacks: &*parts.stacks }.before_destroy(state).await?;
        }
        match work {
            Work::Import(specs) => {
                let declarer = &parts.declarer();
                let defaults = &parts.defaults();
                let importer = Importer { run, state, providers, gatekeeper, declarer, defaults };
                return importer.import_all(specs).await;
            }
            Work::Refresh => pending::adopt_creates(run, state, providers).await?,
            Work::Update | Work::Destroy => parts.refresher().refresh_before_changes().await?,
        }
        if let Some(program) = program {
            *running = Some(monitor.start(program, stop_program.clone()));
            monitor.await_declarations(running).await?;
        }
        if run.operation == Operation::Refresh {
            parts.refresher().refresh_all().await?;
            return Ok(pending::clear_creates(run, state)?);
        }
        checks::targets_were_found(run, state)?;
        let executor = &parts.executor();
        let sharing = OwnershipCheck::new(run, state, providers);
        let deletes = DeletePhase { run, state, providers, gate, gatekeeper, executor, sharing };
        deletes.delete_unwanted(monitor.end()).await?;
        checks::plan_was_followed(run, state, gate);
        parts.policies().review_stack(state).await
    }
}

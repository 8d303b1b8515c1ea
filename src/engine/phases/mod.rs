//! Puts a run's parts together and takes them in order: refresh, the program, the deletes, and the
//! stack's outputs.

mod checks;
mod delete;
mod import;
mod import_kept;
mod pending;
mod refresh;
mod stack_outputs;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::delete::DeletePhase;
use self::import::Importer;
pub use self::refresh::Refresher;
use self::stack_outputs::StackOutputs;
use super::apply::{Executor, Hooks};
use super::context::RunContext;
use super::declare::Declarer;
use super::gate::{Gate, Gatekeeper};
use super::plan::{Autonamer, Planner, PolicyCheck};
use super::program::{DefaultProviders, Outputs, ProgramLink, RunningProgram};
use super::providers::Providers;
use super::state::SharedState;
use super::stop::Stop;
use super::{Cancel, Work};
use crate::model::{Operation, PendingOperation, Result};
use crate::policy::Policies;
use crate::runtime::{Monitor, Program};

pub struct Phases {
    run: Arc<RunContext>,
    state: Arc<SharedState>,
    providers: Arc<Providers>,
    policies: Arc<PolicyCheck>,
    gatekeeper: Arc<Gatekeeper>,
    executor: Arc<Executor>,
    refresher: Arc<Refresher>,
    declarer: Arc<Declarer>,
    defaults: Arc<DefaultProviders>,
    outputs: Arc<Outputs>,
    link: Arc<ProgramLink>,
}

impl Phases {
    pub fn new(
        run: &Arc<RunContext>,
        state: &Arc<SharedState>,
        providers: &Arc<Providers>,
        gate: Gate,
        autonamer: Autonamer,
        packs: Option<Arc<dyn Policies>>,
        interrupted: &[PendingOperation],
    ) -> Self {
        let gate = Arc::new(gate);
        let hooks = Arc::new(Hooks::new(run));
        let policies = Arc::new(PolicyCheck::new(run, packs));
        let planner = Planner::new(run, state, providers, &gate, &policies, autonamer);
        let gatekeeper = Arc::new(Gatekeeper::new(run, &gate));
        let executor = Arc::new(Executor::new(run, state, providers, &hooks));
        let refresher = Arc::new(Refresher::new(run, state, providers, &gatekeeper, interrupted));
        let declarer =
            Arc::new(Declarer::new(run, state, &gatekeeper, &executor, &refresher, planner));
        let defaults = Arc::new(DefaultProviders::new(run, state, providers, &declarer));
        let outputs = Arc::new(Outputs::new(run, state, providers, &hooks));
        let link = ProgramLink::new(run, state, providers, &declarer, &defaults, &hooks, &outputs);
        Self {
            run: run.clone(),
            state: state.clone(),
            providers: providers.clone(),
            policies,
            gatekeeper,
            executor,
            refresher,
            declarer,
            defaults,
            outputs,
            link: Arc::new(link),
        }
    }

    pub fn monitor(&self) -> Arc<dyn Monitor> {
        self.link.clone()
    }

    /// Returns whether a cancellation stopped anything. One that comes too late undoes no success.
    pub async fn run_all(&self, work: &Work, program: Option<Arc<dyn Program>>) -> bool {
        let scheduler = &self.run.scheduler;
        let stop_program = CancellationToken::new();
        let mut running = None;
        let mut cancelled = false;
        if let Err(stop) = self.run_steps(work, program, &stop_program, &mut running).await {
            cancelled = scheduler.control.cancellation() > Cancel::No;
            self.run.abort(None, stop);
        }
        scheduler.idle().await;
        let stack_outputs =
            StackOutputs { run: &self.run, gatekeeper: &self.gatekeeper, outputs: &self.outputs };
        if let Err(stop) = stack_outputs.apply().await {
            cancelled = scheduler.control.cancellation() > Cancel::No;
            self.run.abort(None, stop);
        }
        self.state.close_journal();
        self.link.dismiss();
        if scheduler.is_halted() {
            stop_program.cancel();
        }
        if let Some(running) = running
            && let Some(Ok(Err(error))) = scheduler.unless_abandoned(running).await
            && !stop_program.is_cancelled()
        {
            self.run.abort(None, error);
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
        let Self { run, state, providers, gatekeeper, executor, declarer, defaults, .. } = self;
        checks::before_start(run, state, program.is_some())?;
        match work {
            Work::Import(specs) => {
                let importer = Importer { run, state, providers, gatekeeper, declarer, defaults };
                return importer.import_all(specs).await;
            }
            Work::Refresh => pending::adopt_creates(run, state, providers).await?,
            Work::Update | Work::Destroy => self.refresher.refresh_before_changes().await?,
        }
        if let Some(program) = program {
            *running = Some(self.link.start(program, stop_program.clone()));
            self.link.await_declarations(running).await?;
        }
        if run.operation == Operation::Refresh {
            self.refresher.refresh_all().await?;
            return Ok(pending::clear_creates(run, state)?);
        }
        checks::targets_were_found(run, state)?;
        let deletes = DeletePhase::new(run, state, providers, gatekeeper, executor);
        deletes.delete_unwanted(self.link.end()).await?;
        checks::plan_was_followed(run, state, gatekeeper.gate());
        self.policies.review_stack(state).await
    }
}

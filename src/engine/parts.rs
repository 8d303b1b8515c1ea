//! Owns what a run's parts share, and lends each part only what it uses.

use std::sync::Arc;

use super::StackReader;
use super::apply::{Executor, HookRegistry, Hooks};
use super::context::RunContext;
use super::declare::Declarer;
use super::gate::{Gate, Gatekeeper};
use super::phases::{RefreshProgress, Refresher};
use super::plan::{Autonamer, CascadePlanner, Planner, PolicyCheck};
use super::program::{Calls, DefaultProviders, HeldOutputs, Outputs, Registrar, Transforms};
use super::providers::Providers;
use super::state::SharedState;
use crate::policy::Policies;

pub struct Parts {
    pub run: RunContext,
    pub state: Arc<SharedState>,
    pub providers: Providers,
    pub stacks: Arc<dyn StackReader>,
    pub gate: Gate,
    pub autonamer: Autonamer,
    /// `None` outside an update.
    pub policy_packs: Option<Arc<dyn Policies>>,
    pub hooks: HookRegistry,
    pub transforms: Transforms,
    pub refresh: RefreshProgress,
    pub stack_outputs: HeldOutputs,
}

impl Parts {
    pub fn registrar(&self) -> Registrar<'_> {
        let Self { run, state, providers, transforms, .. } = self;
        let declarer = self.declarer();
        Registrar { run, state, providers, transforms, declarer, defaults: self.defaults() }
    }

    pub fn calls(&self) -> Calls<'_> {
        let Self { run, state, providers, transforms, .. } = self;
        Calls { run, state, providers, transforms, defaults: self.defaults() }
    }

    pub fn outputs(&self) -> Outputs<'_> {
        let Self { run, state, providers, stack_outputs, .. } = self;
        Outputs { run, state, providers, hooks: self.hooks(), of_stack: stack_outputs }
    }

    pub fn defaults(&self) -> DefaultProviders<'_> {
        let Self { run, state, providers, .. } = self;
        DefaultProviders { run, state, providers, declarer: self.declarer() }
    }

    pub fn declarer(&self) -> Declarer<'_> {
        let Self { run, state, providers, gate, autonamer, .. } = self;
        Declarer {
            run,
            state,
            planner: Planner { run, state, providers, gate, autonamer, policies: self.policies() },
            cascades: CascadePlanner { run, state, providers, gate },
            gatekeeper: self.gatekeeper(),
            executor: self.executor(),
            refresher: self.refresher(),
        }
    }

    pub fn policies(&self) -> PolicyCheck<'_> {
        PolicyCheck { run: &self.run, packs: self.policy_packs.as_deref() }
    }

    pub fn gatekeeper(&self) -> Gatekeeper<'_> {
        Gatekeeper { run: &self.run, gate: &self.gate }
    }

    pub fn executor(&self) -> Executor<'_> {
        let Self { run, state, providers, .. } = self;
        Executor { run, state, providers, hooks: self.hooks() }
    }

    pub fn refresher(&self) -> Refresher<'_> {
        let Self { run, state, providers, refresh, .. } = self;
        Refresher { run, state, providers, gatekeeper: self.gatekeeper(), progress: refresh }
    }

    fn hooks(&self) -> Hooks<'_> {
        Hooks { run: &self.run, registry: &self.hooks }
    }
}

//! One declared resource from claim to answer: its step is planned, admitted and applied.

mod run_program;

use std::sync::Arc;

use super::apply::{Executor, StepExecution};
use super::context::RunContext;
use super::gate::{Admission, Gatekeeper};
use super::phases::Refresher;
use super::plan::{CascadePlanner, Planner, obstacles};
use super::program::Goal;
use super::state::{DeclarationStatus, Declarations, Old, SharedState};
use super::stop::Stop;
use crate::model::{
    Action, Error, NotApplied, Operation, PropertyMap, ReplaceOrder, Resource, Result, Step, Urn,
    Value,
};
use crate::runtime::{Outcome, Registered};

pub struct Declarer<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub planner: Planner<'a>,
    pub cascades: CascadePlanner<'a>,
    pub gatekeeper: Gatekeeper<'a>,
    pub executor: Executor<'a>,
    pub refresher: Refresher<'a>,
}

impl Declarer<'_> {
    pub async fn declare(&self, goal: Goal) -> Result<Registered, Stop> {
        let urn = goal.record.urn.clone();
        let (old, included) = self.run.scheduler.unless_halted(self.claim(&goal)).await??;
        let decided = match self.run.operation {
            Operation::Update | Operation::Import => self.decide(goal, old, included).await,
            Operation::Refresh | Operation::Destroy => {
                Box::pin(self.decide_without_changes(goal, old, included)).await
            }
        };
        // Halting comes first, so that nothing which waits for this claim can start a step.
        let decided = decided.map_err(|stop| {
            if stop.is_reported() { stop } else { self.run.abort(Some(&urn), stop) }
        });
        self.state.settle(&urn, *decided.as_ref().unwrap_or(&DeclarationStatus::Failed));
        let outcome = match decided {
            Err(stop) if self.run.scheduler.is_halted() => return Err(stop),
            Err(_) => Outcome::Failed,
            Ok(DeclarationStatus::Failed) => Outcome::DependencyFailed,
            Ok(DeclarationStatus::NotCreated { .. }) => Outcome::NotCreated,
            Ok(_) => Outcome::Done,
        };
        Ok(self.answer(urn, outcome, included))
    }

    /// Returns the old record, and whether the run's targets include the resource.
    async fn claim(&self, goal: &Goal) -> Result<(Option<Old>, bool)> {
        let record = &goal.record;
        // Whatever the targets, the run needs these. A read changes nothing unless it was managed.
        let is_implied = record.urn.is_root_stack() || record.is_provider();
        let selection = &self.run.selection;
        let is_marked = |declarations: &Declarations| {
            let need_is_marked =
                |urn: &Urn| declarations.get(urn).is_some_and(|known| known.marked);
            selection.marks(&record.urn, || record.needs().any(need_is_marked))
                && !(is_implied && selection.is_excluding())
        };
        let (old, marked) = self.state.claim(goal, is_marked).await?;
        let only_reads = record.external && old.as_ref().is_none_or(|old| old.record.external);
        Ok((old, is_implied || only_reads || selection.includes(marked)))
    }

    fn answer(&self, urn: Urn, outcome: Outcome, included: bool) -> Registered {
        let mut answer = Registered {
            urn,
            id: String::new(),
            outputs: PropertyMap::new(),
            dependencies: Default::default(),
            outcome,
        };
        if answer.outcome == Outcome::Done
            && let Some(record) = self.state.record_for_answer(&answer.urn, included)
        {
            if !included {
                answer.urn = record.urn.clone();
            }
            if record.custom {
                answer.id = record.id.clone();
                answer.outputs = record.outputs.clone();
            }
        }
        answer
    }

    /// Leaves out what is untargeted, is skipped or lacks something it needs, and runs the rest.
    async fn decide(
        &self,
        goal: Goal,
        old: Option<Old>,
        included: bool,
    ) -> Result<DeclarationStatus, Stop> {
        let urn = goal.record.urn.clone();
        if !included {
            // A component's outputs tell of its children, which may be targeted.
            if old.as_ref().is_some_and(|old| !old.record.custom) {
                self.state.await_outputs(&urn, Action::Same);
            }
            return Ok(self.leave_out_unplanned(goal, old, NotApplied::Untargeted));
        }
        let recorded = old.as_ref().map(|old| &*old.record);
        if let Some(why) = self.gatekeeper.gate.left_out(&urn.clone().into(), recorded) {
            return Ok(self.leave_out_unplanned(goal, old, why));
        }
        if let Some((need, status)) = obstacles::missing_need(self.state, &goal.record) {
            if status == (DeclarationStatus::NotCreated { untargeted: true })
                && self.run.selection.is_targeting()
                && !goal.record.external
            {
                let problem = format!("it needs {need}, which does not exist and is not targeted");
                let error = Error::other(problem).with_hint("add a --target for that resource");
                self.run.fail_or_report(&urn, error)?;
            }
            let left = self.leave_out_unplanned(goal, old, NotApplied::Needs(need));
            let is_missing_too = status == DeclarationStatus::Failed
                || matches!(left, DeclarationStatus::NotCreated { .. });
            return Ok(if is_missing_too { status } else { left });
        }
        if !self.run.info.preview && has_unknowns(&goal.record) {
            let problem = "one of its inputs is unknown, although this is not a preview";
            return Err(Error::other(problem).into());
        }
        self.plan_and_apply(goal, old).await
    }

    async fn plan_and_apply(
        &self,
        mut goal: Goal,
        old: Option<Old>,
    ) -> Result<DeclarationStatus, Stop> {
        // Any number of steps wait at once, and boxed parts take room only while they run.
        let links = self.state.link(&mut goal.record);
        let mut planned = Box::pin(self.planner.plan(&goal, old.as_ref(), &links)).await?;
        // Outside an update, the old objects can only be reached with their provider's old settings.
        if matches!(planned.step.action, Action::Replace(_))
            && self.run.operation != Operation::Update
        {
            return Ok(DeclarationStatus::Kept);
        }

        self.state.claim_size(&planned.step)?;
        let deletes_first = planned.step.action == Action::Replace(ReplaceOrder::DeleteFirst);
        let pending = obstacles::pending_create(self.state, &planned.step);
        let cascade = match &old {
            Some(old) if deletes_first && !old.record.pending_replacement && pending.is_none() => {
                Some(Box::pin(self.cascades.gather(old, &mut planned.step)).await?)
            }
            _ => None,
        };
        let step = self.announce(planned.step, old.as_ref());

        let obstacle = pending
            .or_else(|| cascade.as_ref()?.obstacle.clone())
            .or_else(|| obstacles::amendment(self.state, &self.run.selection, &step))
            .or_else(|| obstacles::cycle(self.state, &step, old.as_ref(), &links));
        let doubt = cascade.as_ref().and_then(|cascade| cascade.doubt.clone());
        let admission = match obstacle {
            Some(why) => Admission::LeftOut(why),
            None => self.gatekeeper.admit(&step, doubt).await?,
        };
        let _worker = match admission {
            Admission::Run(worker) => worker,
            Admission::LeftOut(why) => return Ok(self.leave_out(&step, old.as_ref(), why)),
        };

        if let Some(cascade) = cascade {
            Box::pin(self.executor.delete_first(cascade, &step)).await?;
        }
        let executor = &self.executor;
        let execution =
            StepExecution { executor, step: step.clone(), handler: planned.handler, links, old };
        Box::pin(execution.apply(planned.found)).await?;
        self.state.await_outputs(step.urn(), step.action);
        if let Some(refusal) = planned.refusal {
            return Err(refusal.into());
        }
        Ok(if matches!(step.action, Action::Replace(_)) {
            DeclarationStatus::Replaced
        } else {
            DeclarationStatus::Applied
        })
    }

    /// Announces a step, in the place of what a cascade had announced for its old record.
    fn announce(&self, step: Step, old: Option<&Old>) -> Arc<Step> {
        let earlier = old.and_then(|old| self.state.take_superseding_step(old.id));
        if let Some(earlier) = earlier.filter(|earlier| earlier.key != step.key) {
            self.run.reporter.withdrawn(&earlier.key);
        }
        self.run.reporter.planned(step)
    }

    /// Leaves a step out before its provider is asked anything.
    fn leave_out_unplanned(
        &self,
        goal: Goal,
        old: Option<Old>,
        why: NotApplied,
    ) -> DeclarationStatus {
        let mut step = Step::new(goal.record.urn.clone(), Action::Same);
        let reviewed = self.gatekeeper.gate.reviewed(&step.key).filter(|reviewed| {
            let then = reviewed.old.as_ref().map(|record| &record.id);
            let now = old.as_ref().map(|old| &old.record.id);
            reviewed.new.is_some() && then == now
        });
        if let Some(reviewed) = reviewed {
            step = Step::clone(reviewed);
        } else if let Some(old) = &old {
            step.old = Some(old.record.clone());
            step.new = Some(old.record.clone());
        } else {
            step.action = Action::Create;
            step.new = Some(Arc::new(goal.record));
        }
        step.not_applied = Some(why.clone());
        self.leave_out(&self.announce(step, old.as_ref()), old.as_ref(), why)
    }

    fn leave_out(&self, step: &Arc<Step>, old: Option<&Old>, why: NotApplied) -> DeclarationStatus {
        let untargeted = why == NotApplied::Untargeted;
        let exists = old.is_some_and(|old| untargeted || !old.record.pending_replacement);
        if !exists && !untargeted && !matches!(why, NotApplied::Needs(_)) {
            self.state.mark_create_skipped();
        }
        if let NotApplied::PendingCreate(pending) = &why {
            obstacles::report_pending_create(self.run, step.urn(), pending);
        }
        self.run.reporter.not_applied(step, why);
        if exists { DeclarationStatus::Kept } else { DeclarationStatus::NotCreated { untargeted } }
    }
}

fn has_unknowns(record: &Resource) -> bool {
    record.inputs.values().chain([&record.replacement_trigger]).any(Value::contains_unknown)
        || record.external && record.id.is_empty()
}

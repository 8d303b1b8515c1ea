//! Takes a step through the gate, past the operator, and to a worker.

use std::sync::Arc;
use std::time::Duration;

use super::{Gate, OnDeviation};
use crate::engine::context::RunContext;
use crate::engine::stop::Stop;
use crate::engine::workers::Worker;
use crate::engine::{Confirm, Decision};
use crate::model::{Action, Error, Event, HoldReason, NotApplied, Operation, Result, Step};

pub enum Admission {
    /// With a worker, unless the step changes nothing.
    Run(Option<Worker>),
    LeftOut(NotApplied),
}

pub struct Gatekeeper<'a> {
    pub run: &'a RunContext,
    pub gate: &'a Gate,
}

impl Gatekeeper<'_> {
    /// `doubt` is a reason to hold the step even if it was approved. A held step uses no worker.
    pub async fn admit(
        &self,
        step: &Arc<Step>,
        doubt: Option<HoldReason>,
    ) -> Result<Admission, Stop> {
        if let Some(why) = self.gate.left_out(&step.key, step.old.as_deref()) {
            return Ok(Admission::LeftOut(why));
        }
        // What a destroy's program declares is only a means to the deletes, which are reviewed.
        if self.run.operation == Operation::Destroy && step.new.is_some() {
            return Ok(Admission::Run(None));
        }
        let question = match doubt {
            Some(doubt) if self.gate.on_deviation == OnDeviation::Hold => Some(doubt),
            Some(_) => return Ok(Admission::LeftOut(NotApplied::MayBeUnregistered)),
            None => self.question(step, self.gate.deviation(step))?,
        };
        self.take_turn(step, question).await
    }

    /// The stack's outputs are saved after a failure too, when nobody can be asked any more.
    pub async fn admit_outputs(
        &self,
        step: &Arc<Step>,
        deviation: Option<HoldReason>,
    ) -> Result<Admission, Stop> {
        if let Some(why) = self.gate.left_out_by_key(&step.key) {
            return Ok(Admission::LeftOut(why));
        }
        if !self.run.scheduler.is_halted() {
            return self.take_turn(step, self.question(step, deviation)?).await;
        }
        if deviation.is_some() || self.wants_confirmation(step) {
            return Err(Stop::Halted);
        }
        Ok(Admission::Run(None))
    }

    /// What the operator is asked about a deviation, unless that fails the step.
    fn question(&self, step: &Step, deviation: Option<HoldReason>) -> Result<Option<HoldReason>> {
        let Some(deviation) = deviation else { return Ok(None) };
        let how = match &deviation {
            HoldReason::Differs(how) => how,
            _ => "the plan has no step for this resource",
        };
        let hint = match self.gate.on_deviation {
            OnDeviation::Run | OnDeviation::Hold => return Ok(Some(deviation)),
            OnDeviation::FailDestruction => {
                "nothing is deleted or replaced unless the preview showed it: run again for a \
                 new preview, or pass --skip-preview to allow any step"
            }
            OnDeviation::Fail if step.urn().is_root_stack() && !self.run.info.preview => {
                "the other steps ran; preview again, and review the outputs"
            }
            OnDeviation::Fail => "preview again, and review the new plan",
        };
        Err(Error::other(format!("this step violates the plan: {how}")).with_hint(hint))
    }

    async fn take_turn(
        &self,
        step: &Arc<Step>,
        mut question: Option<HoldReason>,
    ) -> Result<Admission, Stop> {
        let mut confirmed = false;
        loop {
            if let Some(why) = question.take() {
                if self.hold(step, why).await? == Decision::Skip {
                    return Ok(Admission::LeftOut(NotApplied::Skipped));
                }
                confirmed = true;
            }
            if !step.action.is_change() {
                return self.run.scheduler.unless_halted(async { Admission::Run(None) }).await;
            }
            // The operator may ask to confirm steps while this one is queueing.
            let worker = self.unpaused_worker(self.run.reporter.forecast.after(step)).await?;
            if confirmed || !self.wants_confirmation(step) {
                return Ok(Admission::Run(Some(worker)));
            }
            question = Some(HoldReason::Requested);
        }
    }

    /// `chain` is how long the run must go on from when the work starts.
    pub async fn unpaused_worker(&self, chain: Duration) -> Result<Worker, Stop> {
        let control = &self.run.scheduler.control;
        loop {
            let worker = self.run.scheduler.worker(chain).await?;
            if self.run.info.preview || !control.is_paused() {
                return Ok(worker);
            }
            drop(worker);
            self.run.scheduler.unless_halted(control.unpaused()).await?;
        }
    }

    fn wants_confirmation(&self, step: &Step) -> bool {
        let is_shown = !step.urn().is_implicit() || step.action == Action::Amend;
        let wanted = match self.run.scheduler.control.confirming() {
            Confirm::None => false,
            Confirm::Destructive => step.action.is_destructive(),
            Confirm::Every => true,
        };
        wanted && is_shown && !self.run.info.preview
    }

    async fn hold(&self, step: &Arc<Step>, why: HoldReason) -> Result<Decision, Stop> {
        let approved = self.gate.reviewed(&step.key).cloned();
        let RunContext { reporter, scheduler, .. } = self.run;
        let announce = || reporter.send(Event::Held { step: step.clone(), approved, why });
        let decision = scheduler.unless_halted(scheduler.control.hold(&step.key, announce)).await?;
        reporter.send(Event::Decided { step: step.key.clone(), decision });
        Ok(decision)
    }
}

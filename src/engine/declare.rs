//! One declared resource from claim to answer: is its step wanted, planned, admitted and applied?

use std::sync::Arc;

use super::admission::Admission;
use super::goal::Goal;
use super::ledger::{Ledger, Links};
use super::operations::Job;
use super::roster::{Claim, Old, Standing};
use super::run::Run;
use crate::model::{
    Action, Error, ErrorKind, NotApplied, Operation, PropertyMap, ReplaceOrder, Resource, Result,
    Step, Urn, Value,
};
use crate::runtime::{Outcome, Registered};

impl Run {
    pub async fn declare(&self, goal: Goal) -> Result<Registered> {
        let urn = goal.record.urn.clone();
        let (old, included) = self.scheduler.unless_halted(self.claim(&goal)).await??;
        let decided = match self.operation {
            Operation::Update | Operation::Import => self.decide(goal, old, included).await,
            Operation::Refresh | Operation::Destroy => self.survey(goal, old, included).await,
        };
        // Halting comes first, so that nothing which waits for this claim can start a step.
        let decided = decided.map_err(|error| match error.kind() {
            ErrorKind::Reported => error,
            _ => self.abort(Some(&urn), &error),
        });
        self.books().ledger.room_mut().release(&urn);
        self.books().roster.settle(&urn, *decided.as_ref().unwrap_or(&Standing::Failed));
        self.claims_changed.notify_waiters();
        let outcome = match decided {
            Err(error) if self.scheduler.is_halted() => return Err(error),
            Err(_) => Outcome::Failed,
            Ok(Standing::Failed) => Outcome::DependencyFailed,
            Ok(Standing::NotCreated { .. }) => Outcome::NotCreated,
            Ok(_) => Outcome::Done,
        };
        Ok(self.answer(urn, outcome, included))
    }

    /// Returns the old record, and whether the run's targets include the resource.
    async fn claim(&self, goal: &Goal) -> Result<(Option<Old>, bool)> {
        let record = &goal.record;
        // Whatever the targets, the run needs these. A read changes nothing unless it was managed.
        let is_implied = record.urn.is_root_stack() || record.is_provider();
        loop {
            let released = self.claims_changed.notified();
            {
                let books = &mut *self.books();
                let is_marked = |urn: &Urn| books.roster.get(urn).is_some_and(|known| known.marked);
                let marked = self.selection.marks(&record.urn, || record.needs().any(is_marked))
                    && !(is_implied && self.selection.is_excluding());
                if let Claim::Granted(old) = books.roster.claim(&books.ledger, goal, marked)? {
                    let only_reads =
                        record.external && old.as_ref().is_none_or(|old| old.record.external);
                    return Ok((old, is_implied || only_reads || self.selection.includes(marked)));
                }
            }
            released.await;
        }
    }

    fn answer(&self, mut urn: Urn, outcome: Outcome, included: bool) -> Registered {
        let books = &mut *self.books();
        let instance = books.roster.get(&urn).and_then(|declaration| declaration.instance);
        let record =
            instance.and_then(|id| books.ledger.record(id)).filter(|_| outcome == Outcome::Done);
        if let Some(record) = record.filter(|record| !included && record.urn != urn) {
            books.roster.answer_to(&record.urn, &urn);
            urn = record.urn.clone();
        }
        let (id, outputs) = match record.filter(|record| record.custom) {
            Some(record) => (record.id.clone(), record.outputs.clone()),
            None => (String::new(), PropertyMap::new()),
        };
        Registered { urn, id, outputs, dependencies: Default::default(), outcome }
    }

    pub async fn decide(
        &self,
        mut goal: Goal,
        old: Option<Old>,
        included: bool,
    ) -> Result<Standing> {
        let urn = goal.record.urn.clone();
        if !included {
            // A component's outputs tell of its children, which may be targeted.
            if old.as_ref().is_some_and(|old| !old.record.custom) {
                self.await_outputs(&urn, Action::Same);
            }
            return Ok(self.leave_out_unplanned(goal, old, NotApplied::Untargeted));
        }
        let recorded = old.as_ref().map(|old| &*old.record);
        if let Some(why) = self.gate.left_out(&urn.clone().into(), recorded) {
            return Ok(self.leave_out_unplanned(goal, old, why));
        }
        if let Some((need, standing)) = self.missing_need(&goal.record) {
            if standing == (Standing::NotCreated { untargeted: true })
                && self.selection.is_targeting()
                && !goal.record.external
            {
                let error = Error::other(format!(
                    "it needs {need}, which does not exist and is not targeted"
                ));
                self.raise_objection(&urn, error.with_hint("add a --target for that resource"))?;
            }
            let left = self.leave_out_unplanned(goal, old, NotApplied::Needs(need));
            return Ok(match (standing, left) {
                (Standing::Failed, _) | (_, Standing::NotCreated { .. }) => standing,
                _ => left,
            });
        }
        if !self.info.preview && has_unknowns(&goal.record) {
            return Err(Error::other(
                "one of its inputs is unknown, although this is not a preview",
            ));
        }

        let links = self.link(&mut goal.record);
        let mut planned = if goal.record.external {
            self.plan_read(&goal, old.as_ref(), &links).await?
        } else {
            self.plan(&goal, old.as_ref(), &links).await?
        };
        // Outside an update, the old objects can only be reached with their provider's old settings.
        if matches!(planned.step.action, Action::Replace(_)) && self.operation != Operation::Update
        {
            return Ok(Standing::Kept);
        }
        if self.amends(&planned.step, &links) {
            planned.step.action = Action::Amend;
        }
        self.claim_room(&planned.step)?;
        let deletes_first = planned.step.action == Action::Replace(ReplaceOrder::DeleteFirst);
        let pending = self.pending_obstacle(&planned.step);
        let cascade = match &old {
            Some(old) if deletes_first && !old.record.pending_replacement && pending.is_none() => {
                Some(self.gather_cascade(old, &mut planned.step).await?)
            }
            _ => None,
        };
        let step = self.show(planned.step, old.as_ref());
        let obstacle = pending.or_else(|| cascade.as_ref()?.obstacle.clone());
        let obstacle = obstacle.or_else(|| self.amendment_obstacle(&step));
        let admission = match obstacle.or_else(|| self.cycle(&step, old.as_ref(), &links)) {
            Some(why) => Admission::LeftOut(why),
            None => self.admit(&step, cascade.as_ref().and_then(|it| it.doubt.clone())).await?,
        };
        let _worker = match admission {
            Admission::Run(worker) => worker,
            Admission::LeftOut(why) => return Ok(self.leave_out(&step, old.as_ref(), why)),
        };
        if let Some(cascade) = cascade {
            self.delete_first(cascade, &step).await?;
        }
        let job = Job { run: self, step: step.clone(), handler: planned.handler, links, old };
        job.apply(planned.found).await?;
        self.await_outputs(&urn, step.action);
        if let Some(refusal) = planned.refusal {
            return Err(refusal);
        }
        Ok(if matches!(step.action, Action::Replace(_)) {
            Standing::Replaced
        } else {
            Standing::Applied
        })
    }

    /// Something that the record refers to and that was not created, or failed.
    pub fn missing_need(&self, record: &Resource) -> Option<(Urn, Standing)> {
        let books = self.books();
        let standings = record.needs().filter_map(|urn| Some((urn, books.roster.standing(urn)?)));
        let missing = standings
            .filter(|(_, is)| matches!(is, Standing::NotCreated { .. } | Standing::Failed));
        missing.max_by_key(|(_, is)| *is == Standing::Failed).map(|(urn, is)| (urn.clone(), is))
    }

    /// Resolves the record's edges, and names its provider as the state does.
    pub fn link(&self, record: &mut Resource) -> Links {
        let books = &mut *self.books();
        let links = books.roster.links(&books.ledger, record);
        if let Some(provider) = &mut record.provider
            && let Some(known) = links.get(&provider.urn).and_then(|id| books.ledger.record(*id))
        {
            provider.id.clone_from(&known.id);
        }
        links
    }

    /// Only a step that keeps its instance can close a cycle: nothing refers to a new one yet.
    fn cycle(&self, step: &Step, old: Option<&Old>, links: &Links) -> Option<NotApplied> {
        let keeps_instance = |old: &&Old| match step.action {
            Action::Replace(ReplaceOrder::CreateFirst) => Ledger::is_placeholder(&old.record),
            _ => true,
        };
        let old = old.filter(keeps_instance)?;
        let books = &mut *self.books();
        (books.roster.reaches_old_edges && !books.ledger.admit(old.id, links))
            .then_some(NotApplied::Cycle)
    }

    /// Announces a step, in the place of what a cascade had announced for its old record.
    fn show(&self, step: Step, old: Option<&Old>) -> Arc<Step> {
        let earlier = old.and_then(|old| self.books().roster.superseded.remove(&old.id));
        if let Some(earlier) = earlier.filter(|earlier| earlier.key != step.key) {
            self.reporter.withdrawn(&earlier.key);
        }
        self.reporter.planned(step)
    }

    /// Leaves a step out before its provider is asked anything.
    fn leave_out_unplanned(&self, goal: Goal, old: Option<Old>, why: NotApplied) -> Standing {
        let mut step = Step::new(goal.record.urn.clone(), Action::Same);
        let reviewed = self.gate.reviewed(&step.key).filter(|reviewed| {
            let ids = [reviewed.old.as_ref(), old.as_ref().map(|old| &old.record)];
            let [then, now] = ids.map(|record| record.map(|record| &record.id));
            reviewed.new.is_some() && then == now
        });
        if let Some(reviewed) = reviewed {
            step = Step::clone(reviewed);
        } else if let Some(old) = &old {
            (step.old, step.new) = (Some(old.record.clone()), Some(old.record.clone()));
        } else {
            (step.action, step.new) = (Action::Create, Some(Arc::new(goal.record)));
        }
        step.not_applied = Some(why.clone());
        self.leave_out(&self.show(step, old.as_ref()), old.as_ref(), why)
    }

    fn leave_out(&self, step: &Arc<Step>, old: Option<&Old>, why: NotApplied) -> Standing {
        let untargeted = why == NotApplied::Untargeted;
        let exists = old.is_some_and(|old| untargeted || !old.record.pending_replacement);
        if !exists && !untargeted && !matches!(why, NotApplied::Needs(_)) {
            self.books().roster.skipped_a_create = true;
        }
        if let NotApplied::PendingCreate(pending) = &why {
            self.report_pending_create(step.urn(), pending);
        }
        self.reporter.not_applied(step, why);
        if exists { Standing::Kept } else { Standing::NotCreated { untargeted } }
    }
}

fn has_unknowns(record: &Resource) -> bool {
    record.inputs.values().chain([&record.replacement_trigger]).any(Value::contains_unknown)
        || record.external && record.id.is_empty()
}

//! A run as its log tells it. Every display folds the log into this, and draws from it.

mod messages;
mod step_state;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

pub use self::messages::Messages;
pub(crate) use self::messages::subject;
pub use self::step_state::{Hold, Status, StepState};
pub use self::timeline::{Interval, Timeline};
use super::{
    Approval, ApprovalRequest, Counted, Error, Event, LogRecord, Op, Operation, Pace, Plan,
    Progress, PropertyMap, RunResult, Step, StepKey, Summary, Urn,
};

/// Start from the default, and [`apply`](Self::apply) each record of the log in order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunState {
    /// What `plumb attach` takes. A preview on its own has none.
    pub id: Option<String>,
    /// What the run waits to have approved.
    pub request: Option<ApprovalRequest>,
    /// To that request, and to earlier ones.
    pub answers: Vec<Counted>,
    /// `None` until the engine has begun. A run can fail before that.
    pub operation: Option<Operation>,
    pub is_preview: bool,
    /// With its secrets masked.
    pub config: BTreeMap<String, String>,
    pub approval: Option<Arc<Approval>>,
    pub holds_lock: bool,
    pub pace: Pace,
    /// The steps that this run has decided on so far. Once a preview has ended, it can be approved.
    pub plan: Arc<Plan>,
    pub messages: Messages,
    /// A download or install that is under way.
    pub download: Option<Progress>,
    /// What silent plugins are awaited for, the oldest first.
    pub waits: Vec<String>,
    /// The stack's outputs before and after, once the program has given them.
    pub stack_outputs: Option<(PropertyMap, PropertyMap)>,
    /// When it should end, by the last estimate.
    pub expected_end: Option<Timestamp>,
    /// When the first and the latest record were written.
    pub span: Option<(Timestamp, Timestamp)>,
    pub error: Option<Error>,
    /// Set once the run has ended.
    pub summary: Option<Summary>,
    /// Only grows, so that an index names a step for the whole run.
    steps: IndexMap<StepKey, StepState>,
    /// In the order they started. A preview has none.
    intervals: Vec<Interval>,
}

impl RunState {
    pub fn apply(&mut self, record: &LogRecord) {
        let first = self.span.map_or(record.at, |(first, _)| first);
        self.span = Some((first, record.at));
        self.messages.follow(record);
        self.request.take_if(|request| request.is_over_with(&record.event));
        match &record.event {
            Event::Published(id) => self.id = Some(id.clone()),
            Event::Asked(request) => self.request = Some(request.clone()),
            Event::Answered(answer) => self.answers.push(answer.clone()),
            Event::Approved(approval) => self.expect(approval),
            Event::Locked => self.holds_lock = true,
            Event::Began { operation, preview, config } => {
                self.operation = Some(*operation);
                self.is_preview = *preview;
                self.config.clone_from(config);
            }
            Event::PaceChanged(pace) => self.pace = *pace,
            Event::Planned(step)
            | Event::Revised(step)
            | Event::Held { step, .. }
            | Event::Started { step, .. }
            | Event::Finished { step, .. }
            | Event::Failed { step, .. }
            | Event::NotApplied { step, .. }
            | Event::OldCopyKept { step, .. } => {
                Arc::make_mut(&mut self.plan).follow(&record.event);
                let is_preview = self.is_preview;
                self.entry(step).follow(record, is_preview);
                self.time(&step.key, record);
            }
            Event::Withdrawn(key) | Event::Decided { step: key, .. } => {
                Arc::make_mut(&mut self.plan).follow(&record.event);
                if let Some(step) = self.steps.get_mut(key) {
                    step.follow(record, self.is_preview);
                }
            }
            Event::Outputs { urn, old, new } => {
                if urn.is_root_stack() {
                    self.stack_outputs = Some((old.clone(), new.clone()));
                }
                if let Some(step) = self.steps.get_mut(&StepKey::from(urn.clone())) {
                    step.follow(record, self.is_preview);
                }
            }
            Event::Progress(progress) if progress.done => self.download = None,
            Event::Progress(progress) => self.download = Some(progress.clone()),
            Event::Debugging(_) => {}
            Event::TimeLeft(left) => self.expected_end = record.at.checked_add(*left).ok(),
            Event::Wait(wait) if wait.done => self.waits.retain(|label| *label != wait.label),
            Event::Wait(wait) => self.waits.push(wait.label.clone()),
            Event::Diagnostic(_) | Event::Finding(_) | Event::Violation(_) => {}
            Event::AnswerIgnored { .. } => {}
            Event::Proposed(plan) => self.adopt(plan),
            Event::Error(error) => self.error = Some(error.clone()),
            Event::Ended(summary) => self.end(summary),
        }
    }

    /// Those that were approved, and then the others as they were planned.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &StepState> + Clone {
        self.steps.values()
    }

    pub fn step(&self, key: &StepKey) -> Option<&StepState> {
        self.steps.get(key)
    }

    /// The step of the live resource with this URN, rather than of an old copy.
    pub fn step_of(&self, urn: &Urn) -> Option<&StepState> {
        self.step(&StepKey::from(urn.clone()))
    }

    /// A step's place among [`Self::steps`], which it keeps.
    pub fn index_of(&self, key: &StepKey) -> Option<usize> {
        self.steps.get_index_of(key)
    }

    pub fn step_at(&self, index: usize) -> Option<&StepState> {
        self.steps.get_index(index).map(|(_, step)| step)
    }

    /// The answers to the request that is open.
    pub fn present_answers(&self) -> impl DoubleEndedIterator<Item = &Counted> {
        let digest = self.request.as_ref().map(|request| &request.digest);
        self.answers.iter().filter(move |answer| Some(&answer.digest) == digest)
    }

    /// The fingerprints of the keys that can answer the open request, with those of people who have
    /// answered last. `None` if it takes no signature.
    pub fn signers_to_try(&self) -> Option<Vec<String>> {
        let mut signers = self.request.as_ref()?.signers.clone()?;
        signers.sort_by_cached_key(|signer| self.present_answers().any(|it| it.by == signer.name));
        Some(signers.into_iter().map(|signer| signer.fingerprint).collect())
    }

    pub fn has_begun(&self) -> bool {
        self.operation.is_some()
    }

    /// As the program gave them or, if it has not, as the stack had them.
    pub fn latest_stack_outputs(&self) -> Option<&PropertyMap> {
        if let Some((_, new)) = &self.stack_outputs {
            return Some(new);
        }
        let stack = self.plan.steps().find(|step| step.urn().is_root_stack())?;
        Some(&stack.new.as_ref()?.outputs)
    }

    fn entry(&mut self, step: &Arc<Step>) -> &mut StepState {
        self.steps.entry(step.key.clone()).or_insert_with(|| StepState::new(step.clone()))
    }

    fn time(&mut self, key: &StepKey, record: &LogRecord) {
        let Some((index, _, step)) = self.steps.get_full_mut(key) else { return };
        match record.event {
            _ if self.is_preview => {}
            // It only marks the point between the two halves.
            Event::Started { op: Op::Replace, .. } | Event::Finished { op: Op::Replace, .. } => {}
            Event::Started { op, .. } => {
                step.interval = Some(self.intervals.len());
                self.intervals.push(Interval { step: index, op, started: record.at, ended: None });
            }
            Event::Finished { .. } | Event::Failed { .. } => {
                if let Some(interval) = step.interval.take() {
                    self.intervals[interval].ended = Some(record.at);
                }
            }
            _ => {}
        }
    }

    /// Lists the approved steps before the run gets to them.
    fn expect(&mut self, approval: &Arc<Approval>) {
        for step in approval.plan().steps() {
            if let Some(why) = approval.left_out(&step.key) {
                self.entry(step).left_out = Some(why.clone());
            } else {
                self.entry(step);
            }
        }
        self.approval = Some(approval.clone());
    }

    /// The log of a saved plan has its steps nowhere else.
    fn adopt(&mut self, plan: &Arc<Plan>) {
        for step in plan.steps() {
            let known = self.entry(step);
            known.step = step.clone();
            known.left_out.clone_from(&step.not_applied);
        }
        self.plan = plan.clone();
    }

    fn end(&mut self, summary: &Summary) {
        let has_succeeded = summary.result == RunResult::Succeeded;
        for step in self.steps.values_mut() {
            step.end(has_succeeded);
        }
        self.download = None;
        self.waits.clear();
        self.expected_end = None;
        self.is_preview = summary.preview;
        self.summary = Some(summary.clone());
    }
}

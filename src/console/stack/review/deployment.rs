//! One request on its way from a preview, through the operator's marks, to the run that applies it.

use jiff::Timestamp;

use super::attached::{Attached, Awaited};
use super::freshness::Freshness;
use super::marks::Marks;
use super::saved::Saved;
use crate::automation::Request;
use crate::console::input::command::{Command, Scope};
use crate::console::message::{RunId, StackEffect};
use crate::console::stack::steps::StepTable;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::Prose;
use crate::model::{
    Approval, ApprovalRequest, Cancel, Confirm, Decision, Error, ErrorKind, Operation, RunCommand,
    RunResult, StepKey, Summary,
};

pub struct Deployment {
    pub request: Request,
    pub phase: Phase,
    /// The steps of the latest preview or run.
    pub table: StepTable,
    pub marks: Marks,
    /// Which approved steps are held all the same. It lasts from run to run.
    pub confirm: Confirm,
    pub last_applied: Option<Applied>,
    pub freshness: Freshness,
    /// The errors and the outputs of a run that has ended, once they have been asked for.
    pub result: Option<Prose>,
    /// Set while the run is another process's.
    pub attached: Option<Attached>,
    pub awaited: Option<Awaited>,
}

#[derive(Default)]
pub enum Phase {
    /// There is no plan, and none is on its way.
    #[default]
    Idle,
    /// A saved plan's steps are shown only once the key has been tried: until the secrets are
    /// known, one that lost its mark could not be masked.
    Opening(Box<Saved>),
    Previewing {
        run: RunId,
        since: Timestamp,
    },
    PreviewFailed(Error),
    Ready {
        saved: Option<Box<Saved>>,
    },
    Applying(Applying),
    Ended(Ended),
}

pub struct Applying {
    pub run: RunId,
    pub since: Timestamp,
    /// These two are as the operator has asked. The log can be far behind, and a second Ctrl-C must
    /// not wait for it to confirm the first.
    pub is_paused: bool,
    pub cancel: Cancel,
    pub saved: Option<Box<Saved>>,
    /// The plan's own table, to go back to as long as no step has started.
    pub reviewed: Option<Box<StepTable>>,
}

pub struct Ended {
    pub error: Option<Error>,
    pub span: (Timestamp, Timestamp),
    pub was_saved_plan: bool,
    /// Whether the run succeeded and had targets, which the next plan does not.
    pub spent_targets: bool,
}

/// A run that was approved, and how it ended.
pub struct Applied {
    pub noun: &'static str,
    pub summary: Summary,
    pub error: Option<Error>,
    pub at: Timestamp,
    /// For the scrollback.
    pub errors: Prose,
    pub outputs: Prose,
}

/// What there is to say of it to someone who is looking at something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    Previewing,
    Applying {
        done: usize,
        total: usize,
    },
    /// It waits for approval of its plan.
    Asking,
    Held(usize),
    Paused,
    Failed,
}

impl Default for Deployment {
    fn default() -> Self {
        Self {
            request: Request::new(Operation::Update),
            phase: Phase::Idle,
            table: StepTable::default(),
            marks: Marks::default(),
            confirm: Confirm::None,
            last_applied: None,
            freshness: Freshness::default(),
            result: None,
            attached: None,
            awaited: None,
        }
    }
}

impl Deployment {
    /// The run that is under way.
    pub fn run(&self) -> Option<RunId> {
        match self.phase {
            Phase::Previewing { run, .. } | Phase::Applying(Applying { run, .. }) => Some(run),
            _ => None,
        }
    }

    /// What an attached run waits for.
    pub fn open_request(&self) -> Option<&ApprovalRequest> {
        self.table.state().request.as_ref()
    }

    /// Whether commands reach the run.
    pub fn can_steer(&self) -> bool {
        self.attached.as_ref().is_none_or(|attached| attached.can_steer)
    }

    /// Set while the plan that is read or reviewed is one from a file.
    pub fn saved(&self) -> Option<&Saved> {
        match &self.phase {
            Phase::Opening(saved) | Phase::Ready { saved: Some(saved) } => Some(saved),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.phase {
            Phase::PreviewFailed(error) => Some(error),
            Phase::Ended(ended) => ended.error.as_ref(),
            _ => None,
        }
    }

    /// Why the run whose log has just ended did not succeed.
    pub fn error_in_log(&self) -> Option<Error> {
        let state = self.table.state();
        if state.error.is_some() {
            return state.error.clone();
        }
        match state.summary.as_ref().map_or(RunResult::Failed, |summary| summary.result) {
            RunResult::Succeeded => None,
            RunResult::Failed => Some(Error::other(format!("the {} failed", self.noun()))),
            RunResult::Cancelled => Some(Error::new(ErrorKind::Cancelled, "the run was cancelled")),
        }
    }

    pub fn activity(&self) -> Activity {
        let tally = self.table.tally();
        match &self.phase {
            Phase::Previewing { .. } => Activity::Previewing,
            Phase::Ready { .. } if self.open_request().is_some() => Activity::Asking,
            Phase::Applying(_) if tally.held > 0 => Activity::Held(tally.held),
            Phase::Applying(applying) if applying.is_paused => Activity::Paused,
            Phase::Applying(_) => Activity::Applying { done: tally.done, total: tally.changing() },
            _ if self.error().is_some_and(|it| RunResult::of_failure(it) == RunResult::Failed) => {
                Activity::Failed
            }
            _ => Activity::Idle,
        }
    }

    /// Those of the keymap that go with the phase.
    pub fn scopes(&self) -> Vec<Scope> {
        let is_asked = self.open_request().is_some();
        let mut scopes = Vec::new();
        match self.phase {
            Phase::Previewing { .. } | Phase::Ready { .. }
                if self.attached.is_none() || is_asked =>
            {
                scopes.push(Scope::Plan);
            }
            Phase::Applying(_) if self.can_steer() => scopes.push(Scope::Running),
            Phase::Previewing { .. } | Phase::Ready { .. } | Phase::Applying(_) => {}
            Phase::Idle | Phase::Opening(_) | Phase::PreviewFailed(_) | Phase::Ended(_) => {
                scopes.push(Scope::Ended);
            }
        }
        let has_reviewers = self.attached.as_ref().is_some_and(|it| it.has_reviewers);
        let can_decide = is_asked || (self.can_steer() && !has_reviewers);
        if can_decide && matches!(self.activity(), Activity::Held(_)) {
            scopes.push(Scope::Held);
        }
        if is_asked {
            scopes.push(Scope::Asked);
        }
        scopes
    }

    /// Whether the run is at a standstill until the operator acts.
    pub fn is_waiting(&self) -> bool {
        matches!(self.activity(), Activity::Asking | Activity::Held(_) | Activity::Paused)
            && self.table.tally().running == 0
    }

    /// Whether the plan is for something other than what the stack was opened for.
    pub fn is_aside(&self, stack: &Shared) -> bool {
        let is_previewed = matches!(
            self.phase,
            Phase::Idle
                | Phase::Previewing { .. }
                | Phase::PreviewFailed(_)
                | Phase::Ready { saved: None }
        );
        let is_home = self.request.operation == stack.home.operation
            && self.request.options.targets == stack.home.options.targets
            && self.request.rolls_back_to().is_none();
        is_previewed && !is_home && self.attached.is_none()
    }

    /// After a success or a saved plan, what is left to do is what the stack was opened for.
    pub fn request_to_retry(&self, stack: &Shared) -> Request {
        let is_done = match &self.phase {
            Phase::Ended(ended) => ended.error.is_none() || ended.was_saved_plan,
            _ => self.saved().is_some(),
        };
        if is_done || self.attached.is_some() { stack.home.clone() } else { self.request.clone() }
    }

    /// Of the plan, less what the marks leave out.
    pub fn approval(&self) -> Approval {
        let layout = self.table.layout();
        Approval::new(layout.plan.clone(), &self.marks.withheld(layout))
    }

    /// Whether the plan is a part of the estate's, and so is approved with the others.
    pub fn is_in_estate(&self, stack: &Shared) -> bool {
        let is_shared = self.request.place.is_some() || self.saved().is_some();
        stack.info.is_member() && self.attached.is_none() && is_shared
    }

    pub fn noun(&self) -> &'static str {
        match self.request.rolls_back_to() {
            Some(_) => "rollback",
            None => self.request.operation.noun(),
        }
    }

    /// Keeps what is to be said of the run that has just ended, beyond the next preview.
    pub fn note_applied(&mut self, summary: Summary, cx: &Context) {
        let error = self.error().cloned();
        let errors = super::summary::errors(&self.table);
        let outputs = super::summary::outputs(self, cx.stack);
        let (noun, at) = (self.noun(), cx.env.now);
        self.last_applied = Some(Applied { noun, summary, error, at, errors, outputs });
    }

    /// Says why not, unless there is a plan to act on.
    pub fn has_plan(&self, cx: &mut Context) -> bool {
        let is_ready = matches!(self.phase, Phase::Ready { .. });
        if !is_ready {
            cx.refuse("The preview has not finished");
        }
        is_ready
    }

    /// Writes the marks, and all that follows from them, into the table.
    pub fn show_marks(&mut self) {
        self.table.leave_out(self.marks.left_out(self.table.layout()));
    }

    pub fn open_saved_plan(&self, cx: &mut Context) {
        if let Some(saved) = self.saved().filter(|saved| !saved.is_open) {
            cx.emit(StackEffect::OpenPlan(Box::new(saved.file.clone())));
        }
    }

    pub fn toggle_pause(&mut self, cx: &mut Context) {
        if let Phase::Applying(applying) = &mut self.phase {
            applying.is_paused = !applying.is_paused;
            cx.emit(StackEffect::Steer(applying.run, RunCommand::Pause(applying.is_paused)));
        }
    }

    pub fn toggle_confirm(&mut self, confirm: Confirm, cx: &mut Context) {
        if self.attached.is_some() && !matches!(self.phase, Phase::Applying(_)) {
            return cx.refuse("That is for whoever started this run");
        }
        self.confirm = if self.confirm == confirm { Confirm::None } else { confirm };
        if let Phase::Applying(applying) = &self.phase {
            cx.emit(StackEffect::Steer(applying.run, RunCommand::Confirm(self.confirm)));
        }
        if self.confirm == Confirm::None && self.table.tally().held > 0 {
            let all = cx.key(Command::MarkAll);
            let run = cx.key(Command::RunHeld);
            cx.tell(format!("What is held stays held; {all} and then {run} runs it all"));
        }
    }

    /// Goes one stage on. A preview has no work to lose, and is abandoned at once.
    pub fn cancel(&mut self, cx: &mut Context) {
        match &mut self.phase {
            Phase::Previewing { .. } | Phase::Ready { .. }
                if let Some(attached) = &self.attached =>
            {
                cx.emit(StackEffect::Steer(attached.run, RunCommand::Cancel(Cancel::Finishing)));
            }
            Phase::Previewing { run, .. } => {
                cx.emit(StackEffect::Steer(*run, RunCommand::Cancel(Cancel::Abandoning)));
            }
            Phase::Applying(applying) => {
                applying.cancel = applying.cancel.next();
                cx.emit(StackEffect::Steer(applying.run, RunCommand::Cancel(applying.cancel)));
            }
            _ => {}
        }
    }

    pub fn stop_starting_steps(&mut self, cx: &mut Context) {
        if self.attached.is_none()
            && matches!(self.phase, Phase::Applying(Applying { cancel: Cancel::No, .. }))
        {
            self.cancel(cx);
        }
    }

    /// Answers each step that is still in the hold with that number.
    pub fn decide(&mut self, held: &[(StepKey, u64)], decision: Decision, cx: &mut Context) {
        let Some(run) = self.run() else { return };
        for (key, hold) in held {
            let Some(index) = self.table.index_of(key) else { continue };
            let row = self.table.row(index);
            if row.hold().is_none_or(|present| present.number != *hold) {
                continue;
            }
            if decision == Decision::Skip && self.attached.is_none() {
                self.marks.skipped.insert(key.clone(), row.step().clone());
            }
            self.table.note_answered(index, *hold);
            cx.emit(StackEffect::Steer(run, RunCommand::Decide { hold: *hold, decision }));
        }
    }
}

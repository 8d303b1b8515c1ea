//! Another process's run in Review: under way, waiting for this operator, or replayed.

use std::sync::Arc;

use jiff::Timestamp;

use super::deployment::{Applying, Deployment, Ended, Phase};
use super::marks::Marks;
use super::{ReviewView, answers, summary};
use crate::automation::Request;
use crate::console::dialogs::Question;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{Following, RunId, StackEffect, ViewMessage};
use crate::console::stack::Tab;
use crate::console::stack::steps::PlanLayout;
use crate::console::stack::view::{Context, Handled};
use crate::console::widgets::Prose;
use crate::model::{
    Cancel, Confirm, Counted, Error, Event, LogRecord, Result, RunInfo, RunResult, RunStatus,
    Summary,
};

pub struct Attached {
    pub run: RunId,
    pub info: RunInfo,
    /// Whether it is on this machine, and under way.
    pub can_steer: bool,
    /// Whether its records are news, rather than what had happened before.
    pub is_live: bool,
    /// Whether its held steps are for reviewers to answer.
    pub has_reviewers: bool,
    /// To its plan and to its held steps.
    pub answers: Vec<Counted>,
    /// The ID of this operator's answer, until the run has read it.
    pub own_answer: Option<String>,
    /// Whether the console was opened for it, and so exits as it did.
    pub is_launched: bool,
    /// The operator's own, which come back with their next plan.
    own_marks: Marks,
    own_confirm: Confirm,
}

/// A run that has been asked for. What is on the screen stays until it is found.
pub struct Awaited {
    run: RunId,
    is_launched: bool,
}

impl Attached {
    /// Stops following it, and gives back what it displaced.
    pub fn leave(self, deployment: &mut Deployment, cx: &mut Context) {
        cx.emit(StackEffect::StopFollowing(self.run));
        deployment.marks = self.own_marks;
        deployment.confirm = self.own_confirm;
    }
}

impl ReviewView {
    /// Without an `id`, to the run that is under way.
    pub fn attach(&mut self, id: Option<String>, is_launched: bool, cx: &mut Context) {
        if !cx.must_wait() {
            let run = RunId::unique();
            if let Some(former) = self.deployment.awaited.replace(Awaited { run, is_launched }) {
                cx.emit(StackEffect::StopFollowing(former.run));
            }
            cx.emit(StackEffect::Attach { run, id });
        }
    }

    pub(super) fn hear(&mut self, run: RunId, news: &Following, cx: &mut Context) {
        if let Some(awaited) = self.deployment.awaited.take_if(|awaited| awaited.run == run) {
            match news {
                Following::Began { .. } if self.is_applying() => {
                    cx.emit(StackEffect::StopFollowing(run))
                }
                Following::Began { info, can_steer } => self.begin(awaited, info, *can_steer, cx),
                Following::Ended(Err(error)) => cx.report(error, None),
                _ => {}
            }
            return;
        }
        let Some(attached) = self.deployment.attached.as_mut().filter(|it| it.run == run) else {
            return;
        };
        match news {
            Following::Began { .. } => {}
            Following::Plan(record, layout) => self.take_plan(record, layout, cx),
            Following::Record(record) => self.take_record(run, record, cx),
            Following::CaughtUp => attached.is_live = true,
            Following::Answered(Ok(id)) => {
                attached.own_answer = Some(id.clone());
                cx.tell("Your answer is in the backend");
            }
            Following::Answered(Err(error)) => cx.report(error, None),
            Following::Ended(end) => self.end_of_log(end, cx),
        }
    }

    fn begin(&mut self, awaited: Awaited, info: &RunInfo, can_steer: bool, cx: &mut Context) {
        let Awaited { run, is_launched } = awaited;
        self.drop_plan(cx);
        // The run may be waiting for the lock that this console's preview took.
        cx.emit(StackEffect::ReleaseLock);
        cx.request(Intent::Show(Tab::Review));
        let deployment = &mut self.deployment;
        deployment.attached = Some(Attached {
            run,
            info: info.clone(),
            can_steer,
            is_live: false,
            has_reviewers: false,
            answers: Vec::new(),
            own_answer: None,
            is_launched,
            own_marks: std::mem::take(&mut deployment.marks),
            own_confirm: std::mem::take(&mut deployment.confirm),
        });
        deployment.request = Request::new(info.operation);
        deployment.phase = Phase::Previewing { run, since: info.started };
        self.steps.timeline.is_shown = !info.status.is_under_way();
    }

    fn take_plan(&mut self, record: &LogRecord, layout: &Arc<PlanLayout>, cx: &mut Context) {
        for step in layout.plan.steps() {
            self.steps.add_to_graph(step, false);
        }
        self.follow(record, cx);
        self.deployment.phase = Phase::Ready { saved: None };
        self.show_plan(layout);
    }

    fn take_record(&mut self, run: RunId, record: &LogRecord, cx: &mut Context) {
        let begins =
            matches!(record.event, Event::Approved(_) | Event::Began { preview: false, .. });
        if begins && !matches!(self.deployment.phase, Phase::Applying(_)) {
            if let Event::Approved(approval) = &record.event {
                self.replace_table(self.deployment.table.applying(approval.clone(), record.at));
            }
            self.deployment.marks = Marks::default();
            self.deployment.phase = Phase::Applying(Applying {
                run,
                since: record.at,
                is_paused: false,
                cancel: Cancel::No,
                saved: None,
                reviewed: None,
            });
        }
        self.follow(record, cx);
        answers::follow(&mut self.deployment, &record.event, cx);
        if let Event::Ended(summary) = &record.event
            && (!summary.preview || summary.result != RunResult::Succeeded)
        {
            let error = self.deployment.error_in_log();
            self.settle(error, record.at);
        }
    }

    fn settle(&mut self, error: Option<Error>, at: Timestamp) {
        let deployment = &mut self.deployment;
        let since = match &deployment.phase {
            Phase::Applying(applying) => applying.since,
            _ => at,
        };
        let summary = deployment.table.state().summary.as_ref();
        deployment.phase = match error {
            Some(error) if summary.is_some_and(|it| it.preview) => Phase::PreviewFailed(error),
            error => Phase::Ended(Ended {
                error,
                span: (since, at),
                was_saved_plan: true,
                spent_targets: false,
            }),
        };
        deployment.marks = Marks::default();
        deployment.result = None;
    }

    fn end_of_log(&mut self, end: &Result<RunStatus>, cx: &mut Context) {
        let Some(attached) = &mut self.deployment.attached else { return };
        attached.can_steer = false;
        attached.info.status = *end.as_ref().unwrap_or(&attached.info.status);
        let (is_live, is_launched) = (attached.is_live, attached.is_launched);
        let error = match end {
            Err(error) => Some(error.clone()),
            Ok(RunStatus::Lost) => Some(attached.info.lost_error()),
            Ok(_) => None,
        };
        let is_cut_short = error.is_some();
        self.deployment.result = None;
        if !matches!(self.deployment.phase, Phase::Ended(_) | Phase::PreviewFailed(_)) {
            let at = self.table().state().span.map_or(cx.env.now, |(_, last)| last);
            if is_cut_short {
                let ended = Event::Ended(Summary::without_steps(RunResult::Failed, false));
                self.deployment.table.apply(&LogRecord::new(0, at, ended));
            }
            self.settle(error, at);
        }
        let deployment = &mut self.deployment;
        if is_launched && let Some(summary) = deployment.table.state().summary.clone() {
            deployment.note_applied(summary, cx);
        }
        if is_live {
            cx.post(ViewMessage::StateChanged);
            self.announce_end(cx);
        } else if is_cut_short {
            summary::show(&self.deployment, cx);
        }
    }
}

/// Ctrl-C may mean only to leave, so the first one asks.
pub fn cancel(deployment: &mut Deployment, cx: &mut Context) -> Handled {
    match &deployment.phase {
        _ if !deployment.can_steer() => return Handled::No,
        Phase::Applying(applying) if applying.cancel > Cancel::No => deployment.cancel(cx),
        _ => {
            let quit = cx.key(Command::Quit);
            let body = format!(
                "No further step will start. To leave it running, go back and press {quit}."
            );
            let title = format!("Cancel this {}?", deployment.noun());
            cx.ask(Question::new(
                title,
                Prose::of(body, "text"),
                "cancel it",
                Intent::CancelAttached,
            ));
        }
    }
    Handled::Yes
}

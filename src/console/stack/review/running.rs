//! The way from one phase to the next: starting a preview or a run, following it, and its end.

use std::sync::Arc;
use std::time::Duration;

use super::deployment::{Applying, Ended, Phase};
use super::saved::{ReadPlan, Saved};
use super::{ReviewView, freshness, marking, summary};
use crate::automation::{Request, Review, SavedPlan};
use crate::console::estate::EstateIntent;
use crate::console::input::command::Command;
use crate::console::intent::Intent;
use crate::console::message::{RunId, StackEffect, ViewMessage};
use crate::console::stack::steps::{PlanLayout, StepTable};
use crate::console::stack::stored::needs_passphrase;
use crate::console::stack::view::Context;
use crate::console::stack::{Tab, log};
use crate::console::widgets::words;
use crate::model::{
    Cancel, Error, ErrorKind, Event, HoldReason, LogRecord, Plan, Result, RunCommand, RunResult,
    Step, Summary,
};

impl ReviewView {
    /// Goes to Review, and previews `request` in the place of any plan or preview so far.
    pub(super) fn preview(&mut self, request: Request, cx: &mut Context) {
        if cx.must_wait() {
            return;
        }
        if cx.focus.tab != Tab::Review {
            cx.request(Intent::Show(Tab::Review));
        }
        self.start_preview(request, true, cx);
    }

    pub(super) fn preview_changed_files(&mut self, cx: &mut Context) {
        if let Some(files) = freshness::changed_files(&self.deployment) {
            cx.log("accent", format!("{files} changed"));
        }
        cx.emit(StackEffect::ReleaseLock);
        self.start_preview(self.deployment.request_to_retry(cx.stack), false, cx);
    }

    pub(super) fn start_preview(
        &mut self,
        mut request: Request,
        takes_lock: bool,
        cx: &mut Context,
    ) {
        if self.is_applying() {
            return;
        }
        // What it reads and what reads it have to be previewed with it.
        let options = &request.options;
        let is_whole = options.targets.is_empty()
            && options.pending_creates == Default::default()
            && options.adopt == cx.stack.home.options.adopt
            && request.rolls_back_to().is_none();
        if cx.stack.info.is_member() && request.operation == cx.stack.home.operation && is_whole {
            self.deployment.request = request;
            return cx.ask_estate(EstateIntent::Preview(None));
        }
        self.drop_plan(cx);
        request.place = None;
        let run = if takes_lock {
            cx.start_locked_run(request.previewed())
        } else {
            cx.start_unlocked_run(request.previewed())
        };
        self.begin_preview(request, run, cx);
    }

    fn begin_preview(&mut self, request: Request, run: RunId, cx: &Context) {
        self.deployment.request = request;
        self.deployment.phase = Phase::Previewing { run, since: cx.env.now };
        self.deployment.freshness.begin_run(cx.env.now, true);
    }

    pub(super) fn rollback_prepared(
        &mut self,
        version: u64,
        prepared: &Result<Box<Request>>,
        cx: &mut Context,
    ) {
        match prepared {
            Ok(request) => self.preview(*request.clone(), cx),
            Err(error) => {
                if matches!(self.deployment.phase, Phase::Idle) {
                    self.deployment.phase = Phase::PreviewFailed(error.clone());
                }
                cx.report(error, Some(Intent::RollBack(version)));
            }
        }
    }

    /// It takes no lock, and keeps the replaces that the operator has forced.
    pub fn preview_in_estate(&mut self, mut request: Request, cx: &mut Context) {
        let former = &self.deployment.request;
        if former.operation == request.operation && matches!(self.deployment.phase, Phase::Idle) {
            request.options.replace.clone_from(&former.options.replace);
        }
        self.drop_plan(cx);
        cx.emit(StackEffect::ReleaseLock);
        let run = cx.start_unlocked_run(request.clone());
        self.begin_preview(request, run, cx);
    }

    /// Gives up the plan, or the preview that is working it out. The marks and the place in the list
    /// stay for the plan that follows.
    pub(super) fn drop_plan(&mut self, cx: &mut Context) {
        match self.deployment.attached.take() {
            Some(attached) => attached.leave(&mut self.deployment, cx),
            None => self.deployment.cancel(cx),
        }
        self.steps.clear(&self.deployment.table);
        self.deployment.table = StepTable::default();
        self.deployment.phase = Phase::Idle;
        self.deployment.result = None;
    }

    /// A run that was approved goes on without the console. All else ends.
    pub fn detach(&mut self, hold_timeout: Duration, cx: &mut Context) {
        match self.deployment.run() {
            Some(run) if self.is_applying() => {
                cx.emit(StackEffect::Steer(run, RunCommand::Detach(hold_timeout)))
            }
            Some(_) => self.drop_plan(cx),
            None => {}
        }
        cx.emit(StackEffect::ReleaseLock);
    }

    pub fn open_saved(&mut self, file: SavedPlan, cx: &mut Context) {
        let saved = Saved { file, is_open: false, is_outdated: false };
        self.deployment.phase = Phase::Opening(saved.into());
        self.deployment.open_saved_plan(cx);
    }

    pub(super) fn plan_read(&mut self, read: &ReadPlan, cx: &mut Context) {
        if self.deployment.saved().is_none_or(|saved| saved.is_open) {
            return;
        }
        let saved = read.saved.clone();
        // What the command line adds, such as a policy pack or a message, goes with the plan.
        let request = match saved.file.constrain(&cx.stack.home) {
            Ok(request) => request,
            Err(error) => return cx.report(&error, None),
        };
        // A preview that takes the plan's place is made under the same policies.
        cx.request(Intent::AddPolicyPacks(saved.file.request.policy_packs.clone()));
        self.drop_plan(cx);
        self.deployment.request = request;
        for record in read.log(cx.env.now) {
            self.follow(&record, cx);
        }
        self.deployment.phase = Phase::Ready { saved: Some(saved.into()) };
        self.show_plan(&read.layout);
        self.deployment.freshness.begin_run(cx.env.now, true);
        self.deployment.freshness.end_run(cx.env.now);
        freshness::poll_state(&mut self.deployment, cx);
    }

    pub(super) fn apply(&mut self, shown: &Arc<Plan>, cx: &mut Context) {
        let deployment = &self.deployment;
        let is_current = Arc::ptr_eq(shown, &deployment.table.layout().plan);
        match deployment.phase {
            Phase::Ready { .. } if cx.must_wait() => return,
            Phase::Ready { .. } if is_current => {}
            _ => return cx.refuse("The plan changed while the dialog was open; review it again"),
        }
        let mut request = deployment.request.reviewed(Review::Hold(deployment.approval()));
        // The dialog has warned of these, and has had the stack's name typed.
        request.options.expect_gone |= shown.vanished.is_some();
        request.options.force |= request.check_readers().is_err();
        self.start_applying(request, cx);
    }

    /// `request` has the approval of the plan that is ready.
    pub(super) fn start_applying(&mut self, request: Request, cx: &mut Context) {
        let deployment = &mut self.deployment;
        let (Phase::Ready { saved }, Some(approval)) =
            (&mut deployment.phase, request.review.approval())
        else {
            return;
        };
        let saved = saved.take();
        deployment.freshness.begin_run(cx.env.now, false);
        let table = deployment.table.applying(approval.clone().into(), cx.env.now);
        let steps = words::count(deployment.table.tally().changing(), "step");
        cx.log("accent", format!("approved {steps}"));
        let run = cx.start_locked_run(request.confirming(deployment.confirm));
        let reviewed = self.replace_table(table);
        self.deployment.phase = Phase::Applying(Applying {
            run,
            since: cx.env.now,
            is_paused: false,
            cancel: Cancel::No,
            saved,
            reviewed: Some(reviewed.into()),
        });
    }

    pub(super) fn follow(&mut self, record: &LogRecord, cx: &mut Context) {
        let is_news = self.deployment.attached.as_ref().is_none_or(|attached| attached.is_live);
        if matches!(self.deployment.phase, Phase::Applying(_)) {
            log::follow_run(record, cx);
        } else {
            log::follow_preview(record, cx);
        }
        let index = self.deployment.table.apply(record);
        let table = &self.deployment.table;
        match (&record.event, &mut self.deployment.phase) {
            (Event::Planned(step), _) => {
                let was_change = index.is_some_and(|index| table.row(index).is_notable());
                self.steps.add_to_graph(step, was_change);
            }
            (Event::Withdrawn(key), _) => self.steps.graph.remove(&key.urn),
            (Event::Started { .. }, Phase::Applying(applying)) => applying.reviewed = None,
            // Someone who is attached may have changed it.
            (Event::PaceChanged(pace), Phase::Applying(applying)) => {
                applying.is_paused = pace.paused;
                applying.cancel = applying.cancel.max(pace.cancel);
                self.deployment.confirm = pace.confirm;
            }
            (Event::Held { step, why, .. }, _) => {
                if is_news && *why != HoldReason::Requested {
                    cx.ring();
                }
                self.steps.offer_held(table, &step.key);
                if !cx.stack.is_active {
                    let way = if cx.stack.info.is_member() {
                        Command::OpenStack
                    } else {
                        Command::Stacks
                    };
                    let key = cx.key(way);
                    cx.tell(format!("‖ {} is held; {key} leads there", words::name(step)));
                }
            }
            _ => {}
        }
    }

    pub(super) fn end_run(&mut self, layout: &Arc<PlanLayout>, cx: &mut Context) {
        let error = self.deployment.error_in_log();
        let ended = self.table().state().span.map_or(cx.env.now, |(_, last)| last);
        self.deployment.freshness.end_run(ended);
        match (std::mem::take(&mut self.deployment.phase), error) {
            (Phase::Applying(applying), error) => self.end_applying(applying, error, cx),
            (_, None) => self.preview_succeeded(layout, cx),
            (_, Some(error)) => self.preview_failed(layout, error, cx),
        }
    }

    fn preview_succeeded(&mut self, layout: &Arc<PlanLayout>, cx: &mut Context) {
        self.deployment.phase = Phase::Ready { saved: None };
        freshness::mark_news(&mut self.deployment, &layout.plan, cx);
        let altered = self.show_plan(layout);
        freshness::poll_state(&mut self.deployment, cx);
        if !layout.plan.has_changes() || !cx.stack.is_active {
            cx.emit(StackEffect::ReleaseLock);
        }
        marking::account_for_skips(&self.deployment, &altered, cx);
        if cx.stack.tells_from_afar() {
            cx.tell(summary::verdict(&self.deployment).0);
        }
    }

    fn preview_failed(&mut self, layout: &Arc<PlanLayout>, error: Error, cx: &mut Context) {
        self.deployment.phase = Phase::PreviewFailed(error.clone());
        self.show_plan(layout);
        cx.emit(StackEffect::ReleaseLock);
        match error.kind() {
            _ if needs_passphrase(&error) => cx.report(&error, Some(Intent::PreviewAgain)),
            ErrorKind::Locked | ErrorKind::InvalidState => {
                cx.request(Intent::LoadState);
                if cx.focus.tab == Tab::Review {
                    cx.request(Intent::Show(Tab::Recovery));
                }
            }
            ErrorKind::Cancelled => {}
            _ => return self.announce_end(cx),
        }
        if cx.stack.tells_from_afar() {
            cx.tell(summary::verdict(&self.deployment).0);
        }
    }

    fn end_applying(&mut self, applying: Applying, error: Option<Error>, cx: &mut Context) {
        let Applying { since, saved, reviewed, .. } = applying;
        let lacks_key =
            error.as_ref().filter(|error| needs_passphrase(error) && !cx.stack.is_leaving);
        let is_in_estate = self.deployment.request.place.is_some()
            || (saved.is_some() && cx.stack.info.is_member());
        if let Some(error) = lacks_key.filter(|_| is_in_estate) {
            cx.report(error, Some(Intent::PreviewAgain));
        } else if let (Some(error), Some(reviewed)) = (lacks_key, reviewed) {
            // The approval outlives the prompt, since nothing has happened yet.
            let retry = Intent::Apply(reviewed.layout().plan.clone());
            self.replace_table(*reviewed);
            self.deployment.phase = Phase::Ready { saved };
            if !cx.stack.is_active {
                cx.tell(format!("The {} waits for the passphrase", self.deployment.noun()));
            }
            return cx.report(error, Some(retry));
        }

        let deployment = &mut self.deployment;
        let summary = deployment.table.state().summary.clone();
        deployment.marks.is_fresh = false;
        let spent_targets = error.is_none() && !deployment.marks.targets.is_empty();
        if spent_targets {
            deployment.marks.targets.clear();
        }
        let span = (since, cx.env.now);
        deployment.phase =
            Phase::Ended(Ended { error, span, was_saved_plan: saved.is_some(), spent_targets });
        deployment.note_applied(
            summary.unwrap_or_else(|| Summary::without_steps(RunResult::Failed, false)),
            cx,
        );
        cx.post(ViewMessage::StateChanged);
        if !cx.stack.is_leaving {
            self.announce_end(cx);
        }
    }

    pub(super) fn announce_end(&mut self, cx: &mut Context) {
        self.relist();
        self.steps.select_first(&self.deployment.table, |row| row.has_failed());
        if cx.stack.info.is_member() && !cx.stack.is_active {
            return;
        }
        cx.ring();
        if cx.focus.tab == Tab::Review {
            summary::show(&self.deployment, cx);
        }
        if cx.focus.tab != Tab::Review || !cx.stack.is_active {
            cx.tell(summary::verdict(&self.deployment).0);
        }
    }

    /// Lists a preview's steps, which can be read even if it failed. Returns the skipped steps that
    /// are not what they were.
    pub(super) fn show_plan(&mut self, layout: &Arc<PlanLayout>) -> Vec<Arc<Step>> {
        let deployment = &mut self.deployment;
        deployment.table.adopt(layout.clone());
        for (urn, _) in &deployment.request.options.pending_creates.import {
            deployment.table.note_adopted(urn);
        }
        deployment.marks.turn_to(&deployment.request);
        let altered = match deployment.phase {
            Phase::Ready { .. } => deployment.marks.follow(&layout.plan),
            _ => Vec::new(),
        };
        deployment.show_marks();
        deployment.table.recount();
        self.steps.show_plan(&deployment.table);
        self.visible.know(None);
        altered
    }

    /// Keeps the cursor on its step. Returns the former table.
    pub(super) fn replace_table(&mut self, table: StepTable) -> StepTable {
        let former = std::mem::replace(&mut self.deployment.table, table);
        self.deployment.table.recount();
        self.steps.move_to(&former, &self.deployment.table);
        former
    }
}

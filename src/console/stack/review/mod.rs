//! The Review view: a preview, the operator's marks on it, and the run that applies it.

mod answers;
mod approval;
mod attached;
mod banner;
mod deployment;
mod describe;
mod draw;
mod existing;
mod flags;
mod folds;
mod freshness;
mod holds;
mod list;
mod losses;
mod marking;
mod marks;
mod member;
mod rows;
mod running;
mod saved;
mod summary;
mod timeline;
mod visible_selection;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

pub use self::answers::in_words as answer_in_words;
pub use self::deployment::{Activity, Applied};
use self::deployment::{Deployment, Phase};
use self::describe::Describer;
use self::list::StepList;
use self::marking::Mark;
pub use self::member::Member;
pub use self::saved::{ReadPlan, Saved};
use self::visible_selection::VisibleSelection;
use super::Tab;
use super::steps::{Row, StepTable};
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, Source, View};
use crate::automation::Request;
use crate::console::estate::EstateIntent;
use crate::console::input::command::{Command, Motion, Scope};
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::panes::graph::{Direction, GraphPane};
use crate::console::widgets::{Canvas, List, Prose};
use crate::model::{
    Action, Confirm, Decision, Error, ErrorKind, Hold, HoldReason, Operation, Step, Urn,
};

#[derive(Default)]
pub struct ReviewView {
    deployment: Deployment,
    steps: StepList,
    visible: VisibleSelection,
}

impl ReviewView {
    pub fn table(&self) -> &StepTable {
        &self.deployment.table
    }

    pub fn graph(&mut self) -> &mut GraphPane {
        &mut self.steps.graph
    }

    pub fn selected(&self) -> Option<Row<'_>> {
        self.steps.selected(self.table())
    }

    pub fn activity(&self) -> Activity {
        self.deployment.activity()
    }

    pub fn is_running(&self) -> bool {
        self.deployment.run().is_some()
    }

    pub fn is_attached(&self) -> bool {
        self.deployment.attached.is_some()
    }

    pub fn has_own_run(&self) -> bool {
        self.is_running() && !self.is_attached()
    }

    /// Whether this console is changing the stack.
    pub fn is_applying(&self) -> bool {
        matches!(self.deployment.phase, Phase::Applying(_)) && !self.is_attached()
    }

    pub fn is_waiting(&self) -> bool {
        self.deployment.is_waiting()
    }

    pub fn has_unapplied_marks(&self) -> bool {
        self.deployment.marks.are_unapplied() && !self.is_attached()
    }

    /// A run that the operator only went to look at is not the console's failure.
    pub fn error(&self) -> Option<&Error> {
        match &self.deployment.attached {
            Some(attached) if !attached.is_launched => None,
            _ => self.deployment.error(),
        }
    }

    pub fn last_applied(&self) -> Option<&Applied> {
        self.deployment.last_applied.as_ref()
    }

    pub fn errors_of_preview(&self) -> Prose {
        match self.deployment.phase {
            Phase::PreviewFailed(_) if self.error().is_some() => summary::errors(self.table()),
            _ => Prose::default(),
        }
    }

    pub fn is_rollback(&self) -> bool {
        self.deployment.request.rolls_back_to().is_some()
    }

    pub fn calls_for_preview(&self, stack: &Shared) -> bool {
        freshness::calls_for_preview(&self.deployment, stack)
    }

    /// The resource's step, if that comes from a run of the program, and the run's request.
    pub fn declaration(&self, urn: &Urn) -> Option<(&Arc<Step>, &Request)> {
        let request = &self.deployment.request;
        let row = self.table().row_of(urn).filter(|_| request.operation == Operation::Update)?;
        Some((row.step(), request))
    }

    pub fn is_on_rename(&self) -> bool {
        self.selected().is_some_and(|row| self.table().layout().rename(row.urn()).is_some())
    }

    pub fn is_on_existing_object(&self) -> bool {
        self.selected().is_some_and(existing::has_failed_since_it_exists)
    }

    /// Brings the tally and the list up to date.
    pub fn relist(&mut self) {
        if self.deployment.table.recount() {
            self.steps.list.invalidate();
        }
        let is_previewing = matches!(self.deployment.phase, Phase::Previewing { .. });
        self.steps.refresh(&self.deployment.table, is_previewing);
    }

    pub fn is_selection_known(&self, focus: Focus) -> bool {
        !is_in_graph(focus) && self.visible.is_known(self.selected())
    }

    pub fn keep_selection_known(&mut self) {
        self.relist();
        self.visible.know(self.steps.selected(&self.deployment.table));
    }

    /// The rows that a command acts on. Says why not, unless the operator can see which they are.
    fn take_chosen(&mut self, cx: &mut Context) -> Option<Vec<usize>> {
        let is_list_hidden = cx.focus.is_zoomed && cx.focus.pane != Pane::List;
        if self.is_selection_hidden(cx.focus) || (is_list_hidden && self.steps.list.has_range()) {
            let key = cx.key(Command::NextPane);
            cx.refuse(format!("This pane does not show what is selected; {key} leads to the list"));
            return None;
        }
        if !self.visible.is_known(self.selected()) {
            cx.refuse("The selection has just moved; look at it, and press the key again");
            return None;
        }
        let listed = self.steps.list.take_chosen();
        // The graph has a node for each, and one of them selected.
        Some(if is_in_graph(cx.focus) { listed } else { self.steps.folds.with_members(listed) })
    }

    /// Whether the pane with the focus has its cursor elsewhere, as on a folded component.
    fn is_selection_hidden(&self, focus: Focus) -> bool {
        is_in_graph(focus) && !self.selected().is_some_and(|row| self.steps.is_in_graph(row))
    }

    fn drawn(&mut self, frame: u64, is_covered: bool, focus: Focus) {
        let selected = self.steps.selected(&self.deployment.table);
        let is_hidden = self.is_selection_hidden(focus);
        self.visible.know(if is_hidden { None } else { selected });
        if !is_covered {
            self.visible.drawn(selected, frame);
            if self.table().tally().held > 0 {
                self.deployment.table.note_holds_drawn(frame);
            }
        }
    }

    fn mark(&mut self, mark: Mark, cx: &mut Context) {
        if self.deployment.has_plan(cx)
            && let Some(chosen) = self.take_chosen(cx)
        {
            marking::toggle(&mut self.deployment, mark, &chosen, cx);
        }
    }

    fn answer_held(&mut self, decision: Decision, cx: &mut Context) {
        if self.deployment.open_request().is_some() && decision == Decision::Run {
            return answers::propose(&self.deployment, cx);
        }
        let Some(chosen) = self.take_chosen(cx) else { return };
        if self.deployment.open_request().is_some() {
            return answers::toggle_held(&mut self.deployment, &chosen, cx);
        }
        let since = self.visible.selected_since(self.selected());
        if holds::answer(&mut self.deployment, &chosen, since, decision, cx) {
            self.steps.select_first(&self.deployment.table, |row| row.is_held());
        }
    }
}

impl View for ReviewView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.steps.list
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        self.relist();
        if matches!(self.deployment.phase, Phase::Previewing { .. })
            && self.deployment.attached.is_none()
            && let Some(stored) = cx.stack.stored.ready()
        {
            self.steps.show_recorded(&stored.resources);
        }
        if matches!(self.deployment.phase, Phase::Ended(_) | Phase::PreviewFailed(_))
            && self.deployment.result.is_none()
        {
            self.deployment.result = Some(summary::result(&self.deployment, cx.stack));
        }
        self.steps.timeline.refresh(&self.deployment.table, cx.env.now);
        self.selected().map_or(Subject::Nothing, values_of)
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        banner::draw(&self.deployment, scene, canvas, panes.banner);
        draw::panes(&self.deployment, &self.steps, scene, canvas, panes);
    }

    fn scopes(&self, _: &Shared, focus: Focus) -> Vec<Scope> {
        let mut scopes = self.deployment.scopes();
        scopes.push(Scope::Review);
        if is_in_graph(focus) && !self.steps.timeline.is_shown {
            scopes.push(Scope::Graph);
        }
        scopes
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        let Self { deployment, steps, .. } = self;
        let table = &deployment.table;
        match command {
            Command::Approve if deployment.attached.is_some() => answers::propose(deployment, cx),
            Command::Reject => answers::reject(deployment, cx),
            Command::Approve if deployment.is_in_estate(cx.stack) => {
                cx.ask_estate(EstateIntent::Propose)
            }
            Command::Approve => approval::propose(deployment, cx),
            Command::Skip => self.mark(Mark::Skip, cx),
            Command::Target => self.mark(Mark::Target, cx),
            Command::ForceReplace => self.mark(Mark::Replace, cx),
            Command::FollowRename => {
                if self.deployment.has_plan(cx)
                    && let Some(chosen) = self.take_chosen(cx)
                {
                    existing::follow_renames(&self.deployment, &chosen, cx);
                }
            }
            Command::AdoptExisting => {
                if let Some(row) = steps.selected(table) {
                    existing::ask_for_id(deployment, row.urn(), cx);
                }
            }
            Command::ClearMarks => marking::clear(deployment, cx),
            Command::Flags => flags::show(deployment, cx),

            Command::RunHeld => self.answer_held(Decision::Run, cx),
            Command::SkipHeld => self.answer_held(Decision::Skip, cx),
            Command::Pause => deployment.toggle_pause(cx),
            Command::StepMode => deployment.toggle_confirm(Confirm::Every, cx),
            Command::HoldDestructive => deployment.toggle_confirm(Confirm::Destructive, cx),
            Command::Cancel if deployment.attached.is_some() => {
                return attached::cancel(deployment, cx);
            }
            Command::Cancel if deployment.run().is_some() => deployment.cancel(cx),
            Command::Retry | Command::Reload => cx.request(Intent::Retry),
            Command::Back if deployment.is_aside(cx.stack) => cx.request(Intent::PreviewAfresh),
            Command::Back if cx.stack.info.is_member() => cx.ask_estate(EstateIntent::Show),
            Command::Summary => summary::show(deployment, cx),

            Command::Why => {
                if let Some(row) = steps.selected(table) {
                    cx.open(Describer::new(deployment, cx.stack, cx.env.now).explain(row));
                }
            }
            Command::Links => {
                if let Some(record) = steps.selected(table).and_then(|row| row.step().record()) {
                    cx.open(super::describe::links(record, Source::Plan(table)));
                }
            }
            Command::StepTimes => steps.timeline.is_shown = !steps.timeline.is_shown,
            Command::ShowUnchanged => steps.toggle_unchanged(),
            Command::NextChange | Command::PreviousChange if cx.focus.pane != Pane::Detail => {
                steps.seek(table, command == Command::NextChange);
            }

            Command::Left if is_in_graph(cx.focus) => steps.walk(table, Direction::Left),
            Command::Right if is_in_graph(cx.focus) => steps.walk(table, Direction::Right),
            Command::GraphFocus => steps.graph.toggle_focus(),
            Command::GraphTree => steps.graph.toggle_tree(),
            Command::GraphChanges => steps.graph.toggle_changes_only(),
            Command::Open if cx.focus.pane == Pane::List && steps.open_fold(table) => {}
            Command::GraphFold if cx.focus.pane == Pane::List && steps.toggle_fold(table) => {}
            Command::GraphFold => steps.graph.toggle_fold(),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn carry_out(&mut self, intent: &Intent, cx: &mut Context) {
        match intent {
            Intent::Preview(request) => self.preview(*request.clone(), cx),
            Intent::PreviewAgain => self.preview(self.deployment.request.clone(), cx),
            Intent::Retry => self.preview(self.deployment.request_to_retry(cx.stack), cx),
            Intent::PreviewAfresh => self.start_preview(cx.stack.home.clone(), true, cx),
            Intent::PreviewChangedFiles => self.preview_changed_files(cx),
            Intent::RollBack(version) => {
                let request = cx.stack.request_for(Operation::Update);
                cx.emit(StackEffect::PrepareRollback(*version, request.into()));
            }
            Intent::AskForId(urn) => existing::ask_for_id(&self.deployment, urn, cx),
            Intent::DropPlan => self.drop_plan(cx),
            Intent::OpenPlan if self.is_attached() => cx.refuse("A run's log holds no secret"),
            Intent::OpenPlan => self.deployment.open_saved_plan(cx),
            Intent::Apply(plan) => self.apply(plan, cx),
            Intent::ApplyInEstate(request) => self.start_applying(*request.clone(), cx),
            Intent::ToggleSkips(keys) => {
                marking::toggle_named(&mut self.deployment, keys.as_deref(), cx)
            }
            Intent::ClearMarks if matches!(self.deployment.phase, Phase::Ready { .. }) => {
                marking::clear(&mut self.deployment, cx);
            }
            Intent::RunHeld(held) => {
                self.deployment.decide(held, Decision::Run, cx);
                self.steps.select_first(&self.deployment.table, |row| row.is_held());
            }
            Intent::Attach(id) => self.attach(id.clone(), false, cx),
            Intent::Answer(digest, answer) => {
                answers::send(&self.deployment, digest, answer.clone(), cx)
            }
            Intent::CancelAttached if self.is_attached() => self.deployment.cancel(cx),
            Intent::ShowStep(urn) => self.steps.select(&self.deployment.table, &urn.clone().into()),
            _ => {}
        }
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        let is_own = |run| self.deployment.run() == Some(run);
        let is_locked_out = || match &self.deployment.phase {
            Phase::PreviewFailed(error) => error.kind() == ErrorKind::Locked && !self.is_attached(),
            _ => false,
        };
        match message {
            ViewMessage::Record(run, record) if is_own(*run) => self.follow(record, cx),
            ViewMessage::RunEnded(run, layout) if is_own(*run) => self.end_run(layout, cx),
            ViewMessage::Following(run, news) => self.hear(*run, news, cx),
            ViewMessage::PlanRead(plan) => self.plan_read(plan, cx),
            ViewMessage::FilesChanged(changes) => self.deployment.freshness.note(changes),
            ViewMessage::StateChecked { plan, has_moved, is_polled } => {
                freshness::state_checked(&mut self.deployment, plan, *has_moved, *is_polled);
                freshness::poll_state(&mut self.deployment, cx);
            }
            ViewMessage::OwnLockChanged => freshness::poll_state(&mut self.deployment, cx),
            ViewMessage::Rollback(version, prepared) => {
                self.rollback_prepared(*version, prepared, cx)
            }
            ViewMessage::Drawn { frame, is_covered } if cx.focus.tab == Tab::Review => {
                freshness::note_seen(&mut self.deployment, cx.stack);
                self.drawn(*frame, *is_covered, cx.focus);
            }
            ViewMessage::Entered => {
                self.visible = VisibleSelection::default();
                self.deployment.table.forget_holds_drawn();
                freshness::check_state(&self.deployment, cx);
            }
            ViewMessage::Leaving => self.deployment.stop_starting_steps(cx),
            ViewMessage::LockReleased if is_locked_out() => {
                cx.tell("The lock was released");
                cx.request(Intent::PreviewAgain);
            }
            _ => {}
        }
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        let table = &self.deployment.table;
        match (pane, motion) {
            (Pane::Upper, Motion::Rows(..0)) => self.steps.walk(table, Direction::Up),
            (Pane::Upper, Motion::Rows(_)) => self.steps.walk(table, Direction::Down),
            _ => self.steps.list.go(motion),
        }
    }

    fn click(&mut self, pane: Pane, at: Position) {
        if pane == Pane::List {
            self.steps.list.click(at);
        } else if !self.steps.timeline.is_shown
            && let Some(urn) = self.steps.graph.hit(at)
        {
            self.steps.select(&self.deployment.table, &urn.into());
        }
    }

    fn selected_urn<'v>(&'v self, _: &'v Shared) -> Option<&'v Urn> {
        self.selected().map(Row::urn)
    }

    fn source<'v>(&'v self, _: &'v Shared) -> Source<'v> {
        Source::Plan(self.table())
    }

    fn panes(&self) -> &'static [Pane] {
        &[Pane::List, Pane::Detail, Pane::Upper]
    }

    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        draw::arrange(body, focus)
    }

    fn banner_height(&self, area: Rect) -> u16 {
        banner::height(&self.deployment, area)
    }

    fn shows_diffs(&self) -> bool {
        true
    }
}

fn is_in_graph(focus: Focus) -> bool {
    focus.tab == Tab::Review && focus.pane == Pane::Upper
}

fn values_of(row: Row) -> Subject {
    if let Some(Hold { approved: Some(approved), why, .. }) = row.hold()
        && *why != HoldReason::Requested
    {
        Subject::Held { approved: approved.clone(), now: row.step().clone() }
    } else if let Some((old, new)) = &row.state.outputs
        && row.action() == Action::Same
    {
        Subject::Maps { old: old.clone(), new: new.clone() }
    } else if row.is_adopted() {
        Subject::Records { old: None, new: row.step().new.clone() }
    } else {
        Subject::Step(row.step().clone())
    }
}

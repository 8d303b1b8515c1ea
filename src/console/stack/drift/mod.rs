//! The Drift view: a refresh that writes nothing, and what to do about each thing it finds.

mod code;
mod draw;
mod verdict;

use jiff::Timestamp;
use ratatui::layout::Rect;

use self::code::Code;
use self::verdict::Verdict;
use super::steps::{Row, StepTable};
use super::stored::needs_passphrase;
use super::view::{Context, Focus, Handled, Pane, Panes, Scene, Shared, View};
use super::{Tab, log};
use crate::automation::Request;
use crate::console::dialogs::Reader;
use crate::console::input::command::{Command, Motion, Scope};
use crate::console::intent::Intent;
use crate::console::message::{RunId, StackEffect, ViewMessage};
use crate::console::panes::diff::Subject;
use crate::console::widgets::{Canvas, List};
use crate::model::{Cancel, Error, LogRecord, Operation, RunCommand, Urn};

#[derive(Default)]
pub struct DriftView {
    check: Check,
    table: StepTable,
    /// One for each of the table's rows.
    verdicts: Vec<Verdict>,
    code: Code,
    list: List,
    shows_folded: bool,
}

#[derive(Default)]
enum Check {
    /// Not since the state last changed.
    #[default]
    NotMade,
    Running(RunId),
    Done(Timestamp),
    Failed(Error),
}

#[derive(Clone, Copy)]
pub enum DriftStanding {
    Unchecked,
    Checking,
    Found(usize),
    Failed,
}

/// A refresh that writes nothing, and reads all that it can.
pub fn as_check(mut request: Request) -> Request {
    request.operation = Operation::Refresh;
    request.options = Default::default();
    request.options.continue_on_error = true;
    // The view has its own warning.
    request.options.expect_gone = true;
    request.previewed()
}

impl DriftView {
    pub fn standing(&self) -> DriftStanding {
        match self.check {
            Check::NotMade => DriftStanding::Unchecked,
            Check::Running(_) => DriftStanding::Checking,
            Check::Done(_) => DriftStanding::Found(
                self.verdicts.iter().filter(|it| **it <= Verdict::Changed).count(),
            ),
            Check::Failed(_) => DriftStanding::Failed,
        }
    }

    fn selected(&self) -> Option<Row<'_>> {
        self.list.selected().map(|index| self.table.row(index))
    }

    fn start(&mut self, cx: &mut Context) {
        if !cx.must_wait() {
            self.start_with(as_check(cx.stack.home.clone()), cx);
        }
    }

    fn start_with(&mut self, request: Request, cx: &mut Context) {
        self.forget(cx);
        self.check = Check::Running(cx.start_unlocked_run(request));
    }

    fn cancel(&self, cx: &mut Context) {
        if let Check::Running(run) = self.check {
            cx.emit(StackEffect::Steer(run, RunCommand::Cancel(Cancel::Abandoning)));
        }
    }

    fn forget(&mut self, cx: &mut Context) {
        self.cancel(cx);
        self.check = Check::NotMade;
        self.table = StepTable::default();
        self.verdicts.clear();
        self.code = Code::default();
        self.list.reset();
    }

    fn follow(&mut self, record: &LogRecord, cx: &mut Context) {
        log::follow_preview(record, cx);
        let index = self.table.apply(record);
        self.verdicts.resize(self.table.state().steps().len(), Verdict::Same);
        if let Some(index) = index {
            self.verdicts[index] = Verdict::of(self.table.row(index));
            self.list.invalidate();
        }
    }

    fn end(&mut self, cx: &mut Context) {
        self.check = match &self.table.state().error {
            None => Check::Done(cx.env.now),
            Some(error) => {
                if needs_passphrase(error) {
                    cx.report(error, Some(Intent::CheckDrift));
                }
                Check::Failed(cx.stack.info.advice.apply_to_error(error))
            }
        };
        if cx.stack.tells_from_afar() {
            cx.tell("The check for drift has ended");
        }
        self.relist();
        self.list.go(Motion::Top);
    }

    fn relist(&mut self) {
        if !self.list.is_stale() {
            return;
        }
        let listed = self.table.rows().filter(|row| {
            let verdict = self.verdicts[row.index];
            let [_, word, _] = verdict.look();
            let record = row.step().record().map(AsRef::as_ref);
            (self.shows_folded || verdict < Verdict::Ignored)
                && self.list.filter().matches(&[row.words(), word], record)
        });
        let mut listed: Vec<_> = listed.map(|row| row.index).collect();
        listed.sort_by_key(|index| (self.verdicts[*index], self.table.row(*index).words()));
        self.list.refill(listed);
    }

    /// Those of the chosen resources that have drifted, if any has.
    fn take_chosen(&mut self, cx: &mut Context) -> Option<Vec<Urn>> {
        let mut chosen = self.list.take_chosen();
        chosen.retain(|index| self.verdicts[*index] != Verdict::Same);
        if chosen.is_empty() {
            cx.refuse("There is no drift here");
            return None;
        }
        Some(chosen.into_iter().map(|index| self.table.row(index).urn().clone()).collect())
    }

    /// A refresh adopts the drift, and an update reverts it. Either is reviewed like any other run.
    fn settle(&mut self, operation: Operation, cx: &mut Context) {
        let Some(chosen) = self.take_chosen(cx) else { return };
        let mut request = cx.stack.bare_request(operation);
        request.options.targets = chosen.iter().map(Urn::to_pattern).collect();
        request.options.refresh = operation == Operation::Update;
        cx.request(Intent::Preview(request.into()));
    }
}

impl View for DriftView {
    fn list(&mut self, _: Pane) -> &mut List {
        &mut self.list
    }

    fn refresh(&mut self, cx: &mut Context) -> Subject {
        self.code.bring_up_to_date(cx);
        self.relist();
        self.selected().map_or(Subject::Nothing, |row| Subject::Step(row.step().clone()))
    }

    fn draw(&self, scene: &Scene, canvas: &mut Canvas, panes: Panes) {
        self.draw_banner(scene, canvas, panes.banner);
        self.draw_list(scene, canvas, panes.list);
        let (title, about) = match self.selected() {
            Some(row) => {
                (canvas.title(row.urn().name(), row.urn().type_token()), self.about(row, scene))
            }
            None => Default::default(),
        };
        scene.draw_detail(canvas, panes.detail, title, &about);
    }

    fn scopes(&self, _: &Shared, _: Focus) -> Vec<Scope> {
        vec![Scope::Drift]
    }

    fn command(&mut self, command: Command, cx: &mut Context) -> Handled {
        match command {
            Command::Reload => self.start(cx),
            Command::Cancel if matches!(self.check, Check::Running(_)) => self.cancel(cx),
            Command::Adopt => self.settle(Operation::Refresh, cx),
            Command::Revert => self.settle(Operation::Update, cx),
            Command::Patch => {
                if let Some(chosen) = self.take_chosen(cx) {
                    self.code.ask_for_patch(chosen, cx);
                }
            }
            Command::Why => {
                if let Some(row) = self.selected() {
                    cx.open(Reader::new(row.urn().name(), self.explain(row, cx.stack)));
                }
            }
            Command::ShowUnchanged => {
                self.shows_folded = !self.shows_folded;
                self.list.invalidate();
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn carry_out(&mut self, intent: &Intent, cx: &mut Context) {
        match intent {
            Intent::CheckDrift => self.start(cx),
            Intent::ApplyPatch(patch) => cx.emit(StackEffect::ApplyPatch(patch.clone())),
            Intent::CheckDriftInEstate(request) => self.start_with(*request.clone(), cx),
            _ => {}
        }
    }

    fn receive(&mut self, message: &ViewMessage, cx: &mut Context) {
        match (message, &self.check) {
            (ViewMessage::Record(run, record), Check::Running(own)) if run == own => {
                self.follow(record, cx);
            }
            (ViewMessage::RunEnded(run, layout), Check::Running(own)) if run == own => {
                self.code = Code::of(&layout.plan);
                self.end(cx);
            }
            (ViewMessage::FilesChanged(changes), _) => self.code.note(changes),
            (ViewMessage::DriftExplained(run, report), _) => self.code.explained(*run, report, cx),
            (ViewMessage::PatchMade(patch), _) => code::propose(patch, cx),
            (ViewMessage::PatchApplied, _) => self.code.patch_applied(cx),
            (ViewMessage::Shown(Tab::Drift), Check::NotMade) if !cx.stack.is_applying => {
                self.start(cx);
            }
            (ViewMessage::StateChanged, _) => self.forget(cx),
            _ => {}
        }
    }

    fn selected_urn<'v>(&'v self, _: &'v Shared) -> Option<&'v Urn> {
        self.selected().map(Row::urn)
    }

    fn arrange(&self, body: Rect, focus: Pane) -> Panes {
        Panes::fitting_list(body, focus, self.list.items().len())
    }

    fn shows_diffs(&self) -> bool {
        true
    }

    fn is_busy(&self) -> bool {
        matches!(self.check, Check::Running(_)) || self.code.is_busy()
    }
}

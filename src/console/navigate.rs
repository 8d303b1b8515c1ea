//! Commands that mean the same in every view, and the way to those that do not.

use ratatui::layout::Position;

use super::dialogs::{Layer, Question};
use super::input::command::{Command, Motion};
use super::intent::Intent;
use super::message::Effect;
use super::panes::graph::Direction;
use super::state::{Console, Pane, Tab};
use super::widgets::{Field, Prose};
use crate::model::Operation;

impl Console {
    pub fn command(&mut self, command: Command) {
        use Command::*;
        if command.writes() && self.place.read_only {
            return self.refuse("The console is read-only");
        }
        if (command.writes() || command == Stacks) && self.must_wait() {
            return;
        }
        match command {
            Down | Up | PageDown | PageUp | Top | Bottom => {
                command.motion().into_iter().for_each(|motion| self.go(self.focus, motion));
            }
            Left | Right if self.in_graph() => {
                self.review.walk(if command == Left { Direction::Left } else { Direction::Right });
            }
            Left => self.step_out(),
            Right => self.step_in(),
            NextChange | PreviousChange => self.seek(command == NextChange),
            Open if self.focus == Pane::Detail => self.values.toggle_fold(),
            Open if self.tab == Tab::Log => self.open_log_entry(),
            Open => self.step_in(),
            Back => self.back(),
            NextPane | PreviousPane => self.turn_focus(command == NextPane),
            Zoom => self.zoomed = !self.zoomed,
            Filter => {
                let field = Field::holding(self.list().filter().text());
                self.open(Layer::Filter(field));
            }
            MarkRange => self.list().toggle_range(),
            MarkAll => self.list().mark_all(),
            Reload => self.reload(),

            ShowReview => self.show(Tab::Review),
            ShowState => self.show(Tab::State),
            ShowDrift => self.show(Tab::Drift),
            ShowHistory => self.show(Tab::History),
            ShowOutputs => self.show(Tab::Outputs),
            ShowLog => self.show(Tab::Log),
            ShowRecovery => self.show(Tab::Recovery),
            Stacks => self.ask(Effect::ListStacks),
            Theme => self.pick_theme(),
            Palette => self.open_palette(),
            Help => self.open_help(),
            Quit => self.quit(),
            Cancel if self.review.is_running() => self.cancel(),
            Cancel if self.drift.is_running() => self.cancel_drift(),
            Cancel => self.quit(),
            Confirm | Decline => {}

            Approve => self.propose(),
            Skip | Target | ForceReplace => self.mark(command),
            ClearMarks => self.clear_marks(),
            Flags => self.show_flags(),
            RunHeld | SkipHeld => self.answer_held(command == RunHeld),
            Pause => self.toggle_pause(),
            StepMode => self.toggle_confirm(crate::automation::Confirm::Every),
            HoldDestructive => self.toggle_confirm(crate::automation::Confirm::Destructive),
            Retry => self.retry(),
            Summary => self.show_summary(),
            Why if self.tab == Tab::State => self.explain_resource(),
            Why => self.explain_step(),
            ShowUnchanged if self.tab == Tab::Drift => self.drift.toggle_folded(),
            ShowUnchanged => self.review.toggle_unchanged(),
            PreviewUpdate => self.preview(self.review.request_for(Operation::Update)),
            PreviewRefresh => self.preview(self.review.request_for(Operation::Refresh)),
            PreviewDestroy => self.preview(self.review.request_for(Operation::Destroy)),
            GraphFocus => self.review.graph.toggle_focus(),
            GraphTree => self.review.graph.toggle_tree(),
            GraphChanges => self.review.graph.toggle_changes_only(),
            GraphFold => self.review.graph.toggle_fold(),

            Links => self.pick_link(),
            Timeline => self.show_timeline(),
            Protect | Taint | Rename | Remove => self.edit_resources(command),
            Adopt | Revert => self.settle_drift(command == Adopt),
            Compare => self.history.toggle_base(),
            Restore => self.restore(),
            Unlock | ClearPending | ImportPending | Repair => self.recover(command),

            Reveal => self.reveal(),
            Copy => self.copy_selected(),
            Trace => self.trace(),
            SideBySide => self.values.toggle_side_by_side(),
            Unfold => self.values.toggle_all(),
        }
    }

    pub fn show(&mut self, tab: Tab) {
        if self.place.stack.is_none() && tab != Tab::Review {
            return self.ask(Effect::ListStacks);
        }
        (self.tab, self.zoomed) = (tab, false);
        self.set_focus(tab.panes()[0]);
        if tab == Tab::Drift && self.drift.is_unchecked() && !self.review.is_applying() {
            self.check_drift();
        }
    }

    pub fn set_focus(&mut self, pane: Pane) {
        if self.tab.panes().contains(&pane) {
            self.focus = pane;
            self.values.conceal();
        }
    }

    pub fn in_graph(&self) -> bool {
        self.tab == Tab::Review && self.focus == Pane::Upper
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        match (pane, motion) {
            (Pane::Detail, Motion::HalfPages(_)) => self.values.scroll(motion),
            (Pane::Detail, _) => self.values.go(motion),
            (Pane::Upper, Motion::Rows(rows)) if self.tab == Tab::Review => {
                self.review.walk(if rows < 0 { Direction::Up } else { Direction::Down });
            }
            (Pane::Upper, _) if self.tab == Tab::History => self.history.versions.go(motion),
            (Pane::List, _) if self.tab == Tab::History => self.history.changes.go(motion),
            _ => self.list().go(motion),
        }
    }

    fn seek(&mut self, forward: bool) {
        match (self.tab, self.focus) {
            (Tab::Review, Pane::List | Pane::Upper) => self.review.seek(forward),
            (Tab::Log, _) => self.log.seek(forward),
            (_, Pane::Detail) => self.values.next_change(forward),
            (_, pane) => self.go(pane, Motion::Rows(if forward { 1 } else { -1 })),
        }
    }

    fn step_in(&mut self) {
        let from_versions = self.tab == Tab::History && self.focus == Pane::Upper;
        self.set_focus(if from_versions { Pane::List } else { Pane::Detail });
    }

    fn step_out(&mut self) {
        self.set_focus(if self.focus == Pane::Detail { Pane::List } else { self.tab.panes()[0] });
    }

    fn turn_focus(&mut self, forward: bool) {
        let panes = self.tab.panes();
        let at = panes.iter().position(|pane| *pane == self.focus).unwrap_or(0);
        self.set_focus(panes[(at + if forward { 1 } else { panes.len() - 1 }) % panes.len()]);
    }

    /// Undoes one thing, the most fleeting first.
    fn back(&mut self) {
        if self.list().drop_range() || std::mem::take(&mut self.zoomed) {
            return;
        }
        if self.focus != self.tab.panes()[0] {
            self.step_out();
        } else if !self.list().filter().is_empty() {
            self.list().clear_filter();
        } else if self.tab == Tab::History {
            self.history.drop_marks();
        } else if self.tab == Tab::Review && self.review.is_aside() {
            self.preview_afresh();
        }
    }

    fn reload(&mut self) {
        match self.tab {
            Tab::Review => self.retry(),
            Tab::Drift => self.check_drift(),
            Tab::History => self.history.invalidate(),
            Tab::Outputs => self.ask(Effect::OpenEnvironments),
            Tab::State | Tab::Recovery => self.load_stored(),
            Tab::Log => {}
        }
    }

    fn pane_at(&self, at: Position) -> Option<Pane> {
        let regions = self.regions.borrow();
        regions.panes.iter().find(|(_, area)| area.contains(at)).map(|(pane, _)| *pane)
    }

    pub fn click(&mut self, at: Position) {
        let tab = self.regions.borrow().tabs.iter().find(|(_, area)| area.contains(at)).copied();
        if let Some((tab, _)) = tab {
            return self.show(tab);
        }
        let Some(pane) = self.pane_at(at) else { return };
        self.set_focus(pane);
        match pane {
            Pane::Detail => self.values.click(at),
            _ if self.in_graph() => {
                if let Some(urn) = self.review.graph.hit(at) {
                    self.review.select(&urn.into());
                }
            }
            _ => self.list().click(at),
        }
    }

    pub fn wheel(&mut self, at: Position, rows: isize) {
        match self.pane_at(at) {
            Some(Pane::Detail) => self.values.scroll(Motion::Rows(rows)),
            Some(pane) => self.go(pane, Motion::Rows(rows)),
            None => {}
        }
    }

    fn quit(&mut self) {
        let loss = if self.review.is_applying() {
            "No further step will start. The console closes once the running ones have finished."
        } else if self.review.marks.are_unapplied() {
            "Your skips and targets have not been applied, and will be forgotten."
        } else if self.has_marks_elsewhere {
            "Your skips and targets on another stack have not been applied, and will be forgotten."
        } else {
            return self.leave();
        };
        self.open(Question::new("Leave?", Prose::of(loss, "text"), "leave", Intent::Quit));
    }

    pub fn leave(&mut self) {
        if self.review.is_applying() {
            self.leaving = true;
            self.stop_starting_steps();
        } else {
            self.ask(Effect::Quit);
        }
    }

    /// A slow backend may bring the picker up only after an approval.
    pub fn open_stack(&mut self, name: String, create: bool) {
        if !self.must_wait() {
            self.ask(Effect::OpenStack { name, create });
        }
    }
}

//! The commands that mean the same in every view, and the mouse.

use ratatui::layout::Position;

use super::{StackScreen, values};
use crate::console::input::command::{Command, Motion, Scope};
use crate::console::intent::Intent;
use crate::console::message::{StackEffect, ViewMessage};
use crate::console::stack::view::{Env, Handled, Pane, View};
use crate::console::stack::{Tab, across, blame, production, source};
use crate::console::widgets::List;
use crate::model::Operation;

impl StackScreen {
    /// The keymap's scopes that apply under any dialog, narrowest first.
    pub fn scopes(&self) -> Vec<Scope> {
        let mut scopes = self.view().scopes(&self.shared, self.focus);
        if self.focus.pane == Pane::Detail {
            scopes.push(Scope::Detail);
        }
        if self.view().panes().contains(&Pane::Detail) {
            scopes.push(Scope::Values);
        }
        scopes.extend([Scope::Moving, Scope::Global]);
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    /// The list that the keys move in, or that the focused pane describes.
    pub fn list(&mut self) -> &mut List {
        self.views.get_mut(self.focus.tab).list(self.focus.pane)
    }

    pub fn command(&mut self, command: Command, env: Env) {
        if command.writes() && self.act(env, |_, _, cx| cx.must_wait()) {
            return;
        }
        if command == Command::Back && self.go_back() {
            return;
        }
        if self.offer(self.focus.tab, command, env) == Handled::Yes {
            return;
        }
        let pane = self.focus.pane;
        if let Some(motion) = command.motion() {
            return self.go(pane, motion);
        }
        match command {
            Command::Show(tab) => self.show(tab, env),
            Command::Open if pane == Pane::Detail => self.values.toggle_fold(),
            Command::Open | Command::Right => self.step_in(),
            Command::Left => self.step_out(),
            Command::NextChange | Command::PreviousChange if pane == Pane::Detail => {
                self.values.next_change(command == Command::NextChange);
            }
            Command::NextChange => self.go(pane, Motion::Rows(1)),
            Command::PreviousChange => self.go(pane, Motion::Rows(-1)),
            Command::NextPane => self.turn_focus(1),
            Command::PreviousPane => self.turn_focus(-1),
            Command::Zoom => self.focus.is_zoomed = !self.focus.is_zoomed,
            Command::MarkRange => self.list().toggle_range(),
            Command::MarkAll => self.list().mark_all(),

            Command::PreviewUpdate => self.preview(Operation::Update, env),
            Command::PreviewRefresh => self.preview(Operation::Refresh, env),
            Command::PreviewDestroy => self.preview(Operation::Destroy, env),

            Command::Search => self.act(env, |_, _, cx| cx.open(across::ask_what_to_search())),
            Command::CompareStacks => {
                self.act(env, |_, _, cx| cx.open(across::ask_what_to_compare_with()))
            }
            Command::Source | Command::EditSource | Command::Blame => self.look_into(command, env),
            Command::Production => self.act(env, |_, _, cx| production::propose(cx)),
            Command::Runs => self.emit(StackEffect::ListRuns),
            Command::Reveal => self.reveal(env),
            Command::Copy => self.copy(env),
            Command::Trace => self.act(env, |views, pane, cx| {
                values::trace(pane, views.get(cx.focus.tab), cx);
            }),
            Command::SideBySide => self.values.toggle_side_by_side(),
            Command::Unfold => self.values.toggle_all(),
            _ => {}
        }
    }

    /// Cancels the run of the first view that has one. Returns whether any had.
    pub fn cancel(&mut self, env: Env) -> bool {
        Tab::ALL.iter().any(|tab| self.offer(*tab, Command::Cancel, env) == Handled::Yes)
    }

    pub fn click(&mut self, at: Position) {
        let Some(pane) = self.pane_at(at) else { return };
        self.set_focus(pane);
        match pane {
            Pane::Detail => self.values.click(at),
            _ => self.views.get_mut(self.focus.tab).click(pane, at),
        }
    }

    pub fn wheel(&mut self, at: Position, rows: isize) {
        match self.pane_at(at) {
            Some(Pane::Detail) => self.values.scroll(Motion::Rows(rows)),
            Some(pane) => self.go(pane, Motion::Rows(rows)),
            None => {}
        }
    }

    /// Whether the operator can tell where their next key moves Review's selection.
    pub fn is_selection_known(&self) -> bool {
        self.review().is_selection_known(self.focus)
    }

    /// For after a key that was pressed while the selection was known.
    pub fn keep_selection_known(&mut self) {
        self.views.review.keep_selection_known();
    }

    /// Hides a secret that is revealed.
    pub fn conceal(&mut self) {
        self.values.conceal();
    }

    pub(super) fn view(&self) -> &dyn View {
        self.views.get(self.focus.tab)
    }

    pub(super) fn show(&mut self, tab: Tab, env: Env) {
        self.focus.tab = tab;
        self.focus.is_zoomed = false;
        self.set_focus(self.first_pane());
        self.post(&ViewMessage::Shown(tab), env);
    }

    fn offer(&mut self, tab: Tab, command: Command, env: Env) -> Handled {
        self.act(env, |views, _, cx| views.get_mut(tab).command(command, cx))
    }

    fn preview(&mut self, operation: Operation, env: Env) {
        self.carry_out(Intent::Preview(self.shared.request_for(operation).into()), env);
    }

    fn look_into(&mut self, command: Command, env: Env) {
        self.act(env, |views, pane, cx| {
            let Some(urn) = views.get(cx.focus.tab).selected_urn(cx.stack) else { return };
            match command {
                Command::Source => source::load(urn, &views.review, cx),
                Command::EditSource => source::edit(urn, &views.review, cx),
                _ => blame::load(urn, pane, cx),
            }
        });
    }

    fn reveal(&mut self, env: Env) {
        let has_moved =
            self.act(env, |views, pane, cx| values::reveal(pane, views.get(cx.focus.tab), cx));
        if has_moved {
            self.set_focus(Pane::Detail);
        }
    }

    fn copy(&mut self, env: Env) {
        if self.scopes().contains(&Scope::Detail) {
            self.act(env, |_, pane, cx| values::copy_value(pane, cx));
        } else {
            self.act(env, |views, _, cx| values::copy_urn(views.get(cx.focus.tab), cx));
        }
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        match (pane, motion) {
            (Pane::Detail, Motion::HalfPages(_)) => self.values.scroll(motion),
            (Pane::Detail, _) => self.values.go(motion),
            _ => self.views.get_mut(self.focus.tab).go(pane, motion),
        }
    }

    /// Undoes one thing, the most fleeting first. Returns whether there was one.
    fn go_back(&mut self) -> bool {
        if self.list().has_range() {
            self.list().drop_range();
        } else if self.focus.is_zoomed {
            self.focus.is_zoomed = false;
        } else if self.focus.pane != self.first_pane() {
            self.step_out();
        } else if !self.list().filter().is_empty() {
            self.list().clear_filter();
        } else {
            return false;
        }
        true
    }

    fn step_in(&mut self) {
        let leads_to_list = self.focus.pane == Pane::Upper && self.first_pane() == Pane::Upper;
        self.set_focus(if leads_to_list { Pane::List } else { Pane::Detail });
    }

    fn step_out(&mut self) {
        let from_detail = self.focus.pane == Pane::Detail;
        self.set_focus(if from_detail { Pane::List } else { self.first_pane() });
    }

    fn turn_focus(&mut self, by: isize) {
        let panes = self.view().panes();
        let at = panes.iter().position(|pane| *pane == self.focus.pane).unwrap_or(0);
        let next = (at as isize + by).rem_euclid(panes.len() as isize);
        self.set_focus(panes[next as usize]);
    }

    fn set_focus(&mut self, pane: Pane) {
        if self.view().panes().contains(&pane) {
            self.focus.pane = pane;
            self.values.conceal();
        }
    }

    fn first_pane(&self) -> Pane {
        self.view().panes()[0]
    }

    fn pane_at(&self, at: Position) -> Option<Pane> {
        self.view().panes().iter().copied().find(|pane| self.panes.area(*pane).contains(at))
    }
}

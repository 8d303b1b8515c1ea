//! Draws the open view, and tells the header and the footer what to say of it.

use jiff::SignedDuration;
use ratatui::layout::Constraint::Length;
use ratatui::layout::{Margin, Rect};

use super::StackScreen;
use crate::console::input::command::Command;
use crate::console::message::ViewMessage;
use crate::console::stack::Tab;
use crate::console::stack::view::{Env, Panes, Scene, rows};
use crate::console::widgets::Canvas;

const SPINNER_TICK: SignedDuration = SignedDuration::from_millis(100);
const CLOCK_TICK: SignedDuration = SignedDuration::from_secs(1);

impl StackScreen {
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, env: Env) {
        let view = self.view();
        let [banner, body] = rows(area, Length(view.banner_height(area)));
        let mut panes = if self.focus.is_zoomed {
            Panes::only(self.focus.pane, body)
        } else {
            view.arrange(body, self.focus.pane)
        };
        panes.banner = banner.inner(Margin::new(1, 0));
        let scene = Scene {
            stack: &self.shared,
            plan: self.review().table(),
            focus: self.focus.pane,
            now: env.now,
            keymap: env.keymap,
            scopes: &self.scopes(),
            values: &self.values,
        };
        view.draw(&scene, canvas, panes);
        self.panes = panes;
    }

    /// Notes what is in sight in this frame.
    pub fn drawn(&mut self, frame: u64, is_covered: bool, env: Env) {
        self.post(&ViewMessage::Drawn { frame, is_covered }, env);
    }

    pub fn tab(&self) -> Tab {
        self.focus.tab
    }

    /// The tabs to show, each with its role in the theme.
    pub fn tabs(&self) -> Vec<(Tab, &'static str)> {
        let mut tabs = Vec::new();
        for &tab in Tab::ALL {
            if tab == self.focus.tab {
                tabs.push((tab, "tab.active"));
            } else if let Some(role) = self.views.get(tab).tab_role(&self.shared) {
                tabs.push((tab, role));
            }
        }
        tabs
    }

    /// Whether the command would do anything just now.
    pub fn has_use_for(&self, command: Command) -> bool {
        match command {
            _ if command.writes() && (self.info().read_only || self.shared.is_applying) => false,
            Command::FollowRename => self.review().is_on_rename(),
            Command::AdoptExisting => self.review().is_on_existing_object(),
            Command::StepTimes => self.review().table().is_live(),
            Command::Trace => !self.info().is_estate(),
            Command::Detach => self.shared.is_applying,
            Command::StepMode | Command::HoldDestructive | Command::ForceReplace => {
                !self.review().is_attached() || self.review().is_running()
            }
            Command::NextPane | Command::Zoom => self.view().panes().len() > 1,
            Command::SideBySide | Command::Unfold => self.view().shows_diffs(),
            _ => true,
        }
    }

    /// How soon what is shown of this stack changes with no message.
    pub fn next_tick(&self) -> Option<SignedDuration> {
        if self.review().is_waiting() {
            Some(CLOCK_TICK)
        } else if self.review().is_running() || (self.shared.is_active && self.view().is_busy()) {
            Some(SPINNER_TICK)
        } else {
            None
        }
    }
}

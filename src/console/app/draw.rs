//! Draws a frame: the header, the active stack's view, the footer and any dialogs.

use jiff::SignedDuration;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Size};

use super::header::{Header, OtherStack};
use super::{App, footer};
use crate::console::dialogs::Dialogs;
use crate::console::stack::{Env, StackScreen};
use crate::console::widgets::{Canvas, Prose};

const SMALLEST: Size = Size::new(40, 10);

impl App {
    /// `frame` is the number that a key will have to come after to answer what is drawn here.
    pub fn draw(&mut self, buffer: &mut Buffer, frame: u64) {
        self.active_since.get_or_insert(frame);
        let area = buffer.area;
        if area.width < SMALLEST.width || area.height < SMALLEST.height {
            let plea = format!("plumb needs {}x{} to draw in", SMALLEST.width, SMALLEST.height);
            let canvas = &mut Canvas { buffer, theme: &self.settings.theme };
            Prose::of(plea, "warning").draw(canvas, area, 0);
            self.tabs.clear();
        } else {
            self.draw_parts(buffer);
            self.dialogs.drawn(frame);
            let is_covered = self.dialogs.cover_the_view();
            self.with_active(|screen, env| screen.drawn(frame, is_covered, env));
        }
        self.settings.theme.finish(buffer);
    }

    /// When the screen next changes with no message, which an idle console's never does.
    pub fn next_change(&self) -> Option<SignedDuration> {
        let tick = self.stacks.values().filter_map(StackScreen::next_tick).min();
        let fading = self.notice.as_ref().map(|(_, until)| until.duration_since(self.now));
        [tick.or(fading), self.idle_lock_time()].into_iter().flatten().min()
    }

    /// For the terminal's window or tab.
    pub fn title(&self) -> String {
        let screen = self.screen();
        let Some(name) = screen.info().title() else { return "plumb".into() };
        let name = format!("plumb {name}");
        let status = if screen.info().is_estate() {
            self.other_stacks().into_iter().next()
        } else {
            OtherStack::of(screen, self.now)
        };
        match status {
            Some(other) => format!("{name}: {}", other.status),
            None => name,
        }
    }

    fn draw_parts(&mut self, buffer: &mut Buffer) {
        let area = buffer.area;
        let [top, body, bottom] = area.layout(&Layout::vertical([Length(1), Fill(1), Length(1)]));
        let canvas = &mut Canvas { buffer, theme: &self.settings.theme };
        let keymap = &self.settings.keymap;
        let env = Env { keymap, now: self.now, pressed: self.pressed };

        let others =
            if self.screen().info().is_estate() { Vec::new() } else { self.other_stacks() };
        let is_production = self.screen().is_production()
            || (self.screen().info().is_estate()
                && self.stacks.values().any(StackScreen::is_production));
        let header = Header { screen: self.screen(), others, keymap, is_production };
        self.tabs = header.draw(canvas, top);
        self.stacks[&self.active].draw(canvas, body, env);
        canvas.fill(bottom, "bar");
        if let Some((notice, _)) = &self.notice {
            canvas.line(bottom, canvas.span(format!(" {}", notice.text), notice.role));
        } else if self.dialogs.is_empty() {
            footer::draw(self.screen(), canvas, bottom, env);
        }
        self.dialogs.draw(canvas, area, keymap);
    }

    /// Those that there is something to say about, the most urgent first.
    fn other_stacks(&self) -> Vec<OtherStack<'_>> {
        let mut others = Vec::new();
        for screen in self.other_screens() {
            let dialogs = self.waiting_dialogs.get(&screen.info().id);
            let has_dialog = !dialogs.is_none_or(Dialogs::is_empty);
            let other = OtherStack::of(screen, self.now);
            if other.is_none() && has_dialog {
                others.push(OtherStack::with_message(screen));
            }
            others.extend(other);
        }
        others.sort_by_key(|other| other.urgency);
        others
    }
}

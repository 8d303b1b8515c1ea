//! The header: the active stack, what the others are doing, and the tabs.

use jiff::Timestamp;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::console::input::command::Command;
use crate::console::input::keymap::Keymap;
use crate::console::stack::review::Activity;
use crate::console::stack::{StackScreen, Tab, WIDE};
use crate::console::theme::text;
use crate::console::widgets::{Canvas, words};

/// An open stack that is not on the screen, and should not be forgotten.
pub struct OtherStack<'s> {
    name: &'s str,
    glyph: &'static str,
    pub status: String,
    pub role: &'static str,
    pub urgency: Urgency,
}

/// The most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Waiting,
    Failed,
    Running,
    Idle,
}

impl<'s> OtherStack<'s> {
    pub fn of(screen: &'s StackScreen, now: Timestamp) -> Option<Self> {
        let name = screen.info().label();
        let waiting = |status| Self {
            name,
            glyph: "‖",
            status,
            role: "status.held",
            urgency: Urgency::Waiting,
        };
        let running = |status| Self {
            name,
            glyph: words::spinner(now),
            status,
            role: "status.running",
            urgency: Urgency::Running,
        };
        Some(match screen.review().activity() {
            Activity::Held(count) => waiting(format!("{count} held")),
            Activity::Asking => waiting("waiting for approval".into()),
            Activity::Paused => waiting("paused".into()),
            Activity::Applying { done, total } => running(format!("{done} of {total} done")),
            Activity::Previewing => running("previewing".into()),
            Activity::Failed => Self {
                name,
                glyph: "✗",
                status: "failed".into(),
                role: "error",
                urgency: Urgency::Failed,
            },
            Activity::Idle if screen.holds_lock() => Self::idle(name, "holding the lock"),
            Activity::Idle => return None,
        })
    }

    pub fn with_message(screen: &'s StackScreen) -> Self {
        Self::idle(screen.info().label(), "has a message")
    }

    fn idle(name: &'s str, status: &str) -> Self {
        Self { name, glyph: "•", status: status.into(), role: "info", urgency: Urgency::Idle }
    }
}

pub struct Header<'h> {
    pub screen: &'h StackScreen,
    pub others: Vec<OtherStack<'h>>,
    pub keymap: &'h Keymap,
    pub is_production: bool,
}

impl Header<'_> {
    /// Returns where it put the tabs.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) -> Vec<(Tab, Rect)> {
        canvas.fill(area, "bar");
        let info = self.screen.info();
        let mut stack = info.title().unwrap_or("no stack".into());
        let mut stack_role = "title";
        if self.is_production {
            stack = if area.width >= 72 {
                format!(" PRODUCTION {stack} ")
            } else {
                format!(" {stack} ")
            };
            stack_role = "error.production";
        }
        let mode = self.mode(canvas, area);
        let others = self.others(canvas, area);
        let others_width: usize = others.iter().map(Span::width).sum();
        let taken = text::width(&stack) + mode.width() + others_width + 2;
        let tabs = self.draw_tabs(canvas, area, taken);
        let right = tabs.last().map_or(area.right(), |(_, first)| first.x);
        let room = Rect { width: right - area.x, ..area };

        // The stack's name is the one thing here that must never be cut off.
        let mut spare = usize::from(room.width).saturating_sub(mode.width() + 2);
        let stack = text::truncate_start(&stack, spare);
        spare = spare.saturating_sub(text::width(&stack) + others_width);
        let brand = if spare >= 7 { " plumb  " } else { " " };
        let backend = match spare.saturating_sub(brand.len() + 2) {
            ..16 => String::new(),
            spare => format!("  {}", text::truncate_start(&info.backend, spare.min(48))),
        };
        let mut spans = vec![
            canvas.span(brand, "key"),
            canvas.span(stack, stack_role),
            canvas.span(backend, "muted"),
            mode,
        ];
        spans.extend(others);
        canvas.line(room, spans);
        tabs
    }

    fn mode(&self, canvas: &Canvas, area: Rect) -> Span<'static> {
        if self.screen.info().read_only {
            canvas.span("  read-only", "warning")
        } else if self.screen.holds_lock() && area.width >= WIDE {
            canvas.span("  holding the lock", "info")
        } else {
            Span::default()
        }
    }

    /// A narrow screen has room for one name, and leaves the words to the picker.
    fn others(&self, canvas: &Canvas, area: Rect) -> Vec<Span<'static>> {
        let is_wide = area.width >= WIDE;
        let named = self.others.len().min(if is_wide { 2 } else { 1 });
        let mut spans = Vec::new();
        for other in &self.others[..named] {
            let mut label = format!("  {} {}", other.glyph, text::truncate(other.name, 16));
            if is_wide {
                label += &format!(": {}", other.status);
            }
            spans.push(canvas.span(label, other.role));
        }
        if let [next, ..] = &self.others[named..] {
            spans.push(canvas.span(format!(" +{}", self.others.len() - named), next.role));
        }
        spans
    }

    /// From the right, leaving `taken` columns if it can.
    fn draw_tabs(&self, canvas: &mut Canvas, area: Rect, taken: usize) -> Vec<(Tab, Rect)> {
        let tabs = self.screen.tabs();
        let names: usize = tabs.iter().map(|(tab, _)| tab.name().len() + 4).sum();
        let excess = (names + taken).saturating_sub(area.width.into());
        let mut room = area;
        let mut places = Vec::new();
        for (tab, role) in tabs.into_iter().rev() {
            let key = self.keymap.label(Command::Show(tab));
            let key = if key.starts_with(':') { "" } else { &key };
            // The tabs lose their margins before they lose their names.
            let label = match excess {
                _ if excess == 0 || tab == self.screen.tab() => format!(" {key} {} ", tab.name()),
                ..=5 => format!(" {key} {}", tab.name()),
                _ => format!(" {key} "),
            };
            let left = canvas.line_right(room, canvas.span(label, role));
            places.push((tab, Rect { x: left.right(), width: room.width - left.width, ..area }));
            room = left;
        }
        places
    }
}

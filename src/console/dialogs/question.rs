//! Text to read, and text to agree to.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::{Press, Reply, draw_frame, room};
use crate::console::input::command::Command;
use crate::console::input::keymap::Keymap;
use crate::console::intent::Intent;
use crate::console::widgets::{Canvas, Field, Prose, Scroll};

const WIDEST: u16 = 96;
const WIDEST_CODE: u16 = 136;

pub struct Reader {
    title: String,
    body: Prose,
    /// Keys that close it and do something: a command whose key it borrows, a word, the intent.
    offers: Vec<(Command, &'static str, Intent)>,
    /// Whether it tells how the latest run ended, and so is outdated by the next.
    pub is_summary: bool,
    widest: u16,
    pub(super) scroll: Scroll,
}

impl Reader {
    pub fn new(title: impl Into<String>, body: Prose) -> Self {
        Self {
            title: title.into(),
            body,
            offers: Vec::new(),
            is_summary: false,
            widest: WIDEST,
            scroll: Scroll::default(),
        }
    }

    #[must_use]
    pub fn with_room_for_code(self) -> Self {
        Self { widest: WIDEST_CODE, ..self }
    }

    #[must_use]
    pub fn offering(mut self, command: Command, word: &'static str, intent: Intent) -> Self {
        self.offers.push((command, word, intent));
        self
    }

    pub(super) fn press(&self, press: Press, keymap: &Keymap) -> Reply {
        let is_key_of = |command| keymap.is_key_of(press.key, command);
        match self.offers.iter().find(|(command, ..)| is_key_of(*command)) {
            Some((.., intent)) => Reply::Answer(intent.clone()),
            None if press.is(KeyCode::Enter) || is_key_of(Command::Help) => Reply::Close,
            None if press.command == Some(Command::Decline) => Reply::Close,
            None => Reply::Stay,
        }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, screen: Rect, keymap: &Keymap) {
        let (width, tallest) = room(screen, self.widest);
        let offers = self.offers.iter().map(|(command, word, _)| (keymap.label(*command), *word));
        let keys: Vec<_> = offers.chain([("esc".into(), "close")]).collect();
        let size = (width, self.body.height(width, tallest));
        let area = draw_frame(canvas, screen, &self.title, size, &keys);
        draw_body(canvas, area, &self.body, &self.scroll);
    }
}

fn draw_body(canvas: &mut Canvas, area: Rect, body: &Prose, scroll: &Scroll) {
    if let Some(more) = scroll.draw(body, canvas, area) {
        canvas
            .line_right(Rect { y: area.bottom(), height: 1, ..area }, canvas.span(more, "accent"));
    }
}

pub struct Question {
    title: String,
    body: Prose,
    /// What saying yes does, in a word.
    verb: &'static str,
    intent: Intent,
    /// A name that has to be typed in the place of a yes.
    typed_name: Option<(String, Field)>,
    mistyped: bool,
    widest: u16,
    pub(super) scroll: Scroll,
}

impl Question {
    pub fn new(title: impl Into<String>, body: Prose, verb: &'static str, intent: Intent) -> Self {
        let scroll = Scroll::default();
        Self {
            title: title.into(),
            body,
            verb,
            intent,
            typed_name: None,
            mistyped: false,
            widest: WIDEST - 16,
            scroll,
        }
    }

    #[must_use]
    pub fn with_room_for_code(self) -> Self {
        Self { widest: WIDEST_CODE, ..self }
    }

    #[must_use]
    pub fn confirmed_by_typing(self, name: &str) -> Self {
        Self { typed_name: Some((name.to_owned(), Field::default())), ..self }
    }

    /// Names the stack that the answer is for.
    pub fn name_stack(&mut self, mut stack: Prose) {
        stack.append_apart(std::mem::take(&mut self.body));
        self.body = stack;
    }

    pub(super) fn has_field(&self) -> bool {
        self.typed_name.is_some()
    }

    pub(super) fn field(&mut self) -> Option<&mut Field> {
        self.mistyped = false;
        self.typed_name.as_mut().map(|(_, field)| field)
    }

    pub(super) fn press(&mut self, press: Press) -> Reply {
        match (&self.typed_name, press.command) {
            (Some((name, field)), _) if press.is(KeyCode::Enter) => {
                self.mistyped = field.text().trim() != name;
                if self.mistyped { Reply::Stay } else { Reply::Answer(self.intent.clone()) }
            }
            (None, Some(Command::Confirm)) => Reply::Answer(self.intent.clone()),
            (None, Some(Command::Decline)) => Reply::Close,
            _ => Reply::Stay,
        }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, screen: Rect, keymap: &Keymap) {
        let (width, tallest) = room(screen, self.widest);
        let (yes, below) = match self.typed_name {
            Some(_) => ("enter".to_owned(), 2),
            None => (keymap.label(Command::Confirm), 0),
        };
        let height = self.body.height(width, tallest.saturating_sub(below));
        let keys = [(yes, self.verb), ("esc".into(), "back")];
        let area = draw_frame(canvas, screen, &self.title, (width, height + below), &keys);
        draw_body(canvas, Rect { height, ..area }.intersection(area), &self.body, &self.scroll);
        if let Some((name, field)) = &self.typed_name {
            let mut row = Rect { y: area.bottom() - 1, height: 1, ..area };
            if self.mistyped {
                row = canvas.line_right(row, canvas.span("✗ not the stack's name", "error"));
            }
            field.draw(canvas, row, &format!("Type {name} to {}: ", self.verb));
        }
    }
}

//! Dialogs, stacked in front of the views. The front one gets all input.

mod picker;
mod prompt;
mod question;

use crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Clear, Widget};

pub use self::picker::{Choice, Picker};
pub use self::prompt::Prompt;
pub use self::question::{Question, Reader};
use super::input::command::{Command, Motion, Scope};
use super::input::key::Key;
use super::input::keymap::Keymap;
use super::input::{Input, Moment};
use super::intent::Intent;
use super::widgets::{Canvas, Field};

/// One stack's dialogs.
#[derive(Default)]
pub struct Dialogs {
    /// The last one is in front.
    open: Vec<Dialog>,
    /// The first frame that had the front one in front.
    front_since: Option<u64>,
}

pub enum Dialog {
    /// Typed in the footer, and applied to the list at each key.
    Filter(Field),
    Reader(Reader),
    Question(Question),
    Picker(Picker),
    Prompt(Prompt),
}

/// What comes of an input to a dialog.
pub enum Reply {
    Stay,
    Close,
    /// It has closed with this answer.
    Answer(Intent),
    /// The key would have answered it, but was pressed before it could be read.
    TooSoon,
    /// The list behind it is to be filtered by this.
    Filter(String),
    /// The cursor of the list behind it is to move.
    Move(Motion),
}

/// A key, and what the keymap makes of it in a dialog.
#[derive(Clone, Copy)]
struct Press {
    key: Key,
    command: Option<Command>,
}

impl Press {
    fn is(self, code: KeyCode) -> bool {
        self.key.code == code
    }

    /// Esc and Ctrl-C close every dialog, whatever the keymap says.
    fn dismisses(self) -> bool {
        self.is(KeyCode::Esc) || (self.key.control && self.is(KeyCode::Char('c')))
    }
}

impl Dialogs {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn front(&self) -> Option<&Dialog> {
        self.open.last()
    }

    pub fn cover_the_view(&self) -> bool {
        self.open.iter().any(|dialog| !matches!(dialog, Dialog::Filter(_)))
    }

    pub fn is_question_unseen(&self, pressed: Moment) -> bool {
        matches!(self.front(), Some(Dialog::Question(_))) && !pressed.is_after(self.front_since)
    }

    pub fn open(&mut self, mut dialog: Dialog) {
        // The passphrase is asked for once, however many things need it.
        if let Some(retries) = dialog.awaiting_passphrase()
            && let Some(waiting) = self.open.iter_mut().find_map(Dialog::awaiting_passphrase)
        {
            return waiting.append(retries);
        }
        // What a finished job opens must not take the keys from someone who is typing or answering.
        let is_busy = |front: &Dialog| matches!(front, Dialog::Question(_)) || front.has_field();
        if self.front().is_some_and(is_busy) {
            self.open.insert(self.open.len() - 1, dialog);
        } else {
            self.open.push(dialog);
            self.front_since = None;
        }
    }

    pub fn close_summaries(&mut self) {
        let count = self.open.len();
        self.open.retain(|dialog| !matches!(dialog, Dialog::Reader(reader) if reader.is_summary));
        if self.open.len() < count && !self.front().is_some_and(Dialog::has_field) {
            self.front_since = None;
        }
    }

    pub fn input(&mut self, input: Input, keymap: &Keymap) -> Reply {
        let Some(front) = self.open.last_mut() else { return Reply::Stay };
        let mut reply = Reply::Stay;
        match (input, &mut *front) {
            (Input::Key(key, moment), _) => {
                let command = keymap.command(key, &[Scope::Dialog, Scope::Moving]);
                let press = Press { key, command };
                if !press.dismisses() && front.is_too_soon(press, moment, self.front_since) {
                    return Reply::TooSoon;
                }
                reply = front.press(press, keymap);
            }
            (Input::Paste(text), _) => {
                if let Some(field) = front.field() {
                    field.paste(&text);
                }
            }
            (Input::Wheel(_, rows), _) => front.scroll(Motion::Rows(rows)),
            (Input::Click(at), Dialog::Picker(picker)) => picker.list.click(at),
            _ => {}
        }

        let has_closed = matches!(reply, Reply::Close | Reply::Answer(_));
        match front {
            Dialog::Filter(field) if !matches!(reply, Reply::Move(_)) => {
                reply = Reply::Filter(field.text().to_owned());
            }
            Dialog::Picker(picker) => picker.narrow(),
            _ => {}
        }
        if has_closed {
            self.open.pop();
            self.front_since = None;
        }
        reply
    }

    pub fn draw(&self, canvas: &mut Canvas, screen: Rect, keymap: &Keymap) {
        for dialog in &self.open {
            match dialog {
                Dialog::Filter(field) => draw_filter(field, canvas, screen),
                Dialog::Reader(reader) => reader.draw(canvas, screen, keymap),
                Dialog::Question(question) => question.draw(canvas, screen, keymap),
                Dialog::Picker(picker) => picker.draw(canvas, screen),
                Dialog::Prompt(prompt) => prompt.draw(canvas, screen),
            }
        }
    }

    pub fn drawn(&mut self, frame: u64) {
        self.front_since.get_or_insert(frame);
    }

    /// For when they come back on the screen, and have to be read again before they are answered.
    pub fn forget_drawn(&mut self) {
        self.front_since = None;
    }
}

impl Dialog {
    pub fn has_field(&self) -> bool {
        match self {
            Self::Filter(_) | Self::Picker(_) | Self::Prompt(_) => true,
            Self::Question(question) => question.has_field(),
            Self::Reader(_) => false,
        }
    }

    fn field(&mut self) -> Option<&mut Field> {
        match self {
            Self::Filter(field) => Some(field),
            Self::Reader(_) => None,
            Self::Question(question) => question.field(),
            Self::Picker(picker) => Some(&mut picker.field),
            Self::Prompt(prompt) => Some(&mut prompt.field),
        }
    }

    /// What is to be tried again once it has the passphrase, if it asks for one.
    fn awaiting_passphrase(&mut self) -> Option<&mut Vec<Intent>> {
        match self {
            Self::Prompt(prompt) => prompt.retries(),
            _ => None,
        }
    }

    /// Whether the key would answer it, and was pressed before it could be read.
    fn is_too_soon(&self, press: Press, pressed: Moment, drawn: Option<u64>) -> bool {
        match self {
            Self::Filter(_) | Self::Reader(_) => false,
            Self::Picker(_) | Self::Prompt(_) => {
                press.is(KeyCode::Enter) && !pressed.is_after(drawn)
            }
            Self::Question(_) if self.has_field() => !pressed.is_after(drawn),
            // One letter is all that it takes, and any text may hold that.
            Self::Question(_) => {
                press.command == Some(Command::Confirm) && !pressed.responds_to(drawn)
            }
        }
    }

    fn press(&mut self, press: Press, keymap: &Keymap) -> Reply {
        if press.dismisses() {
            if let Self::Filter(field) = self {
                *field = Field::default();
            }
            return Reply::Close;
        }
        if self.field().is_some_and(|field| field.press(press.key)) {
            return Reply::Stay;
        }
        if let Some(motion) = press.command.and_then(Command::motion) {
            if matches!(self, Self::Filter(_)) {
                return Reply::Move(motion);
            }
            self.scroll(motion);
            return Reply::Stay;
        }
        match self {
            Self::Reader(reader) => reader.press(press, keymap),
            Self::Question(question) => question.press(press),
            Self::Picker(picker) => picker.press(press),
            Self::Prompt(prompt) if press.is(KeyCode::Enter) => prompt.answer(),
            Self::Filter(_) if press.is(KeyCode::Enter) => Reply::Close,
            Self::Prompt(_) | Self::Filter(_) => Reply::Stay,
        }
    }

    fn scroll(&mut self, motion: Motion) {
        match self {
            Self::Reader(reader) => reader.scroll.go(motion),
            Self::Question(question) => question.scroll.go(motion),
            Self::Picker(picker) => picker.list.go(motion),
            Self::Filter(_) | Self::Prompt(_) => {}
        }
    }
}

fn draw_filter(field: &Field, canvas: &mut Canvas, screen: Rect) {
    let footer = Rect { y: screen.bottom() - 1, height: 1, ..screen };
    Clear.render(footer, canvas.buffer);
    canvas.fill(footer, "bar");
    let help = "words narrow  !word excludes  =text searches values ";
    let room = match footer.width {
        ..80 => footer,
        _ => canvas.line_right(footer, canvas.span(help, "muted")),
    };
    field.draw(canvas, room, " /");
}

/// The size of a dialog's room on a screen.
fn room(screen: Rect, widest: u16) -> (u16, u16) {
    (screen.width.saturating_sub(8).min(widest), screen.height.saturating_sub(6))
}

/// Draws a dialog in the middle of the screen, with its keys in the lower border.
fn draw_frame(
    canvas: &mut Canvas,
    screen: Rect,
    title: &str,
    (width, height): (u16, u16),
    keys: &[(String, &str)],
) -> Rect {
    let area = screen.centered(Constraint::Length(width + 4), Constraint::Length(height + 4));
    // What is behind fades, all but the header, which names the stack.
    let behind = Rect { y: screen.y + 1, height: screen.height - 1, ..screen };
    canvas.buffer.set_style(behind, Style::reset().patch(canvas.style("border")));
    // The margin also keeps a wide character beside the dialog off its border.
    Clear.render(area.outer(Margin::new(2, 0)).intersection(screen), canvas.buffer);
    canvas.fill(area, "dialog");
    let inside = canvas.panel(area, canvas.title(title, ""), true);
    let hints = keys.iter().flat_map(|(key, meaning)| {
        ["  ".into(), canvas.span(key, "key"), canvas.span(format!(" {meaning}"), "text")]
    });
    let hints = hints.skip(1).collect();
    canvas.footnote(inside, hints);
    inside.inner(Margin::new(1, 1))
}

macro_rules! dialog_from {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Dialog {
            fn from(dialog: $kind) -> Self {
                Self::$kind(dialog)
            }
        }
    )*};
}

dialog_from!(Reader, Question, Picker, Prompt);

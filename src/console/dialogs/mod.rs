//! Dialogs, stacked in front of the views. The front one gets all input.

mod ask;
mod menus;
mod picker;
mod question;

use crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Clear, Widget};

pub use ask::Ask;
pub use picker::{Choice, Picker};
pub use question::{Question, Reader};

use super::input::command::{Command, Motion, Scope};
use super::input::key::Key;
use super::intent::Intent;
use super::message::Input;
use super::state::Console;
use super::widgets::{Canvas, Field, Filter};

pub enum Layer {
    /// Typed in the footer, and applied to the list at each key.
    Filter(Field),
    Reader(Reader),
    Question(Question),
    Picker(Picker),
    Ask(Ask),
}

/// What becomes of a layer after a key.
enum Reply {
    Stay,
    Close,
    Answer(Intent),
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
        self.is(KeyCode::Esc) || self.key.control && self.is(KeyCode::Char('c'))
    }

    fn motion(self) -> Option<Motion> {
        self.command.and_then(Command::motion)
    }
}

impl Layer {
    /// What is to be tried again once this layer has its passphrase, if it asks for one.
    pub fn awaiting_passphrase(&mut self) -> Option<&mut Vec<Intent>> {
        if let Self::Ask(ask) = self { ask.retries() } else { None }
    }

    pub fn field(&mut self) -> Option<&mut Field> {
        match self {
            Self::Filter(field) => Some(field),
            Self::Reader(_) => None,
            Self::Question(question) => question.field(),
            Self::Picker(picker) => Some(&mut picker.field),
            Self::Ask(ask) => Some(&mut ask.field),
        }
    }

    fn go(&mut self, motion: Motion) {
        match self {
            Self::Reader(reader) => reader.scroll.go(motion),
            Self::Question(question) => question.scroll.go(motion),
            Self::Picker(picker) => picker.list.go(motion),
            Self::Filter(_) | Self::Ask(_) => {}
        }
    }

    pub fn draw(&self, console: &Console, canvas: &mut Canvas, screen: Rect) {
        let keymap = &console.settings.keymap;
        match self {
            Self::Filter(field) => {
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
            Self::Reader(reader) => reader.draw(canvas, screen, keymap),
            Self::Question(question) => question.draw(canvas, screen, keymap),
            Self::Picker(picker) => picker.draw(canvas, screen),
            Self::Ask(ask) => ask.draw(canvas, screen),
        }
    }
}

impl Console {
    pub fn open(&mut self, layer: impl Into<Layer>) {
        self.values.conceal();
        // What a finished job opens must not take the keys from someone who is typing or answering.
        let is_busy =
            |front: &mut Layer| matches!(front, Layer::Question(_)) || front.field().is_some();
        if self.layers.last_mut().is_some_and(is_busy) {
            self.layers.insert(self.layers.len() - 1, layer.into());
        } else {
            self.layers.push(layer.into());
            self.front_since = None;
        }
    }

    pub fn layer_input(&mut self, input: Input) {
        let Some(mut layer) = self.layers.pop() else { return };
        let mut reply = Reply::Stay;
        match (input, &mut layer) {
            (Input::Key(key, _), layer) => {
                let scopes = [Scope::Dialog, Scope::Moving];
                let press = Press { key, command: self.settings.keymap.command(key, &scopes) };
                reply = self.press_in(layer, press);
            }
            (Input::Paste(text), layer) => layer.field().into_iter().for_each(|it| it.paste(&text)),
            (Input::Wheel(_, rows), layer) => layer.go(Motion::Rows(rows)),
            (Input::Click(at), Layer::Picker(picker)) => picker.list.click(at),
            _ => {}
        }
        match &mut layer {
            Layer::Filter(field) => {
                let filter = Filter::new(field.text()).blind_to(self.scrubber.clone());
                self.list().set_filter(filter);
            }
            Layer::Picker(picker) => picker.narrow(),
            _ => {}
        }
        if !matches!(reply, Reply::Stay) {
            self.front_since = None;
        }
        match reply {
            Reply::Stay => self.layers.push(layer),
            Reply::Close => {}
            Reply::Answer(intent) => self.carry_out(intent),
        }
    }

    /// Whether the key would answer the layer, and was pressed before that could be read.
    fn is_early(&self, layer: &mut Layer, press: Press) -> bool {
        let has_field = layer.field().is_some();
        let is_unseen = !self.pressed.is_after(self.front_since);
        match layer {
            Layer::Filter(_) | Layer::Reader(_) => false,
            Layer::Picker(_) | Layer::Ask(_) => is_unseen && press.is(KeyCode::Enter),
            Layer::Question(_) if has_field => is_unseen,
            // One letter is all that it takes, and any text may hold that.
            Layer::Question(_) => {
                press.command == Some(Command::Confirm)
                    && !self.pressed.responds_to(self.front_since)
            }
        }
    }

    fn press_in(&mut self, layer: &mut Layer, press: Press) -> Reply {
        if press.dismisses() {
            if let Layer::Filter(field) = layer {
                *field = Field::default();
            }
            return Reply::Close;
        }
        if self.is_early(layer, press) {
            self.refuse_early_key();
            return Reply::Stay;
        }
        if layer.field().is_some_and(|field| field.press(press.key)) {
            return Reply::Stay;
        }
        match (layer, press.motion()) {
            (Layer::Filter(_), Some(motion)) => self.list().go(motion),
            (layer, Some(motion)) => layer.go(motion),
            (Layer::Filter(_), None) if press.is(KeyCode::Enter) => return Reply::Close,
            (Layer::Filter(_), None) => {}
            (Layer::Reader(reader), None) => return reader.press(press, &self.settings.keymap),
            (Layer::Question(question), None) => return question.press(press),
            (Layer::Picker(picker), None) => return picker.press(press),
            (Layer::Ask(ask), None) if press.is(KeyCode::Enter) => return self.answer(ask),
            (Layer::Ask(_), None) => {}
        }
        Reply::Stay
    }
}

/// The size of a dialog's room on a screen.
fn room(screen: Rect, widest: u16) -> (u16, u16) {
    (screen.width.saturating_sub(8).min(widest), screen.height.saturating_sub(6))
}

/// Draws a dialog in the middle of the screen, with its keys in the lower border.
fn dialog(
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

macro_rules! layer_from {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Layer {
            fn from(layer: $kind) -> Self {
                Self::$kind(layer)
            }
        }
    )*};
}

layer_from!(Reader, Question, Picker, Ask);

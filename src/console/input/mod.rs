//! What the operator does, and the commands that keys stand for.

pub mod command;
pub mod key;
pub mod keymap;

use ratatui::layout::Position;

use self::key::Key;

pub enum Input {
    Key(Key, Moment),
    /// Keys that came faster than anyone types, as a paste does that the terminal does not bracket.
    Burst(Vec<Key>, Moment),
    Paste(String),
    Click(Position),
    Wheel(Position, isize),
    Resize,
    /// The terminal cannot be used any more.
    Lost,
}

/// When a key was pressed, in frames that had been drawn by then.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub frame: u64,
    /// The last frame that the operator has surely seen. It stays behind while they type on.
    pub attended: u64,
}

impl Moment {
    /// `drawn` is the first frame that showed something, if one has.
    pub fn is_after(self, drawn: Option<u64>) -> bool {
        drawn.is_some_and(|drawn| drawn <= self.frame)
    }

    /// Whether the key may be a response to that, rather than more of what was being typed.
    pub fn responds_to(self, drawn: Option<u64>) -> bool {
        drawn.is_some_and(|drawn| drawn <= self.attended)
    }
}

/// Said of a key that was pressed before what it would answer could be read.
pub const TOO_SOON: &str = "That key came too soon to be an answer; look, and press it again";

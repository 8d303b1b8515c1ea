//! Colour for plain output. Nothing means anything by its colour alone.

use crate::model::printable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    Plain,
    Bold,
    Faint,
    Red,
    Green,
    Yellow,
    Magenta,
    Cyan,
}

#[derive(Clone, Copy)]
pub(super) struct Paint {
    pub enabled: bool,
}

impl Paint {
    pub const NONE: Self = Self { enabled: false };

    /// The text, made safe for a terminal, in colour if there is to be any.
    pub fn with(self, ink: Ink, text: &str) -> String {
        let text = printable(text);
        let code = match ink {
            _ if !self.enabled || text.is_empty() => return text.into_owned(),
            Ink::Plain => return text.into_owned(),
            Ink::Bold => 1,
            Ink::Faint => 2,
            Ink::Red => 31,
            Ink::Green => 32,
            Ink::Yellow => 33,
            Ink::Magenta => 35,
            Ink::Cyan => 36,
        };
        format!("\u{1b}[{code}m{text}\u{1b}[0m")
    }
}

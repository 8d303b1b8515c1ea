//! Colour for plain output. Nothing means anything by its colour alone.

use crate::model::printable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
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
pub(super) struct Styling {
    pub enabled: bool,
}

impl Styling {
    pub const NONE: Self = Self { enabled: false };

    /// The text, made safe for a terminal, in colour if there is to be any.
    pub fn apply(self, style: Style, text: &str) -> String {
        let text = printable(text);
        let code = match style {
            _ if !self.enabled || text.is_empty() => return text.into_owned(),
            Style::Plain => return text.into_owned(),
            Style::Bold => 1,
            Style::Faint => 2,
            Style::Red => 31,
            Style::Green => 32,
            Style::Yellow => 33,
            Style::Magenta => 35,
            Style::Cyan => 36,
        };
        format!("\u{1b}[{code}m{text}\u{1b}[0m")
    }
}

//! A key press, and its name in a keymap.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Key {
    pub code: KeyCode,
    pub control: bool,
    pub alt: bool,
}

const NAMES: [(&str, KeyCode); 16] = [
    ("space", KeyCode::Char(' ')),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

impl Key {
    pub const ENTER: Self = Self { code: KeyCode::Enter, control: false, alt: false };

    /// A line feed arrives as Ctrl-J.
    pub fn ends_line(self) -> bool {
        self.code == KeyCode::Enter || self.control && self.code == KeyCode::Char('j')
    }

    /// Whether pasted text could hold it.
    pub fn is_text(self) -> bool {
        self.typed().is_some() || self.ends_line() || self.code == KeyCode::Tab
    }

    /// The character that it types, if it types one.
    pub fn typed(self) -> Option<char> {
        if self.control || self.alt { None } else { self.code.as_char() }
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self {
            code: event.code,
            control: event.modifiers.contains(KeyModifiers::CONTROL),
            alt: event.modifiers.contains(KeyModifiers::ALT),
        }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut rest = text;
        let mut take = |prefix: &str| {
            let found = rest.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix));
            if found {
                rest = &rest[prefix.len()..];
            }
            found
        };
        let control = take("ctrl-");
        let alt = take("alt-");
        let name = rest.to_lowercase();
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, code)| *code);
        let function = name.strip_prefix('f').and_then(|number| number.parse().ok());
        // A terminal cannot tell Ctrl-C from Ctrl-c.
        let character = if control { name.parse().ok() } else { rest.parse().ok() };
        let code = named.or(function.map(KeyCode::F)).or(character.map(KeyCode::Char));
        code.map(|code| Self { code, control, alt }).ok_or_else(|| {
            format!("{text:?} is not a key; write one like \"x\", \"space\", \"ctrl-d\" or \"f5\"")
        })
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.control { "ctrl-" } else { "" })?;
        f.write_str(if self.alt { "alt-" } else { "" })?;
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::F(number)) => write!(f, "f{number}"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_in_one_spelling() {
        let written = ["G", "f", "F5", "Ctrl-D", "alt-Enter", "shift-tab", " ", "-", "é"];
        assert_eq!(
            written.map(|name| name.parse::<Key>().unwrap().to_string()),
            ["G", "f", "f5", "ctrl-d", "alt-enter", "shift-tab", "space", "-", "é"]
        );
        assert!(["", "ctrl-", "gg", "cmd-q"].iter().all(|name| name.parse::<Key>().is_err()));
    }
}

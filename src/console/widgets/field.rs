//! One line of typed text.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::Canvas;
use crate::console::input::key::Key;
use crate::console::theme::text;

#[derive(Clone, Default)]
pub struct Field {
    text: String,
    /// A byte offset, between two clusters.
    cursor: usize,
    masked: bool,
    /// Whether a paste may have several lines, as a key or a certificate does.
    takes_lines: bool,
}

impl Field {
    pub fn holding(text: &str) -> Self {
        Self { text: text.to_owned(), cursor: text.len(), ..Self::default() }
    }

    pub fn masked() -> Self {
        Self { masked: true, ..Self::default() }
    }

    pub fn for_secret() -> Self {
        Self { takes_lines: true, ..Self::masked() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line ending that ends a paste is not part of the answer.
    pub fn paste(&mut self, pasted: &str) {
        let lines = pasted.replace("\r\n", "\n").replace('\r', "\n");
        let most = if self.takes_lines { usize::MAX } else { 1 };
        let taken = lines.lines().take(most).collect::<Vec<_>>().join("\n");
        self.text.insert_str(self.cursor, &taken);
        self.cursor += taken.len();
    }

    /// Edits as a shell's prompt does. Returns whether the key was one for it.
    pub fn press(&mut self, key: Key) -> bool {
        let (before, after) = self.text.split_at(self.cursor);
        let previous = before.grapheme_indices(true).next_back().map_or(0, |(start, _)| start);
        let next = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let word = before.trim_end().rfind(' ').map_or(0, |space| space + 1);
        match (key.code, key.control) {
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.cut(previous, self.cursor),
            (KeyCode::Delete, _) => self.cut(self.cursor, next),
            (KeyCode::Char('w'), true) => self.cut(word, self.cursor),
            (KeyCode::Char('u'), true) => self.cut(0, self.cursor),
            (KeyCode::Left, _) => self.cursor = previous,
            (KeyCode::Right, _) => self.cursor = next,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.cursor = 0,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.cursor = self.text.len(),
            _ => match key.typed() {
                Some(typed) => self.paste(typed.encode_utf8(&mut [0; 4])),
                None => return false,
            },
        }
        true
    }

    fn cut(&mut self, start: usize, end: usize) {
        self.text.replace_range(start..end, "");
        self.cursor = start;
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, prompt: &str) {
        let shown = |part: &str| {
            if self.masked { "•".repeat(part.graphemes(true).count()) } else { part.to_owned() }
        };
        let before = shown(&self.text[..self.cursor]);
        let after = shown(&self.text[self.cursor..]) + " ";
        let (under, rest) = after.split_at(after.graphemes(true).next().map_or(0, str::len));
        let room = usize::from(area.width).saturating_sub(text::width(prompt) + 3);
        let under = canvas.span(under, "text");
        let spans = vec![
            canvas.span(prompt, "key"),
            canvas.span(text::truncate_start(&before, room), "text"),
            Span::styled(under.content, under.style.add_modifier(Modifier::REVERSED)),
            canvas.span(rest, "text"),
        ];
        canvas.line(area, spans);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_moves_over_whole_characters() {
        let mut field = Field::holding("one 日e\u{301}x");
        for key in ["left", "backspace", "left", "-", "end"] {
            assert!(field.press(key.parse().unwrap()));
        }
        field.paste("y\r\nz");
        assert_eq!(field.text(), "one -日xy");
        field.press("ctrl-w".parse().unwrap());
        assert_eq!(field.text(), "one ");
    }

    #[test]
    fn a_secret_keeps_the_lines_of_a_paste() {
        let mut field = Field::for_secret();
        field.paste("-----BEGIN\rabc\r\n-----END\r");
        assert_eq!(field.text(), "-----BEGIN\nabc\n-----END");
    }
}

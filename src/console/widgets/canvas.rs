//! A frame's buffer and the theme, with the few strokes that views draw with.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::Prose;
use crate::console::theme::{Theme, text};
use crate::model::Action;

/// A style by name, so that state can hold text without knowing the theme.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Role(&'static str),
    Action(Action),
}

impl Ink {
    pub fn in_theme(self, theme: &Theme) -> Style {
        match self {
            Self::Role(role) => theme.style(role),
            Self::Action(action) => theme.action(action),
        }
    }
}

impl From<&'static str> for Ink {
    fn from(role: &'static str) -> Self {
        Self::Role(role)
    }
}

impl From<Action> for Ink {
    fn from(action: Action) -> Self {
        Self::Action(action)
    }
}

pub struct Canvas<'c> {
    pub buffer: &'c mut Buffer,
    pub theme: &'c Theme,
}

impl Canvas<'_> {
    pub fn style(&self, ink: impl Into<Ink>) -> Style {
        ink.into().in_theme(self.theme)
    }

    /// Every span goes through here, so no text can steer the terminal.
    pub fn span(&self, content: impl AsRef<str>, ink: impl Into<Ink>) -> Span<'static> {
        let visible = text::prefix(content.as_ref(), self.buffer.area.width.into());
        Span::styled(text::one_line(visible).into_owned(), self.style(ink))
    }

    /// A span exactly `columns` wide.
    pub fn cell(&self, content: &str, columns: usize, ink: impl Into<Ink>) -> Span<'static> {
        let span = self.span(content, ink);
        Span::styled(text::pad(&span.content, columns), span.style)
    }

    pub fn fill(&mut self, area: Rect, role: &'static str) {
        self.buffer.set_style(area, self.theme.style(role));
    }

    /// Draws on the first row of `area`, cut to fit.
    pub fn line<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) {
        text::fit(line.into(), area.width.into()).render(area, self.buffer);
    }

    /// Draws against the right edge, and returns what is left of `area`.
    pub fn line_right<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) -> Rect {
        let line = line.into();
        let width = line.width().min(area.width.into()) as u16;
        self.line(Rect { x: area.right() - width, width, ..area }, line);
        Rect { width: area.width - width, ..area }
    }

    /// Marks the first place where a row that is drawn has `word`, which is in lower case.
    pub fn highlight(&mut self, row: Rect, word: &str) {
        let mut drawn = String::new();
        let mut starts = Vec::new();
        let mut x = row.x;
        while x < row.right() {
            let symbol = self.buffer[(x, row.y)].symbol();
            starts.push((drawn.len(), x));
            drawn += &symbol.to_lowercase();
            x += text::width(symbol).max(1) as u16;
        }
        let found = drawn.find(word).and_then(|at| starts.iter().find(|(start, _)| *start == at));
        if let Some(&(_, x)) = found {
            let found = Rect { x, width: text::width(word) as u16, ..row };
            self.fill(found.intersection(row), "match");
        }
    }

    /// Draws a titled border, and returns the room inside. The focus shows in its weight too.
    pub fn panel(&mut self, area: Rect, title: Vec<Span<'static>>, focused: bool) -> Rect {
        let role = if focused { "border.focused" } else { "border" };
        let stroke = if focused { BorderType::Thick } else { BorderType::Rounded };
        let block = Block::bordered().border_type(stroke).border_style(self.style(role));
        block.render(area, self.buffer);
        let mut title = text::fit(title.into(), area.width.saturating_sub(4).into());
        if title.width() > 0 {
            title.spans.insert(0, " ".into());
            title.spans.push(" ".into());
        }
        self.line(area.inner(Margin::new(1, 0)), title);
        area.inner(Margin::new(1, 1))
    }

    pub fn title(&self, name: &str, detail: &str) -> Vec<Span<'static>> {
        let mut spans = vec![self.span(name, "title")];
        if !detail.is_empty() {
            spans.push(self.span(format!("  {detail}"), "muted"));
        }
        spans
    }

    /// Writes into the lower border of the panel whose room is `inside`.
    pub fn footnote(&mut self, inside: Rect, note: Vec<Span<'static>>) {
        if !note.is_empty() && !inside.is_empty() {
            let spans: Vec<_> = [" ".into()].into_iter().chain(note).chain([" ".into()]).collect();
            self.line_right(Rect { y: inside.bottom(), height: 1, ..inside }, spans);
        }
    }

    /// What a pane says when it has nothing else to show.
    pub fn placeholder(&mut self, area: Rect, prose: &Prose) {
        let margin = if area.height > 8 { 1 } else { 0 };
        prose.draw(self, area.inner(Margin::new(1, margin)), 0);
    }
}

//! Paragraphs that wrap under a label. Drawing costs what is in sight, however many there are.

use std::cell::Cell;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Canvas, Ink};
use crate::console::input::command::Motion;
use crate::console::theme::text;
use crate::model::{Error, advice};

/// Prose scrolls by the paragraph, so a longer line is split until each part fits in a dialog.
const LONGEST: usize = 600;

#[derive(Clone, Default)]
pub struct Prose {
    paragraphs: Vec<Paragraph>,
}

#[derive(Clone)]
struct Paragraph {
    label: (String, Ink),
    body: (String, Ink),
}

impl Prose {
    pub fn of(body: impl AsRef<str>, ink: impl Into<Ink>) -> Self {
        let mut prose = Self::default();
        prose.say(body, ink);
        prose
    }

    pub fn of_error(error: &Error) -> Self {
        let mut prose = Self::of(advice::scoped(error.message()), "error");
        if let Some(hint) = error.hint() {
            prose.gap().say(advice::scoped(hint), "text");
        }
        prose
    }

    pub fn say(&mut self, body: impl AsRef<str>, ink: impl Into<Ink>) -> &mut Self {
        self.item(("", "text"), body, ink)
    }

    /// A name and its value, lined up with other fields.
    pub fn field(&mut self, name: &str, value: impl AsRef<str>) -> &mut Self {
        self.item((format!("{name:<9} "), "muted"), value, "text")
    }

    pub fn item(
        &mut self,
        label: (impl AsRef<str>, impl Into<Ink>),
        body: impl AsRef<str>,
        ink: impl Into<Ink>,
    ) -> &mut Self {
        let mut lead = label.0.as_ref().to_owned();
        let lead_ink = label.1.into();
        let ink = ink.into();
        let indent = " ".repeat(text::width(&lead));
        for mut line in body.as_ref().trim_end().split('\n').map(str::trim_end) {
            loop {
                let (part, rest) = line.split_at(line.floor_char_boundary(LONGEST));
                let label = (std::mem::replace(&mut lead, indent.clone()), lead_ink);
                self.paragraphs.push(Paragraph { label, body: (part.to_owned(), ink) });
                line = rest;
                if line.is_empty() {
                    break;
                }
            }
        }
        self
    }

    /// A blank row, unless nothing comes before it.
    pub fn gap(&mut self) -> &mut Self {
        if self.paragraphs.is_empty() { self } else { self.say("", "text") }
    }

    pub fn append(&mut self, other: Prose) -> &mut Self {
        self.paragraphs.extend(other.paragraphs);
        self
    }

    /// With a blank row between, unless either is empty.
    pub fn append_apart(&mut self, other: Prose) -> &mut Self {
        if other.is_empty() { self } else { self.gap().append(other) }
    }

    pub fn is_empty(&self) -> bool {
        self.paragraphs.is_empty()
    }

    /// Unwrapped, and with nothing that could steer a terminal.
    pub fn to_text(&self) -> String {
        let line = |it: &Paragraph| {
            format!("{}{}\n", text::one_line(&it.label.0), text::one_line(&it.body.0))
        };
        self.paragraphs.iter().map(line).collect()
    }

    /// The rows that it needs, counted no further than `limit`.
    pub fn height(&self, columns: u16, limit: u16) -> u16 {
        let rows = self.paragraphs.iter().flat_map(|paragraph| paragraph.wrap(columns));
        rows.take(limit.into()).count() as u16
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, first: usize) {
        let rows = self.paragraphs.iter().skip(first).flat_map(|paragraph| {
            let rows = paragraph.wrap(area.width).into_iter().enumerate();
            rows.map(move |(index, row)| (paragraph, index, row))
        });
        for (place, (Paragraph { label, body }, index, row)) in area.rows().zip(rows) {
            let lead = if index == 0 { label.0.as_str() } else { "" };
            let lead = canvas.cell(lead, text::width(&label.0), label.1);
            canvas.line(place, Line::from(vec![lead, canvas.span(row, body.1)]));
        }
    }

    /// The first paragraph of the last page.
    fn last_page(&self, area: Rect) -> usize {
        let mut rows = 0;
        let overflow = self.paragraphs.iter().rposition(|paragraph| {
            rows += paragraph.wrap(area.width).len();
            rows > area.height.into()
        });
        overflow.map_or(0, |index| (index + 1).min(self.paragraphs.len() - 1))
    }
}

impl Paragraph {
    fn wrap(&self, columns: u16) -> Vec<String> {
        let room = usize::from(columns).saturating_sub(text::width(&self.label.0));
        let rows = text::wrap(&self.body.0, room.max(1));
        if rows.is_empty() { vec![String::new()] } else { rows }
    }
}

/// A place in some prose.
#[derive(Default)]
pub struct Scroll {
    first: usize,
    /// The last place and the rows in sight, as of the last frame.
    bounds: Cell<(usize, usize)>,
}

impl Scroll {
    pub fn go(&mut self, motion: Motion) {
        let (last, page) = self.bounds.get();
        self.first = motion.from(self.first.min(last), last, page);
    }

    /// Returns a word on what is out of sight, if anything is.
    pub fn draw(&self, prose: &Prose, canvas: &mut Canvas, area: Rect) -> Option<String> {
        let last = prose.last_page(area);
        self.bounds.set((last, area.height.into()));
        let first = self.first.min(last);
        prose.draw(canvas, area, first);
        match last - first {
            _ if last == 0 => None,
            0 => Some("end".to_owned()),
            more => Some(format!("↓ {more} more")),
        }
    }
}

//! Paints the lines that are in view, wrapping long ones.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use super::job::Sheet;
use super::{DiffPane, Subject};
use crate::console::theme::{Theme, text};
use crate::diff::{Row, Sign, Span, Tone};

/// Away from the cursor, a row wraps onto no more screen rows than this.
const MOST_WRAPPED: usize = 4;
/// Lines kept in view beyond the cursor.
const MARGIN: usize = 2;

/// One row, or one side of it, broken to a width.
struct Wrapped<'r> {
    sign: Sign,
    screen_rows: Vec<Vec<(usize, &'r str, Style)>>,
}

struct Painter<'p> {
    pane: &'p DiffPane,
    sheet: &'p Sheet,
    theme: &'p Theme,
    /// One, or two side by side.
    columns: Vec<Rect>,
}

impl DiffPane {
    pub fn render(&self, area: Rect, frame: &mut Buffer, theme: &Theme, focused: bool) {
        let area = area.intersection(frame.area);
        self.area.set(area);
        let mut drawn = self.drawn.borrow_mut();
        drawn.clear();
        if area.height == 0 || area.width < 8 {
            return;
        }
        let Some(sheet) = self.sheet.as_deref().filter(|sheet| !sheet.rows.is_empty()) else {
            let words = match self.subject {
                Subject::Nothing => "",
                _ if self.sheet.is_none() => "Comparing…",
                _ => "No properties.",
            };
            let width = usize::from(area.width - 1);
            frame.set_stringn(area.x + 1, area.y, words, width, theme.style("muted"));
            return;
        };

        // The first column is the cursor's, and the last the scroll bar's.
        let body = Rect { x: area.x + 1, width: area.width - 2, ..area };
        let half = (body.width - 1) / 2;
        let columns = if self.side_by_side && !sheet.diff.is_empty() {
            let left = Rect { width: half, ..body };
            vec![left, Rect { x: left.right() + 1, ..left }]
        } else {
            vec![body]
        };
        let painter = Painter { pane: self, sheet, theme, columns };
        let top = painter.scrolled(area.height.into());
        self.top.set(top);

        let mut y = area.y;
        for line in top..self.height() {
            let sides = painter.sides(line);
            let height = height_of(&sides).min((area.bottom() - y).into()) as u16;
            let rect = Rect { y, height, ..area };
            painter.paint(&sides, rect, frame);
            if focused && line == self.cursor {
                frame.set_style(Rect { width: area.width - 1, ..rect }, theme.style("selection"));
                for y in rect.top()..rect.bottom() {
                    frame[(area.x, y)].set_char('▌').set_style(theme.style("accent"));
                }
            }
            drawn.extend(std::iter::repeat_n(line, height.into()));
            y += height;
            if y == area.bottom() {
                break;
            }
        }
        let shown = drawn.last().map_or(0, |last| last + 1 - top);
        if shown < self.height() {
            let rows = usize::from(area.height);
            let length = (shown * rows / self.height()).max(1);
            let start = top * (rows - length) / (self.height() - shown);
            for row in (start..start + length).take_while(|row| *row < rows) {
                let at = (area.right() - 1, area.y + row as u16);
                frame[at].set_char('▐').set_style(theme.style("muted"));
            }
        }
    }
}

fn height_of(sides: &[Option<Wrapped>]) -> usize {
    sides.iter().flatten().map(|side| side.screen_rows.len()).max().unwrap_or(1)
}

impl<'p> Painter<'p> {
    /// The first line to draw: as before, unless the cursor would be out of view.
    fn scrolled(&self, rows: usize) -> usize {
        let first_ending_at = |last: usize| {
            let mut used = 0;
            let fitting = (0..=last).rev().take_while(|line| {
                used += height_of(&self.sides(*line));
                used <= rows
            });
            fitting.last().unwrap_or(last)
        };
        let cursor = self.pane.cursor;
        let last = self.pane.height() - 1;
        let margin = MARGIN.min(rows / 4);
        let lowest = first_ending_at(last.min(cursor + margin)).min(cursor);
        let top = self.pane.top.get().min(cursor.saturating_sub(margin)).max(lowest);
        if top + rows > last { top.min(first_ending_at(last)) } else { top }
    }

    fn sides(&self, line: usize) -> Vec<Option<Wrapped<'p>>> {
        let [old, new] = self.sheet.line(line, self.pane.side_by_side).unwrap_or_default();
        let most =
            if line == self.pane.cursor { self.columns[0].height.into() } else { MOST_WRAPPED };
        let side = |row: Option<usize>, half: Option<usize>| Some(self.wrap(row?, half, most));
        match self.columns.len() {
            1 => vec![side(new.or(old), None)],
            _ => vec![side(old, Some(0)), side(new, Some(1))],
        }
    }

    fn wrap(&self, index: usize, half: Option<usize>, most: usize) -> Wrapped<'p> {
        let row = &self.sheet.rows[index];
        let spans = half.and_then(|half| Some(&row.halves.as_ref()?[half])).unwrap_or(&row.spans);
        let width = usize::from(self.columns[0].width).saturating_sub(2).max(2);
        let indent = (2 * row.depth).min(width / 2);
        let hanging = (indent + 2).min(width - 2);
        let mut colours = self.pane.colours.get(&index).into_iter().flatten().peekable();

        let mut screen_rows = Vec::new();
        let mut cells = Vec::new();
        let mut x = indent;
        let mut offset = 0;
        // What is said of a change belongs to its new side.
        let is_remark = |span: &Span| {
            matches!(span.tone, Tone::Note | Tone::Forces) && span.text.starts_with(' ')
        };
        'spans: for span in spans.iter().filter(|span| half != Some(0) || !is_remark(span)) {
            let mut text = span.text.as_str();
            let plain = self.style(row, span);
            // A span that would fit on the next row goes there whole.
            let length = text::width(text::prefix(text, width + 2));
            if x > hanging && x + length > width && hanging + length <= width {
                text = if is_remark(span) { text.trim_start() } else { text };
                x = width;
            }
            for cluster in text.graphemes(true) {
                let columns = text::width(cluster);
                if x + columns > width {
                    if screen_rows.len() + 1 >= most {
                        cells.retain(|&(x, cluster, _)| x + text::width(cluster) < width);
                        cells.push((width - 1, "…", self.theme.style("muted")));
                        break 'spans;
                    }
                    screen_rows.push(std::mem::take(&mut cells));
                    x = hanging;
                }
                while colours.next_if(|(end, _)| *end <= offset).is_some() {}
                let style = match colours.peek() {
                    Some((_, role)) if self.takes_syntax(row, span) => self.theme.style(role),
                    _ => plain,
                };
                cells.push((x, cluster, style));
                x += columns;
                offset += cluster.len();
            }
        }
        screen_rows.push(cells);
        Wrapped { sign: row.sign, screen_rows }
    }

    fn background(&self, sign: Sign) -> Style {
        let bg = match sign {
            Sign::Add => self.theme.style("diff.add.line").bg,
            Sign::Remove => self.theme.style("diff.remove.line").bg,
            _ => None,
        };
        Style { bg, ..Style::new() }
    }

    /// Without a background to set it apart, a changed row keeps the colour of its sign.
    fn is_all_one_colour(&self, sign: Sign) -> bool {
        matches!(sign, Sign::Add | Sign::Remove) && self.background(sign).bg.is_none()
    }

    fn takes_syntax(&self, row: &Row, span: &Span) -> bool {
        let is_code = matches!(span.tone, Tone::Value | Tone::Key | Tone::Punctuation);
        is_code && !span.emphasis && !self.is_all_one_colour(row.sign)
    }

    fn style(&self, row: &Row, span: &Span) -> Style {
        let is_listing = matches!(self.pane.subject, Subject::Values(_));
        let is_old = span.tone == Tone::Old || row.sign == Sign::Remove;
        self.theme.style(match span.tone {
            Tone::Secret => "secret",
            Tone::Unknown => "unknown",
            Tone::Note => "diff.note",
            Tone::Forces => "diff.forces",
            _ if span.emphasis && is_old => "diff.remove.word",
            _ if span.emphasis => "diff.add.word",
            Tone::Old => "diff.remove",
            Tone::New => "diff.add",
            _ if self.is_all_one_colour(row.sign) => sign_role(row.sign),
            Tone::Punctuation => "syntax.punctuation",
            Tone::Key if is_listing || row.language.is_some() => "syntax.key",
            Tone::Key => sign_role(row.sign),
            Tone::Value if row.sign == Sign::Same && !is_listing && row.language.is_none() => {
                "diff.context"
            }
            Tone::Value => "text",
        })
    }

    fn paint(&self, sides: &[Option<Wrapped>], line: Rect, frame: &mut Buffer) {
        for (side, column) in sides.iter().zip(&self.columns) {
            let Some(side) = side else { continue };
            let rect = Rect { y: line.y, height: line.height, ..*column };
            frame.set_style(rect, self.background(side.sign));
            let style = self.theme.style(sign_role(side.sign));
            frame.set_string(rect.x, rect.y, side.sign.symbol(), style);
            for (y, cells) in (rect.top()..rect.bottom()).zip(&side.screen_rows) {
                for (x, cluster, style) in cells {
                    let x = rect.x + 2 + *x as u16;
                    frame.set_stringn(x, y, cluster, rect.right().saturating_sub(x).into(), *style);
                }
            }
        }
        if let [left, _] = self.columns[..] {
            for y in line.top()..line.bottom() {
                frame[(left.right(), y)].set_char('│').set_style(self.theme.style("border"));
            }
        }
    }
}

pub fn sign_role(sign: Sign) -> &'static str {
    match sign {
        Sign::Same => "diff.context",
        Sign::Add => "diff.add",
        Sign::Remove => "diff.remove",
        Sign::Update => "diff.change",
        Sign::Replace => "diff.forces",
    }
}

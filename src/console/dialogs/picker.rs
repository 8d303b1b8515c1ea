//! A list to choose from by typing.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::{Press, Reply, draw_frame, room};
use crate::console::input::command::Motion;
use crate::console::intent::Intent;
use crate::console::theme::text;
use crate::console::widgets::{Canvas, Field, Filter, Ink, List};

pub struct Choice {
    pub name: String,
    pub detail: String,
    pub ink: Ink,
    /// The key that does the same without the picker.
    pub key: String,
    pub intent: Intent,
}

impl Choice {
    pub fn new(name: impl Into<String>, detail: impl Into<String>, intent: Intent) -> Self {
        let ink = "muted".into();
        Self { name: name.into(), detail: detail.into(), ink, key: String::new(), intent }
    }

    /// How well it matches, from 0 for the best. `None` if it does not.
    fn rank(&self, filter: &Filter) -> Option<usize> {
        let typed = filter.text().trim();
        let name = self.name.to_lowercase();
        let tests = [
            name == typed || (self.key == typed && !typed.is_empty()),
            name.starts_with(typed),
            filter.matches(&[&name], None),
            filter.matches(&[&name, &self.detail.to_lowercase()], None),
        ];
        tests.iter().position(|passed| *passed)
    }
}

pub struct Picker {
    title: String,
    choices: Vec<Choice>,
    pub(super) field: Field,
    pub(super) list: List,
}

impl Picker {
    pub fn new(title: impl Into<String>, choices: Vec<Choice>) -> Self {
        let mut list = List::default();
        list.refill((0..choices.len()).collect());
        Self { title: title.into(), choices, field: Field::default(), list }
    }

    /// Lists what matches the typed words: by key, then by name, then by description.
    pub(super) fn narrow(&mut self) {
        if self.list.filter().text() == self.field.text() {
            return;
        }
        let filter = Filter::new(self.field.text());
        let mut ranked = Vec::new();
        for (index, choice) in self.choices.iter().enumerate() {
            if let Some(rank) = choice.rank(&filter) {
                ranked.push((rank, index));
            }
        }
        self.list.set_filter(filter);
        ranked.sort_unstable();
        self.list.refill(ranked.into_iter().map(|(_, index)| index).collect());
        self.list.go(Motion::Top);
    }

    pub(super) fn press(&mut self, press: Press) -> Reply {
        match (press.key.code, press.key.control, self.list.selected()) {
            (KeyCode::Enter, _, Some(index)) => {
                return Reply::Answer(self.choices[index].intent.clone());
            }
            (KeyCode::Tab, ..) | (KeyCode::Char('n'), true, _) => self.list.go(Motion::Rows(1)),
            (KeyCode::BackTab, ..) | (KeyCode::Char('p'), true, _) => {
                self.list.go(Motion::Rows(-1))
            }
            _ => {}
        }
        Reply::Stay
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, screen: Rect) {
        let (width, tallest) = room(screen, 96);
        let height = (self.choices.len() + 2).min(tallest.min(24).into()) as u16;
        let keys = [("↑↓".into(), "move"), ("enter".into(), "choose"), ("esc".into(), "close")];
        let area = draw_frame(canvas, screen, &self.title, (width, height), &keys);
        self.field.draw(canvas, area, "› ");
        let rows = Rect { y: area.y + 2, height: area.height.saturating_sub(2), ..area };
        if self.list.items().is_empty() {
            return canvas.line(rows, canvas.span("Nothing matches", "muted"));
        }
        let names = self.list.column((8, 32), |index| text::width(&self.choices[index].name));
        let keys = self.list.column((0, 10), |index| text::width(&self.choices[index].key));
        let details = usize::from(rows.width).saturating_sub(names + keys + 5);
        self.list.rows(canvas, rows, true, |canvas, index| {
            let choice = &self.choices[index];
            vec![
                canvas.cell(&choice.name, names, "text"),
                "  ".into(),
                canvas.cell(&choice.detail, details, choice.ink),
                canvas.span(format!(" {:>keys$}", choice.key), "key"),
            ]
        });
    }
}

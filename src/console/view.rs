//! Draws the state: the header, the panes of the open view, the footer and any dialogs.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Span;

use super::input::command::Command;
use super::stack::review;
use super::state::{Console, Pane, Regions, Tab};
use super::widgets::{Canvas, Prose};
use super::{bars, stack};

const SMALLEST: (u16, u16) = (40, 10);
/// From here on, the detail pane is beside the lists rather than under them.
pub const WIDE: u16 = 120;

/// Where a view draws. A pane that is not on the screen is empty.
#[derive(Clone, Copy, Default)]
pub struct Panes {
    pub banner: Rect,
    pub upper: Rect,
    pub list: Rect,
    pub detail: Rect,
}

pub fn view(console: &Console, buffer: &mut Buffer) {
    let screen = buffer.area;
    let canvas = &mut Canvas { buffer, theme: &console.settings.theme };
    console.regions.replace(Regions::default());
    if screen.width < SMALLEST.0 || screen.height < SMALLEST.1 {
        let plea = format!("plumb needs {}x{} to draw in", SMALLEST.0, SMALLEST.1);
        Prose::of(plea, "warning").draw(canvas, screen, 0);
    } else {
        let [top, banner, mut body, bottom] =
            screen.layout(&Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]));
        if console.tab == Tab::Review {
            body = review::draw_warnings(console, canvas, body);
        }
        let panes = Panes { banner: banner.inner(Margin::new(1, 0)), ..arrange(console, body) };
        console.regions.borrow_mut().panes = vec![
            (Pane::Upper, panes.upper),
            (Pane::List, panes.list),
            (Pane::Detail, panes.detail),
        ];
        bars::header(console, canvas, top);
        match console.tab {
            Tab::Review => review::draw(console, canvas, panes),
            Tab::State => stack::resources::draw(console, canvas, panes),
            Tab::Drift => stack::drift::draw(console, canvas, panes),
            Tab::History => stack::history::draw(console, canvas, panes),
            Tab::Outputs => stack::outputs::draw(console, canvas, panes),
            Tab::Log => stack::log::draw(console, canvas, panes),
            Tab::Recovery => stack::recovery::draw(console, canvas, panes),
        }
        bars::footer(console, canvas, bottom);
        console.layers.iter().for_each(|layer| layer.draw(console, canvas, screen));
    }
    canvas.theme.finish(canvas.buffer);
}

fn arrange(console: &Console, body: Rect) -> Panes {
    let none = Panes::default();
    // With nothing to select, there is nothing to describe.
    let listed = match console.tab {
        Tab::Drift => Some(console.drift.list.items().len()),
        Tab::Recovery => Some(console.recovery.items().len()),
        _ => None,
    };
    if console.zoomed || console.tab == Tab::Log || listed == Some(0) && console.focus == Pane::List
    {
        return match console.focus {
            Pane::Upper => Panes { upper: body, ..none },
            Pane::List => Panes { list: body, ..none },
            Pane::Detail => Panes { detail: body, ..none },
        };
    }
    let rows = |area: Rect, first| area.layout(&Layout::vertical([first, Fill(1)]));
    let columns = |area: Rect, first| area.layout(&Layout::horizontal([first, Fill(1)]));
    let wide = body.width >= WIDE;
    let [lists, detail] = match (wide, console.focus) {
        (true, _) => columns(body, Percentage(50)),
        (false, focus) if focus == Pane::Detail || listed.is_some_and(|rows| rows <= 4) => {
            rows(body, Percentage(30))
        }
        (false, _) => rows(body, Percentage(48)),
    };
    match (console.tab, wide) {
        // A graph needs width, so it has all of it until the diff is being read.
        (Tab::Review, true) => {
            let [above, below] = rows(body, Percentage(46));
            let [list, detail] = columns(below, Percentage(44));
            match console.focus {
                Pane::Detail => {
                    let detail = Rect { y: body.y, height: body.height, ..detail };
                    Panes { upper: Rect { width: list.width, ..above }, list, detail, ..none }
                }
                _ => Panes { upper: above, list, detail, ..none },
            }
        }
        (Tab::History, true) => {
            let versions = console.history.versions.items().len().min(body.height.into()) as u16;
            let [upper, list] = rows(lists, Length((versions + 2).max(7).min(body.height / 2)));
            Panes { upper, list, detail, ..none }
        }
        // On a narrow screen, a graph that is being read takes the width and the diff's place.
        (Tab::Review, false) if console.focus == Pane::Upper => {
            let [upper, list] = rows(body, Percentage(72));
            Panes { upper, list, ..none }
        }
        (Tab::Review, false) => {
            let [list, upper] = columns(lists, Percentage(50));
            Panes { upper, list, detail, ..none }
        }
        (Tab::History, false) => {
            let [upper, list] = columns(lists, Percentage(64));
            Panes { upper, list, detail, ..none }
        }
        _ => Panes { list: lists, detail, ..none },
    }
}

/// The pane that describes the selection: a few lines about it, and under them its values.
pub fn detail(
    console: &Console,
    canvas: &mut Canvas,
    area: Rect,
    title: Vec<Span<'static>>,
    about: &Prose,
) {
    if area.is_empty() {
        return;
    }
    let focused = console.focus == Pane::Detail;
    let inside = canvas.panel(area, title, focused);
    let column = inside.inner(Margin::new(1, 0));
    let for_values = console.values.height().min(usize::from(inside.height) * 3 / 5) as u16;
    let needed = about.height(column.width, inside.height + 1);
    let height = needed.min(inside.height - for_values);
    about.draw(canvas, Rect { height, ..column }, 0);
    if needed > height && matches!(console.tab, Tab::Review | Tab::State) {
        let why = console.settings.keymap.label(Command::Why);
        canvas.footnote(inside, vec![canvas.span(why, "key"), canvas.span(" for more", "muted")]);
    }
    let gap = u16::from(height > 0 && inside.height > height + for_values);
    let [_, values] = inside.layout(&Layout::vertical([Length(height + gap), Fill(1)]));
    console.values.render(values, canvas.buffer, canvas.theme, focused);
}

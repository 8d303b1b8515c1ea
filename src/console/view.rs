//! Draws the state: the header, the panes of the open view, the footer and any dialogs.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::command::Command;
use super::state::{Console, Pane, Regions, Tab};
use super::theme::text;
use super::widgets::{Canvas, Prose};
use super::{review, views};

const SMALLEST: (u16, u16) = (40, 10);
/// From here on, the detail pane is beside the lists rather than under them.
const WIDE: u16 = 120;

const TABS: [(Tab, &str, Command); 7] = [
    (Tab::Review, "Review", Command::ShowReview),
    (Tab::State, "State", Command::ShowState),
    (Tab::Drift, "Drift", Command::ShowDrift),
    (Tab::History, "History", Command::ShowHistory),
    (Tab::Outputs, "Outputs", Command::ShowOutputs),
    (Tab::Log, "Log", Command::ShowLog),
    (Tab::Recovery, "Recovery", Command::ShowRecovery),
];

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
        let [top, banner, body, bottom] =
            screen.layout(&Layout::vertical([Length(1), Length(1), Fill(1), Length(1)]));
        let panes = Panes { banner: banner.inner(Margin::new(1, 0)), ..arrange(console, body) };
        console.regions.borrow_mut().panes = vec![
            (Pane::Upper, panes.upper),
            (Pane::List, panes.list),
            (Pane::Detail, panes.detail),
        ];
        header(console, canvas, top);
        match console.tab {
            Tab::Review => review::draw(console, canvas, panes),
            Tab::State => views::resources::draw(console, canvas, panes),
            Tab::Drift => views::drift::draw(console, canvas, panes),
            Tab::History => views::history::draw(console, canvas, panes),
            Tab::Outputs => views::outputs::draw(console, canvas, panes),
            Tab::Log => views::log::draw(console, canvas, panes),
            Tab::Recovery => views::recovery::draw(console, canvas, panes),
        }
        footer(console, canvas, bottom);
        console.layers.iter().for_each(|layer| layer.draw(console, canvas, screen));
    }
    canvas.theme.finish(canvas.buffer);
}

fn arrange(console: &Console, body: Rect) -> Panes {
    let none = Panes::default();
    if console.zoomed || console.tab == Tab::Log {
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
        (false, focus)
            if focus == Pane::Detail || matches!(console.tab, Tab::Drift | Tab::Recovery) =>
        {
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
            let [upper, list] = rows(lists, Percentage(52));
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

fn header(console: &Console, canvas: &mut Canvas, area: Rect) {
    canvas.fill(area, "bar");
    let troubled = console.troubles() > 0;
    let shown =
        TABS.iter().filter(|(tab, ..)| *tab != Tab::Recovery || troubled || *tab == console.tab);
    let stack = console.place.stack.as_ref();
    let stack = stack.map_or("no stack".into(), |it| format!("{}/{}", it.project, it.stack));
    let mode = match (console.place.read_only, console.holds_lock) {
        (true, _) => canvas.span("  read-only", "warning"),
        (false, true) if area.width >= WIDE => canvas.span("  holding the lock", "info"),
        _ => Span::default(),
    };
    let names: usize = shown.clone().map(|(_, name, _)| name.len() + 4).sum();
    let named = names + text::width(&stack) + mode.width() + 2 <= area.width.into();
    let mut room = area;
    for (tab, name, command) in shown.rev() {
        let key = console.settings.keymap.label(*command);
        let key = if key.starts_with(':') { "" } else { &key };
        let label = match named || *tab == console.tab {
            true => format!(" {key} {name} "),
            false => format!(" {key} "),
        };
        let role = match tab {
            _ if *tab == console.tab => "tab.active",
            Tab::Recovery => "warning",
            _ => "tab",
        };
        let left = canvas.line_right(room, canvas.span(label, role));
        let place = Rect { x: left.right(), width: room.width - left.width, ..area };
        console.regions.borrow_mut().tabs.push((*tab, place));
        room = left;
    }

    // The stack's name is the one thing here that must never be cut off.
    let mut spare = usize::from(room.width).saturating_sub(mode.width() + 2);
    let stack = text::truncate_start(&stack, spare);
    spare -= text::width(&stack);
    let brand = if spare >= 7 { " plumb  " } else { " " };
    let backend = match spare.saturating_sub(brand.len() + 2) {
        ..16 => String::new(),
        spare => format!("  {}", text::truncate_start(&console.place.backend, spare.min(48))),
    };
    let spans = [(brand, "key"), (&stack, "title"), (&backend, "muted")];
    let spans = spans.map(|(content, role)| canvas.span(content, role));
    canvas.line(room, Line::from_iter(spans.into_iter().chain([mode])));
}

fn footer(console: &Console, canvas: &mut Canvas, area: Rect) {
    canvas.fill(area, "bar");
    if let Some(notice) = &console.notice {
        return canvas.line(area, canvas.span(format!(" {}", notice.text), notice.role));
    }
    if !console.layers.is_empty() {
        return;
    }
    let (keymap, scopes) = (&console.settings.keymap, console.scopes());
    let hint = |key: String, word: &str| {
        [canvas.span(format!(" {key}"), "key"), canvas.span(format!(" {word}  "), "text")]
    };
    let always = [(Command::Help, "help"), (Command::Quit, "quit")];
    let always =
        Line::from_iter(always.iter().flat_map(|(it, word)| hint(keymap.label(*it), word)));
    let mut spare = usize::from(area.width).saturating_sub(always.width());
    let bindings = scopes.iter().flat_map(|scope| {
        keymap.bindings().iter().filter(move |binding| binding.scopes[0] == *scope)
    });
    let hints = bindings
        .filter(|binding| !(console.place.read_only && binding.command.writes()))
        .filter(|binding| binding.command != Command::NextPane || console.tab.panes().len() > 1)
        .filter_map(|binding| {
            Some(hint(keymap.working_key(binding, &scopes)?.to_string(), binding.hint.as_ref()?))
        })
        .filter(|[key, word]| {
            spare.checked_sub(key.width() + word.width()).inspect(|left| spare = *left).is_some()
        });
    let hints = Line::from_iter(hints.flatten());
    let room = canvas.line_right(area, always);
    canvas.line(room, hints);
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
    if needed > height && console.tab == Tab::Review {
        let why = console.settings.keymap.label(Command::Why);
        canvas.footnote(inside, vec![canvas.span(why, "key"), canvas.span(" for more", "muted")]);
    }
    let gap = u16::from(height > 0 && inside.height > height + for_values);
    let [_, values] = inside.layout(&Layout::vertical([Length(height + gap), Fill(1)]));
    console.values.render(values, canvas.buffer, canvas.theme, focused);
}

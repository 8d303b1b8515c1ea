//! The header with its tabs, and the footer with its keys.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::input::command::Command;
use super::input::keymap::Binding;
use super::stack::review;
use super::state::{Console, Tab};
use super::theme::text;
use super::view::WIDE;
use super::widgets::Canvas;

const TABS: [(Tab, &str, Command); 7] = [
    (Tab::Review, "Review", Command::ShowReview),
    (Tab::State, "State", Command::ShowState),
    (Tab::Drift, "Drift", Command::ShowDrift),
    (Tab::History, "History", Command::ShowHistory),
    (Tab::Outputs, "Outputs", Command::ShowOutputs),
    (Tab::Log, "Log", Command::ShowLog),
    (Tab::Recovery, "Recovery", Command::ShowRecovery),
];

pub fn header(console: &Console, canvas: &mut Canvas, area: Rect) {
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
    let needed = names + text::width(&stack) + mode.width() + 2;
    let excess = needed.saturating_sub(area.width.into());
    let mut room = area;
    for (tab, name, command) in shown.rev() {
        let key = console.settings.keymap.label(*command);
        let key = if key.starts_with(':') { "" } else { &key };
        // The tabs lose their margins before they lose their names.
        let label = match excess {
            _ if excess == 0 || *tab == console.tab => format!(" {key} {name} "),
            ..=5 => format!(" {key} {name}"),
            _ => format!(" {key} "),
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

pub fn footer(console: &Console, canvas: &mut Canvas, area: Rect) {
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
    let run = review::from_elsewhere(console, canvas).filter(|_| console.tab != Tab::Review);
    let taken = always.width() + run.as_ref().map_or(0, Span::width);
    let mut spare = usize::from(area.width).saturating_sub(taken);
    let bindings = scopes.iter().flat_map(|scope| {
        keymap.bindings().iter().filter(move |binding| binding.scopes[0] == *scope)
    });
    let mut hinted: Vec<_> = bindings.filter(|binding| is_of_use(console, binding)).collect();
    hinted.sort_by_key(|binding| binding.if_room);
    let mut is_crowded = false;
    let hints = hinted.into_iter().filter_map(|binding| {
        let key = keymap.working_key(binding, &scopes)?.to_string();
        let [key, word] = hint(key, binding.hint.as_ref()?);
        let left = spare.checked_sub(key.width() + word.width());
        is_crowded |= left.is_none();
        spare = left.filter(|_| !(binding.if_room && is_crowded))?;
        Some([key, word])
    });
    let hints = Line::from_iter(run.into_iter().chain(hints.flatten()));
    let room = canvas.line_right(area, always);
    canvas.line(room, hints);
}

/// Whether the command would do anything just now.
fn is_of_use(console: &Console, binding: &Binding) -> bool {
    match binding.command {
        command if command.writes() => !console.place.read_only && !console.review.is_applying(),
        Command::NextPane | Command::Zoom => console.tab != Tab::Log,
        Command::SideBySide | Command::Unfold => {
            matches!(console.tab, Tab::Review | Tab::Drift | Tab::History)
        }
        _ => true,
    }
}

//! The footer's hints: the keys that work here and now.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::console::input::command::Command;
use crate::console::stack::review::Activity;
use crate::console::stack::{Env, StackScreen, Tab};
use crate::console::widgets::{Canvas, words};

pub fn draw(screen: &StackScreen, canvas: &mut Canvas, area: Rect, env: Env) {
    let mut always = Line::default();
    always.extend(hint(canvas, &env.keymap.label(Command::Help), "help"));
    always.extend(hint(canvas, &env.keymap.label(Command::Quit), "quit"));
    let room = canvas.line_right(area, always);

    let mut line = Line::default();
    if screen.tab() != Tab::Review {
        line.extend(progress(screen, canvas, env));
    }
    let scopes = screen.scopes();
    let mut bindings = Vec::new();
    for scope in &scopes {
        bindings.extend(env.keymap.bindings().iter().filter(|it| it.scopes[0] == *scope));
    }
    bindings.retain(|binding| screen.has_use_for(binding.command));
    bindings.sort_by_key(|binding| binding.if_room);

    let mut is_crowded = false;
    for binding in bindings {
        let Some(word) = &binding.hint else { continue };
        let Some(key) = env.keymap.working_key(binding, &scopes) else { continue };
        let hint = hint(canvas, &key.to_string(), word);
        if line.width() + hint[0].width() + hint[1].width() > room.width.into() {
            is_crowded = true;
        } else if !(binding.if_room && is_crowded) {
            line.extend(hint);
        }
    }
    canvas.line(room, line);
}

fn hint(canvas: &Canvas, key: &str, word: &str) -> [Span<'static>; 2] {
    [canvas.span(format!(" {key}"), "key"), canvas.span(format!(" {word}  "), "text")]
}

/// How the run stands, for someone who is looking at another view.
fn progress(screen: &StackScreen, canvas: &Canvas, env: Env) -> Option<Span<'static>> {
    let key = env.keymap.label(Command::Show(Tab::Review));
    let (text, role) = match screen.review().activity() {
        Activity::Held(count) => (format!("‖ {count} held: press {key}"), "status.held"),
        Activity::Asking => (format!("‖ Waiting for approval: press {key}"), "status.held"),
        Activity::Paused => (format!("‖ Paused: press {key}"), "status.held"),
        Activity::Applying { done, total } => {
            (format!("{} {done} of {total}", words::spinner(env.now)), "status.running")
        }
        Activity::Previewing | Activity::Failed | Activity::Idle => return None,
    };
    Some(canvas.span(format!(" {text}  "), role))
}

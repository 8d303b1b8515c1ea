//! The dialogs of the app itself: the help, the palette, the pickers and the question on leaving.

use indexmap::IndexMap;
use jiff::Timestamp;

use super::header::OtherStack;
use crate::automation::StackSummary;
use crate::console::dialogs::{Choice, Picker, Question, Reader};
use crate::console::input::command::{Command, Scope};
use crate::console::input::keymap::Keymap;
use crate::console::intent::Intent;
use crate::console::settings::Settings;
use crate::console::stack::StackScreen;
use crate::console::widgets::{Prose, words};

const LEGEND: &str = "+ create   ~ update   ± replace   - delete   ≈ amend, in the state only\n\
                      ⊘ left out   ◎ targeted\n\
                      ✓ done   ✗ failed or blocked   ‖ held   ▲ risky   ⚠ has findings\n\
                      The time left goes by how long each step took before.";

/// Every key, with those that work here and now first.
pub fn help(keymap: &Keymap, screen: &StackScreen) -> Reader {
    let here = screen.scopes().into_iter().map(|scope| (scope.title(), Prose::default()));
    let mut sections: IndexMap<&str, Prose> = here.collect();
    for binding in keymap.bindings() {
        let keys: Vec<_> = binding.keys.iter().map(ToString::to_string).collect();
        let keys = if keys.is_empty() { keymap.label(binding.command) } else { keys.join(" ") };
        let section = sections.entry(binding.scopes[0].title()).or_default();
        section.item((format!("  {keys:<16} "), "key"), &binding.about, "text");
    }
    let mut help = Prose::of(LEGEND, "muted");
    for (title, section) in sections {
        help.gap().say(title, "title").append(section);
    }
    Reader::new("Keys", help)
}

pub fn palette(keymap: &Keymap, screen: &StackScreen) -> Picker {
    let mut scopes = screen.scopes();
    scopes.retain(|scope| *scope != Scope::Moving);
    let usable: IndexMap<_, _> = keymap.within(&scopes).map(|it| (&it.name, it)).collect();
    let mut choices = Vec::new();
    for binding in usable.values() {
        if screen.info().read_only && binding.command.writes() {
            continue;
        }
        let key = keymap.working_key(binding, &scopes).map(|key| key.to_string());
        let choice = Choice::new(&binding.name, &binding.about, Intent::Command(binding.command));
        choices.push(Choice { key: key.unwrap_or_default(), ..choice });
    }
    Picker::new("Commands", choices)
}

pub fn themes(settings: &Settings) -> Picker {
    let themes = settings.themes.iter().enumerate();
    let choices = themes.map(|(index, (name, _))| Choice::new(name, "", Intent::Theme(index)));
    Picker::new("Themes", choices.collect())
}

/// The backend's stacks, and any open one that it no longer lists.
pub fn stacks(
    listed: &[StackSummary],
    active: &StackScreen,
    others: &[&StackScreen],
    now: Timestamp,
) -> Picker {
    let is = |screen: &StackScreen, stack: &StackSummary| {
        screen.info().identity.as_ref() == Some(&stack.identity)
    };
    let mut choices = Vec::new();
    for stack in listed {
        let mut facts = stored_facts(stack, now);
        choices.push(if is(active, stack) {
            facts.push("open now".into());
            Choice::new(&stack.name, facts.join(", "), Intent::SwitchTo(active.info().id))
        } else if let Some(screen) = others.iter().find(|screen| is(screen, stack)) {
            in_background(&stack.name, screen, facts, now)
        } else {
            Choice::new(&stack.name, facts.join(", "), Intent::OpenStack(stack.name.clone()))
        });
    }
    for screen in others {
        if !listed.iter().any(|stack| is(screen, stack)) {
            choices.push(in_background(screen.info().name(), screen, Vec::new(), now));
        }
    }
    if !active.info().read_only {
        choices.push(Choice::new("New stack…", "", Intent::NameStack));
    }
    Picker::new("Stacks", choices)
}

fn stored_facts(stack: &StackSummary, now: Timestamp) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(count) = stack.resource_count {
        facts.push(words::count(count, "resource"));
    }
    if let Some(time) = stack.last_update {
        facts.push(format!("updated {}", words::ago(time, now)));
    }
    if stack.update_in_progress {
        facts.push("locked".into());
    }
    facts
}

fn in_background(name: &str, screen: &StackScreen, facts: Vec<String>, now: Timestamp) -> Choice {
    let (status, role) = match OtherStack::of(screen, now) {
        Some(other) => (format!("in the background: {}", other.status), other.role),
        None => ("in the background".into(), "muted"),
    };
    let detail = [vec![status], facts].concat().join(", ");
    Choice { ink: role.into(), ..Choice::new(name, detail, Intent::SwitchTo(screen.info().id)) }
}

/// `None` if leaving loses nothing.
pub fn before_leaving(
    active: &StackScreen,
    others: &[&StackScreen],
    keymap: &Keymap,
) -> Option<Question> {
    let stops = format!(
        "No further step will start. The console closes once the running ones have finished.\n\n\
         To let the run go on without the console, go back and press {}.",
        keymap.label(Command::Detach)
    );
    let running = others.iter().filter(|screen| screen.review().is_applying());
    let mut running: Vec<_> = running.map(|screen| screen.info().label()).collect();
    let loss = if !running.is_empty() {
        if active.review().is_applying() {
            running.insert(0, active.info().label());
        }
        format!("Still running: {}.\n\n{stops}", running.join(", "))
    } else if active.review().is_applying() {
        stops
    } else if active.review().has_unapplied_marks() {
        "Your skips and targets have not been applied, and will be forgotten.".into()
    } else if others.iter().any(|screen| screen.review().has_unapplied_marks()) {
        "Your skips and targets on another stack have not been applied, and will be forgotten."
            .into()
    } else {
        return None;
    };
    Some(Question::new("Leave?", Prose::of(loss, "text"), "leave", Intent::Quit))
}

//! Leads what the operator does to a dialog, to the app itself or to the active stack, and keeps a
//! paste or a key that was typed ahead from answering a question or acting as commands.

use crossterm::event::KeyCode;
use ratatui::layout::Position;

use super::{App, menus};
use crate::console::dialogs::{Dialog, Prompt, Reply};
use crate::console::estate::EstateIntent;
use crate::console::input::command::{Command, Scope};
use crate::console::input::key::Key;
use crate::console::input::{Input, TOO_SOON};
use crate::console::intent::Intent;
use crate::console::message::Effect;
use crate::console::stack::{Notice, StackScreen, Tab};
use crate::console::widgets::{Field, Filter};

const PASTE_REFUSED: &str = "Pasted text is not taken for keys";

impl App {
    /// Whether one key could answer something.
    pub fn is_asking(&self) -> bool {
        match self.dialogs.front() {
            Some(front) => matches!(front, Dialog::Question(_)),
            None => self.screen().scopes().contains(&Scope::Held),
        }
    }

    pub(super) fn input(&mut self, input: Input) {
        if let Input::Key(_, moment) | Input::Burst(_, moment) = input {
            self.pressed = moment;
            self.notice = None;
            if !moment.is_after(self.active_since) {
                return self.refuse("That key was pressed before this stack was on the screen");
            }
        }
        // A key acts on the lists as they are now, even between two frames.
        self.with_active(StackScreen::refresh);
        let stack = self.active;
        let is_typed = matches!(input, Input::Key(..) | Input::Burst(..) | Input::Paste(_));
        let stays_known = is_typed && self.screen().is_selection_known();
        self.route(input);
        if stays_known {
            self.with_screen(stack, |screen, _| screen.keep_selection_known());
        }
    }

    fn route(&mut self, input: Input) {
        match input {
            Input::Burst(keys, _) => self.burst(&keys),
            Input::Key(key, _)
                if !key.is_text() && self.settings.keymap.is_key_of(key, Command::Suspend) =>
            {
                self.command(Command::Suspend);
            }
            _ if !self.dialogs.is_empty() => self.dialog_input(input),
            Input::Key(key, _) => {
                if let Some(command) = self.command_for(key) {
                    self.command(command);
                }
            }
            Input::Click(at) => self.click(at),
            Input::Wheel(at, rows) => self.with_active(|screen, _| screen.wheel(at, rows)),
            Input::Paste(_) => self.refuse(PASTE_REFUSED),
            Input::Resize | Input::Lost => {}
        }
    }

    /// Keys that came at once are text for a field. Anywhere else they may only move the cursor.
    fn burst(&mut self, keys: &[Key]) {
        let has_field = self.dialogs.front().is_some_and(Dialog::has_field);
        let is_harmless = |key: &Key| !key.is_text() || (!has_field && self.only_moves(*key));
        if keys.iter().all(is_harmless) {
            for key in keys {
                self.route(Input::Key(*key, self.pressed));
            }
        } else if has_field {
            self.fill_field(keys);
        } else if let [first, text @ ..] = keys
            && self.command_for(*first) == Some(Command::Filter)
        {
            self.command(Command::Filter);
            self.fill_field(text);
        } else {
            self.refuse(PASTE_REFUSED);
        }
    }

    /// Takes the first line. Its end is an Enter only if no more text follows.
    fn fill_field(&mut self, keys: &[Key]) {
        if self.dialogs.is_question_unseen(self.pressed) {
            return self.refuse(TOO_SOON);
        }
        let end = keys.iter().position(|key| key.ends_line()).unwrap_or(keys.len());
        let (line, rest) = keys.split_at(end);
        self.dialog_input(Input::Paste(typed_text(line)));
        if rest.iter().any(|key| !key.ends_line()) {
            self.refuse("Only the first line of the paste was taken");
        } else if !rest.is_empty() {
            self.dialog_input(Input::Key(Key::ENTER, self.pressed));
        }
    }

    fn only_moves(&self, key: Key) -> bool {
        self.command_for(key).is_some_and(|command| {
            command.motion().is_some() || matches!(command, Command::Left | Command::Right)
        })
    }

    fn command_for(&self, key: Key) -> Option<Command> {
        if self.dialogs.is_empty() {
            self.settings.keymap.command(key, &self.screen().scopes())
        } else {
            self.settings.keymap.command(key, &[Scope::Moving])
        }
    }

    fn click(&mut self, at: Position) {
        match self.tabs.iter().find(|(_, area)| area.contains(at)) {
            Some(&(tab, _)) => self.command(Command::Show(tab)),
            None => self.with_active(|screen, _| screen.click(at)),
        }
    }

    fn dialog_input(&mut self, input: Input) {
        match self.dialogs.input(input, &self.settings.keymap) {
            Reply::Stay | Reply::Close => {}
            Reply::TooSoon => self.refuse(TOO_SOON),
            Reply::Answer(intent) => self.carry_out(intent),
            Reply::Filter(text) => self.with_active(|screen, _| {
                let filter = Filter::new(&text).blind_to(screen.info().scrubber.clone());
                screen.list().set_filter(filter);
            }),
            Reply::Move(motion) => self.with_active(|screen, _| screen.list().go(motion)),
        }
    }

    pub(super) fn command(&mut self, command: Command) {
        let keymap = &self.settings.keymap;
        match command {
            _ if command.writes() && self.screen().info().read_only => {
                self.refuse("The console is read-only");
            }
            Command::Show(Tab::Estate) | Command::Stacks if self.estate.is_some() => {
                self.ask_estate(EstateIntent::Show)
            }
            Command::Show(Tab::Estate) => {
                self.refuse("Run plumb in the folder above several projects for that")
            }
            _ if needs_stack(command) && !self.has_stack() => self.emit(Effect::ListStacks),
            Command::Stacks if self.is_leaving => self.refuse("Wait for the run to end"),
            Command::Stacks => self.emit(Effect::ListStacks),
            Command::Help => self.open(menus::help(keymap, self.screen())),
            Command::Palette => self.open(menus::palette(keymap, self.screen())),
            Command::Theme => self.open(menus::themes(&self.settings)),
            Command::Filter => {
                let field = Field::holding(self.stacks[&self.active].list().filter().text());
                self.open(Dialog::Filter(field));
            }
            Command::Suspend if self.is_leaving => self.refuse("Wait for the run to end"),
            Command::Suspend => self.emit(Effect::Suspend),
            Command::Watch => self.toggle_watch(),
            Command::Cancel => self.cancel_or_quit(),
            Command::Quit => self.quit(),
            Command::Detach if self.is_applying() => self.emit(Effect::Detach),
            // Leaving does nothing to a run that is another process's.
            Command::Detach => self.quit(),
            _ => self.with_active(|screen, env| screen.command(command, env)),
        }
    }

    fn carry_out(&mut self, intent: Intent) {
        match intent {
            Intent::Command(command) => self.command(command),
            Intent::OpenStack(name) => self.emit(Effect::OpenStack(name)),
            Intent::SwitchTo(id) => self.switch_to(id),
            Intent::NameStack => self.open(name_of_new_stack()),
            Intent::CreateStack(name) => self.emit(Effect::CreateStack(name)),
            Intent::Passphrase(passphrase, retries) => {
                self.emit(Effect::Passphrase(passphrase));
                for retry in retries {
                    self.carry_out(retry);
                }
            }
            Intent::Theme(index) => self.use_theme(index),
            Intent::Quit => self.leave(),
            intent => self.with_active(|screen, env| screen.carry_out(intent, env)),
        }
    }

    fn use_theme(&mut self, index: usize) {
        match self.settings.themes.get(index).cloned() {
            Some((name, Ok(theme))) => {
                self.settings.theme = theme;
                let text = format!("To keep it, put theme = {name:?} in console.toml");
                self.notify(Notice { text, role: "info" });
            }
            Some((_, Err(error))) => self.report(error, None),
            None => {}
        }
    }

    fn toggle_watch(&mut self) {
        self.settings.watch = !self.settings.watch;
        let text = if self.settings.watch {
            "Saving a file previews again"
        } else {
            "Saving a file only marks the plan as stale. To keep that, put watch = false in console.toml"
        };
        self.notify(Notice { text: text.into(), role: "info" });
    }

    fn cancel_or_quit(&mut self) {
        let mut has_cancelled = false;
        self.with_active(|screen, env| has_cancelled = screen.cancel(env));
        if !has_cancelled {
            self.quit();
        }
    }

    fn quit(&mut self) {
        match menus::before_leaving(self.screen(), &self.other_screens(), &self.settings.keymap) {
            Some(question) => self.open(question),
            None => self.leave(),
        }
    }

    fn refuse(&mut self, text: &str) {
        self.notify(Notice { text: text.to_owned(), role: "warning" });
    }
}

/// Whether the command leads to the picker while no stack is open.
fn needs_stack(command: Command) -> bool {
    use Command::*;
    match command {
        Show(tab) => tab != Tab::Review,
        Runs | Search | CompareStacks | Retry | Reload | PreviewUpdate | PreviewRefresh
        | PreviewDestroy | Production => true,
        _ => false,
    }
}

fn name_of_new_stack() -> Prompt {
    let body = "A name such as dev or prod: letters, digits, hyphens, underscores and dots.";
    Prompt::new("New stack", body, Intent::CreateStack)
}

fn typed_text(keys: &[Key]) -> String {
    let mut text = String::new();
    for key in keys {
        if let Some(typed) = key.typed() {
            text.push(typed);
        } else if key.code == KeyCode::Backspace {
            text.pop();
        }
    }
    text
}

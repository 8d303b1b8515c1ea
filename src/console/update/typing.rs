//! Keeps a paste, or a key that was typed ahead, from answering a question or acting as commands.

use crossterm::event::KeyCode;

use crate::console::dialogs::Layer;
use crate::console::input::command::{Command, Scope};
use crate::console::input::key::Key;
use crate::console::message::Input;
use crate::console::state::{Console, Tab};

impl Console {
    /// Whether one key could answer something.
    pub fn is_asking(&self) -> bool {
        match self.layers.last() {
            Some(front) => matches!(front, Layer::Question(_)),
            None => self.scopes().contains(&Scope::Held),
        }
    }

    /// Notes what is in sight for the first time in this frame.
    pub fn drawn(&mut self, frame: u64) {
        let is_too_small = self.regions.borrow().panes.is_empty();
        if is_too_small {
            return;
        }
        self.front_since.get_or_insert(frame);
        let is_covered = self.layers.iter().any(|layer| !matches!(layer, Layer::Filter(_)));
        if self.tab == Tab::Review && !is_covered {
            self.review.drawn(frame);
        }
    }

    pub fn refuse_early_key(&mut self) {
        self.refuse("That key came too soon to be an answer; look, and press it again");
    }

    /// Keys that came at once are text for a field. Anywhere else they may only move the cursor.
    pub(super) fn burst(&mut self, keys: &[Key]) {
        let has_field = self.layers.last_mut().is_some_and(|front| front.field().is_some());
        if keys.iter().all(|key| !key.is_text() || !has_field && self.moves(*key)) {
            keys.iter().for_each(|key| self.input(Input::Key(*key, self.pressed)));
        } else if has_field {
            self.fill_field(keys);
        } else if let [first, text @ ..] = keys
            && self.layers.is_empty()
            && self.settings.keymap.command(*first, &self.scopes()) == Some(Command::Filter)
        {
            self.command(Command::Filter);
            self.fill_field(text);
        } else {
            self.refuse_paste();
        }
    }

    pub fn refuse_paste(&mut self) {
        self.refuse("Pasted text is not taken for keys");
    }

    fn moves(&self, key: Key) -> bool {
        let scopes = if self.layers.is_empty() { self.scopes() } else { vec![Scope::Moving] };
        self.settings.keymap.command(key, &scopes).is_some_and(|command| {
            command.motion().is_some() || matches!(command, Command::Left | Command::Right)
        })
    }

    /// Takes the first line. Its end is an Enter only if no more text follows.
    fn fill_field(&mut self, keys: &[Key]) {
        if matches!(self.layers.last(), Some(Layer::Question(_)))
            && !self.pressed.is_after(self.front_since)
        {
            return self.refuse_early_key();
        }
        let end = keys.iter().position(|key| key.ends_line()).unwrap_or(keys.len());
        let (line, rest) = keys.split_at(end);
        let mut text = String::new();
        for key in line {
            match key.typed() {
                Some(typed) => text.push(typed),
                None if key.code == KeyCode::Backspace => _ = text.pop(),
                None => {}
            }
        }
        self.layer_input(Input::Paste(text));
        if rest.iter().any(|key| !key.ends_line()) {
            self.refuse("Only the first line of the paste was taken");
        } else if !rest.is_empty() {
            self.layer_input(Input::Key(Key::ENTER, self.pressed));
        }
    }
}

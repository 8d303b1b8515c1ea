//! Revealing, copying and tracing the value under the cursor.

use super::dialogs::{Choice, Picker};
use super::input::command::Command;
use super::intent::Intent;
use super::message::Effect;
use super::state::{Console, Pane, Tab};
use super::widgets::words;
use crate::diff::Occurrence;
use crate::model::{MASK, Urn, Value};

/// Terminals drop a longer clipboard write without a word.
const LONGEST_COPY: usize = 100_000;

impl Console {
    pub fn reveal(&mut self) {
        if self.decrypt_first() {
            return;
        }
        if self.values.is_revealing() || self.values.is_on_secret(self.focus == Pane::Detail) {
            self.values.toggle_reveal();
        } else if self.values.seek_secret() {
            self.set_focus(Pane::Detail);
            self.tell(format!(
                "{} again reveals this one",
                self.settings.keymap.label(Command::Reveal)
            ));
        } else {
            self.refuse("No secret is in sight here");
        }
    }

    /// If the selected value is still encrypted, sets about opening it.
    fn decrypt_first(&mut self) -> bool {
        let mut sealed = |value: &Value| value.is_secret() && value.reveal().is_secret();
        let needed = self.values.selected_value().is_some_and(|value| value.any(&mut sealed));
        if needed {
            self.carry_out(if self.tab == Tab::Review {
                Intent::OpenPlan
            } else {
                Intent::Decrypt
            });
        }
        needed
    }

    pub fn copy_selected(&mut self) {
        if self.focus != Pane::Detail && self.tab != Tab::Outputs {
            if let Some(urn) = self.selected_urn() {
                self.copy(urn.to_string(), "Copied the URN");
            }
        } else if let Some(text) = self.values.copy_text() {
            let reveal = self.settings.keymap.label(Command::Reveal);
            let masked = format!("Copied with secrets masked; {reveal} reveals one first");
            let notice = if text.contains(MASK) { &masked } else { "Copied" };
            self.copy(text, notice);
        }
    }

    pub fn copy(&mut self, text: String, notice: &str) {
        if text.len() > LONGEST_COPY {
            return self.refuse("That is too long for the terminal's clipboard (100 kB)");
        }
        self.ask(Effect::Copy(text));
        self.tell(notice);
    }

    fn selected_urn(&self) -> Option<&Urn> {
        match self.tab {
            Tab::Review => self.review.selected().map(|row| row.step.urn()),
            Tab::State => self.selected_resource().map(|record| &record.urn),
            Tab::Drift => self.drift.selected().map(|row| row.step.urn()),
            Tab::History => self.history.selected_change().map(|step| step.urn()),
            Tab::Outputs | Tab::Log | Tab::Recovery => None,
        }
    }

    pub fn trace(&mut self) {
        if self.decrypt_first() {
            return;
        }
        let Some(secret) = self.values.selected_value().filter(Value::contains_secret) else {
            return self.refuse("Put the cursor on a secret to trace it");
        };
        let records = match self.tab {
            Tab::Review => self.review.board.records().cloned().collect(),
            _ => self.stored.resources().to_vec(),
        };
        self.ask(Effect::Trace(secret, records));
    }

    pub fn show_trace(&mut self, places: Vec<Occurrence>) {
        if places.is_empty() {
            return self.tell("No resource and no output holds this value of the secret");
        }
        let title = format!("The secret rests in {}", words::count(places.len(), "place"));
        let choices = places.into_iter().map(|place| {
            let (warning, ink) =
                if place.marked { ("", "muted") } else { ("  ⚠ not marked secret", "warning") };
            Choice {
                name: place.urn.name().to_owned(),
                detail: self.masked(&format!("{} {}{warning}", place.side, place.path)),
                ink: ink.into(),
                key: String::new(),
                intent: self.jump_to(place.urn),
            }
        });
        let picker = Picker::new(title, choices.collect());
        self.open(picker);
    }

    /// The resource's step while reviewing, and otherwise its record in the state.
    pub fn jump_to(&self, urn: Urn) -> Intent {
        if self.tab == Tab::Review { Intent::ShowStep(urn) } else { Intent::ShowResource(urn) }
    }
}
